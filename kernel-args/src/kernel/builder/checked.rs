//! The check of a builder's list against its kernel.

use std::panic::Location;
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashSet;

use super::arg_type::ArgType;
use super::list::Contents;
use super::mismatch_log::MismatchLog;
use crate::__private::Kind;
use crate::call::Variables;
use crate::call::args::{Direction, ViewLayout};
use crate::driver::{self, lock};
use crate::image::{Parameters, Slot};
use crate::kernel::loaded::{LoadedKernel, target};
use crate::memory::Memory;
use crate::{Image, Param, Result};

pub(super) struct CheckedKernel {
    /// One for each parameter, where the kernel has it on this GPU.
    pub slots: Vec<Slot>,
    /// What the kernel may do through each, if that is a pointer.
    pub directions: Vec<Direction>,
    /// `None` if it is not recognised.
    pub view_layout: Option<ViewLayout>,
    symbol: Option<String>,
    image: Option<Arc<Image>>,
    /// The first list that passed. Most kernels see no other, and this one needs no lock.
    usual: OnceLock<Vec<ArgType>>,
    passed: Mutex<HashSet<Vec<ArgType>>>,
    log: Option<Arc<MismatchLog>>,
    pub loaded: Arc<LoadedKernel>,
}

impl CheckedKernel {
    pub fn new(
        memory: &Arc<Memory>,
        function: (driver::Function, Option<&Arc<Variables>>),
        symbol: Option<&str>,
        image: Option<&Arc<Image>>,
        log: Option<Arc<MismatchLog>>,
    ) -> Result<Self> {
        let (loaded, slots) =
            LoadedKernel::unbound(memory, function, symbol, image.map(Arc::as_ref))?;
        let direction = |(index, slot): (usize, &Slot)| {
            let only_reads = loaded.effects().is_some_and(|it| !it.word(index, 0).access.written);
            if slot.points_to_const() || only_reads { Direction::In } else { Direction::InOut }
        };
        Ok(Self {
            directions: slots.iter().enumerate().map(direction).collect(),
            loaded: Arc::new(loaded),
            slots,
            view_layout: ViewLayout::get(memory.context().cudarc())?,
            symbol: symbol.map(Into::into),
            image: image.cloned(),
            usual: OnceLock::new(),
            passed: Mutex::default(),
            log,
        })
    }

    /// On success there is an argument for each parameter, and room for each pointer and map.
    #[inline]
    pub fn check(&self, list: &Contents, caller: &'static Location<'static>) -> Result<()> {
        if self.usual.get() == Some(&list.types) { Ok(()) } else { self.check_other(list, caller) }
    }

    #[inline(never)]
    fn check_other(&self, list: &Contents, caller: &'static Location<'static>) -> Result<()> {
        let (types, name) = (&list.types, &self.loaded.name);
        let log = self.log.as_ref().filter(|_| self.can_launch(list));
        let is_known = |log: &Arc<MismatchLog>| {
            log.has(caller, name, types) && self.loaded.arguments.get().is_some()
        };
        if lock(&self.passed).contains(types) || log.is_some_and(is_known) {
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
                self.describe(&arguments);
                lock(&self.passed).insert(types.clone());
                self.usual.get_or_init(|| types.clone());
            }
            (Err(mismatch), Some(log)) => {
                self.describe(&arguments);
                log.add(caller, name, types, &mismatch);
            }
            (Err(mismatch), None) => return Err(mismatch),
        }
        Ok(())
    }

    /// A cubin knows no types, so the log goes by a list's wherever the kernel does not know better.
    fn describe(&self, arguments: &[Param]) {
        let describe = |(slot, argument): (&Slot, &Param)| {
            let own = slot.best_type();
            let is_better = own.kind == Kind::Opaque && argument.size() == own.size;
            (slot.name().unwrap_or(""), if is_better { *argument.__type() } else { own })
        };
        self.loaded
            .arguments
            .get_or_init(|| self.slots.iter().zip(arguments).map(describe).collect());
    }

    /// Whether a list could be launched even if it does not match.
    fn can_launch(&self, list: &Contents) -> bool {
        let fits = |index: usize, size| self.slots.get(index).is_none_or(|it| it.size() >= size);
        list.types.len() >= self.slots.len()
            && list.sources.iter().all(|(index, _)| fits(*index, size_of::<u64>()))
            && list.maps.iter().all(|(index, _)| fits(*index, list.types[*index]().size()))
    }
}
