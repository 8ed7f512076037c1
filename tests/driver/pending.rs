//! Asking whether a launch has ended.

use kernel_args::ErrorKind;

use crate::harness::*;
use crate::scenarios::rig::eventually;

#[test]
fn is_done_never_blocks_and_leaves_the_outputs_to_wait() {
    on_every_driver(|driver| {
        let (rig, mut y) = (driver.rig(), [1, 2]);
        rig.assert_works();
        let pending = fake::holding(&rig.stream, || {
            let pending = rig.mix_async(2, 100, &[10, 20], &mut y).unwrap();
            assert!(!pending.is_done().unwrap());
            pending
        });
        eventually("the kernel never ended", || pending.is_done().unwrap());
        assert!(pending.is_done().unwrap());
        pending.wait().unwrap();
        assert_eq!(y, [113, 126]);
    });
}

#[test]
fn a_launch_of_nothing_is_done_at_once() {
    on_current_driver(|driver| {
        let (rig, mut y) = (driver.rig(), [1]);
        fake::holding(&rig.stream, || {
            assert!(rig.mix_async(0, 0, &[1], &mut y).unwrap().is_done().unwrap());
        });
    });
}

#[test]
fn is_done_reports_a_fault_and_so_does_wait() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (x, mut y) = (rig.upload(&[1]), rig.upload(&[1]));
        let pending = fake::holding(&rig.stream, || {
            fake::queue_fault(&rig.stream);
            rig.mix_async(1, 0, &x, &mut y).unwrap()
        });
        eventually("the kernel never ended", || !matches!(pending.is_done(), Ok(false)));
        assert_error(pending.is_done(), ErrorKind::Fault, &[]);
        assert_error(pending.wait(), ErrorKind::Fault, &[]);
    });
}
