//! The driver's entry points, resolved by name at run time.
//!
//! cudarc's own table panics on a missing symbol, depends on the user's `cuda-*` feature, and
//! returns a closed enum, for which a code from a newer driver is undefined behaviour.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use cudarc::driver::{CudaContext, DriverError};
use libloading::Library;

use super::seldom::seldom;
use super::status;
use super::sys::*;
use crate::{Error, ErrorKind, Result};

/// An entry point, which an old driver may lack.
#[derive(Clone, Copy)]
pub(super) struct Entry<F> {
    pub function: Option<F>,
    pub name: &'static str,
    pub since: &'static str,
}

macro_rules! entry_points {
    ($($since:literal { $($name:ident($($arg:ty),*);)* })*) => {
        #[allow(non_snake_case, clippy::type_complexity)]
        pub(super) struct Api {
            $($(pub $name: Entry<unsafe extern "system" fn($($arg),*) -> u32>,)*)*
            _library: Library,
        }

        impl Api {
            fn resolve(library: Library) -> Self {
                Self {
                    $($($name: Entry {
                        // SAFETY: the type is the one that cuda.h declares for this versioned
                        // name, and the library stays open beside the pointer.
                        function: unsafe { library.get(concat!(stringify!($name), "\0")) }
                            .ok()
                            .map(|symbol| *symbol),
                        name: stringify!($name),
                        since: $since,
                    },)*)*
                    _library: library,
                }
            }
        }
    };
}

