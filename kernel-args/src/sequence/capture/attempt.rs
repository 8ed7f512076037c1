//! Runs the closure of a library call under a capture.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

use crate::call::args::Place;
use crate::call::resolve::Resolved;
use crate::call::scope::{self, Otherwise, Scope, Went, Why};
use crate::call::{Call, Callee, InArena, LibraryCall, Needs};
use crate::driver::{Captured, Stream, UserStream};
use crate::memory::{Access, DeviceAllocation, Region, Reuse};
use crate::{Error, ErrorKind, Result};

/// The uses of our buffers that a closure makes apart from its arguments.
pub(crate) type Lent = Vec<(DeviceAllocation, Access)>;

pub(crate) enum Attempt {
    Joins(Captured, Lent),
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
    fn take(&self, call: &mut Call<'_>, on: UserStream<'_>, _: Otherwise) -> Result<Went> {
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

/// The capture is of `captured`, which stands for the caller's stream `on`.
pub(crate) fn attempt(
    (on, captured): (UserStream<'_>, Stream<'_>),
    call: &LibraryCall<'_>,
    params: &[u8],
) -> Result<Attempt> {
    let (inside, mut queued) = (InClosure::default(), Ok(()));
    let queue = || queued = scope::within(on, Some(&inside), || (call.queue)(params, captured));
    let Some(mut captured) = Captured::new(captured, queue)?.filter(|_| !inside.has_refused.get())
    else {
        // Whatever the closure made of that, its next call decides. cudarc may have parked an error.
        _ = on.cudarc.context().check_err();
        return Ok(Attempt::Failed);
    };
    match queued {
        Err(error) if error.kind() != ErrorKind::Library || call.panic.borrow().is_some() => {
            Err(error)
        }
        Err(_) => Ok(Attempt::Failed),
        Ok(()) => {
            captured.modules = inside.modules.into_inner();
            let read = captured.read(on.current)?;
            Ok(read.map_or_else(Attempt::Cannot, |()| {
                Attempt::Joins(captured, inside.lent.into_inner())
            }))
        }
    }
}
