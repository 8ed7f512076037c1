//! The pool: running out, giving back, and sizes at the edges.

use kernel_args::{ErrorKind, Launch, Runtime, Scratch};
use support::kernels::ThroughScratch;

use crate::harness::*;

#[test]
fn running_out_waits_for_dropped_memory_and_tries_again() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let _most = untouched(&rig, DEVICE_MEMORY - 12 * MIB).unwrap();
        let mut rest = untouched(&rig, 8 * MIB).unwrap();
        rig.mix_on(&rig.new_stream(), 1, 0, &[1], &mut rest).unwrap();
        drop(rest);
        untouched(&rig, 8 * MIB).unwrap();

        // The pool gives back what it holds between the two tries.
        let once = fake::Failure { times: 1, ..fake::Failure::of("cuMemAlloc", OUT_OF_MEMORY) };
        let calls = fake::calls(|| drop(once.during(|| untouched(&rig, MIB)).0.unwrap()));
        assert_eq!(calls.count("cuMemAlloc"), 2);
        assert_eq!(calls.count("cuMemPoolTrimTo"), usize::from(driver == Driver::Current));
    });
}

#[test]
fn running_out_for_good_reports_the_sizes_and_the_runtime_goes_on() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let _most = untouched(&rig, 200 * MIB).unwrap();
        for bytes in [100 * MIB, 1 << 50] {
            let sizes = [bytes, DEVICE_MEMORY, 200 * MIB].map(|size| size.to_string());
            assert_error(
                untouched(&rig, bytes),
                ErrorKind::OutOfMemory,
                &sizes.each_ref().map(|s| &**s),
            );
        }
        rig.assert_works();
    });
}

#[test]
fn a_loop_over_ten_times_the_memory_of_the_device_stays_level() {
    const BLOCK: usize = 4 * MIB;
    on_every_driver(|driver| {
        let rig = driver.rig();
        for user in [rig.stream.clone(), rig.new_stream()] {
            for _ in 0..10 * DEVICE_MEMORY / BLOCK {
                rig.mix_on(&user, 1, 0, &[1], &mut untouched(&rig, BLOCK).unwrap()).unwrap();
                assert!(fake::live().device_bytes < DEVICE_MEMORY / 2);
            }
        }
        assert_eq!(fake::traffic().refusals, 0);
    });
}

#[test]
fn the_pool_keeps_its_retention_across_a_sync_until_it_is_trimmed() {
    on_current_driver(|driver| {
        let rig = driver.rig_with(Runtime::builder().pool_retention(4 * MIB));
        let sizes = || {
            let stats = rig.runtime.memory_stats().unwrap();
            (stats.device_used, stats.device_reserved)
        };
        let (kept, dropped) =
            (untouched(&rig, 16 * MIB).unwrap(), untouched(&rig, 32 * MIB).unwrap());
        assert_eq!(sizes(), (48 * MIB, 48 * MIB));
        drop(dropped);
        kernel_args::release_dropped();
        assert_eq!(sizes(), (16 * MIB, 20 * MIB));
        drop(kept);
        kernel_args::release_dropped();
        assert_eq!(sizes(), (0, 4 * MIB));
        rig.runtime.trim().unwrap();
        assert_eq!(sizes(), (0, 0));
    });
}

#[test]
fn empty_buffers_work_and_never_reach_the_allocator() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (mix, scratch) = (&rig.mix, rig.kernel::<ThroughScratch>("through_scratch"));
        let calls = fake::calls(|| {
            let mut device = rig.runtime.zeros::<u32>(&rig.stream, 0).unwrap();
            let mut pinned = rig.runtime.host_allocator().zeros::<u32>(0).unwrap();
            let (stream, one) = (&rig.stream, Launch::linear(1));
            launch(
                mix,
                stream,
                one,
                support::kernels::Mix::new(0, 0, &rig.upload(&[]), &mut pinned),
            )
            .unwrap();
            launch(mix, stream, one, support::kernels::Mix::new(0, 0, &pinned, &mut [])).unwrap();
            launch(&scratch, stream, one, ThroughScratch::new(0, 0, &mut device)).unwrap();
            assert_eq!(rig.download(&device), []);
            assert_eq!(rig.runtime.pin::<u32>(&mut vec![]).unwrap().into_vec(), []);
            assert!(pinned.is_empty() && !pinned.is_pinned());
        });
        assert_eq!(calls.work(), ["cuLaunchKernel"; 3]);
    });
}

#[test]
fn sizes_and_ranges_are_checked_before_the_driver_sees_them() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (scratch, mut y) =
            (rig.kernel::<ThroughScratch>("through_scratch"), rig.upload(&[0; 4]));
        let kind = ErrorKind::InvalidValue;
        let calls = fake::calls(|| {
            // Four times the first wraps to 4.
            for len in [(1 << 62) + 1, 1 << 61, usize::MAX] {
                let text = len.to_string();
                assert_error(rig.runtime.zeros::<u32>(&rig.stream, len), kind, &[&text, "u32"]);
                assert_error(rig.runtime.host_allocator().zeros::<u32>(len), kind, &[&text, "u32"]);
                let args = ThroughScratch { n: 1, k: 0, s: Scratch::new(len), y: (&mut y).into() };
                assert_error(
                    launch(&scratch, &rig.stream, Launch::linear(1), args),
                    kind,
                    &["field `s`"],
                );
            }
            assert_error(y.slice(2..5), kind, &["2..5", "4 elements"]);
            assert_error(y.slice(..=usize::MAX), kind, &["4 elements"]);
            assert_error(y.split_at_mut(5), kind, &["0..5"]);
            assert_error(y.upload(&rig.stream, &[0; 3]), kind, &["has 3", "buffer 4"]);
            assert_error(y.download(&rig.stream, &mut [0; 5]), kind, &["has 5", "buffer 4"]);
        });
        assert_eq!(calls.work(), [""; 0]);
    });
}

#[test]
fn generic_code_needs_no_bound_but_cudarcs() {
    use cudarc::driver::{DeviceRepr, ValidAsZeroBits};
    fn doubled<T: DeviceRepr + ValidAsZeroBits>(rig: &Rig, from: &[T]) -> Vec<T> {
        let (on, len) = (&rig.stream, from.len());
        let mut buffer = rig.runtime.alloc_zeros::<T>(on, 2 * len + 1).unwrap();
        let (mut front, back) = buffer.as_view_mut().split_at(len).unwrap();
        front.upload(on, from).unwrap();
        back.split_at(len).unwrap().0.copy_from(on, front.as_view()).unwrap();
        let copy = buffer.clone();
        buffer.slice_mut(len + 1..).unwrap().upload(on, from).unwrap();
        assert_eq!(copy.as_view().untyped().len(), size_of_val(from) * 2 + size_of::<T>());
        copy.to_vec(on).unwrap()
    }
    on_every_driver(|driver| {
        let rig = driver.rig();
        assert_eq!(doubled(&rig, &[1u16, 2]), [1, 2, 1, 2, 0]);
        assert_eq!(doubled(&rig, &[true]), [true, true, false]);
    });
}
