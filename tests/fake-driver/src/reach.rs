//! Variables, textures, and the kernels of `kernels/reach.cu` that use those or a list of pointers.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

use crate::kernels::Run;
use crate::memory::Kind;
use crate::state::{Driver, Handle, NOT_FOUND, Status};

const INVALID_PTX: u32 = 218;
/// `CU_JIT_ERROR_LOG_BUFFER`, and the option for its size.
const ERROR_LOG: [i32; 2] = [5, 6];

/// Each is a word, and a module has them side by side.
const VARIABLES: [&CStr; 2] = [c"_ZN6filter6offsetE", c"calls"];

impl Driver {
    pub fn words(&self, address: usize, n: usize) -> &[Cell<u32>] {
        self.check_device_range(address, 4 * n);
        // SAFETY: the range is in a block, which only the holder of the driver's lock touches.
        unsafe { std::slice::from_raw_parts(address as *const Cell<u32>, n) }
    }

    fn pointer(&self, table: usize, index: usize) -> usize {
        let [low, high] = self.words(table + 8 * index, 2) else { unreachable!() };
        low.get() as usize | (high.get() as usize) << 32
    }

    fn variables(&mut self, device: usize, module: Handle) -> Status<usize> {
        if !self.variables.contains_key(&module) {
            let address = self.allocate(device, Kind::Plain, 4 * VARIABLES.len())?;
            self.words(address, VARIABLES.len()).iter().for_each(|word| word.set(0));
            self.variables.insert(module, address);
        }
        Ok(self.variables[&module])
    }

    pub fn free_variables(&mut self, device: usize, module: Handle) {
        if let Some(address) = self.variables.remove(&module) {
            self.advance_all(device);
            self.end_free(address);
        }
    }
}

pub fn add_offset(run: &Run, driver: &Driver) {
    let module = driver.functions.0[&run.function].1.module;
    // Until someone asks for the variables, nobody can see or change them.
    let Some(&address) = driver.variables.get(&module) else { return };
    let [offset, calls] = driver.words(address, 2) else { unreachable!() };
    driver.words(run.param(1), run.param(0)).iter().for_each(|y| y.set(y.get() + offset.get()));
    calls.set(calls.get() + 1);
}

pub fn add_rows(run: &Run, driver: &Driver) {
    for row in 0..run.param(1) {
        let [from, to] =
            [2, 3].map(|table| driver.words(driver.pointer(run.param(table), row), run.param(0)));
        to.iter().zip(from).for_each(|(to, from)| to.set(to.get().wrapping_add(from.get())));
    }
}

pub fn fetch(run: &Run, driver: &Driver) {
    let (_, address) = driver.textures.0.get(&run.param(1)).expect("a texture that was destroyed");
    let [x, y] = [*address, run.param(2)].map(|address| driver.words(address, run.param(0)));
    y.iter().zip(x).for_each(|(y, x)| y.set(x.get()));
}

in_context!(
    // It rejects PTX with the instruction `bogus`.
    fn cuModuleLoadDataEx(
        driver: _,
        device: _,
        module: &mut Handle,
        image: *const c_char,
        count: u32,
        options: &[i32; 2],
        values: &[usize; 2],
    ) {
        assert_eq!((count, *options), (2, ERROR_LOG));
        // SAFETY: an image is text with a NUL at its end, or has one in its header.
        if unsafe { CStr::from_ptr(image) }.to_string_lossy().contains("bogus") {
            let log = c"ptxas application ptx input, line 4; error   : Not a name of any known instruction: 'bogus'";
            assert!(log.count_bytes() < values[1]);
            // SAFETY: the caller's buffer has room.
            unsafe { (values[0] as *mut c_char).copy_from(log.as_ptr(), log.count_bytes() + 1) };
            return Err(INVALID_PTX);
        }
        *module = driver.modules.add(device, Default::default());
    }

    fn cuModuleGetGlobal_v2(
        driver: _,
        device: _,
        address: &mut usize,
        bytes: &mut usize,
        module: Handle,
        name: *const c_char,
    ) {
        // SAFETY: the caller passes a C string.
        let name = unsafe { CStr::from_ptr(name) };
        driver.modules.get(device, module);
        let index = VARIABLES.iter().position(|variable| *variable == name).ok_or(NOT_FOUND)?;
        (*address, *bytes) = (driver.variables(device, module)? + 4 * index, 4);
    }

    // The second word of a `CUDA_RESOURCE_DESC` is the address.
    fn cuTexObjectCreate(driver: _, device: _, texture: &mut Handle, resource: &[usize; 2]) {
        driver.check_capture_mode()?;
        *texture = driver.textures.add(device, resource[1]);
    }

    fn cuTexObjectDestroy(driver: _, device: _, texture: Handle) {
        driver.check_capture_mode()?;
        driver.textures.remove(device, texture);
    }
);
