//! What the runtime makes of a status: its own calls' and those that cudarc parks.

use kernel_args::ErrorKind;

use crate::harness::fake::Failure;
use crate::harness::*;

#[test]
fn an_external_device_that_fails_a_call_does_not_end_the_runtime() {
    const EXTERNAL_DEVICE: u32 = 911;
    on_current_driver(|driver| {
        let rig = driver.rig();
        let failure = Failure::of("cuMemHostRegister", EXTERNAL_DEVICE);
        let (pinned, _) = failure.during(|| rig.runtime.pin(&mut vec![0u8; 64]));
        assert_error(pinned, ErrorKind::Driver, &["cuMemHostRegister", "911"]);
        rig.assert_works();
    });
}

#[test]
fn uncorrectable_errors_and_a_failed_external_signal_end_the_runtime() {
    alone(|driver| {
        // ECC, NVLink and the external device, each on a device of its own.
        for (ordinal, status) in [(driver.ordinal(), 214), (HOST_PAGE_TABLES, 220), (MODEST, 911)] {
            let rig =
                Rig::new(kernel_args::Runtime::new(ordinal).unwrap(), support::kernels::BASICS);
            let (x, mut y) = (rig.upload(&[1]), rig.upload(&[0]));
            let (first, _) =
                Failure::of("cuLaunchKernel", status).during(|| rig.mix(1, 0, &x, &mut y));
            for result in [first, rig.mix(1, 0, &x, &mut y)] {
                assert_error(result, ErrorKind::Fault, &[&status.to_string()]);
            }
        }
    });
}

#[test]
fn a_parked_error_does_not_let_a_copy_change_a_borrowed_pinned_buffer() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (on, x) = (&rig.stream, rig.stream.clone_htod(&[7u32; 4]).unwrap());
        let mut pinned = rig.runtime.host_allocator().zeros::<u32>(4).unwrap();
        on.memcpy_dtoh(&x, &mut pinned).unwrap();
        pinned.zero();

        // cudarc parks the failure of its wait for `x`, and makes the copy all the same.
        let once = Failure { times: 1, ..Failure::of("cuStreamWaitEvent", CAPTURE_ISOLATION) };
        let (_, failed) = once.during(|| on.memcpy_dtoh(&x, &mut pinned));
        assert!(failed.is_some());
        let view: &[u32] = &pinned;
        // SAFETY: the slice has a first element.
        let read = || unsafe { view.as_ptr().read_volatile() };
        let first = read();
        _ = rig.runtime.context().check_err();
        on.synchronize().unwrap();
        assert_eq!(read(), first);
    });
}
