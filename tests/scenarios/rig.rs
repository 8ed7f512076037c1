//! What every scenario and every test on the GPU starts from.

#![allow(dead_code, reason = "some of it is for the GPU alone")]

use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, mpsc};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use cudarc::driver::{CudaContext, CudaGraph, CudaStream, DevicePtr, HostSlice, sys};
use kernel_args::*;
use support::kernels::*;

pub type Stream = Arc<CudaStream>;

pub const MIB: usize = 1 << 20;
pub const MODES: [AllocationMode; 2] = [AllocationMode::StreamOrdered, AllocationMode::Synchronous];

pub struct Rig {
    pub runtime: Runtime,
    pub stream: Stream,
    pub module: Module,
    pub mix: Kernel<Mix<'static>>,
    pub copy: Kernel<Transfer<'static>>,
    pub through_scratch: Kernel<ThroughScratch<'static>>,
    gate: Kernel<Flags>,
    _turn: Option<Turn>,
}

/// Tests take turns, since a gate or a capture affects the whole context. Each ends with everything
/// released, which is when a sanitizer looks for leaks.
pub struct Turn(#[expect(dead_code, reason = "held")] MutexGuard<'static, ()>);

impl Turn {
    pub fn take() -> Self {
        static GPU: Mutex<()> = Mutex::new(());
        // Making a context anew takes longer than most tests, but a sanitizer needs it destroyed.
        static KEPT: Once = Once::new();
        if !under_sanitizer() {
            KEPT.call_once(|| std::mem::forget(CudaContext::new(0)));
        }
        Self(GPU.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        release_dropped();
    }
}

impl Deref for Rig {
    type Target = Runtime;

    fn deref(&self) -> &Runtime {
        &self.runtime
    }
}

impl Rig {
    pub fn new() -> Self {
        Self::with(Runtime::builder())
    }

    pub fn with(settings: RuntimeBuilder) -> Self {
        let turn = Turn::take();
        Self { _turn: Some(turn), ..Self::on(settings.build(0).unwrap()) }
    }

    /// For a test that has its turn already.
    pub fn on(runtime: Runtime) -> Self {
        let module = runtime.load(BASICS).unwrap();
        Self {
            stream: runtime.context().new_stream().unwrap(),
            mix: module.kernel::<Mix>("mix").unwrap(),
            copy: module.kernel::<Transfer>("copy").unwrap(),
            through_scratch: module.kernel::<ThroughScratch>("through_scratch").unwrap(),
            gate: module.kernel::<Flags>("gate").unwrap(),
            runtime,
            module,
            _turn: None,
        }
    }

    /// Another runtime on the same context, in the same allocation mode.
    pub fn another(&self, settings: RuntimeBuilder) -> Self {
        Self::on(settings.allocation_mode(self.allocation_mode()).build_on(self.context()).unwrap())
    }

    pub fn new_stream(&self) -> Stream {
        self.context().new_stream().unwrap()
    }

    pub fn kernel<A: KernelArgs>(&self, name: &str) -> Kernel<A::Static> {
        self.module.kernel::<A>(name).unwrap()
    }

    pub fn stats(&self) -> MemoryStats {
        self.memory_stats().unwrap()
    }

    /// `y = 3y + x + k`.
    pub fn mix<'a>(
        &self,
        on: &Stream,
        n: usize,
        k: u32,
        x: impl Into<In<'a, u32>>,
        y: impl Into<InOut<'a, u32>>,
    ) -> Result<()> {
        unsafe { self.mix.launch(on, Launch::linear(n), Mix::new(n, k, x, y)) }
    }

    pub fn copy<'a>(
        &self,
        on: &Stream,
        n: usize,
        x: impl Into<In<'a, u32>>,
        y: impl Into<Out<'a, u32>>,
    ) -> Result<()> {
        unsafe { self.copy.launch(on, Launch::linear(n), Transfer::new(n, x, y)) }
    }

    /// `y += k`, by way of zeroed scratch space.
    pub fn add<'a>(
        &self,
        on: &Stream,
        n: usize,
        k: u32,
        y: impl Into<InOut<'a, u32>>,
    ) -> Result<()> {
        unsafe { self.through_scratch.launch(on, Launch::linear(n), ThroughScratch::new(n, k, y)) }
    }

    /// Holds all later work on `streams` in flight.
    pub fn gate(&self, streams: &[&Stream]) -> Gate {
        assert!(!under_guard(), "add this test to tests/gpu/not-under-guard.txt");
        // A free that is still due would wait for the gate.
        release_dropped();
        let mut flags = self.host_allocator().zeros::<u32>(2).unwrap();
        let gate = Gate {
            start: pinned_address(&mut flags, &self.stream),
            _flags: flags,
            runtime: self.runtime.clone(),
        };
        streams.iter().for_each(|stream| self.hold(stream, gate.flags()));
        gate
    }

    /// Holds one more stream, until the gate with these flags opens.
    pub fn hold(&self, stream: &Stream, flags: Flags) {
        unsafe { self.gate.launch(stream, Launch::new([1], [1]), flags) }.unwrap();
    }
}

