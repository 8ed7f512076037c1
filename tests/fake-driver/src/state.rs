//! All that the driver knows, behind one lock.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use crate::capture::Capture;
use crate::entry::Thread;
use crate::graph::Graph;
use crate::kernels::Function;
use crate::memory::{Block, Stall};
use crate::report::{DEVICES, GraphShape, Launched, Traffic};
use crate::stream::Event;
use crate::user_object::UserObject;
use crate::virtual_memory::VirtualMemory;
use crate::work::Queue;

pub type Handle = usize;
pub type Status<T = ()> = Result<T, u32>;

pub const INVALID_VALUE: u32 = 1;
pub const NOT_FOUND: u32 = 500;

#[derive(Clone, Copy, Default)]
pub struct Context {
    pub references: usize,
    pub faulted: bool,
    pub resets: u64,
}

#[derive(Default)]
#[cfg_attr(not(feature = "current"), allow(dead_code))]
pub struct Pool {
    pub threshold: usize,
    /// Bytes that were freed, and not yet given back to the device.
    pub idle: usize,
}

#[derive(Default)]
pub struct Driver {
    pub threads: BTreeMap<usize, Thread>,
    /// The primary context of each device.
    pub contexts: [Context; DEVICES],
    /// Work outlives its stream, so streams and events hold an index into these.
    pub queues: Vec<Queue>,
    pub streams: Table<usize>,
    pub events: Table<Event>,
    pub modules: Table<BTreeMap<&'static CStr, Handle>>,
    pub functions: Table<Function>,
    /// The address of each module's variables, and of each texture's memory.
    pub variables: BTreeMap<Handle, usize>,
    pub textures: Table<usize>,
    /// Executable ones too.
    pub graphs: Table<Graph>,
    pub captures: BTreeMap<Handle, Capture>,
    /// The references that no graph has taken.
    pub user_objects: Table<Vec<Arc<UserObject>>>,
    pub pools: Table<Pool>,
    /// By address.
    pub blocks: BTreeMap<usize, Block>,
    pub virtual_memory: VirtualMemory,
    pub gates_closed: bool,
    pub shut_down: bool,
    pub traffic: Traffic,
    pub stalls: Vec<Stall>,
    pub last_launch: Launched,
    pub last_graph: GraphShape,
}

pub fn driver() -> MutexGuard<'static, Driver> {
    static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);
    DRIVER.lock().unwrap()
}

/// Objects of one kind, each with the device of its context. No handle is used twice.
pub struct Table<T>(pub BTreeMap<Handle, (usize, T)>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Table<T> {
    pub fn add(&mut self, device: usize, object: T) -> Handle {
        static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
        let handle = NEXT.fetch_add(16, Ordering::Relaxed);
        self.0.insert(handle, (device, object));
        handle
    }

    #[track_caller]
    pub fn anywhere(&mut self, handle: Handle) -> &mut (usize, T) {
        self.0.get_mut(&handle).expect("a handle that was destroyed, or never made")
    }

    #[track_caller]
    pub fn get(&mut self, device: usize, handle: Handle) -> &mut T {
        let (owner, object) = self.anywhere(handle);
        assert_eq!(*owner, device, "a handle of another context than the current one");
        object
    }

    #[track_caller]
    pub fn remove(&mut self, device: usize, handle: Handle) {
        self.get(device, handle);
        self.0.remove(&handle);
    }

    pub fn clear(&mut self, device: usize) {
        self.0.retain(|_, (owner, _)| *owner != device);
    }
}
