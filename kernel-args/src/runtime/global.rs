//! A module's `__constant__` and `__device__` variables.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::module::Module;
use crate::call::scope;
use crate::driver::{HostPtr, LoadedModule, NOT_FOUND, Relaxed};
use crate::memory::{DeviceAllocation, Memory, Span, Way, assert_fits_device, require_any_bytes};
use crate::{DeviceAddr, Element, Error, ErrorKind, Result};

/// A `__constant__`, `__device__` or `__managed__` variable, from [`Module::global`].
///
/// ```no_run
/// # use kernel_args::{Module, cudarc::driver::CudaStream};
/// # fn f(module: &Module, stream: &std::sync::Arc<CudaStream>) -> kernel_args::Result<()> {
/// let taps = module.global::<[f32; 3]>("filter::taps")?;
/// taps.set(stream, &[0.25, 0.5, 0.25])?;
/// # Ok(())
/// # }
/// ```
///
/// Reads and writes are in the order of the stream that they are given, and of no other: nothing
/// knows which kernels use a variable. Each load of an image has variables of its own. The handle
/// keeps its module loaded.
pub struct Global<T> {
    memory: Arc<Memory>,
    module: Arc<LoadedModule>,
    name: Arc<str>,
    address: u64,
    _value: PhantomData<fn(T) -> T>,
}

impl Module {
    /// Finds a variable by its symbol or its C++ name, and checks that it has the size of `T`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::UnknownVariable`] with the near names, or [`ErrorKind::Mismatch`].
    pub fn global<T: Element>(&self, name: &str) -> Result<Global<T>> {
        assert_fits_device::<T>();
        let found = self.image().find_variable(name).map(|entries| entries[0].symbol());
        // The driver may find it in a part of the image that we cannot read.
        let symbol = *found.as_ref().unwrap_or(&name);
        let (address, bytes) = match (self.loaded.variable(&Relaxed::enter()?, symbol), found) {
            (Ok(variable), _) => variable,
            (Err(error), _) if error.kind() == ErrorKind::Fault => return Err(error),
            (Err(_), Err(unknown)) => return Err(unknown),
            (Err(error), Ok(_)) if error.driver_code() == Some(NOT_FOUND) => {
                let message = format!("the code for this GPU has no variable `{name}`");
                return Err(Error::new(ErrorKind::UnknownVariable, message));
            }
            (Err(error), Ok(_)) => return Err(error.about(format_args!("variable `{name}`"))),
        };
        if bytes != size_of::<T>() {
            let (ty, size) = (type_name::<T>(), size_of::<T>());
            let message = format!("`{ty}` has {size} bytes, but variable `{name}` has {bytes}");
            return Err(Error::new(ErrorKind::Mismatch, message));
        }
        let (memory, module) = (self.memory.clone(), self.loaded.clone());
        Ok(Global { memory, module, name: name.into(), address, _value: PhantomData })
    }
}

impl<T: Element> Global<T> {
    /// Writes the variable in the order of `stream`. `value` is free again when this returns.
    ///
    /// In the [scope](crate::Sequence::scope) of a sequence, this first flushes what is recorded.
    /// Under a capture, each replay writes the value that `value` has now.
    ///
    /// # Errors
    ///
    /// If the stream is of another context, or the driver fails.
    pub fn set(&self, stream: &Arc<CudaStream>, value: &T) -> Result<()> {
        // SAFETY: it is a reference.
        unsafe { self.copy(Way::Up, stream, value) }.map_err(|error| self.blame(error))
    }

    /// Reads the variable in the order of `stream`, and waits for that.
    ///
    /// # Errors
    ///
    /// If `T` holds a `bool` or an enum, which not all bytes are values of; if the stream is
    /// capturing or of another context; or if the driver fails.
    pub fn get(&self, stream: &Arc<CudaStream>) -> Result<T> {
        require_any_bytes::<T>().map_err(|error| self.blame(error))?;
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the value is ours. A copy that succeeds writes all its bytes, and any will do.
        unsafe {
            self.copy(Way::Down, stream, value.as_mut_ptr()).map_err(|error| self.blame(error))?;
            Ok(value.assume_init())
        }
    }

    /// The bare address. Nothing orders its uses or keeps the module loaded for them.
    pub fn addr(&self) -> DeviceAddr<T> {
        DeviceAddr::new(self.address)
    }

    /// # Safety
    ///
    /// `host` is valid for reading, or for a download is borrowed exclusively and valid for
    /// writing.
    unsafe fn copy(&self, way: Way, stream: &Arc<CudaStream>, host: *const T) -> Result<()> {
        let on = self.memory.context().enter_stream(stream)?;
        let span = Span { host: HostPtr::new(host), device: self.address, bytes: size_of::<T>() };
        let Some(capture) = on.capture()? else {
            // Any recorded kernel may use the variable.
            scope::flush(on)?;
            // SAFETY: the span is the value and the variable, which has its size. The driver waits
            // for queued work before it unloads a module.
            return unsafe { self.memory.copy(way, on, span) };
        };
        if way == Way::Down {
            on.refuse_capture("a read")?;
        }
        let snapshot = DeviceAllocation::new(&self.memory.pool, on, span.bytes)?;
        let from = snapshot.address;
        // SAFETY: the snapshot is new and as large as the value. The graph keeps it and the module.
        unsafe {
            self.memory.upload_beside_capture(on, &[Span { device: from, ..span }])?;
            on.keep_for(capture, Box::new((snapshot, self.module.clone())))?;
            on.copy(self.address, from, span.bytes)
        }
    }

    fn blame(&self, error: Error) -> Error {
        error.about(format_args!("variable `{}`", self.name))
    }
}

impl<T> Clone for Global<T> {
    fn clone(&self) -> Self {
        let (memory, module, name) = (self.memory.clone(), self.module.clone(), self.name.clone());
        Self { memory, module, name, ..*self }
    }
}

impl<T> fmt::Debug for Global<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Global").field("name", &self.name).field("type", &type_name::<T>()).finish()
    }
}
