//! Which launches are checked against PTX, and what that costs.

use kernel_args::{ErrorKind, Launch, Runtime};
use support::kernels::{BASICS, Mix};

use crate::harness::*;

const PTX: &[u8] = support::prebuilt!("basics.ptx");

#[test]
fn a_warm_launch_allocates_nothing_and_a_refused_one_calls_nothing() {
    on_current_driver(|driver| {
        let rig = Rig::new(Runtime::new(driver.ordinal()).unwrap(), PTX);
        let (x, mut y) = (rig.upload(&[1, 2]), rig.upload(&[0, 0]));
        rig.mix(2, 0, &x, &mut y).unwrap();
        // The addresses do not depend on `k`, so this is the same shape.
        assert_eq!(heap_allocations(|| rig.mix(2, 7, &x, &mut y).unwrap()), 0);
        let calls =
            fake::calls(|| assert_error(rig.mix(3, 0, &x, &mut y), ErrorKind::Footprint, &[]));
        assert_eq!(calls.0, [""; 0]);
    });
}

#[test]
fn a_launch_that_has_passed_vouches_for_none_that_differs() {
    on_current_driver(|driver| {
        let rig = Rig::new(Runtime::new(driver.ordinal()).unwrap(), PTX);
        let (x, mut y) = (rig.upload(&[1; 8]), rig.upload(&[0; 8]));
        let mut mix = |n, [blocks, threads]: [usize; 2], len| {
            let args = Mix::new(n, 0, x.slice(..len).unwrap(), &mut y);
            launch(&rig.mix, &rig.stream, Launch::new([blocks], [threads]), args)
        };
        for (n, geometry, len) in [(4, [2, 2], 3), (5, [3, 2], 4), (5, [2, 3], 4)] {
            for _ in 0..3 {
                mix(4, geometry, 4).and(mix(n, [2, 2], 4)).unwrap();
            }
            assert_error(mix(n, geometry, len), ErrorKind::Footprint, &["field `x`"]);
        }
    });
}

#[test]
fn ptx_of_another_architecture_says_nothing() {
    on_current_driver(|driver| {
        // It has a cubin for this GPU, and PTX for an older one.
        let rig = Rig::new(Runtime::new(driver.ordinal()).unwrap(), BASICS);
        let (x, mut y) = (rig.upload(&[1, 2]), rig.upload(&[0, 0]));
        rig.mix(2, 0, x.slice(..1).unwrap(), &mut y).unwrap();
        assert_eq!(rig.download(&y), [1, 2]);
    });
}

#[test]
fn with_log_mismatches_a_finding_is_logged_once_and_the_kernel_runs() {
    on_current_driver(|driver| {
        let rig =
            Rig::new(Runtime::builder().log_mismatches(true).build(driver.ordinal()).unwrap(), PTX);
        let (x, mut y) = (rig.upload(&[1, 2]), rig.upload(&[0, 0]));
        let lines = log_lines(|| {
            (0..2).for_each(|_| rig.mix(2, 0, x.slice(..1).unwrap(), &mut y).unwrap())
        });
        assert!(
            matches!(&lines[..], [line] if line.contains("kernel `mix`: field `x`")),
            "{lines:?}"
        );
        assert_eq!(rig.download(&y), [4, 8]);
    });
}
