//! Steers the fake driver and looks into it, from inside a child process.

use std::ffi::{CStr, CString, c_char};
use std::sync::LazyLock;

use cudarc::driver::CudaStream;
use libloading::Library;

use super::{GraphShape, Launched, Live, Stalls, Traffic};
use crate::scenarios::rig::eventually;

// SAFETY: the fake driver has no initialisers.
static FAKE: LazyLock<Library> = LazyLock::new(|| unsafe { Library::new("libcuda.so") }.unwrap());

macro_rules! control {
    ($name:ident($($arg:expr => $ty:ty),*) $(-> $result:ty)?) => {
        // SAFETY: the types are those in `tests/fake-driver/src/control.rs`.
        unsafe {
            let function = FAKE.get::<extern "C" fn($($ty),*) $(-> $result)?>(stringify!($name));
            function.unwrap()($($arg),*)
        }
    };
}

fn name(text: *const c_char) -> Option<&'static str> {
    // SAFETY: the fake driver returns null or a static C string.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str().unwrap())
}

/// The names of the driver calls that a thread made, in order.
#[derive(Debug)]
pub struct Calls(pub Vec<&'static str>);

impl Calls {
    /// How many have `part` in their name.
    pub fn count(&self, part: &str) -> usize {
        self.0.iter().filter(|name| name.contains(part)).count()
    }

    /// All but those that only read or set the state of the thread and the stream.
    pub fn work(&self) -> Vec<&'static str> {
        let idle = ["cuCtxGetCurrent", "cuStreamIsCapturing", "cuThreadExchangeStreamCaptureMode"];
        self.0.iter().copied().filter(|name| !idle.contains(name)).collect()
    }

    /// [`work`](Self::work), less the events that put each graph launch on the private stream.
    pub fn graph_work(&self) -> Vec<&'static str> {
        const JOIN: [&str; 2] = ["cuEventRecord", "cuStreamWaitEvent"];
        let mut work = self.work();
        for at in (0..work.len()).rev() {
            if work.get(at) == Some(&"cuGraphLaunch")
                && work[..at].ends_with(&JOIN)
                && work[at + 1..].starts_with(&JOIN)
            {
                work.splice(at - 2..at + 3, ["graph"]);
            }
        }
        work
    }
}

/// The calls that this thread makes during `action`.
pub fn calls(action: impl FnOnce()) -> Calls {
    control!(fake_record(true => bool));
    action();
    control!(fake_record(false => bool));
    Calls(std::iter::from_fn(|| name(control!(fake_next_call() -> *const c_char))).collect())
}

/// Which of this thread's calls fail.
#[derive(Clone, Copy)]
pub struct Failure {
    /// Only calls whose name starts with this count.
    pub prefix: &'static str,
    pub skip: usize,
    pub times: usize,
    pub status: u32,
}

impl Failure {
    pub const UNKNOWN: u32 = 999;

    pub fn of(prefix: &'static str, status: u32) -> Self {
        Self { prefix, skip: 0, times: usize::MAX, status }
    }

    /// The result of `action`, and the call that failed, if it came to that.
    pub fn during<R>(self, action: impl FnOnce() -> R) -> (R, Option<&'static str>) {
        let (Self { skip, times, status, .. }, prefix) = (self, CString::new(self.prefix).unwrap());
        let name_start = prefix.as_ptr();
        control!(fake_fail(
            name_start => *const c_char, skip => usize, times => usize, status => u32
        ));
        (action(), name(control!(fake_stop_failing() -> *const c_char)))
    }
}

/// Keeps all that `action` queues on `stream` in flight. Blocking on that work aborts the process.
pub fn holding<R>(stream: &CudaStream, action: impl FnOnce() -> R) -> R {
    let (device, stream) = (stream.context().ordinal(), stream.cu_stream().addr());
    control!(fake_hold(device => usize, stream => usize));
    let result = action();
    control!(fake_release());
    result
}

/// Queues a kernel that ruins the context.
pub fn queue_fault(stream: &CudaStream) {
    let (device, stream) = (stream.context().ordinal(), stream.cu_stream().addr());
    control!(fake_fault(device => usize, stream => usize));
}

/// Runs `action` as if in a host callback, where a driver call aborts the process.
pub fn as_callback(action: impl FnOnce()) {
    control!(fake_callback(true => bool));
    action();
    control!(fake_callback(false => bool));
}

/// From now on, a driver call on any thread aborts the process.
pub fn shut_down() {
    control!(fake_shut_down());
}

pub fn live() -> Live {
    control!(fake_live() -> Live)
}

pub fn traffic() -> Traffic {
    control!(fake_traffic() -> Traffic)
}

pub fn stalls() -> Stalls {
    control!(fake_stalls() -> Stalls)
}

/// The graph that was launched last.
pub fn last_graph() -> GraphShape {
    control!(fake_last_graph() -> GraphShape)
}

pub fn last_launch() -> Launched {
    control!(fake_last_launch() -> Launched)
}

pub fn last_params() -> Vec<u8> {
    let launch = last_launch();
    launch.bytes.as_flattened()[..launch.size].to_vec()
}

#[track_caller]
pub fn assert_no_leak() {
    kernel_args::release_dropped();
    assert_eq!(Live { contexts: 0, ..live() }, Live::default(), "these have leaked");
    // A scoped thread outlives its scope, and holds the context while it drains its stream.
    eventually("a context has leaked", || live().contexts == 0);
}
