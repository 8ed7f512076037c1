//! The driver itself, its devices and their primary contexts.

use std::ffi::c_char;

use crate::report::*;
use crate::state::{Context, Driver, Handle, INVALID_VALUE, Status};

/// A context's handle is its device's ordinal, counted from here.
const FIRST_CONTEXT: Handle = 0x100;

fn attribute(device: usize, id: i32) -> Status<usize> {
    // The numbers are those of `CUdevice_attribute`.
    Ok(match id {
        2 | 3 => 1024,
        4 => 64,
        5 => i32::MAX as usize,
        6 | 7 => 65535,
        8 => 48 << 10,
        14 => 256,
        51 => 32,
        16 => MULTIPROCESSORS,
        75 if device == MODEST => 8,
        75 => 9,
        76 => 0,
        95 | 102 => (device != MODEST).into(),
        97 => SHARED_MEMORY,
        100 => (device == HOST_PAGE_TABLES).into(),
        115 => (device != WITHOUT_POOLS).into(),
        _ => return Err(INVALID_VALUE),
    })
}

impl Driver {
    /// Only a faulted context takes its objects with it. In any other they stay, to show as leaks.
    fn end_context(&mut self, device: usize) {
        assert!(self.advance_all(device), "a context ends with work held in flight");
        if std::mem::take(&mut self.contexts[device]).faulted {
            self.streams.clear(device);
            self.events.clear(device);
            self.modules.clear(device);
            self.textures.clear(device);
            self.graphs.clear(device);
            self.pools.clear(device);
            self.blocks.retain(|_, block| block.device != device);
            self.virtual_memory.clear(device);
        }
    }
}

entry_points!(
    fn cuInit(_: _, _flags: u32) {}

    fn cuDriverGetVersion(_: _, version: &mut i32) {
        *version = if cfg!(feature = "current") { 13000 } else { 11040 };
    }

    fn cuDeviceGetCount(_: _, count: &mut i32) {
        *count = DEVICES as i32;
    }

    fn cuDeviceGet(_: _, device: &mut i32, ordinal: i32) {
        *device = ordinal;
    }

    fn cuDeviceGetAttribute(_: _, value: &mut i32, id: i32, device: i32) {
        *value = attribute(device as usize, id)? as i32;
    }

    fn cuDeviceTotalMem_v2(_: _, bytes: &mut usize, _device: i32) {
        *bytes = DEVICE_MEMORY;
    }

    fn cuDevicePrimaryCtxRetain(driver: _, context: &mut Handle, device: i32) {
        driver.contexts[device as usize].references += 1;
        *context = FIRST_CONTEXT + device as usize;
    }

    fn cuDevicePrimaryCtxRelease_v2(driver: _, device: i32) {
        let Context { references, .. } = &mut driver.contexts[device as usize];
        *references = references.checked_sub(1).expect("a context is released twice");
        if *references == 0 {
            driver.end_context(device as usize);
        }
    }

    // Every handle goes, and a later use of one panics.
    fn cuDevicePrimaryCtxReset_v2(driver: _, device: i32) {
        let Context { references, resets, .. } = driver.contexts[device as usize];
        assert!(driver.advance_all(device as usize), "a reset with work held in flight");
        driver.contexts[device as usize].faulted = true;
        driver.end_context(device as usize);
        driver.contexts[device as usize] =
            Context { references, resets: resets + 1, faulted: false };
    }

    fn cuCtxGetCurrent(driver: _, context: &mut Handle) {
        *context = driver.thread().device.map_or(0, |device| FIRST_CONTEXT + device);
    }

    fn cuCtxSetCurrent(driver: _, context: Handle) {
        driver.thread().device = context.checked_sub(FIRST_CONTEXT);
    }

    fn cuThreadExchangeStreamCaptureMode(driver: _, mode: &mut i32) {
        std::mem::swap(mode, &mut driver.thread().capture_mode);
    }
);

in_context!(
    fn cuCtxSynchronize(driver: _, device: _) {
        driver.refuse_capturing_context(device)?;
        driver.check_capture_mode()?;
        for end in driver.ends(device) {
            driver.synchronize(end)?;
        }
    }

    fn cuMemGetInfo_v2(driver: _, device: _, free: &mut usize, total: &mut usize) {
        (*free, *total) = (driver.room(device), DEVICE_MEMORY);
    }
);

// These two describe a failure, so they are neither recorded nor made to fail.

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(status: u32, name: &mut *const c_char) -> u32 {
    *name = match status {
        OUT_OF_MEMORY => c"CUDA_ERROR_OUT_OF_MEMORY".as_ptr(),
        ILLEGAL_ADDRESS => c"CUDA_ERROR_ILLEGAL_ADDRESS".as_ptr(),
        _ => c"CUDA_ERROR_UNKNOWN".as_ptr(),
    };
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(_status: u32, text: &mut *const c_char) -> u32 {
    *text = c"the fake driver says so".as_ptr();
    0
}

#[cfg(feature = "current")]
entry_points!(
    fn cuCtxGetId(driver: _, context: Handle, id: &mut u64) {
        *id = driver.contexts[context - FIRST_CONTEXT].resets;
    }
);
