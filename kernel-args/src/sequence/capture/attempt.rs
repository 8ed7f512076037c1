//! Runs the closure of a library call under a capture.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

use crate::call::args::Place;
use crate::call::resolve::Resolved;
use crate::call::scope::{self, Otherwise, Scope, Went, Why};
use crate::call::{Call, Callee, InArena, LibraryCall, Needs};
use crate::driver::{Captured, Layouts, OwnedStream, Relaxed, UserStream};
use crate::memory::{Access, DeviceAllocation, Region, Reuse, Timeline};
use crate::{Error, ErrorKind, Result};

/// The uses of our buffers that a closure makes apart from its arguments.
pub(crate) type Lent = Vec<(DeviceAllocation, Access)>;

pub(crate) enum Attempt {
    Joins(Arc<Captured>, Lent),
    /// The call was made with no capture. It may have queued work even if it has failed.
    Made(Result<()>),
    /// No graph can have this work, for this reason.
    Cannot(&'static str),
    /// The closure has failed, perhaps because of the capture.
    Failed,
}

/// In charge of the stream while the closure runs.
#[derive(Default)]
struct InClosure {
    lent: RefCell<Lent>,
    modules: RefCell<Vec<Arc<dyn Any + Send + Sync>>>,
    has_refused: Cell<bool>,
}

impl InClosure {
    fn note(&self, region: Region<'_>, writes: bool) {
        self.lent.borrow_mut().push((region.allocation.share(), region.access(writes)));
    }
}

impl Scope for InClosure {
    /// Calls on device memory go into the capture. Others have the closure run again without one.
    fn take(&self, call: &mut Call<'_>, &on: &UserStream<'_>, _: Otherwise) -> Result<Went> {
        let is_in_place =
            |place: &Place<'_>| matches!(place, Place::Ours(_) | Place::Address { .. });
        if !call.pointers.iter().all(|it| is_in_place(&it.source.place)) {
            self.has_refused.set(true);
            return Err(Error::new(
                ErrorKind::Capture,
                "it cannot be captured with a library call",
            ));
        }
        let needs = Needs::of(call, InArena::None)?;
        Resolved::with(call, &needs, (on, None), (None, 0), |_, _| Ok(()))?;
        call.regions().for_each(|(region, writes)| self.note(region, writes));
        if let Callee::Kernel(kernel, _) = call.callee {
            self.modules.borrow_mut().push(kernel.function.module.clone());
        }
        // SAFETY: it only joins the capture, whose steps are ordered and keep their memory.
        unsafe { call.launch(*on) }.map(|()| Went::Graph)
    }

    fn lend(&self, region: Region<'_>, writes: bool, _: Why) -> bool {
        self.note(region, writes);
        true
    }

    fn flush(&self, _: Why) -> Result<()> {
        Ok(())
    }

    fn reuse(&self) -> Reuse {
        Reuse::Queued
    }
}

/// What a sequence's captures need. Only the run's thread uses it.
pub(crate) struct Capturer {
    /// That of the run's stream.
    pub timeline: Arc<Timeline>,
    /// Launchers are captured here, so that the run's stream stays free, and needs no fence.
    aside: Option<OwnedStream>,
    layouts: Layouts,
}

impl Capturer {
    pub fn new(timeline: Arc<Timeline>) -> Box<Self> {
        Box::new(Self { timeline, aside: None, layouts: Layouts::default() })
    }

    /// Captures the call into `spare`, which has no other holder.
    #[inline]
    pub fn attempt(
        &mut self,
        on: UserStream<'_>,
        (call, params): (&LibraryCall<'_>, &[u8]),
        mut spare: Arc<Captured>,
    ) -> Result<Attempt> {
        let stream = match (&mut self.aside, call.launcher) {
            (_, None) => *on,
            (Some(aside), _) => aside.get(on.current),
            (none, _) => {
                let _relaxed = Relaxed::enter()?;
                none.insert(OwnedStream::like(*on)?).get(on.current)
            }
        };
        let captured = Arc::get_mut(&mut spare).expect("it has no other holder");
        let (inside, mut queued) = (InClosure::default(), Ok(()));
        let queue = || queued = scope::within(on, Some(&inside), || (call.queue)(params, stream));
        if !captured.record(stream, queue)? || inside.has_refused.get() {
            // Whatever the closure made of that, its next call decides. cudarc may have parked an error.
            _ = on.cudarc.context().check_err();
            return Ok(Attempt::Failed);
        }
        match queued {
            Err(error) if error.kind() != ErrorKind::Library || call.panic.borrow().is_some() => {
                Err(error)
            }
            Err(_) => Ok(Attempt::Failed),
            Ok(()) => {
                captured.modules = inside.modules.into_inner();
                let read = captured.read(on.current, &mut self.layouts)?;
                let joins = |()| Attempt::Joins(spare, inside.lent.into_inner());
                Ok(read.map_or_else(Attempt::Cannot, joins))
            }
        }
    }
}
