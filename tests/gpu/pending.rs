//! Launches that do not block.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};
use std::thread::{self, Thread};

use crate::*;

/// The smallest executor. It polls again only when woken, and calls `after_first_poll` once.
pub fn block_on<F: Future>(future: F, after_first_poll: impl FnOnce(bool)) -> F::Output {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (mut future, waker) = (pin!(future), Arc::new(Unpark(thread::current())).into());
    let mut context = Context::from_waker(&waker);
    let mut poll = future.as_mut().poll(&mut context);
    after_first_poll(poll.is_ready());
    loop {
        if let Poll::Ready(output) = poll {
            return output;
        }
        thread::park();
        poll = future.as_mut().poll(&mut context);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn outputs_are_filled_by_waiting_or_awaiting_and_later_work_is_not_waited_for() {
    in_both_modes(|rig| {
        for n in [10, 2_000_000] {
            let (x, mut y) = (words(n, 1), words(n, 2));
            let gate = rig.gate(&[&rig.stream]);
            let pending = unsafe {
                rig.mix.launch_async(&rig.stream, Launch::linear(n), Mix::new(n, 1, &x, &mut y))
            };
            let open = |ready: bool| {
                assert!(!ready);
                gate.open();
            };
            block_on(pending.unwrap(), open).unwrap();
            drop(gate);
            release_dropped();

            let pending = unsafe {
                rig.mix.launch_async(&rig.stream, Launch::linear(n), Mix::new(n, 2, &x, &mut y))
            };
            let later = rig.gate(&[&rig.stream]);
            thread::scope(|scope| scope.spawn(|| pending.unwrap().wait().unwrap()).join().unwrap());
            later.open();
            assert_same(&y, &mixed(2, &x, &mixed(1, &x, &words(n, 2))));
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_dropped_launch_touches_no_memory_that_was_freed() {
    abandon(false);
}

#[test]
#[ignore = "needs a GPU"]
fn a_forgotten_launch_leaks_and_touches_no_memory_that_was_freed() {
    in_own_process(|| abandon(true));
}

fn abandon(forget: bool) {
    in_both_modes(|rig| {
        for n in [10, 500_000] {
            let (x, mut y) = (words(n, 1), words(n, 2));
            let mut kept = rig.zeros(&rig.stream, n).unwrap();
            let gate = rig.gate(&[&rig.stream]);
            for args in [Mix::new(n, 0, &x, &mut y), Mix::new(n, 0, &x, &mut kept)] {
                let pending =
                    unsafe { rig.mix.launch_async(&rig.stream, Launch::linear(n), args) }.unwrap();
                if forget {
                    std::mem::forget(pending);
                }
            }
            drop((x, y));
            let reused = [(); 2].map(|()| vec![7; n]);
            gate.open();
            assert_same(&kept.to_vec(&rig.stream).unwrap(), &words(n, 1));
            assert!(reused.iter().flatten().all(|&word| word == 7));
        }
    });
}
