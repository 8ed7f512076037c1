//! A module's `__constant__` and `__device__` variables.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::slice_from_raw_parts;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::module::Module;
use crate::call::Variables;
use crate::driver::{NOT_FOUND, Relaxed};
use crate::memory::{Memory, Region, Way, assert_fits_device, require_any_bytes};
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
/// Reads and writes are ordered against the module's launches on every stream, as a buffer's are.
/// Each load of an image has variables of its own. The handle keeps its module loaded.
pub struct Global<T> {
    variables: Arc<Variables>,
    name: Arc<str>,
    address: u64,
    is_const: bool,
    _value: PhantomData<fn(T) -> T>,
    memory: Arc<Memory>,
}

impl Module {
    /// Finds a variable by its symbol or its C++ name, and checks that it has the size of `T`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::UnknownVariable`] with the near names, or [`ErrorKind::Mismatch`].
    pub fn global<T: Element>(&self, name: &str) -> Result<Global<T>> {
        assert_fits_device::<T>();
        let found = self.image().find_variable(name);
        let is_const = found.as_ref().is_ok_and(|entries| entries[0].is_const());
        let found = found.map(|entries| entries[0].symbol());
        // The driver may find it in a part of the image that we cannot read.
        let symbol = *found.as_ref().unwrap_or(&name);
        let (address, bytes) =
            match (self.variables.module.variable(&Relaxed::enter()?, symbol), found) {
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
        let (memory, variables) = (self.memory.clone(), self.variables.clone());
        Ok(Global { memory, variables, name: name.into(), address, is_const, _value: PhantomData })
    }
}

impl<T: Element> Global<T> {
    /// Writes the variable in the order of `stream`. `value` is free again when this returns.
    ///
    /// Under a capture, each replay writes the value that `value` has now.
    ///
    /// # Errors
    ///
    /// If the variable is [known to be `const`](crate::Variable::is_const), the stream is of
    /// another context, or the driver fails.
    #[track_caller]
    pub fn set(&self, stream: &Arc<CudaStream>, value: &T) -> Result<()> {
        if self.is_const {
            let message = "it is `const`, so nvcc may have put its value into the code";
            return Err(self.blame(Error::new(ErrorKind::InvalidValue, message)));
        }
        // SAFETY: it is a reference.
        unsafe { self.copy(Way::Up, stream, value) }.map_err(|error| self.blame(error))
    }

    /// Reads the variable in the order of `stream`, and waits for that.
    ///
    /// # Errors
    ///
    /// If `T` holds a `bool` or an enum, which not all bytes are values of; if the stream is
    /// capturing or of another context; or if the driver fails.
    #[track_caller]
    pub fn get(&self, stream: &Arc<CudaStream>) -> Result<T> {
        require_any_bytes::<T>().map_err(|error| self.blame(error))?;
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the value is ours. A copy that succeeds writes all its bytes, and any will do.
        unsafe {
            self.copy(Way::Down, stream, value.as_mut_ptr()).map_err(|error| self.blame(error))?;
            Ok(value.assume_init())
        }
    }

    /// The bare address. Nothing orders its uses or keeps the module loaded for them. From now on,
    /// no launch that may use the module's variables joins the graph of a sequence.
    pub fn addr(&self) -> DeviceAddr<T> {
        self.variables.expose();
        DeviceAddr::new(self.address)
    }

    /// # Safety
    ///
    /// `host` is valid for reading, or for a download is borrowed exclusively and valid for
    /// writing.
    #[track_caller]
    unsafe fn copy(&self, way: Way, stream: &Arc<CudaStream>, host: *const T) -> Result<()> {
        let all = self.variables.region(&self.memory, self.memory.context().enter_stream(stream)?);
        let region = Region { address: self.address, bytes: size_of::<T>(), ..all };
        // SAFETY: the region is the variable, and the value is valid.
        unsafe { region.transfer(way, stream, slice_from_raw_parts(host, 1), T::__TYPE.dense) }
    }

    fn blame(&self, error: Error) -> Error {
        error.about(format_args!("variable `{}`", self.name))
    }
}

impl<T> Clone for Global<T> {
    fn clone(&self) -> Self {
        let (memory, variables, name) =
            (self.memory.clone(), self.variables.clone(), self.name.clone());
        Self { memory, variables, name, ..*self }
    }
}

impl<T> fmt::Debug for Global<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Global").field("name", &self.name).field("type", &type_name::<T>()).finish()
    }
}