/// Waits for a background thread to make `condition` true.
#[track_caller]
pub fn eventually(complaint: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "{complaint}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// The sanitizer's check for stream-ordered races loses track in a graph with branches: in plain C
/// too, it reports memory there as not yet allocated. So that check gets chains.
pub fn in_parallel(sequence: Sequence) -> Sequence {
    if checks_races() { sequence } else { unsafe { sequence.parallel() } }
}

/// A sequence in program order, and a parallel one.
pub fn both_kinds(runtime: &Runtime, stream: &Stream) -> [Sequence; 2] {
    [Sequence::new(runtime, stream), in_parallel(Sequence::new(runtime, stream))]
}

/// A waker, and what gets a message each time that it is woken.
pub fn bell() -> (Waker, mpsc::Receiver<()>) {
    struct Bell(mpsc::Sender<()>);
    impl Wake for Bell {
        fn wake(self: Arc<Self>) {
            _ = self.0.send(());
        }
    }
    let (bell, rung) = mpsc::channel();
    (Waker::from(Arc::new(Bell(bell))), rung)
}

pub fn checks_races() -> bool {
    std::env::var_os("KERNEL_ARGS_TEST_SANITIZER").is_some_and(|it| it == "races")
}

pub fn under_sanitizer() -> bool {
    std::env::var_os("KERNEL_ARGS_TEST_SANITIZER").is_some()
}

pub fn under_guard() -> bool {
    std::env::var_os("KERNEL_ARGS_GUARD").is_some_and(|value| value == "1")
}

pub fn in_both_modes(test: impl Fn(&Rig)) {
    let _turn = Turn::take();
    for mode in MODES {
        eprintln!("{mode:?}");
        let rig = Rig::on(Runtime::builder().allocation_mode(mode).build(0).unwrap());
        assert_eq!(rig.allocation_mode(), mode);
        test(&rig);
    }
}

/// Where the GPU finds a pinned buffer.
pub fn pinned_address<T: Element>(buffer: &mut PinnedBuffer<T>, any: &Stream) -> *mut T {
    let (elements, unused_guard) = unsafe { buffer.stream_synced_mut_slice(any) };
    std::mem::forget(unused_guard);
    elements.as_mut_ptr()
}

pub struct Gate {
    start: *mut u32,
    _flags: PinnedBuffer<u32>,
    runtime: Runtime,
}

impl Gate {
    /// The arguments of the kernel `gate`.
    pub fn flags(&self) -> Flags {
        Flags(DeviceAddr::new(self.start as u64))
    }

    fn flag(&self, index: usize) -> &AtomicU32 {
        unsafe { AtomicU32::from_ptr(self.start.add(index)) }
    }

    /// Lets the work run. Fails if the gate gave up first, which means that something waited for
    /// it.
    pub fn open(&self) {
        self.flag(0).store(1, Ordering::SeqCst);
        assert_eq!(self.flag(1).load(Ordering::SeqCst), 0, "the host waited for gated work");
    }

    /// Opens the gate from another thread, once `waits` has had time to finish if it does not wait.
    /// The delay can only make a wrong result likelier, never a right one wrong.
    pub fn open_during<R>(&self, waits: impl FnOnce() -> R) -> R {
        let flag = self.flag(0);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(30));
                flag.store(1, Ordering::SeqCst);
            });
            waits()
        })
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.flag(0).store(1, Ordering::SeqCst);
        _ = self.runtime.context().synchronize();
    }
}