entry_points! {
    "11.0" {
        cuInit(c_uint);
        cuDriverGetVersion(*mut c_int);
        cuGetErrorName(u32, *mut *const c_char);
        cuGetErrorString(u32, *mut *const c_char);
        cuDeviceGetCount(*mut c_int);
        cuDeviceGetAttribute(*mut c_int, c_int, c_int);
        cuDeviceTotalMem_v2(*mut usize, c_int);
        cuCtxGetCurrent(*mut Handle);
        cuCtxSetCurrent(Handle);
        cuCtxSynchronize();
        cuThreadExchangeStreamCaptureMode(*mut c_int);

        cuStreamCreateWithPriority(*mut Handle, c_uint, c_int);
        cuStreamGetPriority(Handle, *mut c_int);
        cuStreamDestroy_v2(Handle);
        cuStreamSynchronize(Handle);
        cuStreamWaitEvent(Handle, Handle, c_uint);
        cuStreamIsCapturing(Handle, *mut c_int);
        cuStreamBeginCapture_v2(Handle, c_int);
        cuStreamEndCapture(Handle, *mut Handle);
        cuEventCreate(*mut Handle, c_uint);
        cuEventDestroy_v2(Handle);
        cuEventRecord(Handle, Handle);
        cuEventQuery(Handle);
        cuEventSynchronize(Handle);
        cuEventElapsedTime(*mut f32, Handle, Handle);

        cuMemAlloc_v2(*mut u64, usize);
        cuMemFree_v2(u64);
        cuMemHostAlloc(*mut *mut u8, usize, c_uint);
        cuMemFreeHost(*mut u8);
        cuMemHostRegister_v2(*mut u8, usize, c_uint);
        cuMemHostUnregister(*mut u8);
        cuMemcpyHtoDAsync_v2(u64, *const u8, usize, Handle);
        cuMemcpyDtoHAsync_v2(*mut u8, u64, usize, Handle);
        cuMemcpyDtoDAsync_v2(u64, u64, usize, Handle);
        cuMemsetD8Async(u64, u8, usize, Handle);
        cuPointerGetAttribute(*mut u32, c_int, u64);

        cuMemGetAllocationGranularity(*mut usize, *const AllocationProperties, c_int);
        cuMemAddressReserve(*mut u64, usize, usize, u64, u64);
        cuMemAddressFree(u64, usize);
        cuMemCreate(*mut Handle, usize, *const AllocationProperties, u64);
        cuMemRelease(Handle);
        cuMemMap(u64, usize, usize, Handle, u64);
        cuMemUnmap(u64, usize);
        cuMemSetAccess(u64, usize, *const AccessDescriptor, usize);

        cuModuleLoadDataEx(*mut Handle, *const c_void, c_uint, *const c_int, *mut usize);
        cuModuleUnload(Handle);
        cuModuleGetFunction(*mut Handle, Handle, *const c_char);
        cuModuleGetGlobal_v2(*mut u64, *mut usize, Handle, *const c_char);
        cuTexObjectCreate(*mut u64, *const c_void, *const c_void, *const c_void);
        cuTexObjectDestroy(u64);
        cuFuncGetAttribute(*mut c_int, c_int, Handle);
        cuFuncSetAttribute(Handle, c_int, c_int);
        cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, Handle, c_int, usize);
        cuOccupancyMaxPotentialBlockSize(*mut c_int, *mut c_int, Handle, Handle, usize, c_int);
        cuLaunchKernel(
            Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
            Pointers, Pointers
        );

        cuGraphCreate(*mut Handle, c_uint);
        cuGraphDestroy(Handle);
        cuGraphAddKernelNode(*mut Handle, Handle, *const Handle, usize, *const KernelNodeParams);
        cuGraphAddMemsetNode(
            *mut Handle, Handle, *const Handle, usize, *const MemsetParams, Handle
        );
        cuGraphAddMemcpyNode(*mut Handle, Handle, *const Handle, usize, *const CopyParams, Handle);
        cuGraphGetNodes(Handle, *mut Handle, *mut usize);
        cuGraphGetEdges(Handle, *mut Handle, *mut Handle, *mut usize);
        cuGraphDestroyNode(Handle);
        cuGraphNodeGetType(Handle, *mut c_int);
        cuGraphKernelNodeGetParams(Handle, *mut KernelNodeParams);
        cuGraphMemsetNodeGetParams(Handle, *mut MemsetParams);
        cuGraphMemcpyNodeGetParams(Handle, *mut CopyParams);
        cuGraphKernelNodeGetAttribute(Handle, c_int, *mut c_void);
        cuGraphKernelNodeSetAttribute(Handle, c_int, *const c_void);
        cuGraphExecKernelNodeSetParams(Handle, Handle, *const KernelNodeParams);
        cuGraphExecMemsetNodeSetParams(Handle, Handle, *const MemsetParams, Handle);
        cuGraphExecMemcpyNodeSetParams(Handle, Handle, *const CopyParams, Handle);
        cuGraphExecDestroy(Handle);
        cuGraphLaunch(Handle, Handle);
    }
    "11.1" {
        cuGraphUpload(Handle, Handle);
    }
    "11.2" {
        cuMemPoolCreate(*mut Handle, *const PoolProperties);
        cuMemPoolDestroy(Handle);
        cuMemPoolSetAttribute(Handle, c_int, *const u64);
        cuMemPoolGetAttribute(Handle, c_int, *mut u64);
        cuMemPoolTrimTo(Handle, usize);
        cuMemAllocFromPoolAsync(*mut u64, usize, Handle, Handle);
        cuMemFreeAsync(u64, Handle);
    }
    "11.3" {
        cuStreamGetCaptureInfo_v2(
            Handle, *mut c_int, *mut u64, *mut Handle, *mut *const Handle, *mut usize
        );
        cuUserObjectCreate(
            *mut Handle, *mut c_void, unsafe extern "system" fn(*mut c_void), c_uint, c_uint
        );
        cuUserObjectRelease(Handle, c_uint);
        cuGraphRetainUserObject(Handle, Handle, c_uint, c_uint);
    }
    "11.4" {
        cuGraphInstantiateWithFlags(*mut Handle, Handle, u64);
    }
    "11.6" {
        cuGraphNodeSetEnabled(Handle, Handle, c_uint);
    }
    "11.8" {
        cuLaunchKernelEx(*const LaunchConfig, Handle, Pointers, Pointers);
    }
    "12.0" {
        cuCtxGetId(Handle, *mut u64);
        cuGraphKernelNodeGetParams_v2(Handle, *mut KernelNodeParamsV2);
        cuKernelGetFunction(*mut Handle, Handle);
        cuTensorMapEncodeTiled(
            *mut c_void, c_int, u32, u64, *const u64, *const u64, *const u32, *const u32,
            c_int, c_int, c_int, c_int
        );
    }
    "12.3" {
        cuGraphAddDependencies_v2(Handle, *const Handle, *const Handle, *const EdgeData, usize);
        cuGraphGetEdges_v2(Handle, *mut Handle, *mut Handle, *mut EdgeData, *mut usize);
        cuStreamBeginCaptureToGraph(Handle, Handle, *const Handle, *const EdgeData, usize, c_int);
        cuFuncGetName(*mut *const c_char, Handle);
    }
    "12.4" {
        cuFuncGetParamInfo(Handle, usize, *mut usize, *mut usize);
        cuFuncLoad(Handle);
    }
}

