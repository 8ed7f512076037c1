//! The driver calls that cudarc's tracked slices cost, beyond cudarc's own.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use kernel_args::{In, PointerList, Sequence};
use support::contracts::SafeMix;

use crate::harness::*;
use crate::scenarios::rig::eventually;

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

#[test]
fn cudarcs_wait_for_a_slice_is_not_made_during_a_graph_launch_on_the_stream() {
    static BEGUN: AtomicBool = AtomicBool::new(false);
    static ENDED: AtomicBool = AtomicBool::new(false);
    // The delay can only make a wrong result likelier, never a right one wrong.
    extern "C" fn linger() {
        BEGUN.store(true, SeqCst);
        thread::sleep(Duration::from_millis(200));
        ENDED.store(true, SeqCst);
    }
    on_current_driver(|driver| {
        let rig = driver.rig();
        let [from, mut to] = [(); 2].map(|()| rig.stream.clone_htod(&[1u32]).unwrap());
        let (x, mut y) = (rig.upload(&[1]), rig.upload(&[1]));
        let mut sequence = Sequence::new(&rig.runtime, &rig.stream);
        thread::scope(|scope| {
            scope.spawn(|| {
                eventually("no graph is launched", || BEGUN.load(SeqCst));
                rig.mix(1, 0, &from, &mut to).unwrap();
                assert!(ENDED.load(SeqCst), "the launch did not wait for its turn");
            });
            fake::in_graph_launch(linger);
            sequence.scope(|_| (0..4).try_for_each(|_| rig.mix(1, 0, &x, &mut y))).unwrap();
        });
    });
}
