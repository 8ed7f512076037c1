//! What a launch costs once it has run before.

use std::sync::Barrier;
use std::thread;

use kernel_args::Launch;
use support::kernels::{Nothing, ThroughScratch};

use crate::harness::*;

/// The calls of a warm `launch`, which may neither allocate nor log.
#[track_caller]
fn warm(mut launch: impl FnMut()) -> fake::Calls {
    launch();
    let (mut allocations, mut lines) = (0, Vec::new());
    let calls = fake::calls(|| lines = log_lines(|| allocations = heap_allocations(launch)));
    assert_eq!((allocations, lines), (0, vec![]));
    calls
}

#[test]
fn on_our_buffers_it_is_three_calls_and_no_allocation() {
    on_every_driver(|driver| {
        for legacy in [false, true] {
            let rig = driver.rig();
            let stream =
                if legacy { rig.runtime.context().default_stream() } else { rig.new_stream() };
            let x = rig.runtime.upload(&stream, &[1, 2]).unwrap();
            let mut y = rig.runtime.zeros(&stream, 2).unwrap();
            let calls = fake::holding(&stream, || {
                warm(|| rig.mix_on(&stream, 1, 0, x.slice(1..).unwrap(), &mut y).unwrap())
            });
            assert_eq!(calls.0, ["cuCtxGetCurrent", "cuStreamIsCapturing", "cuLaunchKernel"]);
            assert_eq!(y.to_vec(&stream).unwrap(), [8, 0]);
        }
    });
}

#[test]
fn on_a_buffer_that_several_streams_keep_reading_it_is_the_same() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (x, streams) = (rig.upload(&[1]), [(); 3].map(|()| rig.new_stream()));
        let mut ys = streams.each_ref().map(|stream| rig.runtime.zeros(stream, 1).unwrap());
        let mut round =
            || streams.iter().zip(&mut ys).for_each(|(on, y)| rig.mix_on(on, 1, 0, &x, y).unwrap());
        // For a while after one stream has waited for another, launches record events.
        (0..1500).for_each(|_| round());
        let each = ["cuCtxGetCurrent", "cuStreamIsCapturing", "cuLaunchKernel"];
        assert_eq!(warm(round).0, each.repeat(3));
    });
}

#[test]
fn on_a_per_thread_stream_it_also_records_one_event() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let stream = rig.runtime.context().per_thread_stream();
        let [x, mut y] = [(); 2].map(|()| rig.runtime.zeros(&stream, 1).unwrap());
        // Enough for the stream to have spare events.
        (0..200).for_each(|_| rig.mix_on(&stream, 1, 0, &x, &mut y).unwrap());
        let calls = warm(|| rig.mix_on(&stream, 1, 0, &x, &mut y).unwrap());
        assert_eq!(calls.work(), ["cuLaunchKernel", "cuEventRecord"]);
    });
}

#[test]
fn on_tracked_slices_the_guards_wait_before_it_and_record_after_it() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let x = rig.stream.clone_htod(&[1]).unwrap();
        let mut y = rig.stream.alloc_zeros(1).unwrap();
        let calls = warm(|| rig.mix(1, 0, &x, y.slice_mut(..)).unwrap());
        let (wait, record) = ("cuStreamWaitEvent", "cuEventRecord");
        assert_eq!(calls.work(), [wait, wait, wait, "cuLaunchKernel", record, record]);

        // Another stream finds the result only through those records.
        let (other, mut result) = (rig.new_stream(), [0]);
        other.memcpy_dtoh(&y, &mut result).unwrap();
        other.synchronize().unwrap();
        assert_eq!(result, [4]);
    });
}

#[test]
fn on_untracked_slices_it_is_three_calls_and_no_allocation() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        // SAFETY: the slices stay on one stream.
        unsafe { rig.runtime.context().disable_event_tracking() };
        let x = rig.stream.clone_htod(&[1]).unwrap();
        let mut y = rig.stream.alloc_zeros(1).unwrap();
        let calls = warm(|| rig.mix(1, 0, &x, &mut y).unwrap());
        assert_eq!(calls.0, ["cuCtxGetCurrent", "cuStreamIsCapturing", "cuLaunchKernel"]);
    });
}

#[test]
fn with_small_host_arguments_it_is_one_copy_each_way_and_one_wait() {
    on_every_driver(|driver| {
        let (rig, mut y) = (driver.rig(), [0; 4]);
        let calls = warm(|| rig.mix(4, 0, &[1; 4], &mut y).unwrap());
        // A kernel makes the copy down.
        let (up, launch) = ("cuMemcpyHtoDAsync_v2", "cuLaunchKernel");
        assert_eq!(calls.work(), [up, launch, launch, "cuStreamSynchronize"]);
        assert_eq!(y, [4; 4]);
    });
}

#[test]
fn without_a_ptx_compiler_a_copy_engine_brings_small_outputs_back() {
    const JIT_COMPILATION_DISABLED: u32 = 223;
    on_current_driver(|driver| {
        let no_compiler = fake::Failure::of("cuModuleLoadData", JIT_COMPILATION_DISABLED);
        let (runtime, _) = no_compiler.during(|| kernel_args::Runtime::new(driver.ordinal()));
        let (rig, mut y) = (Rig::new(runtime.unwrap(), CUBIN), [0; 4]);
        let calls = warm(|| rig.mix(4, 0, &[1; 4], &mut y).unwrap());
        assert_eq!((calls.count("DtoH"), calls.count("Launch"), y), (1, 1, [4; 4]));
    });
}

#[test]
fn with_scratch_space_it_reuses_the_memory_of_the_last() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (kernel, mut y) = (rig.kernel::<ThroughScratch>("through_scratch"), rig.upload(&[1]));
        let calls = warm(|| {
            launch(&kernel, &rig.stream, Launch::linear(1), ThroughScratch::new(1, 5, &mut y))
                .unwrap()
        });
        assert_eq!(calls.work(), ["cuMemsetD8Async", "cuLaunchKernel"]);
        assert_eq!(rig.download(&y), [11]);
    });
}

#[test]
fn a_thousand_launches_opt_in_to_shared_memory_once() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let kernel = rig.kernel::<Nothing>("nothing");
        let repeat = |times, bytes| {
            let config = Launch::linear(1).shared_memory(bytes);
            fake::calls(|| {
                (0..times).for_each(|_| launch(&kernel, &rig.stream, config, Nothing).unwrap())
            })
        };
        assert_eq!(repeat(1, 48 << 10).count("cuFunc"), 0);
        assert_eq!(repeat(1000, 100 << 10).count("cuFuncSetAttribute"), 1);
        assert_eq!(repeat(1, 100 << 10).count("cuFunc"), 0);
    });
}

#[test]
fn threads_and_handles_never_lower_the_shared_memory_of_another() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let function = rig.cudarc_function("nothing");
        let [first, second] = [(); 2].map(|()| rig.runtime.bind::<Nothing>(&function).unwrap());
        let users = [(&first, 200), (&first, 60), (&second, 100), (&second, 50)];
        let together = Barrier::new(users.len());
        let (stream, together) = (&rig.stream, &together);
        thread::scope(|scope| {
            for (kernel, kib) in users {
                scope.spawn(move || {
                    together.wait();
                    // The fake driver refuses a launch with more than is allowed at that moment.
                    let config = Launch::linear(1).shared_memory(kib << 10);
                    (0..50).for_each(|_| launch(kernel, stream, config, Nothing).unwrap());
                });
            }
        });
        launch(&first, stream, Launch::linear(1).shared_memory(200 << 10), Nothing).unwrap();
    });
}
