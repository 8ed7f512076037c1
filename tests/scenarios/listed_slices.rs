//! cudarc's slices as the members of a `PointerList`.

use super::*;

scenarios!(
    a_list_of_tracked_slices_is_collected_and_launched_in_a_capture,
    a_list_of_views_points_at_their_own_elements,
);

const N: usize = 1024;

#[derive(KernelArgs)]
struct AddRows<'a> {
    n: usize,
    rows: usize,
    from: PointerList<In<'a, u32>>,
    to: PointerList<InOut<'a, u32>>,
}

fn add_rows(rig: &Rig) -> Kernel<AddRows<'static>> {
    rig.load(support::prebuilt!("reach.fatbin")).unwrap().kernel::<AddRows>("add_rows").unwrap()
}

fn a_list_of_tracked_slices_is_collected_and_launched_in_a_capture(rig: &Rig) {
    let (on, kernel, input) = (&rig.stream, add_rows(rig), words(N, 1));
    for mode in CAPTURE_MODES {
        let (x, mut y) = (on.clone_htod(&input).unwrap(), on.alloc_zeros::<u32>(N).unwrap());
        let graph = capture(on, mode, || {
            let from = PointerList::from_iter([In::from(&x)]);
            let to = PointerList::from_iter([InOut::from(&mut y)]);
            unsafe { kernel.launch(on, Launch::linear(N), AddRows { n: N, rows: 1, from, to }) }
                .unwrap();
        });
        graph.launch().unwrap();
        assert_same(&read_slice(on, &y), &input);
    }
}

fn a_list_of_views_points_at_their_own_elements(rig: &Rig) {
    let (on, kernel, input) = (&rig.stream, add_rows(rig), words(2 * N, 2));
    let (x, mut y) = (on.clone_htod(&input).unwrap(), on.alloc_zeros::<u32>(2 * N).unwrap());
    let (front, back) = y.split_at_mut(N);
    let from = [x.slice(N..), x.slice(..N)].into_iter().map(In::from).collect();
    let to = [front, back].into_iter().map(InOut::from).collect();
    unsafe { kernel.launch(on, Launch::linear(N), AddRows { n: N, rows: 2, from, to }) }.unwrap();
    assert_same(&read_slice(on, &y), &[&input[N..], &input[..N]].concat());
}
