//! The user's own stream capture.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use super::*;

scenarios!(
    buffers_and_scratch_replay_after_their_owners_are_dropped,
    cudarcs_tracked_slices_are_captured_too,
    a_capture_that_forks_orders_a_buffer_between_its_streams,
    what_cannot_be_replayed_is_refused_and_the_capture_goes_on,
    upkeep_on_this_thread_and_on_others_spoils_no_capture,
    cudarcs_copies_panic_where_they_could_not_be_ordered_and_the_capture_goes_on,
);

const N: usize = 10_000;

/// Allocates, stages, frees and trims.
fn churn(rig: &Rig, stream: &Stream) {
    for n in [10, N, MIB] {
        let (x, mut y) = (rig.upload(stream, &words(n, 3)).unwrap(), words(n, 4));
        rig.mix(stream, n, 0, &x, &mut y).unwrap();
        rig.add(stream, n, 1, &mut rig.host_allocator().zeros(n).unwrap()).unwrap();
        assert_same(&y, &mixed(0, &words(n, 3), &words(n, 4)));
    }
    rig.trim().unwrap();
}

fn buffers_and_scratch_replay_after_their_owners_are_dropped(rig: &Rig) {
    for mode in CAPTURE_MODES {
        let (other, module) = (rig.new_stream(), rig.load(BASICS).unwrap());
        let mix = module.kernel::<Mix>("mix").unwrap();
        let (mut x, mut y) = (rig.zeros(&other, N).unwrap(), rig.zeros(&rig.stream, N).unwrap());
        // Still in flight on another stream when the capture begins.
        let gate = rig.gate(&[&other]);
        x.upload(&other, &words(N, 1)).unwrap();
        let graph = gate.open_during(|| {
            capture(&rig.stream, mode, || {
                unsafe { mix.launch(&rig.stream, Launch::linear(N), Mix::new(N, 2, &x, &mut y)) }
                    .unwrap();
                rig.add(&rig.stream, N, 5, &mut y).unwrap();
                drop((x, mix, module));
            })
        });
        churn(rig, &rig.stream);
        let _overwrites = rig.upload(&other, &words(N, 9)).unwrap();
        let mut expected = vec![0; N];
        for _ in 0..100 {
            graph.launch().unwrap();
            Mix::model(7, &words(N, 1), &mut expected);
        }
        assert_same(&y.to_vec(&other).unwrap(), &expected);
    }
}

fn cudarcs_tracked_slices_are_captured_too(rig: &Rig) {
    let input = words(N, 1);
    for mode in CAPTURE_MODES {
        let (x, mut y) =
            (rig.stream.clone_htod(&input).unwrap(), rig.stream.alloc_zeros(N).unwrap());
        let graph = capture(&rig.stream, mode, || {
            (1..3).for_each(|k| rig.mix(&rig.stream, N, k, &x, &mut y).unwrap())
        });
        graph.launch().unwrap();
        assert_same(&read_slice(&rig.stream, &y), &mixed(2, &input, &mixed(1, &input, &[0; N])));
    }
}

fn a_capture_that_forks_orders_a_buffer_between_its_streams(rig: &Rig) {
    let (main, fork) = (&rig.stream, &rig.new_stream());
    let [mut x, mut y] = [(); 2].map(|()| rig.zeros(main, N).unwrap());
    let [forked, joined] = [(); 2].map(|()| rig.context().new_event(None).unwrap());
    let graph = capture(main, CAPTURE_MODES[0], || {
        forked.record(main).and(fork.wait(&forked)).unwrap();
        rig.add(main, N, 4, &mut x).unwrap();
        rig.copy(fork, N, &x, &mut y).unwrap();
        joined.record(fork).and(main.wait(&joined)).unwrap();
    });
    graph.launch().and(graph.launch()).unwrap();
    assert_same(&y.to_vec(main).unwrap(), &[8; N]);
}

fn what_cannot_be_replayed_is_refused_and_the_capture_goes_on(rig: &Rig) {
    let (on, other) = (&rig.stream, rig.new_stream());
    let (mut y, pinned) = (rig.zeros(on, 2).unwrap(), rig.host_allocator().zeros(2).unwrap());
    for mode in CAPTURE_MODES {
        let graph = capture(on, mode, || {
            let refused = ErrorKind::Capture;
            let large = rig.mix(on, 2, 0, &vec![0; MIB], &mut y);
            assert_refused(large, refused, &["`mix`", "field `x`", "256 KiB"]);
            assert_refused(y.upload(on, &pinned), refused, &["`PinnedBuffer`"]);
            assert_refused(rig.mix(on, 2, 0, &pinned, &mut y), refused, &["field `x`"]);
            assert_refused(rig.copy(on, 2, &y, &mut [0; 2]), refused, &["field `y`"]);
            assert_refused(y.to_vec(on), refused, &[]);
            assert_refused(Sequence::new(rig, on).scope(|_| Ok(())), refused, &[]);
            rig.add(on, 2, 1, &mut y).unwrap();
            assert_refused(y.to_vec(&other), refused, &["capturing now"]);
        });
        graph.launch().unwrap();
        on.synchronize().unwrap();
    }
    assert_eq!(y.to_vec(on).unwrap(), [3, 3]);
}

fn upkeep_on_this_thread_and_on_others_spoils_no_capture(rig: &Rig) {
    let (other, mut y) = (rig.new_stream(), rig.zeros(&rig.stream, N).unwrap());
    for mode in CAPTURE_MODES {
        let dropped = rig.zeros::<u32>(&rig.stream, 16 * MIB).unwrap();
        let graph = capture(&rig.stream, mode, || {
            rig.add(&rig.stream, N, 1, &mut y).unwrap();
            drop(dropped);
            churn(rig, &other);
            thread::scope(|scope| scope.spawn(|| churn(rig, &other)).join().unwrap());
        });
        graph.launch().unwrap();
        rig.stream.synchronize().unwrap();
    }
    assert_same(&y.to_vec(&rig.stream).unwrap(), &[3; N]);
    drop(y);
    rig.trim().unwrap();
    assert!(rig.stats().device_used < MIB, "{:?}", rig.stats());
}

fn cudarcs_copies_panic_where_they_could_not_be_ordered_and_the_capture_goes_on(rig: &Rig) {
    let (on, other) = (&rig.stream, rig.new_stream());
    let (mut y, mut pinned) = (rig.zeros(on, 2).unwrap(), rig.host_allocator().zeros(2).unwrap());
    let graph = capture(on, CAPTURE_MODES[0], || {
        catch_unwind(AssertUnwindSafe(|| on.memcpy_dtoh(&y, &mut pinned))).unwrap_err();
        rig.add(on, 2, 1, &mut y).unwrap();
        catch_unwind(AssertUnwindSafe(|| other.memcpy_dtoh(&y, &mut pinned))).unwrap_err();
    });
    graph.launch().unwrap();
    assert_eq!(y.to_vec(on).unwrap(), [1, 1]);
}
