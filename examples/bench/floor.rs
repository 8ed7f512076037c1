//! Bare driver calls, with no checks and no tracking.

use std::ffi::c_void;
use std::ops::{Deref, DerefMut};
use std::ptr;

use cudarc::driver::{CudaFunction, CudaSlice, CudaStream, DevicePtr, sys};

use crate::Result;
use crate::rig::Rig;

pub fn address<T>(slice: &CudaSlice<T>) -> u64 {
    slice.device_ptr(slice.stream()).0
}

pub fn param<T>(value: &T) -> *mut c_void {
    ptr::from_ref(value).cast_mut().cast()
}

#[inline]
pub fn launch(
    rig: &Rig,
    function: &CudaFunction,
    blocks: u32,
    params: &mut [*mut c_void],
) -> Result<()> {
    launch_on(&rig.stream, function, [blocks, 256], params)
}

#[inline]
pub fn launch_on(
    stream: &CudaStream,
    function: &CudaFunction,
    [blocks, threads]: [u32; 2],
    params: &mut [*mut c_void],
) -> Result<()> {
    let (function, stream) = (function.cu_function(), stream.cu_stream());
    let (params, extra) = (params.as_mut_ptr(), ptr::null_mut());
    Ok(unsafe {
        sys::cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, params, extra)
    }
    .result()?)
}

#[inline]
pub fn saxpy(rig: &Rig, n: usize, a: f32, x: u64, y: u64) -> Result<()> {
    launch(
        rig,
        &rig.saxpy,
        n.div_ceil(256) as u32,
        &mut [param(&(n as i32)), param(&a), param(&x), param(&y)],
    )
}

/// A kernel's node in one dimension, with no parameters yet.
pub fn node(function: &CudaFunction, [blocks, threads]: [u32; 2]) -> sys::CUDA_KERNEL_NODE_PARAMS {
    sys::CUDA_KERNEL_NODE_PARAMS {
        func: function.cu_function(),
        gridDimX: blocks,
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: threads,
        blockDimY: 1,
        blockDimZ: 1,
        ..unsafe { std::mem::zeroed() }
    }
}

/// The driver's own pinned memory, for which no copy waits.
pub struct Pinned<T>(*mut [T]);

impl<T: Copy> Pinned<T> {
    pub fn new(values: &[T]) -> Result<Self> {
        let start =
            unsafe { cudarc::driver::result::malloc_host(size_of_val(values), 0) }?.cast::<T>();
        unsafe { start.copy_from(values.as_ptr(), values.len()) };
        Ok(Self(ptr::slice_from_raw_parts_mut(start, values.len())))
    }
}

impl<T> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        unsafe { &*self.0 }
    }
}

impl<T> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        unsafe { &mut *self.0 }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        unsafe { sys::cuMemFreeHost(self.0.cast()) };
    }
}

pub fn upload<T>(rig: &Rig, to: u64, from: &[T]) -> Result<()> {
    Ok(unsafe { cudarc::driver::result::memcpy_htod_async(to, from, rig.stream.cu_stream()) }?)
}

pub fn download<T>(rig: &Rig, to: &mut [T], from: u64) -> Result<()> {
    Ok(unsafe { cudarc::driver::result::memcpy_dtoh_async(to, from, rig.stream.cu_stream()) }?)
}

/// A pool that never gives memory back.
pub struct WarmPool(pub sys::CUmemoryPool);

impl WarmPool {
    pub fn new(rig: &Rig) -> Result<Self> {
        let (mut pool, mut properties) = (ptr::null_mut(), [0; 22]);
        // Pinned, on this device. `CUmemPoolProps` is spelled differently by each CUDA version.
        properties[..4].copy_from_slice(&[1, 0, 1, rig.runtime.context().cu_device()]);
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        unsafe { sys::cuMemPoolCreate(&mut pool, properties.as_ptr().cast()) }.result()?;
        unsafe { sys::cuMemPoolSetAttribute(pool, threshold, param(&u64::MAX)) }.result()?;
        Ok(Self(pool))
    }
}

impl Drop for WarmPool {
    fn drop(&mut self) {
        unsafe { sys::cuMemPoolDestroy(self.0) };
    }
}
