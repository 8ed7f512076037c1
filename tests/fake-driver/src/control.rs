//! What tests call to steer and inspect the driver. `tests/driver/harness/fake.rs` explains each.

use std::ffi::{CStr, c_char};
use std::ptr;

use crate::entry::{Plan, thread_id};
use crate::memory::{Kind, WRITE_COMBINED};
use crate::report::{GraphShape, Launched, Live, Stalls, Traffic};
use crate::state::{Handle, driver};
use crate::work::Work;

fn text(name: Option<&'static str>) -> *const c_char {
    name.map_or(ptr::null(), |name| name.as_ptr().cast())
}

#[unsafe(no_mangle)]
extern "C" fn fake_record(on: bool) {
    driver().thread().recording = on;
}

#[unsafe(no_mangle)]
extern "C" fn fake_next_call() -> *const c_char {
    text(driver().thread().calls.pop_front())
}

#[unsafe(no_mangle)]
extern "C" fn fake_fail(prefix: *const c_char, skip: usize, times: usize, status: u32) {
    // SAFETY: the caller passes a C string.
    let prefix = unsafe { CStr::from_ptr(prefix) }.to_string_lossy().into_owned();
    driver().thread().plan = Plan { prefix, skip, times, status, failed: None };
}

#[unsafe(no_mangle)]
extern "C" fn fake_stop_failing() -> *const c_char {
    text(std::mem::take(&mut driver().thread().plan).failed)
}

#[unsafe(no_mangle)]
extern "C" fn fake_hold(device: usize, stream: Handle) {
    let mut driver = driver();
    driver.gates_closed = true;
    let queue = driver.queue_of(device, stream);
    driver.enqueue(queue, Work::Gate);
}

#[unsafe(no_mangle)]
extern "C" fn fake_release() {
    driver().gates_closed = false;
}

#[unsafe(no_mangle)]
extern "C" fn fake_fault(device: usize, stream: Handle) {
    let mut driver = driver();
    let queue = driver.queue_of(device, stream);
    driver.enqueue(queue, Work::Fault);
}

#[unsafe(no_mangle)]
extern "C" fn fake_callback(inside: bool) {
    driver().thread().in_callback = inside;
}

#[unsafe(no_mangle)]
extern "C" fn fake_shut_down() {
    driver().shut_down = true;
}

#[unsafe(no_mangle)]
extern "C" fn fake_traffic() -> Traffic {
    driver().traffic
}

#[unsafe(no_mangle)]
extern "C" fn fake_last_launch() -> Launched {
    driver().last_launch
}

#[unsafe(no_mangle)]
extern "C" fn fake_last_graph() -> GraphShape {
    driver().last_graph
}

#[unsafe(no_mangle)]
extern "C" fn fake_stalls() -> Stalls {
    let stalls = &driver().stalls;
    let on_this_thread = stalls.iter().filter(|stall| stall.thread == thread_id()).count();
    Stalls {
        on_this_thread,
        on_other_threads: stalls.len() - on_this_thread,
        while_held: stalls.iter().filter(|stall| stall.while_held).count(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn fake_live() -> Live {
    let driver = driver();
    let mut live = Live {
        contexts: driver.contexts.iter().map(|context| context.references).sum(),
        streams: driver.streams.0.len(),
        events: driver.events.0.len(),
        modules: driver.modules.0.len(),
        textures: driver.textures.0.len(),
        graphs: driver.graphs.0.len(),
        pools: driver.pools.0.len(),
        virtual_objects: driver.virtual_memory.objects(),
        ..Live::default()
    };
    for block in driver.blocks.values().filter(|block| !block.freed) {
        *match block.kind {
            Kind::Plain | Kind::Pooled(_) | Kind::Mapped => &mut live.device_bytes,
            Kind::Pinned(flags) if flags & WRITE_COMBINED != 0 => &mut live.write_combined_bytes,
            Kind::Pinned(_) => &mut live.pinned_bytes,
            Kind::OfGraph => continue,
            Kind::Registered => &mut live.registered_bytes,
        } += block.bytes;
    }
    live
}
