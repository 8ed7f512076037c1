//! The other tests rely on the fake driver to enforce these rules of stream capture.

use std::sync::Arc;
use std::thread;

use cudarc::driver::sys::CUstreamCaptureMode::{
    self, CU_STREAM_CAPTURE_MODE_GLOBAL as GLOBAL, CU_STREAM_CAPTURE_MODE_RELAXED as RELAXED,
    CU_STREAM_CAPTURE_MODE_THREAD_LOCAL as THREAD_LOCAL,
};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys};

use crate::harness::*;

fn status<T>(result: Result<T, DriverError>) -> u32 {
    result.err().map_or(0, |error| error.0 as u32)
}

fn end(stream: &CudaStream) -> u32 {
    stream.context().bind_to_thread().unwrap();
    // SAFETY: the stream is alive, and nothing else knows the graph.
    status(unsafe {
        result::stream::end_capture(stream.cu_stream()).and_then(|g| result::graph::destroy(g))
    })
}

/// The status of `call` during a capture, and that of ending the capture.
fn during(stream: &CudaStream, mode: CUstreamCaptureMode, call: impl FnOnce() -> u32) -> [u32; 2] {
    stream.begin_capture(mode).unwrap();
    [call(), end(stream)]
}

fn spoiled(status: u32) -> [u32; 2] {
    [status, CAPTURE_INVALIDATED]
}

fn with_streams(test: impl Fn(&Arc<CudaContext>, &Arc<CudaStream>, &Arc<CudaStream>)) {
    on_current_driver(|_| {
        let context = CudaContext::new(0).unwrap();
        test(&context, &context.new_stream().unwrap(), &context.new_stream().unwrap());
    });
}

#[test]
fn a_query_spoils_a_capture_unless_the_capture_or_the_thread_is_relaxed() {
    with_streams(|context, a, b| {
        let event = b.record_event(None).unwrap();
        let here = || status(event.synchronize());
        let elsewhere = || thread::scope(|scope| scope.spawn(here).join().unwrap());
        let relaxed = || {
            let mut mode = RELAXED;
            // SAFETY: the pointer is valid.
            let mut swap = || unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) } as u32;
            swap() + here() + swap()
        };
        let (fine, barred) = ([0, 0], spoiled(CAPTURE_UNSUPPORTED));
        for (mode, own, other) in
            [(GLOBAL, barred, barred), (THREAD_LOCAL, barred, fine), (RELAXED, fine, fine)]
        {
            assert_eq!(during(a, mode, here), own);
            assert_eq!(during(a, mode, elsewhere), other);
            assert_eq!(during(a, mode, relaxed), fine);
            assert_eq!(during(a, mode, || status(a.synchronize())), barred);
            assert_eq!(during(a, mode, || status(context.synchronize())), barred);
        }
    });
}

#[test]
fn events_do_not_cross_the_border_of_a_capture() {
    with_streams(|_, a, b| {
        let (outside, inside) = (b.record_event(None).unwrap(), || a.record_event(None).unwrap());
        assert_eq!(during(a, RELAXED, || status(a.wait(&outside))), spoiled(CAPTURE_ISOLATION));
        assert_eq!(during(a, RELAXED, || status(inside().synchronize())), spoiled(CAPTURED_EVENT));
        let merge = || during(b, RELAXED, || status(b.wait(&inside())))[0];
        assert_eq!(during(a, RELAXED, merge), spoiled(CAPTURE_MERGE));
    });
}

#[test]
fn a_capture_ends_where_it_began_with_its_forks_joined() {
    with_streams(|context, a, b| {
        // SAFETY: no stream waits for the slice.
        unsafe { context.disable_event_tracking() };
        let mut x = b.alloc_zeros::<u8>(1).unwrap();
        let mut fork = || status(b.join(a).and_then(|()| b.memset_zeros(&mut x)));
        assert_eq!(during(a, GLOBAL, || fork() + status(a.join(b))), [0, 0]);
        assert_eq!(during(a, GLOBAL, &mut fork), [0, CAPTURE_UNJOINED]);
        assert_eq!(during(a, GLOBAL, || fork() + end(b)), spoiled(CAPTURE_UNMATCHED));
        for (mode, expected) in [(GLOBAL, CAPTURE_WRONG_THREAD), (RELAXED, 0)] {
            a.begin_capture(mode).unwrap();
            assert_eq!(thread::scope(|scope| scope.spawn(|| end(a)).join().unwrap()), expected);
        }
    });
}

#[test]
fn the_legacy_stream_is_barred_only_while_a_blocking_stream_captures() {
    with_streams(|context, a, _| {
        let (legacy, blocking) = (context.default_stream(), context.per_thread_stream());
        let record = || status(legacy.record_event(None));
        assert_eq!(status(legacy.begin_capture(RELAXED)), CAPTURE_UNSUPPORTED);
        assert_eq!(during(a, RELAXED, record), [0, 0]);
        assert_eq!(during(&blocking, RELAXED, record), spoiled(CAPTURE_IMPLICIT));
        let ask = || status(legacy.capture_status());
        assert_eq!(during(&blocking, RELAXED, ask), [CAPTURE_IMPLICIT, 0]);
    });
}
