//! The bytes, the size and the call that a launch hands to the driver.

use kernel_args::tiled::Tiled;
use kernel_args::{DeviceAddr, KernelArgs, Launch, TensorMap};
use support::kernels::{Mix, Nothing, Pair};

use crate::harness::*;

#[derive(KernelArgs)]
struct PointersThenInt(DeviceAddr<i32>, DeviceAddr<i32>, i32);

#[derive(KernelArgs)]
struct PointerThenShort(DeviceAddr<i32>, i16);

const FIRST: DeviceAddr<i32> = DeviceAddr::new(u64::from_ne_bytes([1; 8]));
const SECOND: DeviceAddr<i32> = DeviceAddr::new(u64::from_ne_bytes([2; 8]));
const PAIR: Pair = Pair { a: FIRST, b: -1, c: SECOND, d: 0x0303 };

fn pair_bytes() -> Vec<u8> {
    [&[1; 8][..], &[0xFF; 2], &[0; 6], &[2; 8], &[3; 2]].concat()
}

/// What reaches the driver through `extra`.
fn sent<A: KernelArgs>(rig: &Rig, name: &str, args: A) -> Vec<u8> {
    launch(&rig.kernel::<A>(name), &rig.stream, Launch::linear(1), args).unwrap();
    assert!(!fake::last_launch().by_pointers);
    fake::last_params()
}

#[test]
fn parameters_go_through_extra_with_zero_padding_and_none_at_the_end() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        assert_eq!(sent(&rig, "pair", PAIR), pair_bytes());
        assert_eq!(pair_bytes().len(), 26);
        let twenty = sent(&rig, "pointers_then_int", PointersThenInt(FIRST, SECOND, -1));
        assert_eq!(twenty, [&[1; 8][..], &[2; 8], &[0xFF; 4]].concat());
        let ten = sent(&rig, "pointer_then_short", PointerThenShort(FIRST, -1));
        assert_eq!(ten, [&[1; 8][..], &[0xFF; 2]].concat());
        assert_eq!(sent(&rig, "nothing", Nothing), []);
    });
}

#[test]
fn none_is_a_null_pointer_that_costs_no_allocation_and_no_copy() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let mut y = rig.upload(&[1]);
        let args = Mix { n: 1, k: 4, x: None, y: (&mut y).into() };
        let calls = fake::calls(|| launch(&rig.mix, &rig.stream, Launch::linear(1), args).unwrap());
        assert_eq!(calls.work(), ["cuLaunchKernel"]);
        assert_eq!(fake::last_params()[16..], [[0; 8], y.addr().get().to_ne_bytes()].concat());
        assert_eq!(rig.download(&y), [7]);
    });
}

#[test]
fn an_over_aligned_list_goes_at_the_offsets_of_the_kernel() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (tensor, mut out) = (rig.upload(&[0; 4]), rig.upload(&[0; 34]));
        let map = TensorMap::from_raw(&tensor, [7; 128]).unwrap();
        let args = EchoMap { before: !0, map, after: !0, out: Some((&mut out).into()) };
        launch(&rig.echo_map(), &rig.stream, Launch::linear(1), args).unwrap();

        // The C layout has the map at 128, and sm_90 at 112.
        let out = out.addr().get().to_ne_bytes();
        let expected = [&[0xFF; 4][..], &[0; 108], &[7; 128], &[0xFF; 4], &[0; 4], &out].concat();
        assert_eq!(fake::last_params(), expected);
    });
}

#[test]
fn a_raw_map_that_stores_waits_for_readers_and_one_that_loads_does_not() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (kernel, other, mut tensor) = (rig.echo_map(), rig.new_stream(), rig.upload(&[0; 4]));
        let waits = |stream, map: TensorMap<'_>| {
            let args = EchoMap { before: 0, map, after: 0, out: None };
            let calls = fake::calls(|| launch(&kernel, stream, Launch::linear(1), args).unwrap());
            calls.count("cuStreamWaitEvent")
        };
        assert_eq!(waits(&other, TensorMap::from_raw(&tensor, [7; 128]).unwrap()), 1);
        assert_eq!(waits(&rig.stream, TensorMap::from_raw(&tensor, [7; 128]).unwrap()), 0);
        assert_eq!(waits(&rig.stream, TensorMap::from_raw_mut(&mut tensor, [7; 128]).unwrap()), 1);
    });
}

#[test]
fn a_tiled_map_is_encoded_with_the_address_of_its_view() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let tensor = rig.runtime.zeros::<f32>(&rig.stream, 4 + 64 * 8).unwrap();
        let view = tensor.slice(4..).unwrap();
        let map = TensorMap::tiled(view, &Tiled::new([64, 8], [32, 8])).unwrap();
        let args = EchoMap { before: 0, map, after: 0, out: None };
        launch(&rig.echo_map(), &rig.stream, Launch::linear(1), args).unwrap();

        // The fake driver's map is the address, type, rank, and first extent, stride and tile side.
        let expected = [tensor.addr().get() + 16, 7, 2, 64, 256, 32].map(u64::to_ne_bytes);
        assert_eq!(fake::last_params()[112..160], *expected.as_flattened());
    });
}

#[test]
fn only_a_launch_with_an_attribute_goes_through_the_extended_call() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (pair, plain) =
            (rig.kernel::<Pair>("pair"), Launch::new([4, 3, 2], [8, 7, 6]).shared_memory(5));
        for (config, call, attribute) in [
            (plain, "cuLaunchKernel", None),
            (plain.cluster([2]), "cuLaunchKernelEx", Some((4, 2))),
            (plain.priority(-1), "cuLaunchKernelEx", Some((8, u32::MAX))),
            (plain.programmatic_dependency(), "cuLaunchKernelEx", Some((6, 1))),
            (plain.cooperative(), "cuLaunchKernelEx", Some((2, 1))),
        ] {
            let calls = fake::calls(|| launch(&pair, &rig.stream, config, PAIR).unwrap());
            assert_eq!((calls.0.last(), calls.count("cuLaunch")), (Some(&call), 1));

            let Launched { geometry, attributes, by_pointers, .. } = fake::last_launch();
            let set: Vec<_> = attributes.into_iter().enumerate().filter(|set| set.1 != 0).collect();
            assert_eq!(set, attribute.as_slice());
            assert_eq!(geometry, Geometry { grid: [4, 3, 2], block: [8, 7, 6], shared_memory: 5 });
            // The driver documents no `extra` for a cooperative launch.
            assert_eq!(by_pointers, config == plain.cooperative());
            assert_eq!(fake::last_params(), pair_bytes());
        }
    });
}

#[test]
fn an_empty_grid_launches_nothing_and_touches_no_argument() {
    on_every_driver(|driver| {
        let (rig, mut y) = (driver.rig(), [5]);
        let calls = fake::calls(|| {
            for empty in [Launch::linear(0), Launch::new([4, 0], [32])] {
                launch(&rig.mix, &rig.stream, empty, Mix::new(1, 1, &[1], &mut y)).unwrap();
            }
            rig.mix_async(0, 1, &[1], &mut y).unwrap().wait().unwrap();
        });
        assert_eq!((calls.work(), y), (vec![], [5]));
    });
}
