//! A loaded image.

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;

use super::by_name::ByName;
use crate::call::Variables;
use crate::driver::{self, LoadedModule, Relaxed};
use crate::image::prepare;
use crate::kernel::{LoadedKernel, MismatchLog, target};
use crate::memory::Memory;
use crate::{ConstSignature, ErrorKind, Function, Image, Kernel, KernelArgs, Layout, Result};

/// Compiled CUDA code that is loaded on the GPU, from [`Runtime::load`](crate::Runtime::load). Ask it for kernels and
/// variables by name.
///
/// ```no_run
/// # use kernel_args::*;
/// # fn f(runtime: &Runtime) -> Result<(), Box<dyn std::error::Error>> {
/// #[derive(KernelArgs)]
/// struct Fill<'a> { n: i32, out: Out<'a, f32> }
///
/// let module = runtime.load(&std::fs::read("kernels.fatbin")?)?;
/// let fill = module.kernel::<Fill>("fill")?;
/// let fill_by_fours = module.kernel::<Fill>("ops::fill<float, 4>")?;
/// # Ok(())
/// # }
/// ```
///
/// It stays loaded while it or any of its kernels lives.
#[derive(Clone)]
pub struct Module {
    pub(super) variables: Arc<Variables>,
    image: Arc<Image>,
    found: Arc<Found>,
    mismatch_log: Option<Arc<MismatchLog>>,
    pub(super) memory: Arc<Memory>,
}

/// A function, and the variables that it may use.
type Loaded<'a> = (driver::Function, Option<&'a Arc<Variables>>);

/// The results of earlier look-ups, which hold for one `image`.
#[derive(Default)]
struct Found {
    functions: ByName<(), Function>,
    /// By argument struct, and by whether that had to be verified.
    kernels: ByName<(TypeId, bool), Arc<LoadedKernel>>,
}

impl Module {
    pub(super) fn load(
        memory: &Arc<Memory>,
        mismatch_log: &Option<Arc<MismatchLog>>,
        bytes: &[u8],
    ) -> Result<Self> {
        let (image, copy) = prepare(bytes, target(memory.context()))?;
        let (current, relaxed) = (memory.context().enter()?, Relaxed::enter()?);
        // SAFETY: `prepare` has checked that every table lies inside the copy, and ended it with
        // NUL.
        let loaded = unsafe { LoadedModule::new(current, &relaxed, copy) }?;
        Ok(Self {
            memory: memory.clone(),
            variables: Variables::new(loaded),
            image: Arc::new(image),
            found: Arc::default(),
            mismatch_log: mismatch_log.clone(),
        })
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
        Ok(Self { image: Arc::new(image), found: Arc::default(), ..self })
    }

    /// Finds a kernel by its symbol or its C++ name, and checks `A` against its parameters.
    ///
    /// The first look-up of a name may synchronise the context. Later ones only read a table.
    ///
    /// # Errors
    ///
    /// If the name is unknown or ambiguous, `A` does not match, or neither the image nor the driver
    /// can tell the parameters.
    pub fn kernel<A: KernelArgs>(&self, name: &str) -> Result<Kernel<A::Static>> {
        self.bind(name, (typeid::of::<A>(), A::LAYOUT), true).map(Kernel::new)
    }

    /// [`kernel`](Self::kernel), but trusts `A` where nothing can tell the parameters.
    ///
    /// # Errors
    ///
    /// If the name is unknown or ambiguous, or `A` is known not to match, or is aligned above 16,
    /// so that its offsets cannot be assumed.
    pub fn kernel_unchecked<A: KernelArgs>(&self, name: &str) -> Result<Kernel<A::Static>> {
        self.bind(name, (typeid::of::<A>(), A::LAYOUT), false).map(Kernel::new)
    }

    /// Finds a kernel by its symbol or its C++ name, for launches with a checked builder.
    ///
    /// The first look-up of a name may synchronise the context. Later ones only read a table.
    ///
    /// # Errors
    ///
    /// If the name is unknown or ambiguous, or neither the image nor the driver can tell the
    /// parameters.
    pub fn function(&self, name: &str) -> Result<Function> {
        self.memory.context().earlier_fault()?;
        self.found.functions.get(name, (), || {
            let (relaxed, log) = (Relaxed::enter()?, self.mismatch_log.clone());
            let (symbol, function) = self.find(&relaxed, name)?;
            Function::new(&self.memory, function, Some(symbol), Some(&self.image), log)
        })
    }

    fn bind(
        &self,
        name: &str,
        (args, layout): (TypeId, Layout),
        must_verify: bool,
    ) -> Result<Arc<LoadedKernel>> {
        self.memory.context().earlier_fault()?;
        self.found.kernels.get(name, (args, must_verify), || {
            let (relaxed, image) = (Relaxed::enter()?, Some(&*self.image));
            let (symbol, function) = self.find(&relaxed, name)?;
            LoadedKernel::bind(&self.memory, function, layout, Some(symbol), image, must_verify)
                .map(Arc::new)
        })
    }

    /// The symbol for a name, and its function.
    fn find<'s>(&'s self, relaxed: &Relaxed, name: &'s str) -> Result<(&'s str, Loaded<'s>)> {
        let symbol = match self.image.symbol(name) {
            // The driver may find it in a part of the image that we cannot read.
            Err(error) if error.kind() == ErrorKind::Unverifiable => name,
            found => found?,
        };
        let function = self.variables.module.function(relaxed, symbol);
        let function = function.map_err(|error| error.about(format_args!("kernel `{name}`")))?;
        // A part of the image that we cannot read may have variables.
        let may_have_any = !self.image.variables().is_empty() || !self.image.unread().is_empty();
        Ok((symbol, (function, may_have_any.then_some(&self.variables))))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").finish_non_exhaustive()
    }
}
