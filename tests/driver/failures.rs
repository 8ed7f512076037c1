//! Each driver call of an operation fails in turn.

use cudarc::driver::result::primary_ctx;
use kernel_args::{ErrorKind, Launch, Result, Runtime, Sequence};
use support::kernels::{Mix, ThroughScratch};

use crate::harness::fake::Failure;
use crate::harness::*;

/// Calls whose failure need not be reported: the free is tried again later, a capture mode that
/// cannot be put back harms no result, a graph that refuses an update is built anew, and the steps
/// of one that cannot be built are launched one by one.
fn is_absorbed(call: &str) -> bool {
    ["cuMemFreeAsync", "cuThreadExchangeStreamCaptureMode"].contains(&call)
        || (call.starts_with("cuGraph") && call != "cuGraphLaunch")
}

/// Calls `attempt` with a plan that fails its first driver call, then its second, and so on. It
/// returns its result and the call that failed, and keeps nothing alive.
fn sweep(attempt: impl Fn(Failure) -> (Result<()>, Option<&'static str>)) {
    for skip in 0.. {
        let (result, failed) =
            attempt(Failure { skip, times: 1, ..Failure::of("", Failure::UNKNOWN) });
        eprintln!("call {skip}, {failed:?}: {result:?}");
        fake::assert_no_leak();
        match (result, failed) {
            (Ok(()), None) => return assert!(skip > 0),
            (Ok(()), Some(call)) => assert!(is_absorbed(call), "{call} failed unnoticed"),
            (Err(error), _) => assert_eq!(error.driver_code(), Some(Failure::UNKNOWN)),
        }
    }
}

/// Sweeps an operation that checks its own result, each time on a new runtime. After the failure it
/// must work on that same runtime, and on the same state.
fn sweep_with<S>(
    driver: Driver,
    prepare: impl Fn(&Rig) -> S,
    operation: impl Fn(&Rig, &mut S) -> Result<()>,
) {
    sweep(|failure| {
        // Failures are planned for this thread alone.
        let rig = driver.rig_with(Runtime::builder().copy_threads(0));
        let mut state = prepare(&rig);
        let outcome = failure.during(|| operation(&rig, &mut state));
        operation(&rig, &mut state).unwrap();
        outcome
    });
}

#[test]
fn a_launch_with_small_host_arguments_survives_each_failure() {
    on_every_driver(|driver| {
        sweep_with(
            driver,
            |_| (),
            |rig, ()| {
                let mut y = [1, 2];
                rig.mix(2, 100, &[10, 20], &mut y).map(|()| assert_eq!(y, [113, 126]))
            },
        );
    });
}

#[test]
fn a_launch_that_changes_its_staging_chunk_survives_each_failure() {
    on_every_driver(|driver| {
        let x = words(1024, 1);
        let step = |rig: &Rig| {
            let mut y = x.clone();
            rig.mix(1, 0, &[0], &mut y).map(|()| assert_eq!(y[0], x[0].wrapping_mul(3)))
        };
        // Inputs that fill a chunk to the last byte.
        let fill = |rig: &Rig| {
            let (input, mut y) = (words(MIB / 16, 2), rig.runtime.zeros(&rig.stream, 1).unwrap());
            (0..4).for_each(|_| rig.mix(1, 0, &input, &mut y).unwrap());
        };
        let rig = driver.rig();
        fill(&rig);
        assert_eq!(fake::calls(|| step(&rig).unwrap()).count("cuEventRecord"), 1);
        drop(rig);
        sweep_with(driver, fill, |rig, ()| step(rig));
    });
}

#[test]
fn a_launch_with_a_large_host_argument_survives_each_failure() {
    on_every_driver(|driver| {
        let before = words(LARGE, 1);
        let mut expected = before.clone();
        Mix::model(1, &[7], &mut expected);
        sweep_with(
            driver,
            |_| (),
            |rig, ()| {
                let mut y = before.clone();
                rig.mix(1, 1, &[7], &mut y).map(|()| assert!(y == expected))
            },
        );
    });
}

#[test]
fn a_launch_with_pinned_arguments_survives_each_failure() {
    on_every_driver(|driver| {
        let pinned =
            |rig: &Rig| [10, 0].map(|word| rig.runtime.host_allocator().copy_of(&[word]).unwrap());
        sweep_with(driver, pinned, |rig, [x, y]| {
            y[0] = 1;
            let launched = rig.mix(1, 100, &*x, &mut *y);
            launched.and_then(|()| y.synchronize()).map(|()| assert_eq!(**y, [113]))
        });
    });
}

#[test]
fn a_launch_with_scratch_space_survives_each_failure() {
    on_every_driver(|driver| {
        sweep_with(
            driver,
            |rig| rig.kernel::<ThroughScratch>("through_scratch"),
            |rig, kernel| {
                let mut y = [1];
                let args = ThroughScratch::new(1, 5, &mut y);
                launch(kernel, &rig.stream, Launch::linear(1), args).map(|()| assert_eq!(y, [6]))
            },
        );
    });
}

#[test]
fn a_launch_on_buffers_and_slices_of_another_stream_survives_each_failure() {
    on_every_driver(|driver| {
        let prepare = |rig: &Rig| (rig.stream.clone_htod(&[10]).unwrap(), rig.new_stream());
        sweep_with(driver, prepare, |rig, (x, other)| {
            let mut y = rig.runtime.upload(&rig.stream, &[1])?;
            rig.mix_on(other, 1, 100, &*x, &mut y)?;
            y.to_vec(&rig.stream).map(|y| assert_eq!(y, [113]))
        });
    });
}

#[test]
fn a_launch_that_does_not_block_survives_each_failure() {
    on_every_driver(|driver| {
        sweep_with(
            driver,
            |_| (),
            |rig, ()| {
                let mut y = [1, 2];
                rig.mix_async(2, 100, &[10, 20], &mut y)?.wait().map(|()| assert_eq!(y, [113, 126]))
            },
        );
    });
}

#[test]
fn a_sequence_survives_each_failure_of_building_and_of_updating() {
    on_every_driver(|driver| {
        let prepare = |rig: &Rig| {
            (
                Sequence::new(&rig.runtime, &rig.stream),
                rig.kernel::<ThroughScratch>("through_scratch"),
            )
        };
        sweep_with(driver, prepare, |rig, (sequence, scratch)| {
            let mut y = rig.runtime.zeros(&rig.stream, 2)?;
            for k in [1, 2] {
                sequence.scope(|_| {
                    let mut x = rig.runtime.zeros(&rig.stream, 2)?;
                    x.copy_from(&rig.stream, rig.runtime.upload(&rig.stream, &[k; 2])?.slice(..)?)?;
                    rig.mix(2, k, &[10, 20], &mut y)?;
                    // The second run needs more scratch space than the first.
                    let s = kernel_args::Scratch::zeroed(1000 * k as usize);
                    launch(
                        scratch,
                        &rig.stream,
                        Launch::linear(2),
                        ThroughScratch { n: 2, k, s, y: (&mut y).into() },
                    )
                })?;
            }
            y.to_vec(&rig.stream).map(|y| assert_eq!(y, [50, 90]))
        });
    });
}

#[test]
fn loading_and_binding_survive_each_failure() {
    on_every_driver(|driver| {
        sweep_with(
            driver,
            |rig| rig.cudarc_function("mix"),
            |rig, function| {
                let loaded = rig.runtime.load(CUBIN)?.kernel::<Mix>("mix")?;
                let adopted = rig.runtime.bind_unchecked::<Mix>(function)?;
                assert_eq!(
                    (loaded.best_block_size(0)?, adopted.best_block_size(64 << 10)?),
                    (1024, 1024)
                );
                Ok(())
            },
        );
    });
}

#[test]
fn making_a_runtime_survives_each_failure() {
    on_every_driver(|driver| {
        // A process tries to initialise the driver only once.
        driver.rig().assert_works();
        sweep(|failure| {
            let mut outcome = None;
            let calls = fake::calls(|| {
                outcome = Some(failure.during(|| Runtime::new(driver.ordinal()).map(drop)))
            });
            // cudarc does not release the context if its own next call fails.
            if calls.0.ends_with(&["cuDevicePrimaryCtxRetain", "cuDeviceGetAttribute"]) {
                // SAFETY: nothing else would release that reference.
                unsafe { primary_ctx::release(driver.ordinal() as i32) }.unwrap();
            }
            driver.rig().assert_works();
            outcome.unwrap()
        });
    });
}

#[test]
fn the_error_names_the_kernel_and_the_call() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (result, _) =
            Failure::of("cuLaunch", Failure::UNKNOWN).during(|| rig.mix(1, 0, &[1], &mut [1]));
        assert_error(
            result,
            ErrorKind::Driver,
            &["kernel `mix`", "cuLaunchKernel", "CUDA_ERROR_UNKNOWN (999)"],
        );
    });
}
