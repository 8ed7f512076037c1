//! The driver calls that cudarc's tracked slices cost, beyond cudarc's own.

use kernel_args::{In, PointerList};
use support::contracts::SafeMix;

use crate::harness::*;

#[test]
fn collecting_a_list_makes_no_stream_wait() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let x = rig.stream.clone_htod(&[1u32]).unwrap();
        let collect = || assert_eq!(PointerList::from_iter([In::from(&x)]).len(), 1);
        assert_eq!(fake::calls(collect).count("cuStream"), 0);
        assert_eq!(fake::calls(collect).0, [""; 0]);
    });
}

#[test]
fn a_safe_launch_on_a_slices_own_stream_does_nothing_after_cudarcs_record() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (mix, x) = (SafeMix::kernel(&rig.module), rig.stream.clone_htod(&[1u32]).unwrap());
        let mut y = rig.upload(&[1]);
        let calls =
            fake::calls(|| mix.launch(&rig.stream, SafeMix::new(1, 0, &x, &mut y)).unwrap());
        assert_eq!(calls.0.last(), Some(&"cuEventRecord"), "{calls:?}");
        assert_eq!(rig.download(&y), [4]);
    });
}

/// While one is parked, cudarc's libraries queue their work and record no event for it.
#[test]
fn an_error_that_cudarc_has_parked_fails_the_next_launch_on_its_slices() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (x, mut y) = (rig.stream.clone_htod(&[1]).unwrap(), rig.upload(&[0]));
        rig.mix(1, 0, &x, &mut y).unwrap();
        let error =
            cudarc::driver::DriverError(cudarc::driver::sys::CUresult::CUDA_ERROR_INVALID_VALUE);
        rig.stream.context().record_err::<()>(Err(error));
        assert_error(
            rig.mix(1, 0, &x, &mut y),
            kernel_args::ErrorKind::Driver,
            &["made by cudarc"],
        );
        assert_eq!(rig.download(&y), [1]);
    });
}
