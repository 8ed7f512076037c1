//! What the device and the driver offer.

use std::ffi::c_int;

use cudarc::driver::sys::CUdevice_attribute::{self, *};

use super::api::{Api, call};
use crate::Result;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Limits {
    /// 90 for compute capability 9.0.
    pub sm: u32,
    /// 12040 for CUDA 12.4.
    pub driver_version: u32,
    pub memory: usize,
    pub multiprocessors: usize,
    pub grid: [usize; 3],
    pub block: [usize; 3],
    /// Static and dynamic together, after opting in.
    pub shared_memory: usize,
    pub cooperative_launch: bool,
    pub memory_pools: bool,
    pub host_page_tables: bool,
}

impl Limits {
    pub(super) fn read(api: &Api, device: c_int) -> Result<Self> {
        let get = |id: CUdevice_attribute| api.device_attribute(device, id as c_int);
        let sides = |x, y, z| Result::<_>::Ok([get(x)?, get(y)?, get(z)?]);
        let (mut version, mut memory) = (0, 0);
        // SAFETY: the out-pointers are valid.
        unsafe {
            call!(api, cuDriverGetVersion(&mut version))?;
            call!(api, cuDeviceTotalMem_v2(&mut memory, device))?;
        }
        let pool_calls = api.cuMemPoolCreate.function.is_some()
            && api.cuMemAllocFromPoolAsync.function.is_some()
            && api.cuMemFreeAsync.function.is_some();
        let major = get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let page_tables = get(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES)?;
        Ok(Self {
            sm: (major * 10 + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?) as u32,
            driver_version: version as u32,
            memory,
            multiprocessors: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            block: sides(
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
            )?,
            grid: sides(
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
            )?,
            shared_memory: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                .max(get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?),
            cooperative_launch: get(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0,
            memory_pools: pool_calls && get(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
            host_page_tables: page_tables != 0,
        })
    }

    /// Whether the device is a Hopper or later, which brought clusters, programmatic dependencies
    /// and tensor maps.
    pub fn is_hopper_or_later(&self) -> bool {
        self.sm >= 90
    }

    pub(super) fn has_clusters(&self) -> bool {
        const CUDA_11_8: u32 = 11080;
        self.is_hopper_or_later() && self.driver_version >= CUDA_11_8
    }
}
