//! A module's `const` variables.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::global::Global;
use crate::{DeviceAddr, Element, Result};

/// A variable that can only be read. Generated bindings give one for each `const` variable, whose
/// value nvcc may have put into the code.
///
/// ```no_run
/// # use kernel_args::{ConstGlobal, Module, cudarc::driver::CudaStream};
/// # fn f(module: &Module, stream: &std::sync::Arc<CudaStream>) -> kernel_args::Result<()> {
/// let gains: ConstGlobal<[f32; 2]> = module.global("gains")?.into_const();
/// let [left, right] = gains.get(stream)?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct ConstGlobal<T>(Global<T>);

impl<T: Element> Global<T> {
    /// A handle that can only read the variable.
    pub fn into_const(self) -> ConstGlobal<T> {
        ConstGlobal(self)
    }
}

impl<T: Element> ConstGlobal<T> {
    /// Reads the variable.
    ///
    /// # Errors
    ///
    /// Those of [`Global::get`].
    #[track_caller]
    pub fn get(&self, stream: &Arc<CudaStream>) -> Result<T> {
        self.0.get(stream)
    }

    /// The bare address, as [`Global::addr`] gives it.
    pub fn addr(&self) -> DeviceAddr<T> {
        self.0.addr()
    }
}
