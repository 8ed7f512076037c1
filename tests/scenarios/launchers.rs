//! Launchers, called as generated bindings call them. Closures stand in for the C++.

use std::cell::Cell;
use std::ffi::{c_char, c_int};

use cudarc::driver::sys;
use kernel_args::__v1::{CudaRuntime, Launcher};

use super::guard::Guarded;
use super::*;

scenarios!(
    a_launcher_takes_host_slices_and_joins_a_sequence,
    a_launcher_without_a_stream_is_ordered_on_both_sides,
    a_launcher_is_blamed_for_its_own_errors_only,
    a_launcher_without_a_stream_is_refused_in_a_capture,
);
scenarios!(with_pools: the_guard_runs_a_launcher_once_and_on_fenced_copies);

const N: usize = 1000;

thread_local!(static LAST_ERROR: Cell<c_int> = const { Cell::new(0) });

extern "C" fn last_error() -> c_int {
    LAST_ERROR.take()
}

extern "C" fn error_string(_: c_int) -> *const c_char {
    c"its text".as_ptr()
}

const LAUNCHER: Launcher = Launcher::new("fill", CudaRuntime { last_error, error_string });

/// Copies `n` words on the stream that the launcher is given, or else on the legacy one.
pub fn copy(rig: &Rig, has_stream: bool, args: LibraryMix<'_>) -> Result<()> {
    let launcher = if has_stream { LAUNCHER } else { LAUNCHER.without_stream() };
    unsafe {
        launcher.call(rig, &rig.stream, args, |_, it| {
            let stream = if has_stream { it.stream().cast() } else { std::ptr::null_mut() };
            let bytes = 4 * it.get::<usize>(0);
            (sys::cuMemcpyDtoDAsync_v2(it.get(3), it.get(2), bytes, stream) as c_int, ())
        })
    }
}

fn a_launcher_takes_host_slices_and_joins_a_sequence(rig: &Rig) {
    let (on, mut sequence, mut seen) = (&rig.stream, Sequence::new(rig, &rig.stream), vec![0; N]);
    let mut y = rig.zeros(on, N).unwrap();
    for seed in 0..4 {
        let x = words(N, seed);
        sequence.scope(|_| copy(rig, true, LibraryMix::new(N, 0, &x, &mut y))).unwrap();
        copy(rig, true, LibraryMix::new(N, 0, &y, &mut seen)).unwrap();
        assert_same(&seen, &x);
    }
    assert!(under_guard() || sequence.stats().direct_library_calls == 0);
}

fn a_launcher_without_a_stream_is_ordered_on_both_sides(rig: &Rig) {
    let (on, mut sequence) = (&rig.stream, Sequence::new(rig, &rig.stream));
    let [mut x, mut y, mut z] = [(); 3].map(|()| rig.zeros(on, N).unwrap());
    let (slow_mix, legacy) = (rig.kernel::<SlowMix>("slow_mix"), rig.context().default_stream());
    let mut busy = rig.zeros(&legacy, N).unwrap();
    let slowly = |on, micros, y: &mut DeviceBuffer<u32>| unsafe {
        slow_mix.launch(on, Launch::linear(N), SlowMix { n: N, k: 7, micros, x: None, y: y.into() })
    };
    for (round, expected) in [7, 28, 91, 280].into_iter().enumerate() {
        let mut chain = || {
            // In turn, the launcher could run too early, and too late.
            slowly(on, 5000, &mut x)?;
            slowly(&legacy, if round % 2 == 0 { 0 } else { 15_000 }, &mut busy)?;
            copy(rig, false, LibraryMix::new(N, 0, &x, &mut y))?;
            rig.copy(on, N, &y, &mut z)
        };
        if round < 2 { chain() } else { sequence.scope(|_| chain()) }.unwrap();
        assert_same(&z.to_vec(on).unwrap(), &[expected; N]);
    }
    assert!(under_guard() || sequence.stats().direct_library_reason == Some("it takes no stream"));
}

fn a_launcher_is_blamed_for_its_own_errors_only(rig: &Rig) {
    let call = |status, last| unsafe {
        LAUNCHER.call(rig, &rig.stream, Nothing, |_, _| {
            LAST_ERROR.set(LAST_ERROR.get().max(last));
            (status, "value")
        })
    };
    let check = || {
        LAST_ERROR.set(1);
        assert_eq!(call(0, 0).unwrap(), "value");
        let failed =
            "launcher `fill`: a launch or another call in it failed with error 9 (its text)";
        assert_refused(call(0, 9), ErrorKind::Library, &[failed]);
        // A number that only looks like a fault does not end the context.
        assert_refused(call(700, 0), ErrorKind::Library, &["`fill`: it returned error 700"]);
        call(0, 0)
    };
    check().unwrap();
    Sequence::new(rig, &rig.stream).scope(|_| check()).unwrap();
}

fn a_launcher_without_a_stream_is_refused_in_a_capture(rig: &Rig) {
    let (on, launcher) = (&rig.stream, LAUNCHER.without_stream());
    let mut x = rig.zeros::<u32>(on, N).unwrap();
    on.synchronize().unwrap();
    capture(on, CAPTURE_MODES[0], || {
        let refused = unsafe { launcher.call(rig, on, Nothing, |_, _| (0, ())) };
        assert_refused(refused, ErrorKind::Capture, &["launcher `fill`", "takes no stream"]);
        x.zero(on).unwrap();
    });
}

fn the_guard_runs_a_launcher_once_and_on_fenced_copies(rig: &Rig) {
    let (Guarded { rig, .. }, x) = (&Guarded::beside(rig), words(N, 1));
    let mut y = rig.zeros(&rig.stream, N).unwrap();
    for has_stream in [true, false] {
        let stray = copy(rig, has_stream, LibraryMix::new(N, 0, &x, y.slice_mut(..N - 1).unwrap()));
        let finding = "launcher `fill`: it wrote past the end of field `y` (InOut, 999 elements)";
        assert_refused(stray, ErrorKind::Guard, &[finding]);
    }
    assert_same(&y.to_vec(&rig.stream).unwrap(), &[0; N]);

    #[derive(KernelArgs)]
    struct Fill<'a>(Out<'a, u32>);
    let (mut out, mut calls) = ([0; 8], 0);
    let filled = unsafe {
        LAUNCHER.call(rig, &rig.stream, Fill((&mut out).into()), |_, it| {
            calls += 1;
            (sys::cuMemsetD8Async(it.get(0), 1, 32, it.stream().cast()) as c_int, ())
        })
    };
    filled.unwrap();
    assert_eq!((out, calls), ([0x0101_0101; 8], 1));
}
