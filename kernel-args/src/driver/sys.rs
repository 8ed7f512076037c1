//! The structs of cuda.h that we pass. cudarc's copies differ with the user's `cuda-*` feature.

use std::ffi::{c_int, c_void};

/// One of the driver's opaque pointers. Only the driver dereferences it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(super) struct Handle(pub usize);

/// The type of `kernelParams` and of `extra`.
pub(super) type Pointers = *const *const c_void;

/// In the order that the driver's structs have these fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_memory: u32,
}

/// `CUlaunchConfig`.
#[repr(C)]
pub(super) struct LaunchConfig {
    pub geometry: Geometry,
    pub stream: Handle,
    pub attributes: *const Attribute,
    pub count: u32,
}

/// `CUlaunchAttribute`.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(super) struct Attribute {
    pub id: c_int,
    pub padding: u32,
    pub value: [u32; 16],
}

/// `CUDA_KERNEL_NODE_PARAMS_v1`, which every driver since CUDA 10 takes.
#[repr(C)]
pub(super) struct KernelNodeParams {
    pub function: Handle,
    pub geometry: Geometry,
    pub pointers: Pointers,
    pub extra: Pointers,
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`. The driver may name the function by `kernel` alone.
#[repr(C)]
pub(super) struct KernelNodeParamsV2 {
    pub v1: KernelNodeParams,
    pub kernel: Handle,
    pub context: Handle,
}

/// `CUDA_MEMSET_NODE_PARAMS`.
#[derive(Default)]
#[repr(C)]
pub(super) struct MemsetParams {
    pub address: u64,
    pub pitch: usize,
    pub value: u32,
    pub element_size: u32,
    pub width: usize,
    pub height: usize,
}

impl MemsetParams {
    pub fn new(address: u64, value: u8, width: usize) -> Self {
        Self { address, pitch: 0, value: value.into(), element_size: 1, width, height: 1 }
    }

    /// The address, the value and the count, if it sets a run of bytes to one value.
    pub fn as_bytes(&self) -> Option<(u64, u8, usize)> {
        let (size, value) = (self.element_size as usize, self.value.to_le_bytes());
        let is_uniform = value.iter().take(size).all(|&byte| byte == value[0]);
        (is_uniform && self.height == 1).then_some((self.address, value[0], self.width * size))
    }
}

/// `CUDA_MEMCPY3D`.
#[derive(Default)]
#[repr(C)]
pub(super) struct CopyParams {
    from: CopySide,
    to: CopySide,
    extent: [usize; 3],
}

#[derive(Default)]
#[repr(C)]
struct CopySide {
    position: [usize; 4],
    memory_type: c_int,
    host: usize,
    device: u64,
    array_and_pitches: [usize; 4],
}

// From `CUmemorytype`.
pub(super) const DEVICE: c_int = 2;
const UNIFIED: c_int = 4;

impl CopyParams {
    /// The destination, the source and the count, if it copies one run of bytes between addresses
    /// that may be the device's.
    pub fn as_bytes(&self) -> Option<(u64, u64, usize)> {
        let address = |side: &CopySide| match (side.memory_type, side.position) {
            (DEVICE | UNIFIED, [x, 0, 0, 0]) => Some(side.device + x as u64),
            _ => None,
        };
        let [bytes, 1, 1] = self.extent else { return None };
        Some((address(&self.to)?, address(&self.from)?, bytes))
    }

    pub fn on_device(to: u64, from: u64, bytes: usize) -> Self {
        let side = |device| CopySide { memory_type: DEVICE, device, ..CopySide::default() };
        Self { from: side(from), to: side(to), extent: [bytes, 1, 1] }
    }
}

/// `CUgraphEdgeData`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub(super) struct EdgeData {
    from_port: u8,
    to_port: u8,
    dependency_type: u8,
    reserved: [u8; 5],
}

impl EdgeData {
    pub const PROGRAMMATIC: Self =
        Self { from_port: 1, to_port: 0, dependency_type: 1, reserved: [0; 5] };
}

/// `CUmemPoolProps`.
#[repr(C)]
pub(super) struct PoolProperties {
    pub allocation_type: c_int,
    pub handle_types: c_int,
    pub location_type: c_int,
    pub device: c_int,
    pub defaults: [u64; 9],
}

/// `CUmemLocation`.
#[repr(C)]
pub(super) struct Location {
    pub location_type: c_int,
    pub device: c_int,
}

/// `CUmemAllocationProp`.
#[repr(C)]
pub(super) struct AllocationProperties {
    pub allocation_type: c_int,
    pub handle_types: c_int,
    pub location: Location,
    pub defaults: [u64; 2],
}

/// `CUmemAccessDesc`.
#[repr(C)]
pub(super) struct AccessDescriptor {
    pub location: Location,
    pub flags: c_int,
}
