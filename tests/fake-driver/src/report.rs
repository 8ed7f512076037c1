//! What the fake driver and its tests agree on. Both compile this file.

// Device 0 is a plain sm_90. Each of the others differs from it in one way.
/// The ordinal of a device without memory pools.
pub const WITHOUT_POOLS: usize = 1;
/// The ordinal of a device that uses the host's page tables.
pub const HOST_PAGE_TABLES: usize = 2;
/// The ordinal of an sm_80 without cooperative launches or virtual memory management.
pub const MODEST: usize = 3;
pub const DEVICES: usize = 4;

pub const DEVICE_MEMORY: usize = 256 << 20;
pub const PAGE: usize = 2 << 20;
pub const SHARED_MEMORY: usize = 227 << 10;
pub const MULTIPROCESSORS: usize = 4;

pub const OUT_OF_MEMORY: u32 = 2;
pub const ILLEGAL_ADDRESS: u32 = 700;
pub const NOT_SUPPORTED: u32 = 801;
pub const CAPTURE_UNSUPPORTED: u32 = 900;
pub const CAPTURE_INVALIDATED: u32 = 901;
pub const CAPTURE_MERGE: u32 = 902;
pub const CAPTURE_UNMATCHED: u32 = 903;
pub const CAPTURE_UNJOINED: u32 = 904;
pub const CAPTURE_ISOLATION: u32 = 905;
pub const CAPTURE_IMPLICIT: u32 = 906;
pub const CAPTURED_EVENT: u32 = 907;
pub const CAPTURE_WRONG_THREAD: u32 = 908;

/// What has been made and not yet released.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Live {
    pub contexts: usize,
    pub streams: usize,
    pub events: usize,
    pub modules: usize,
    pub textures: usize,
    pub graphs: usize,
    pub pools: usize,
    /// Reserved ranges of addresses, and handles of memory to map.
    pub virtual_objects: usize,
    pub device_bytes: usize,
    pub pinned_bytes: usize,
    pub write_combined_bytes: usize,
    pub registered_bytes: usize,
}

/// What all threads have asked for so far.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Traffic {
    pub uploaded_bytes: usize,
    /// The host address of the last copy up.
    pub last_source: usize,
    /// The host address of the last copy down.
    pub last_destination: usize,
    /// Device allocations that did not fit.
    pub refusals: usize,
}

/// The calls of `cuMemFreeHost` and `cuMemHostUnregister` so far. Each stalls its whole context.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Stalls {
    pub on_this_thread: usize,
    pub on_other_threads: usize,
    /// Those, on any thread, that came while a gate held work in flight.
    pub while_held: usize,
}

/// An executable graph, without what is inside its children.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct GraphShape {
    pub nodes: usize,
    /// The nodes on its longest path.
    pub depth: usize,
    pub programmatic_edges: usize,
}

/// A kernel launch as it arrived.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Launched {
    pub geometry: Geometry,
    /// Whether `kernelParams` was not null.
    pub by_pointers: bool,
    /// The first word of each launch attribute, by its number.
    pub attributes: [u32; 9],
    pub size: usize,
    pub bytes: [[u8; 32]; 8],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_memory: u32,
}
