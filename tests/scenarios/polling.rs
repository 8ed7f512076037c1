//! Polling a launch for its end.

use super::*;

scenarios!(a_launch_is_done_once_its_stream_is_and_wait_then_fills_the_output);

fn a_launch_is_done_once_its_stream_is_and_wait_then_fills_the_output(rig: &Rig) {
    const N: usize = 1000;
    let (on, x, mut y) = (&rig.stream, words(N, 1), vec![0; N]);
    let args = Transfer::new(N, &x, &mut y);
    let pending = unsafe { rig.copy.launch_async(on, Launch::linear(N), args) }.unwrap();
    on.synchronize().unwrap();
    assert!(pending.is_done().unwrap());
    pending.wait().unwrap();
    assert_same(&y, &x);
}
