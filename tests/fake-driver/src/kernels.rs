//! Modules, and the kernels of `kernels/` that the tests launch. Every module has them all.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicU32;
use std::time::Instant;

use crate::device_updates::UPDATE_KERNEL;
use crate::reach;
use crate::report::SHARED_MEMORY;
use crate::state::{Driver, Handle, INVALID_VALUE, NOT_FOUND};

const INVALID_HANDLE: u32 = 400;

/// The library's own, whose threads copy 16 bytes each.
const COPY_KERNEL: &CStr = c"kernel_args_copy";

type Step = fn(y: &Cell<u32>, x: &Cell<u32>, k: u32);

pub struct Kernel {
    pub name: &'static CStr,
    /// The offset and size of each parameter, as nvcc lays them out for sm_90.
    pub params: &'static [(usize, usize)],
    threads: i32,
    cluster: i32,
    /// What each thread does, for a kernel that takes `(n, k, .., x, y)` or `(n, x, y)`. Other
    /// kernels do nothing.
    step: Option<Step>,
    /// What a kernel of another form does as a whole.
    whole: Option<fn(&Run, &Driver)>,
}

pub const fn kernel(name: &'static CStr, params: &'static [(usize, usize)]) -> Kernel {
    Kernel { name, params, threads: 1024, cluster: 0, step: None, whole: None }
}

const fn stepping(name: &'static CStr, step: Step) -> Kernel {
    Kernel { step: Some(step), ..kernel(name, &[(0, 8), (8, 4), (16, 8), (24, 8)]) }
}

fn mix(y: &Cell<u32>, x: &Cell<u32>, k: u32) {
    y.set(y.get().wrapping_mul(3).wrapping_add(x.get()).wrapping_add(k));
}

static KERNELS: &[Kernel] = &[
    Kernel {
        step: Some(|y, x, a| {
            let [a, x, old] = [a, x.get(), y.get()].map(f32::from_bits);
            y.set(a.mul_add(x, old).to_bits());
        }),
        ..kernel(c"saxpy", &[(0, 4), (4, 4), (8, 8), (16, 8)])
    },
    stepping(c"mix", mix),
    Kernel { step: Some(mix), ..kernel(c"slow_mix", &[(0, 8), (8, 4), (12, 4), (16, 8), (24, 8)]) },
    stepping(c"through_scratch", |y, s, k| {
        s.set(s.get().wrapping_add(k));
        y.set(y.get().wrapping_add(s.get()));
    }),
    stepping(c"store_through_scratch", |y, s, k| {
        s.set(k);
        y.set(y.get().wrapping_add(k));
    }),
    Kernel { step: Some(|y, x, _| y.set(x.get())), ..kernel(c"copy", &[(0, 8), (8, 8), (16, 8)]) },
    kernel(COPY_KERNEL, &[(0, 8), (8, 8), (16, 8)]),
    kernel(UPDATE_KERNEL, &[(0, 6144)]),
    Kernel { whole: Some(reach::add_offset), ..kernel(c"add_offset", &[(0, 8), (8, 8)]) },
    Kernel {
        whole: Some(reach::add_rows),
        ..kernel(c"add_rows", &[(0, 8), (8, 8), (16, 8), (24, 8)])
    },
    Kernel { whole: Some(reach::fetch), ..kernel(c"fetch", &[(0, 8), (8, 8), (16, 8)]) },
    kernel(c"cluster_size", &[(0, 8)]),
    kernel(c"gate", &[(0, 8)]),
    kernel(c"pair", &[(0, 8), (8, 2), (16, 8), (24, 2)]),
    kernel(c"pointers_then_int", &[(0, 8), (8, 8), (16, 4)]),
    kernel(c"pointer_then_short", &[(0, 8), (8, 2)]),
    kernel(c"affine", &[(0, 8), (8, 8), (16, 8), (24, 4)]),
    kernel(c"quads", &[(0, 16), (16, 8)]),
    kernel(c"nothing", &[]),
    kernel(c"sum_table", &[(0, 8), (8, 8)]),
    kernel(c"echo_map", &[(0, 4), (112, 128), (240, 4), (248, 8)]),
    kernel(c"shape", &[(0, 8)]),
    Kernel { threads: 128, ..kernel(c"bounded", &[(0, 8)]) },
    Kernel { cluster: 2, ..kernel(c"rotate_pairs", &[(0, 8)]) },
    Kernel { cluster: 2, ..kernel(c"sized", &[(0, 8)]) },
];

#[derive(Clone, Copy)]
pub struct Function {
    pub kernel: &'static Kernel,
    pub shared_memory: u32,
    pub module: Handle,
    carveout: i32,
    large_clusters: i32,
}

/// A kernel with its arguments.
#[derive(Clone)]
pub struct Run {
    pub function: Handle,
    pub launched: Instant,
    pub kernel: &'static Kernel,
    pub threads: usize,
    pub params: Vec<u8>,
    pub geometry: crate::report::Geometry,
    /// No update of a node changes it.
    pub cluster: [u32; 3],
}

impl Run {
    pub fn param(&self, index: usize) -> usize {
        let ((offset, size), mut value) = (self.kernel.params[index], [0; 8]);
        value[..size].copy_from_slice(&self.params[offset..][..size]);
        usize::from_le_bytes(value)
    }

    /// If this is the library's copy kernel: where it copies to and from, and how much.
    pub fn as_copy(&self) -> Option<[usize; 3]> {
        (self.kernel.name == COPY_KERNEL)
            .then(|| [self.param(0), self.param(1), self.param(2).min(16 * self.threads)])
    }

    fn x_and_y(&self) -> [usize; 2] {
        [2, 1].map(|from_end| self.param(self.kernel.params.len() - from_end))
    }

