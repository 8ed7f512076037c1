//! Drivers and devices that lack something, down to no driver at all.

use kernel_args::AllocationMode::{StreamOrdered, Synchronous};
use kernel_args::tiled::Tiled;
use kernel_args::{ErrorKind, Launch, Result, Runtime, TensorMap};
use support::kernels::{BASICS, Mix, Nothing, Pair};

use crate::harness::*;

#[test]
fn the_mode_follows_the_symbols_and_the_attribute_and_can_be_forced() {
    on(&[Driver::Current, Driver::Old], |driver| {
        // Device 0 says that it has pools even when the driver lacks their calls.
        for ordinal in [0, WITHOUT_POOLS] {
            let forced = |mode| Runtime::builder().allocation_mode(mode).build(ordinal);
            let chosen = Runtime::new(ordinal).unwrap().allocation_mode();
            assert_eq!(forced(Synchronous).unwrap().allocation_mode(), Synchronous);
            if driver == Driver::Current && ordinal == 0 {
                assert_eq!(
                    [chosen, forced(StreamOrdered).unwrap().allocation_mode()],
                    [StreamOrdered; 2]
                );
            } else {
                assert_eq!(chosen, Synchronous);
                assert_error(
                    forced(StreamOrdered),
                    ErrorKind::Unsupported,
                    &["CUDA 11.2", "memory pools"],
                );
            }
        }
    });
}

/// The fake driver aborts on a free by the other allocator, or of memory in flight.
#[test]
fn each_mode_has_its_own_allocator_and_a_free_waits_for_every_user() {
    on_current_driver(|driver| {
        for (mode, call) in
            [(StreamOrdered, "cuMemAllocFromPoolAsync"), (Synchronous, "cuMemAlloc_v2")]
        {
            let rig = driver.rig_with(Runtime::builder().allocation_mode(mode));
            let (mut x, mut y, other) = (None, rig.upload(&[1]), rig.new_stream());
            let calls = fake::calls(|| x = Some(rig.upload(&[5; 100])));
            // `cuMemAllocAsync` would take from the device's default pool.
            assert_eq!((calls.count(call), calls.count("cuMemAlloc")), (1, 1));

            let before = fake::live().device_bytes;
            fake::holding(&other, || {
                rig.mix_on(&other, 1, 0, &x.unwrap(), &mut y).unwrap();
                drop(rig.upload(&[9; 100]));
                rig.stream.synchronize().unwrap();
                assert!(fake::live().device_bytes >= before);
            });
            kernel_args::release_dropped();
            assert_eq!(fake::live().device_bytes, before - 400);
            assert_eq!(rig.download(&y), [8]);
            drop((rig, y, other));
            fake::assert_no_leak();
        }
    });
}

#[test]
fn a_kernel_of_an_image_is_checked_with_or_without_the_help_of_the_driver() {
    on(&[Driver::Current, Driver::Old], |driver| {
        let rig = driver.rig();
        let calls = fake::calls(|| _ = rig.kernel::<Pair>("pair"));
        assert_eq!(calls.count("cuFuncGetParamInfo") > 0, driver == Driver::Current);
        assert_error(rig.module.kernel::<Pair>("mix"), ErrorKind::Mismatch, &["`Pair`", "`mix`"]);
        assert_error(rig.module.kernel_unchecked::<Pair>("mix"), ErrorKind::Mismatch, &["`Pair`"]);
    });
}

#[test]
fn a_function_of_cudarc_is_checked_or_else_must_be_bound_unchecked() {
    on(&[Driver::Current, Driver::Old], |driver| {
        let mut rig = driver.rig();
        let function = rig.cudarc_function("mix");
        rig.mix = if driver == Driver::Old {
            assert_error(
                rig.runtime.bind::<Mix>(&function),
                ErrorKind::Unverifiable,
                &["`Mix", "CUDA 12.4"],
            );
            assert_error(
                rig.runtime.bind_unchecked::<EchoMap>(&function),
                ErrorKind::Unverifiable,
                &["`EchoMap"],
            );
            rig.runtime.bind_unchecked::<Mix>(&function).unwrap()
        } else {
            assert_error(
                rig.runtime.bind_unchecked::<Pair>(&function),
                ErrorKind::Mismatch,
                &["`mix`"],
            );
            rig.runtime.bind::<Mix>(&function).unwrap()
        };
        // The kernel keeps cudarc's module loaded.
        drop(function);
        rig.assert_works();
    });
}

fn launch_with(rig: &Rig, attribute: fn(Launch) -> Launch) -> Result<()> {
    launch(
        &rig.kernel::<Nothing>("nothing"),
        &rig.stream,
        attribute(Launch::new([2], [1])),
        Nothing,
    )
}

#[test]
fn attributes_and_tensor_maps_say_which_driver_they_need() {
    on(&[Driver::Old], |driver| {
        let (rig, kind) = (driver.rig(), ErrorKind::Unsupported);
        for attribute in [
            |l: Launch| l.cluster([2]),
            |l: Launch| l.priority(0),
            Launch::cooperative,
            Launch::programmatic_dependency,
        ] {
            assert_error(
                launch_with(&rig, attribute),
                kind,
                &["`nothing`", "cuLaunchKernelEx", "CUDA 11.8"],
            );
        }
        let map = TensorMap::tiled(&[0f32; 4], &Tiled::new([4], [4])).unwrap();
        let args = EchoMap { before: 0, map, after: 0, out: None };
        let launched = launch(&rig.echo_map(), &rig.stream, Launch::linear(1), args);
        assert_error(launched, kind, &["field `map`", "CUDA 12.0"]);
        rig.assert_works();
    });
}

#[test]
fn attributes_and_images_say_which_device_they_need() {
    on_current_driver(|_| {
        let (rig, kind) = (Rig::new(Runtime::new(MODEST).unwrap(), BASICS), ErrorKind::Unsupported);
        assert_error(launch_with(&rig, |l| l.cluster([2])), kind, &["cluster", "sm_90", "sm_80"]);
        assert_error(
            launch_with(&rig, Launch::programmatic_dependency),
            kind,
            &["programmatic", "sm_90", "sm_80"],
        );
        assert_error(launch_with(&rig, Launch::cooperative), kind, &["cooperative"]);
        assert_error(rig.runtime.load(CUBIN), ErrorKind::IncompatibleImage, &["sm_90", "sm_80"]);
        launch_with(&rig, |l| l.priority(0)).unwrap();
    });
}

#[test]
fn no_library_is_an_error() {
    without_library(|| {
        assert_error(Runtime::new(0), ErrorKind::NoDriver, &["libcuda.so"]);
        kernel_args::release_dropped();
    });
}

#[test]
fn a_driver_that_fails_to_start_is_an_error() {
    on_current_driver(|_| {
        let (runtime, _) = fake::Failure::of("cuInit", 803).during(|| Runtime::new(0));
        assert_error(runtime, ErrorKind::NoDriver, &["cuInit", "803"]);
    });
}

#[test]
fn an_ordinal_past_the_last_device_is_an_error() {
    on_current_driver(|_| {
        // The second would be device 0 as an `int`.
        for ordinal in [DEVICES, 1 << 32, usize::MAX] {
            assert_error(
                Runtime::new(ordinal),
                ErrorKind::NoDriver,
                &[&format!("device {ordinal}"), "reports 4"],
            );
        }
    });
}