pub const CAPTURE_MODES: [sys::CUstreamCaptureMode; 3] = {
    use sys::CUstreamCaptureMode::*;
    [
        CU_STREAM_CAPTURE_MODE_GLOBAL,
        CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
        CU_STREAM_CAPTURE_MODE_RELAXED,
    ]
};

/// Fails if `work` spoils the capture.
pub fn capture(stream: &Stream, mode: sys::CUstreamCaptureMode, work: impl FnOnce()) -> CudaGraph {
    stream.begin_capture(mode).unwrap();
    work();
    let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    stream.end_capture(flags).unwrap().unwrap()
}

/// Words that differ from each other, and from those of any other seed.
pub fn words(n: usize, seed: u32) -> Vec<u32> {
    (0..n as u32)
        .map(|i| (i ^ seed.rotate_left(20)).wrapping_mul(2_654_435_761).wrapping_add(seed))
        .collect()
}

/// cudarc does not wait for its copies to ordinary memory, and the driver need not either.
pub fn read_slice(stream: &Stream, slice: &impl DevicePtr<u32>) -> Vec<u32> {
    let words = stream.clone_dtoh(slice).unwrap();
    stream.synchronize().unwrap();
    words
}

pub fn mixed(k: u32, x: &[u32], y: &[u32]) -> Vec<u32> {
    let mut y = y.to_vec();
    Mix::model(k, x, &mut y);
    y
}

#[track_caller]
pub fn assert_same(actual: &[u32], expected: &[u32]) {
    assert_eq!(actual.len(), expected.len());
    if actual != expected {
        let at = actual.iter().zip(expected).position(|(a, b)| a != b).unwrap();
        panic!("word {at} of {} is {}, not {}", actual.len(), actual[at], expected[at]);
    }
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, parts: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}");
}

struct Lines(Mutex<Vec<String>>);

impl log::Log for Lines {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0.lock().unwrap().push(format!("{}: {}", record.level(), record.args()));
    }

    fn flush(&self) {}
}

/// What all threads log during `action`, at any level.
pub fn log_lines(action: impl FnOnce()) -> Vec<String> {
    static LINES: Lines = Lines(Mutex::new(Vec::new()));
    // It is set already on all calls but the first.
    _ = log::set_logger(&LINES);
    log::set_max_level(log::LevelFilter::Trace);
    action();
    log::set_max_level(log::LevelFilter::Off);
    std::mem::take(&mut LINES.0.lock().unwrap())
}

/// Runs this test again in a process of its own, and `body` there.
pub fn in_own_process(body: impl FnOnce()) {
    const CHILD: &str = "KERNEL_ARGS_TEST_CHILD";
    if std::env::var_os(CHILD).is_some() {
        return body();
    }
    let _turn = Turn::take();
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    child.args(["--ignored", "--exact", "--nocapture", std::thread::current().name().unwrap()]);
    let output = child.env(CHILD, "1").output().unwrap();
    let ran = String::from_utf8_lossy(&output.stdout).contains("running 1 test");
    assert!(
        ran && output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
}