    pub fn pointers(&self) -> Vec<usize> {
        match self.gate_flags() {
            Some(flags) => vec![flags.as_ptr().addr()],
            None => self.kernel.step.map_or(Vec::new(), |_| self.x_and_y().to_vec()),
        }
    }

    /// If this is the kernel `gate`: the flag that opens it, and the one that it sets to give up.
    pub fn gate_flags(&self) -> Option<&[AtomicU32; 2]> {
        // SAFETY: the flags are in a pinned block, which lives while the kernel is queued.
        (self.kernel.name == c"gate").then(|| unsafe { &*(self.param(0) as *const _) })
    }

    pub fn emulate(&self, driver: &Driver) {
        self.kernel.whole.inspect(|whole| whole(self, driver));
        let Some(step) = self.kernel.step else { return };
        let (n @ 1.., k) = (self.param(0).min(self.threads), self.param(1) as u32) else { return };
        let [x, y] = self.x_and_y();
        let y = driver.words(y, n);
        match x {
            0 => y.iter().for_each(|y| step(y, &Cell::new(0), k)),
            x => y.iter().zip(driver.words(x, n)).for_each(|(y, x)| step(y, x, k)),
        }
    }
}

impl Driver {
    pub fn function(&mut self, device: usize, function: Handle) -> &mut Function {
        let function = self.functions.get(device, function);
        assert!(self.modules.0.contains_key(&function.module), "a function of an unloaded module");
        function
    }
}

in_context!(
    fn cuModuleLoadData(driver: _, device: _, module: &mut Handle, _image: *const u8) {
        *module = driver.modules.add(device, BTreeMap::new());
    }

    fn cuModuleUnload(driver: _, device: _, module: Handle) {
        driver.check_capture_mode()?;
        driver.free_variables(device, module);
        driver.modules.remove(device, module);
    }

    fn cuModuleGetFunction(
        driver: _,
        device: _,
        function: &mut Handle,
        module: Handle,
        name: *const c_char,
    ) {
        // SAFETY: the caller passes a C string.
        let name = unsafe { CStr::from_ptr(name) };
        if driver.modules.anywhere(module).0 != device {
            return Err(INVALID_HANDLE);
        }
        let mut all = KERNELS.iter().chain(crate::strays::KERNELS);
        let kernel = all.find(|kernel| kernel.name == name).ok_or(NOT_FOUND)?;
        let new = || {
            driver.functions.add(
                device,
                Function {
                    kernel,
                    shared_memory: 48 << 10,
                    module,
                    carveout: -1,
                    large_clusters: 0,
                },
            )
        };
        *function = *driver.modules.get(device, module).entry(kernel.name).or_insert_with(new);
    }

    fn cuFuncGetAttribute(driver: _, device: _, value: &mut i32, id: i32, function: Handle) {
        let Function { kernel, shared_memory, carveout, large_clusters, .. } =
            *driver.function(device, function);
        // The numbers are those of `CUfunction_attribute`.
        *value = match id {
            0 => kernel.threads,
            1..=3 => 0,
            4 => 32,
            5 | 6 => 90,
            9 => carveout,
            8 => shared_memory as i32,
            10.. if !cfg!(feature = "current") => return Err(INVALID_VALUE),
            14 => large_clusters,
            11 => kernel.cluster,
            10 | 12 | 13 => kernel.cluster.min(1),
            _ => return Err(INVALID_VALUE),
        };
    }

    fn cuFuncSetAttribute(driver: _, device: _, function: Handle, id: i32, value: i32) {
        let function = driver.function(device, function);
        match id {
            8 if value as usize <= SHARED_MEMORY => function.shared_memory = value as u32,
            9 if (-1..=100).contains(&value) => function.carveout = value,
            14 if cfg!(feature = "current") => function.large_clusters = value,
            _ => return Err(INVALID_VALUE),
        }
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        _: _,
        _: _,
        blocks: &mut i32,
        _function: Handle,
        threads: i32,
        _shared_memory: usize,
    ) {
        *blocks = 2048 / threads;
    }

    fn cuOccupancyMaxPotentialBlockSize(
        driver: _,
        device: _,
        _blocks: &mut i32,
        threads: &mut i32,
        function: Handle,
        _callback: usize,
        _shared_memory: usize,
        _limit: i32,
    ) {
        *threads = driver.function(device, function).kernel.threads;
    }
);

#[cfg(feature = "current")]
in_context!(
    fn cuFuncLoad(driver: _, device: _, function: Handle) {
        driver.function(device, function);
    }

    fn cuFuncGetName(driver: _, _: _, name: &mut *const c_char, function: Handle) {
        // It takes a function of any context.
        let owner = driver.functions.anywhere(function).0;
        *name = driver.function(owner, function).kernel.name.as_ptr();
    }

    fn cuFuncGetParamInfo(
        driver: _,
        device: _,
        function: Handle,
        index: usize,
        offset: &mut usize,
        size: &mut usize,
    ) {
        let params = driver.function(device, function).kernel.params;
        (*offset, *size) = *params.get(index).ok_or(INVALID_VALUE)?;
    }

    // The map holds the first of its arguments, for the test to read back.
    fn cuTensorMapEncodeTiled(
        _: _,
        _: _,
        map: &mut [u64; 16],
        data_type: u32,
        rank: u32,
        address: u64,
        shape: &u64,
        strides: &u64,
        tile: &u32,
    ) {
        assert!((&raw const *map).addr().is_multiple_of(64), "a tensor map is not aligned");
        map[..6].copy_from_slice(&[
            address,
            data_type.into(),
            rank.into(),
            *shape,
            *strides,
            (*tile).into(),
        ]);
    }
);
