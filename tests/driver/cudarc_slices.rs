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
