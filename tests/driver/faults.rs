//! Launches that do not block, and what follows a kernel's fault.

use std::pin::pin;
use std::task::{Context, Poll};
use std::time::Duration;

use kernel_args::{ErrorKind, Pending, PinnedBuffer, Result, Runtime, Sequence};
use support::kernels::Mix;

use crate::harness::*;
use crate::scenarios::rig::bell;

/// Launches on a held stream and polls, then lets go, and polls again only when woken.
fn awaited<'a>(rig: &Rig, launch: impl FnOnce() -> Pending<'a>) -> Result<()> {
    let (waker, rung) = bell();
    let poll = |pending: &mut Pending<'_>| pin!(pending).poll(&mut Context::from_waker(&waker));
    let mut pending = fake::holding(&rig.stream, || {
        let mut pending = launch();
        assert!(poll(&mut pending).is_pending());
        pending
    });
    rung.recv_timeout(Duration::from_secs(60)).expect("the future is never woken");
    let Poll::Ready(result) = poll(&mut pending) else { panic!("it was woken too early") };
    result
}

#[track_caller]
fn assert_fault<T: std::fmt::Debug>(result: Result<T>) {
    assert_error(
        result,
        ErrorKind::Fault,
        &["an earlier launch faulted", "CUDA_ERROR_ILLEGAL_ADDRESS"],
    );
}

#[test]
fn a_future_is_woken_when_its_kernel_ends_and_then_fills_the_outputs() {
    on_every_driver(|driver| {
        let (rig, mut y) = (driver.rig(), [1]);
        awaited(&rig, || rig.mix_async(1, 100, &[10], &mut y).unwrap()).unwrap();
        assert_eq!(y, [113]);
    });
}

#[test]
fn a_pending_launch_writes_to_the_host_only_when_it_is_waited_for() {
    on_every_driver(|driver| {
        let (rig, mut y) = (driver.rig(), [1]);
        drop(rig.mix_async(1, 100, &[10], &mut y).unwrap());
        // As far as the GPU can tell, this one is forgotten.
        let pending = rig.mix_async(1, 100, &[10], &mut y).unwrap();
        rig.runtime.context().synchronize().unwrap();
        drop(pending);
        rig.assert_works();
        assert_eq!(y, [1]);
    });
}

#[test]
fn a_pending_launch_reports_a_fault_and_its_future_is_woken() {
    on_every_driver(|driver| {
        let (rig, mut y, mut other) = (driver.rig(), [1], [1]);
        let mut waited = None;
        assert_fault(awaited(&rig, || {
            fake::queue_fault(&rig.stream);
            waited = Some(rig.mix_async(1, 0, &[1], &mut other).unwrap());
            rig.mix_async(1, 0, &[1], &mut y).unwrap()
        }));
        assert_fault(waited.unwrap().wait());
        assert_eq!((y, other), ([1], [1]));
    });
}

/// Checks that all that can report the fault does, and allocates, copies and frees nothing.
fn after_a_fault(driver: Driver, notice: impl FnOnce(&Rig, &mut PinnedBuffer<u32>)) {
    let rig = driver.rig();
    let (runtime, host) = (&rig.runtime, rig.runtime.host_allocator());
    let (x, mut y, dropped) = (rig.upload(&[1]), rig.upload(&[1]), rig.upload(&[1]));
    let (mut pinned, mut sequence) =
        (host.zeros::<u32>(1).unwrap(), Sequence::new(runtime, &rig.stream));
    // This block waits to be used again.
    drop(host.zeros::<u32>(1).unwrap());
    fake::queue_fault(&rig.stream);
    rig.mix(1, 0, &pinned, &mut y).unwrap();
    notice(&rig, &mut pinned);

    let before = fake::live();
    drop(dropped);
    let calls = fake::calls(|| {
        assert_fault(host.zeros::<u32>(1));
        assert_fault(pinned.synchronize());
        assert_fault(rig.mix(1, 0, &x, &mut y));
        assert_fault(rig.mix(1, 0, &[1], &mut [1]));
        assert_fault(rig.mix(0, 0, &x, &mut y));
        assert_fault(rig.mix_async(1, 0, &x, &mut y));
        assert_fault(sequence.scope(|_| Ok(())));
        assert_fault(x.to_vec(&rig.stream));
        assert_fault(y.upload(&rig.stream, &[1]));
        assert_fault(y.zero(&rig.stream));
        assert_fault(runtime.zeros::<u32>(&rig.stream, 1));
        assert_fault(runtime.pin(&mut vec![1]));
        assert_fault(runtime.load(CUBIN));
        assert_fault(rig.module.kernel::<Mix>("mix"));
        assert_fault(rig.module.function("mix"));
        assert_fault(rig.mix.best_block_size(0));
        assert_fault(runtime.memory_stats());
        assert_fault(runtime.trim());
        kernel_args::release_dropped();
    });
    assert_eq!(calls.count("cuMem") + calls.count("Launch"), 0, "{calls:?}");
    assert_eq!(fake::live(), before);
    // Reading pinned memory neither hangs nor panics.
    assert_eq!(*pinned, [0]);
}

#[test]
fn after_a_fault_every_call_says_so_and_nothing_is_recycled() {
    on_every_driver(|driver| {
        after_a_fault(driver, |rig, _| assert_fault(rig.mix(1, 0, &[1], &mut [1])));
    });
}

#[test]
fn a_fault_that_a_pinned_buffer_sees_first_is_remembered_too() {
    on_current_driver(|driver| {
        after_a_fault(driver, |_, pinned| assert_fault(pinned.synchronize()))
    });
}

#[test]
fn the_fault_of_another_contexts_function_does_not_end_this_one() {
    on_current_driver(|driver| {
        let (rig, other) = (driver.rig(), Rig::new(Runtime::new(HOST_PAGE_TABLES).unwrap(), CUBIN));
        let function = other.cudarc_function("mix");
        fake::queue_fault(&other.stream);
        other.runtime.context().record_err(other.stream.synchronize());
        assert_fault(rig.runtime.bind::<Mix>(&function));
        rig.assert_works();
    });
}

#[test]
fn a_pinned_block_whose_copy_met_a_fault_is_not_used_again() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (host, mut y) = (rig.runtime.host_allocator(), rig.upload(&[1]));
        fake::queue_fault(&rig.stream);
        rig.mix(1, 0, &host.zeros(1).unwrap(), &mut y).unwrap();
        rig.stream.synchronize().unwrap_err();
        assert_fault(host.zeros::<u32>(1));
    });
}

#[test]
fn a_pinned_buffer_never_shows_what_a_fault_has_left_stale() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (x, allocator) = (rig.upload(&[1]), rig.runtime.host_allocator());
        let [mut stale, whole] = [(); 2].map(|()| allocator.copy_of(&[5u32]).unwrap());
        fake::queue_fault(&rig.stream);
        rig.stream.memcpy_dtoh(&x, &mut stale).unwrap();
        for _ in 0..2 {
            let read = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| stale[0]));
            assert!(read.is_err());
        }
        assert_error(stale.synchronize(), ErrorKind::Fault, &[]);
        assert_eq!(whole[0], 5);
    });
}
