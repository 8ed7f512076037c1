//! What only a GPU can show of guard mode. The rest is in `tests/scenarios/guard.rs`.

use kernel_args::tiled::Tiled;

use crate::scenarios::guard::{Guarded, faults};
use crate::*;

#[test]
#[ignore = "needs a GPU"]
fn a_read_past_an_input_is_reported_by_its_launch_with_the_arguments() {
    in_own_process(|| faults::a_read_past_a_view(&Rig::new()));
}

#[test]
#[ignore = "needs a GPU"]
fn a_tight_guard_sees_a_read_just_past_an_odd_length() {
    in_own_process(|| {
        // No other thread of this process reads the environment.
        unsafe { std::env::set_var("KERNEL_ARGS_GUARD", "tight") };
        faults::a_read_just_past_an_odd_length(&Rig::new());
    });
}

#[test]
#[ignore = "needs a GPU"]
fn any_other_fault_is_reported_by_its_launch() {
    in_own_process(|| faults::a_wild_address(&Rig::new()));
}

#[test]
#[ignore = "needs a GPU"]
fn a_guarded_launch_is_not_blamed_for_an_earlier_fault() {
    in_own_process(|| faults::noticed_by(&Rig::with(Runtime::builder().guard(true))));
}

#[test]
#[ignore = "needs a GPU"]
fn an_unguarded_launch_is_not_blamed_for_an_earlier_fault() {
    in_own_process(|| faults::noticed_by(&Rig::with(Runtime::builder().guard(false))));
}

#[test]
#[ignore = "needs a GPU"]
fn tensor_maps_follow_their_buffers_into_the_fences() {
    #[derive(KernelArgs)]
    struct CopyTiles<'a>(TensorMap<'a>, TensorMap<'a>, Option<InOut<'a, f32>>);
    let rig = Rig::with(Runtime::builder().guard(true));
    let module = rig.load(support::prebuilt!("tma.fatbin")).unwrap();
    let (mut x, tiles) =
        (Vec::from_iter((1..=96 * 24).map(|i| i as f32)), Tiled::new([96, 24], [32, 8]));
    let mut y = rig.zeros::<f32>(&rig.stream, x.len()).unwrap();
    let (inside, pointer) = InOut::from(&mut y).alias().unwrap();
    let (from, to) = (TensorMap::tiled(&x, &tiles), TensorMap::tiled_mut(inside, &tiles));
    let args = CopyTiles(from.unwrap(), to.unwrap(), Some(pointer));
    let copy = module.kernel::<CopyTiles>("copy_tiles").unwrap();
    unsafe { copy.launch(&rig.stream, Launch::new([3, 3], [1]), args) }.unwrap();
    x[0] = -x[0];
    assert_eq!(y.to_vec(&rig.stream).unwrap(), x);
}

#[test]
#[ignore = "needs a GPU"]
fn an_argument_with_no_room_for_its_copy_stays_in_place() {
    let guarded = Guarded::on(Rig::with(Runtime::builder().guard(true)));
    let (rig, on) = (&guarded.rig, &guarded.rig.stream);
    let len = rig.context().mem_get_info().unwrap().0 / 10 * 6 / 4;
    let mut large = unsafe { rig.uninit::<u32>(on, len) }.unwrap();
    rig.copy(on, 2, &[4, 5], &mut large).unwrap();
    assert_eq!(large.slice(..2).unwrap().to_vec(on).unwrap(), [4, 5]);
    assert_refused(guarded.poke(1, &mut [0]), ErrorKind::Guard, &["past the end"]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_that_writes_through_a_table_of_addresses_runs_once_and_from_zeros() {
    let rig = Rig::with(Runtime::builder().guard(true));
    let (on, one) = (&rig.stream, Launch::linear(1).block_size(1));
    for image in
        [support::prebuilt!("strays.ptx"), support::prebuilt!("strays.fatbin")] as [&[u8]; 2]
    {
        let kernel = rig.load(image).unwrap().function("count_through").unwrap();
        let (counter, mut seen) = (rig.zeros::<u32>(on, 1).unwrap(), [0u32]);
        let table = rig.upload(on, &[counter.addr()]).unwrap();
        unsafe { kernel.builder(on).arg(&table).arg(Out::from(&mut seen)).launch(one) }.unwrap();
        assert_eq!((seen[0], counter.to_vec(on).unwrap()[0]), (1, 1));
    }
}
