//! What happens on the way into every entry point: checks, the record, and planned failures.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::report::ILLEGAL_ADDRESS;
use crate::state::{Driver, Status, driver};
use crate::user_object::run_destructors;
use crate::work::Ticket;

/// Exports each function. Its first parameter is not the caller's, and its body may end early with
/// a status. An `in_context` one gets the current context's device as its second.
macro_rules! entry_points {
    ($(fn $name:ident($driver:tt: _ $(, $arg:tt: $ty:ty)* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($arg: $ty),*) -> u32 {
            crate::entry::enter(concat!(stringify!($name), "\0"), |$driver| {
                $body;
                Ok(())
            })
        }
    )*};
}

macro_rules! in_context {
    ($(fn $name:ident($driver:tt: _, $device:tt: _ $(, $arg:tt: $ty:ty)* $(,)?) $body:block)*) => {
        entry_points!($(fn $name(driver: _ $(, $arg: $ty)*) {
            let ($device, $driver) = (driver.current()?, driver);
            $body
        })*);
    };
}

#[derive(Default)]
pub struct Thread {
    pub device: Option<usize>,
    pub capture_mode: i32,
    pub in_callback: bool,
    pub recording: bool,
    /// Names end with a NUL.
    pub calls: VecDeque<&'static str>,
    pub plan: Plan,
    /// What the current call still has to wait for, once it has let go of the driver's lock.
    pub awaited: Vec<Ticket>,
}

/// Of the calls whose name starts with `prefix`, `skip` succeed, and then `times` fail.
#[derive(Default)]
pub struct Plan {
    pub prefix: String,
    pub skip: usize,
    pub times: usize,
    pub status: u32,
    pub failed: Option<&'static str>,
}

impl Plan {
    fn apply(&mut self, name: &'static str) -> Status {
        if self.times == 0 || !name.starts_with(&self.prefix) {
            return Ok(());
        }
        if self.skip > 0 {
            self.skip -= 1;
            return Ok(());
        }
        (self.times, self.failed) = (self.times - 1, Some(name));
        Err(self.status)
    }
}

/// Unlike std's thread ids, this works in the destructor of a thread-local.
pub fn thread_id() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    thread_local!(static ID: Cell<usize> = const { Cell::new(0) });
    if ID.get() == 0 {
        ID.set(NEXT.fetch_add(1, Ordering::Relaxed));
    }
    ID.get()
}

/// With `KERNEL_ARGS_TEST_JITTER`, a thread now and then stops around a call, so that others get in
/// between two of its calls even on few cores.
fn jitter() {
    static IS_ON: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("KERNEL_ARGS_TEST_JITTER").is_some());
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    if *IS_ON {
        let random =
            CALLS.fetch_add(1, Ordering::Relaxed).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54;
        if random < 64 {
            std::thread::sleep(Duration::from_micros(8 * random as u64));
        }
    }
}

pub fn enter(name: &'static str, body: impl FnOnce(&mut Driver) -> Status) -> u32 {
    jitter();
    let mut guard = driver();
    let mut status = guard.admit(name).and_then(|()| body(&mut guard));
    let awaited = std::mem::take(&mut guard.thread().awaited);
    drop(guard);
    for ticket in awaited {
        // Other threads go on while this one waits for a kernel that the host must let go.
        status = loop {
            if let Some(status) = driver().resume(ticket) {
                break status;
            }
            std::thread::sleep(Duration::from_millis(1));
        };
    }
    run_destructors();
    jitter();
    status.err().unwrap_or(0)
}

impl Driver {
    pub fn thread(&mut self) -> &mut Thread {
        self.threads.entry(thread_id()).or_default()
    }

    fn admit(&mut self, name: &'static str) -> Status {
        assert!(!self.shut_down, "a call after the driver shut down: {name}");
        let thread = self.thread();
        assert!(!thread.in_callback, "a call inside a host callback: {name}");
        if thread.recording {
            thread.calls.push_back(name);
        }
        thread.plan.apply(name)
    }

    pub fn current(&mut self) -> Status<usize> {
        let device = self.thread().device.filter(|&device| self.contexts[device].references > 0);
        let device = device.expect("a call with no current context");
        self.healthy(device).map(|()| device)
    }

    pub fn healthy(&self, device: usize) -> Status {
        if self.contexts[device].faulted { Err(ILLEGAL_ADDRESS) } else { Ok(()) }
    }
}
