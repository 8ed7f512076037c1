//! A loaded image.

use std::fmt;
use std::sync::Arc;

use crate::driver::{LoadedModule, Relaxed};
use crate::image::prepare;
use crate::launch::{LoadedKernel, target};
use crate::memory::Memory;
use crate::{ConstSignature, ErrorKind, Image, Kernel, KernelArgs, Layout, Result};

/// An image that is loaded on the GPU. It stays loaded while it or any of its kernels lives.
#[derive(Clone)]
pub struct Module {
    memory: Arc<Memory>,
    loaded: Arc<LoadedModule>,
    image: Arc<Image>,
}

impl Module {
    pub(super) fn load(memory: &Arc<Memory>, bytes: &[u8]) -> Result<Self> {
        let (image, copy) = prepare(bytes, target(memory.context()))?;
        let (current, relaxed) = (memory.context().enter()?, Relaxed::enter()?);
        // SAFETY: `prepare` has checked that every table lies inside the copy, and ended it with
        // NUL.
        let loaded = unsafe { LoadedModule::new(current, &relaxed, copy) }?;
        Ok(Self { memory: memory.clone(), loaded, image: Arc::new(image) })
    }

    /// The signatures of the module's kernels.
    pub fn image(&self) -> &Image {
        &self.image
    }

    /// Gives every later check the source's parameter names, types and constness, and the members
    /// of its structs: see [`Image::with_signatures`]. Clones and kernels from before stay as they
    /// are.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Mismatch`] if the signatures are stale.
    pub fn with_signatures(self, signatures: &[ConstSignature]) -> Result<Self> {
        let image = Arc::unwrap_or_clone(self.image).with_signatures(signatures)?;
        Ok(Self { image: Arc::new(image), ..self })
    }

    /// Finds a kernel by its symbol or its C++ name, and checks `A` against its parameters.
    ///
    /// This may synchronise the context, so do it once and keep the handle.
    ///
    /// # Errors
    ///
    /// If the name is unknown or ambiguous, `A` does not match, or neither the image nor the driver
    /// can tell the parameters.
    pub fn kernel<A: KernelArgs>(&self, name: &str) -> Result<Kernel<A::Static>> {
        self.bind(name, A::LAYOUT, true).map(Kernel::new)
    }

    /// [`kernel`](Self::kernel), but trusts `A` where nothing can tell the parameters.
    ///
    /// # Errors
    ///
    /// If the name is unknown or ambiguous, or `A` is known not to match, or is aligned above 16,
    /// so that its offsets cannot be assumed.
    pub fn kernel_unchecked<A: KernelArgs>(&self, name: &str) -> Result<Kernel<A::Static>> {
        self.bind(name, A::LAYOUT, false).map(Kernel::new)
    }

    fn bind(&self, name: &str, layout: Layout, must_verify: bool) -> Result<LoadedKernel> {
        let symbol = match self.image.symbol(name) {
            // The driver may find it in a part of the image that we cannot read.
            Err(error) if error.kind() == ErrorKind::Unverifiable => name,
            found => found?,
        };
        let (relaxed, image) = (Relaxed::enter()?, Some(&*self.image));
        let function = self.loaded.function(&relaxed, symbol);
        let function = function.map_err(|error| error.about(format_args!("kernel `{name}`")))?;
        LoadedKernel::bind(&self.memory, function, layout, Some(symbol), image, must_verify)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").finish_non_exhaustive()
    }
}
