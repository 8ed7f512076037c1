//! Kernel launches, and the two ways to pass their parameters.

use std::slice;
use std::time::Instant;

use crate::device_updates::UPDATE_KERNEL;
use crate::kernels::Run;
use crate::report::{Geometry, Launched};
use crate::state::{Driver, Handle, INVALID_VALUE, Status};
use crate::work::{Direction, Work};

/// `CUDA_KERNEL_NODE_PARAMS_v1`, which is also all that describes a plain launch.
#[repr(C)]
pub struct Call {
    pub function: Handle,
    pub geometry: Geometry,
    pub pointers: *const *const u8,
    pub extra: *const usize,
}

impl Call {
    /// The driver takes a short buffer without a word, so this insists on the exact size.
    fn params(&self, table: &[(usize, usize)]) -> Vec<u8> {
        let mut params = vec![0; table.last().map_or(0, |(offset, size)| offset + size)];
        assert!(self.pointers.is_null() || self.extra.is_null(), "both `kernelParams` and `extra`");
        // SAFETY: the caller passes a pointer for each parameter, or a list that ends with a 0.
        unsafe {
            if !self.pointers.is_null() {
                for (index, &(offset, size)) in table.iter().enumerate() {
                    let value = slice::from_raw_parts(*self.pointers.add(index), size);
                    params[offset..][..size].copy_from_slice(value);
                }
            } else if self.extra.is_null() {
                assert!(params.is_empty(), "a launch without its parameters");
            } else {
                let [1, buffer, 2, size, 0] = *self.extra.cast::<[usize; 5]>() else {
                    panic!("`extra` is not a buffer, its size and the end");
                };
                assert_eq!(*(size as *const usize), params.len(), "parameters of the wrong size");
                params = slice::from_raw_parts(buffer as *const u8, params.len()).to_vec();
            }
        }
        params
    }
}

impl Geometry {
    pub fn threads(self) -> usize {
        let sides = self.grid.into_iter().chain(self.block);
        sides.fold(1, |threads, side| threads.saturating_mul(side as usize))
    }
}

impl Driver {
    /// Checks and records a call, and copies its parameters.
    pub fn prepare(&mut self, device: usize, call: &Call) -> Status<Work> {
        let (function, geometry) = (*self.function(device, call.function), call.geometry);
        let threads = geometry.threads();
        if threads == 0 || geometry.shared_memory > function.shared_memory {
            return Err(INVALID_VALUE);
        }
        let params = call.params(function.kernel.params);
        let (by_pointers, size) = (!call.pointers.is_null(), params.len());
        let (function, kernel, launched) = (call.function, function.kernel, Instant::now());
        let run = Run { function, launched, kernel, threads, params, geometry, cluster: [0; 3] };
        if let Some([to, from, bytes]) = run.as_copy() {
            let is_within = self.is_device_range(to, bytes);
            let direction = if is_within { Direction::Within } else { Direction::Down };
            return Ok(Work::Copy { to, from, bytes, direction });
        }
        if kernel.name == UPDATE_KERNEL {
            return Ok(Work::Kernel(run));
        }
        self.last_launch = Launched { geometry, by_pointers, size, ..Launched::default() };
        self.last_launch.bytes.as_flattened_mut()[..size].copy_from_slice(&run.params);
        Ok(Work::Kernel(run))
    }
}

in_context!(
    fn cuLaunchKernel(
        driver: _,
        device: _,
        function: Handle,
        gx: u32,
        gy: u32,
        gz: u32,
        bx: u32,
        by: u32,
        bz: u32,
        shared_memory: u32,
        stream: Handle,
        pointers: *const *const u8,
        extra: *const usize,
    ) {
        let geometry = Geometry { grid: [gx, gy, gz], block: [bx, by, bz], shared_memory };
        let work = driver.prepare(device, &Call { function, geometry, pointers, extra })?;
        driver.push(device, stream, work)?;
    }
);

/// `CUlaunchConfig`. An attribute is its number, padding and 64 bytes of value.
#[cfg(feature = "current")]
#[repr(C)]
struct Config {
    geometry: Geometry,
    stream: Handle,
    attributes: *const [u32; 18],
    count: u32,
}

#[cfg(feature = "current")]
in_context!(
    fn cuLaunchKernelEx(
        driver: _,
        device: _,
        config: &Config,
        function: Handle,
        pointers: *const *const u8,
        extra: *const usize,
    ) {
        let call = Call { function, geometry: config.geometry, pointers, extra };
        let mut work = driver.prepare(device, &call)?;
        // SAFETY: the caller passes that many attributes.
        for attribute in unsafe { slice::from_raw_parts(config.attributes, config.count as usize) }
        {
            driver.last_launch.attributes[attribute[0] as usize] = attribute[2];
            if let (Work::Kernel(run), [4, _, x, y, z, ..]) = (&mut work, *attribute) {
                run.cluster = [x, y, z];
            }
        }
        driver.push(device, config.stream, work)?;
    }
);
