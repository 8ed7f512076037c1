//! A kernel that is bound to no struct.

use std::fmt;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::checked::CheckedKernel;
use super::launch_builder::LaunchBuilder;
use super::mismatch_log::MismatchLog;
use crate::call::Variables;
use crate::kernel::loaded::LoadedKernel;
use crate::memory::Memory;
use crate::{Image, Result, driver};

/// A kernel that is launched without a struct: its arguments are pushed one by one, and checked at
/// the launch. It suits call sites that are written for cudarc's `launch_builder`, and lists that
/// are known only at run time.
///
/// ```no_run
/// # use kernel_args::*;
/// # fn f(module: &Module, stream: &std::sync::Arc<cudarc::driver::CudaStream>, x: &mut DeviceBuffer<f32>) -> Result<()> {
/// // extern "C" __global__ void scale(int n, float by, float *x)
/// let scale = module.function("scale")?;
///
/// let mut builder = scale.builder(stream);
/// builder.arg(&1000i32).arg(&2f32).arg(x); // with `&2f64`, the launch is an error
/// // SAFETY: `x` has the 1000 elements that the kernel touches.
/// unsafe { builder.launch(Launch::linear(1000)) }?;
/// # Ok(())
/// # }
/// ```
///
/// Get one from [`Module::function`](crate::Module::function) or
/// [`Runtime::function`](crate::Runtime::function). Clones are cheap, and can be stored and shared
/// between threads.
#[derive(Clone)]
pub struct Function(Arc<CheckedKernel>);

impl Function {
    pub(crate) fn new(
        memory: &Arc<Memory>,
        function: (driver::Function, Option<&Arc<Variables>>),
        symbol: Option<&str>,
        image: Option<&Arc<Image>>,
        log: Option<Arc<MismatchLog>>,
    ) -> Result<Self> {
        CheckedKernel::new(memory, function, symbol, image, log).map(Arc::new).map(Self)
    }

    /// The kernel's name, demangled if the image was at hand.
    pub fn name(&self) -> &str {
        &self.0.loaded.name
    }

    pub(in crate::kernel) fn loaded(&self) -> &LoadedKernel {
        &self.0.loaded
    }

    /// Starts a launch. It stands for cudarc's
    /// `stream.launch_builder(&function)`.
    #[inline]
    pub fn builder<'a>(&'a self, stream: &'a Arc<CudaStream>) -> LaunchBuilder<'a> {
        LaunchBuilder::new(&self.0, stream)
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Function").field("name", &self.name()).finish_non_exhaustive()
    }
}