/// Calls an entry point through an [`Api`], a `Context` or a `Stream`, and turns its status into a
/// `Result`.
macro_rules! call {
    ($through:expr, $name:ident($($arg:expr),* $(,)?)) => {{
        let entry = &$through.api().$name;
        match entry.function {
            Some(function) => match function($($arg),*) {
                0 => Ok(()),
                code => Err($through.failure(entry.name, code)),
            },
            None => Err($crate::driver::status::missing(entry.name, entry.since)),
        }
    }};
}
pub(super) use call;

/// In cudarc's order, so that both reach the same library.
const LIBRARIES: &[&str] =
    if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so", "libcuda.so.1"] };

static API: OnceLock<Result<Api>> = OnceLock::new();

impl Api {
    /// Opens and initialises the driver, once per process.
    pub fn get() -> Result<&'static Self> {
        API.get_or_init(Self::open).as_ref().map_err(Error::clone)
    }

    fn open() -> Result<Self> {
        let no_driver = |reason: &dyn std::fmt::Display| {
            Error::new(ErrorKind::NoDriver, format!("no usable CUDA driver: {reason}"))
        };
        let mut failure = no_driver(&format_args!("cannot load {}", LIBRARIES.join(" or ")));
        for name in LIBRARIES {
            // SAFETY: the CUDA driver's initialisers have no preconditions.
            let Ok(library) = (unsafe { Library::new(*name) }) else { continue };
            let api = Self::resolve(library);
            // SAFETY: no pointers are passed.
            let Err(error) = (unsafe { call!(api, cuInit(0)) }) else { return Ok(api) };
            let code = error.driver_code();
            failure = no_driver(&error).with_driver_code(code);
            // A toolkit's stub may stand in front of the real library.
            if code != Some(status::STUB_LIBRARY) {
                break;
            }
        }
        Err(failure)
    }

    #[inline]
    pub fn api(&self) -> &Self {
        self
    }

    #[cold]
    pub fn failure(&self, call: &str, code: u32) -> Error {
        status::error(call, code, &self.describe(code))
    }

    /// The driver's name for a status, and its meaning.
    pub fn describe(&self, code: u32) -> String {
        let [name, meaning] = [self.cuGetErrorName, self.cuGetErrorString].map(|describe| {
            let mut text = std::ptr::null();
            // SAFETY: on success the driver stores the address of a static, NUL-ended string.
            unsafe {
                (describe.function?(code, &mut text) == 0 && !text.is_null())
                    .then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
            }
        });
        status::cause(code, name.zip(meaning))
    }

    /// `id` is a `CUdevice_attribute`.
    pub fn device_attribute(&self, device: c_int, id: c_int) -> Result<usize> {
        let mut value = 0;
        // SAFETY: the out-pointer is valid.
        unsafe { call!(self, cuDeviceGetAttribute(&mut value, id, device)) }?;
        Ok(value as usize)
    }

    /// Makes `context` current on this thread.
    #[inline]
    pub fn bind(&self, ContextId(context): ContextId) -> Result<()> {
        let mut current = Handle::default();
        // SAFETY: the out-pointer is valid, and whoever holds an id keeps its context alive.
        unsafe {
            call!(self, cuCtxGetCurrent(&mut current))?;
            if current != context {
                seldom();
                call!(self, cuCtxSetCurrent(context))?;
            }
        }
        Ok(())
    }
}

/// Tells contexts apart. One context may have several `CudaContext` values.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ContextId(pub(super) Handle);

impl ContextId {
    #[inline]
    pub fn of(context: &CudaContext) -> Self {
        Self(Handle(context.cu_ctx() as usize))
    }
}

impl From<DriverError> for Error {
    fn from(DriverError(code): DriverError) -> Self {
        let (call, code) = (status::BY_CUDARC, code as u32);
        let cause = Api::get().map_or_else(|_| status::cause(code, None), |api| api.describe(code));
        status::error(call, code, &cause)
    }
}
