//! A kernel that is bound to no struct, and the check of a list against it.

use std::fmt;
use std::panic::Location;
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashSet;

use super::arg_type::ArgType;
use super::launch_builder::LaunchBuilder;
use super::list::Contents;
use super::mismatch_log::MismatchLog;
use crate::driver::{self, lock};
use crate::image::{Parameters, Slot};
use crate::launch::args::ViewLayout;
use crate::launch::loaded::{LoadedKernel, target};
use crate::memory::Memory;
use crate::{Image, Queue, Result};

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

pub(super) struct CheckedKernel {
    pub loaded: Arc<LoadedKernel>,
    /// One for each parameter, where the kernel has it on this GPU.
    pub slots: Vec<Slot>,
    pub view_layout: ViewLayout,
    symbol: Option<String>,
    image: Option<Arc<Image>>,
    /// The first list that passed. Most kernels see no other, and this one needs no lock.
    usual: OnceLock<Vec<ArgType>>,
    passed: Mutex<HashSet<Vec<ArgType>>>,
    log: Option<Arc<MismatchLog>>,
}

impl Function {
    pub(crate) fn new(
        memory: &Arc<Memory>,
        function: driver::Function,
        symbol: Option<&str>,
        image: Option<&Arc<Image>>,
        log: Option<Arc<MismatchLog>>,
    ) -> Result<Self> {
        let (loaded, slots) =
            LoadedKernel::unbound(memory, function, symbol, image.map(Arc::as_ref))?;
        Ok(Self(Arc::new(CheckedKernel {
            loaded: Arc::new(loaded),
            slots,
            view_layout: ViewLayout::get(memory.context().cudarc())?,
            symbol: symbol.map(Into::into),
            image: image.cloned(),
            usual: OnceLock::new(),
            passed: Mutex::default(),
            log,
        })))
    }

    /// The kernel's name, demangled if the image was at hand.
    pub fn name(&self) -> &str {
        &self.0.loaded.name
    }

    /// Starts a launch on a stream or in a sequence's run. It stands for cudarc's
    /// `stream.launch_builder(&function)`.
    #[inline]
    pub fn builder<'a>(&'a self, queue: &'a impl Queue) -> LaunchBuilder<'a> {
        LaunchBuilder::new(&self.0, queue)
    }
}

impl CheckedKernel {
    /// On success there is an argument for each parameter, and room for each pointer and map.
    #[inline]
    pub fn check(&self, list: &Contents, caller: &'static Location<'static>) -> Result<()> {
        if self.usual.get() == Some(&list.types) { Ok(()) } else { self.check_other(list, caller) }
    }

    #[inline(never)]
    fn check_other(&self, list: &Contents, caller: &'static Location<'static>) -> Result<()> {
        let (types, name) = (&list.types, &self.loaded.name);
        let log = self.log.as_ref().filter(|_| self.can_launch(list));
        if lock(&self.passed).contains(types) || log.is_some_and(|it| it.has(caller, name, types)) {
            return Ok(());
        }
        let arguments = Vec::from_iter(types.iter().map(|describe| describe()));
        let kernel = Parameters {
            symbol: self.symbol.as_deref(),
            image: self.image.as_deref(),
            target: target(self.loaded.memory.context()),
        };
        match (kernel.compare(arguments.as_slice().into(), &self.slots), log) {
            (Ok(()), _) => {
                lock(&self.passed).insert(types.clone());
                self.usual.get_or_init(|| types.clone());
            }
            (Err(mismatch), Some(log)) => log.add(caller, name, types, &mismatch),
            (Err(mismatch), None) => return Err(mismatch),
        }
        Ok(())
    }

    /// Whether a list could be launched even if it does not match.
    fn can_launch(&self, list: &Contents) -> bool {
        let fits = |index: usize, size| self.slots.get(index).is_none_or(|it| it.size() >= size);
        list.types.len() >= self.slots.len()
            && list.sources.iter().all(|(index, _)| fits(*index, size_of::<u64>()))
            && list.maps.iter().all(|(index, _)| fits(*index, list.types[*index]().size()))
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Function").field("name", &self.name()).finish_non_exhaustive()
    }
}
