//! Graphs whose arguments keep changing, so that the GPU takes over their updates.

use super::*;

scenarios!(with_pools:
    changes_of_every_kind_give_the_results_of_plain_calls,
    the_takeover_and_the_drop_wait_for_no_kernel,
);

const N: usize = 70;
const STEPS: usize = 100;

/// Most steps change in every run. Once the GPU has taken over, their grids change too.
fn run_steps(
    (rig, library, from_ptx): (&Rig, &Library, &Kernel<Mix<'static>>),
    run: usize,
    buffers: &mut [DeviceBuffer<u32>; 5],
) -> Result<()> {
    let (on, mut shape) = (&rig.stream, fastrand::Rng::with_seed(1));
    (0..STEPS).try_for_each(|step| {
        let age = if step % 20 > 0 { run } else { run / 20 };
        let mut values = fastrand::Rng::with_seed((age * STEPS + step) as u64);
        let (n, k, start) = (values.usize(1..N / 2), values.u32(..), values.usize(..N / 2));
        let n = if run < 90 { N / 4 } else { n };
        let [x, y] = buffers.get_disjoint_mut([shape.usize(..2), shape.usize(2..5)]).unwrap();
        let (x, y) = if shape.bool() { (x, y) } else { (y, x) };
        // The ranges always overlap, so that the edges stay the same.
        let (x, mut y) = (x.slice(start..start + N / 2)?, y.slice_mut(..N / 2)?);
        match shape.u32(..12) {
            0 => y.zero(on),
            1 => y.copy_from(on, x),
            2 => library.cached_mix(on, LibraryMix::new(n, k, x, &mut y)),
            _ => {
                // Only the host can change a block.
                let threads = if values.u32(..30) == 0 { 16 } else { 8 };
                let launch = Launch::new([n.div_ceil(threads)], [threads]);
                // Without PTX, only the host can change a grid too.
                let mix = if step % 8 == 0 { &rig.mix } else { from_ptx };
                unsafe { mix.launch(on, launch, Mix::new(n, k, x, &mut y)) }
            }
        }
    })
}

fn changes_of_every_kind_give_the_results_of_plain_calls(rig: &Rig) {
    let (on, library) = (&rig.stream, &Library::new(rig));
    let module = rig.load(support::prebuilt!("basics.ptx")).unwrap();
    let from_ptx = &module.kernel::<Mix>("mix").unwrap();
    let results = |mut sequence: Option<&mut Sequence>| {
        let mut buffers = [1, 2, 3, 4, 5].map(|seed| rig.upload(on, &words(N, seed)).unwrap());
        let mut all = Vec::new();
        for run in 0..120 {
            let mut work = || run_steps((rig, library, from_ptx), run, &mut buffers);
            match &mut sequence {
                Some(sequence) => sequence.scope(|_| work()).unwrap(),
                None => work().unwrap(),
            }
            all.extend(buffers.iter().map(|it| it.try_clone().unwrap()));
        }
        Vec::from_iter(all.iter().flat_map(|it| it.to_vec(on).unwrap()))
    };
    let expected = results(None);
    for mut sequence in both_kinds(rig, on) {
        assert_same(&results(Some(&mut sequence)), &expected);
        assert!(sequence.stats().nodes_updated > 4000, "{:?}", sequence.stats());
    }
}

fn the_takeover_and_the_drop_wait_for_no_kernel(rig: &Rig) {
    let (on, x) = (&rig.stream, rig.upload(&rig.stream, &[1]).unwrap());
    let (mut y, mut expected) = (rig.zeros(on, 1).unwrap(), vec![0]);
    let (mut sequence, mut gate) = (Sequence::new(rig, on), None);
    for k in 0..46 {
        if k == 37 {
            assert_eq!(sequence.stats().graphs_built, 1);
            gate = Some(rig.gate(&[on]));
        }
        sequence.scope(|_| (0..STEPS).try_for_each(|_| rig.mix(on, 1, k, &x, &mut y))).unwrap();
        (0..STEPS).for_each(|_| Mix::model(k, &[1], &mut expected));
    }
    assert_eq!(sequence.stats().graphs_built, 2);
    drop(sequence);
    std::thread::sleep(std::time::Duration::from_millis(50));
    gate.as_ref().unwrap().open();
    assert_same(&y.to_vec(on).unwrap(), &expected);
}
