//! A call as plain data. Nothing here is generic over the argument struct.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::panic::Location;
use std::sync::Arc;

use super::args::{Encoding, MapSource, Place, Source};
use crate::driver::{Capture, Config, Stream, UserStream};
use crate::kernel::loaded::LoadedKernel;
use crate::memory::{Memory, Region, Span, Waiter, Way};
use crate::{Error, Layout, Param, Result};

/// A pointer argument, alone or inside a tensor map. Its source has its range and direction.
pub(crate) struct Pointer<'s> {
    pub source: &'s Source<'s>,
    pub encoding: Option<&'s Encoding>,
    /// Where in the parameters it goes.
    pub offset: usize,
}

impl<'s> Pointer<'s> {
    /// From what a `KernelParam` reports.
    #[inline]
    pub fn new(offset: usize, value: &'s dyn Any) -> Self {
        if let Some(source) = value.downcast_ref::<Source<'static>>() {
            return Self { source, encoding: None, offset };
        }
        let map = value.downcast_ref::<MapSource>().expect("only these two report themselves");
        Self { source: &map.source, encoding: Some(&map.encoding), offset }
    }
}

/// The code of a library call, given at one place.
#[derive(Clone, Copy, Eq)]
pub(crate) struct Site {
    /// The type of the closure, and the address of one that is a function.
    pub code: (TypeId, usize),
    pub location: &'static Location<'static>,
}

// The name of the file would take most of the time, so these two avoid it.
impl PartialEq for Site {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.code == other.code
            && (std::ptr::eq(self.location, other.location) || self.location == other.location)
    }
}

impl Hash for Site {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.code.0, self.code.1 ^ self.location.line() as usize).hash(state);
    }
}

/// What sets a C++ launcher apart from other library calls.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LauncherFacts {
    pub name: &'static str,
    /// Why it can never wait for a graph.
    pub direct: Option<&'static str>,
}

pub(crate) struct LibraryCall<'c> {
    pub site: Site,
    pub launcher: Option<&'c LauncherFacts>,
    pub layout: Layout,
    /// The parameters decide all that it queues, so a capture of it can be used again.
    pub is_cached: bool,
    /// What the last call of `queue` has panicked with.
    pub panic: &'c RefCell<Option<Box<dyn Any + Send>>>,
    /// Queues the work on the addresses in these parameters. Only a launcher can be given another
    /// stream than the caller's. It does not unwind.
    pub queue: &'c dyn Fn(&[u8], Stream<'_>) -> Result<()>,
}

impl LibraryCall<'_> {
    /// What a message calls one with this launcher and struct.
    #[cold]
    pub fn subject(launcher: Option<&LauncherFacts>, layout: &Layout) -> String {
        match launcher {
            Some(launcher) => format!("launcher `{}`", launcher.name),
            None => format!("library call `{}`", layout.name()),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Callee<'c> {
    Kernel(&'c Arc<LoadedKernel>, &'c Config),
    Library(&'c LibraryCall<'c>),
    /// Of the one pointer.
    Zero,
    /// To the first pointer from the second. One of them may be on the host.
    Copy,
}

/// A launch that is sound to queue, once its pointers have addresses and are ordered.
pub(crate) struct Call<'c> {
    pub memory: &'c Memory,
    pub callee: Callee<'c>,
    /// The place in the user's code that made it.
    pub caller: &'static Location<'static>,
    pub pointers: &'c [Pointer<'c>],
    /// As the callee reads them.
    pub params: &'c mut [u8],
}

impl<'c> Call<'c> {
    /// # Safety
    ///
    /// `params` holds each of the callee's parameters at its offset, but for those in `pointers`,
    /// and the call keeps to the safety section of [`Kernel::launch`](crate::Kernel::launch).
    #[inline(always)]
    pub unsafe fn new(
        memory: &'c Memory,
        (callee, caller): (Callee<'c>, &'static Location<'static>),
        params: &'c mut [u8],
        pointers: &'c [Pointer<'c>],
    ) -> Self {
        Self { memory, callee, caller, pointers, params }
    }

    /// Waits for the earlier uses of our buffers that conflict.
    #[inline]
    pub fn wait(&self, waiter: Waiter<'_>) -> Result<()> {
        for pointer in self.pointers {
            if let Some((region, writes)) = pointer.source.region() {
                region.wait(waiter, writes).map_err(|error| self.blame(pointer, error))?;
            }
        }
        Ok(())
    }

    /// Notes the uses of our buffers, which were just queued. The caller sees to the timelines of
    /// the call's own runtime.
    #[inline]
    pub fn stamp(&self, on: UserStream<'_>, capture: Option<Capture>) -> Result<()> {
        let mut recorded = Ok(());
        for (region, writes) in self.regions() {
            region.stamp(on, capture, writes);
            if !std::ptr::eq(region.memory, self.memory) {
                recorded = recorded.and(region.memory.pool.timelines.after_launch(on));
            }
        }
        recorded
    }

    /// The ranges of our buffers that it uses, and whether it writes them.
    #[inline]
    pub fn regions(&self) -> impl Iterator<Item = (Region<'c>, bool)> + use<'c> {
        self.pointers.iter().filter_map(|pointer| pointer.source.region())
    }

    #[inline]
    pub fn is_launch(&self) -> bool {
        matches!(self.callee, Callee::Kernel(..) | Callee::Library(_))
    }

    /// What it copies, if it is a copy between one of our buffers and the host.
    pub fn transfer(&self) -> Option<(Way, Span)> {
        let (Callee::Copy, [to, from]) = (self.callee, self.pointers) else { return None };
        let (way, region, host) = match (&to.source.place, &from.source.place) {
            (Place::Ours(region), &Place::Host { start, .. }) => (Way::Up, region, start),
            (&Place::Host { start, .. }, Place::Ours(region)) => (Way::Down, region, start),
            _ => return None,
        };
        Some((way, Span { host, device: region.address, bytes: region.bytes }))
    }

    /// The address of a pointer, once that is resolved.
    pub fn address(&self, index: usize) -> u64 {
        let bytes = self.params[self.pointers[index].offset..].first_chunk();
        bytes.copied().map_or(0, u64::from_ne_bytes)
    }

    /// # Safety
    ///
    /// Every pointer has its address, and its memory is ready in the order of `stream` and stays
    /// allocated until the kernel has run.
    #[inline(always)]
    pub unsafe fn launch(&self, stream: Stream<'_>) -> Result<()> {
        match self.callee {
            Callee::Kernel(kernel, config) => {
                // SAFETY: the parameters are complete, and whoever made the call vouched for it.
                unsafe { kernel.function.launch(stream, config, self.params, &kernel.offsets) }
            }
            Callee::Library(library) => (library.queue)(self.params, stream),
            // SAFETY: the range is ready, and stays allocated.
            Callee::Zero => unsafe { stream.zero(self.address(0), self.pointers[0].source.bytes) },
            // SAFETY: as above, and the first is borrowed exclusively, so they do not overlap.
            Callee::Copy => unsafe {
                stream.copy(self.address(0), self.address(1), self.pointers[0].source.bytes)
            },
        }
    }

    /// That of the kernel, of the launcher, or of a library call's struct.
    pub fn name(&self) -> &'c str {
        match self.callee {
            Callee::Kernel(kernel, _) => &kernel.name,
            Callee::Library(it) => it.launcher.map_or(it.layout.name(), |launcher| launcher.name),
            Callee::Zero => "zero",
            Callee::Copy => "copy",
        }
    }

    /// What a message calls it.
    #[cold]
    pub fn subject(&self) -> String {
        match self.callee {
            Callee::Kernel(kernel, _) => format!("kernel `{}`", kernel.name),
            Callee::Library(library) => LibraryCall::subject(library.launcher, &library.layout),
            Callee::Zero | Callee::Copy => "a copy".into(),
        }
    }

    /// Names the field or argument that holds `pointer`.
    #[cold]
    pub fn blame(&self, pointer: &Pointer<'_>, error: Error) -> Error {
        error.about(self.argument(pointer))
    }

    /// What a message calls the field or argument that holds `pointer`.
    #[cold]
    pub fn argument(&self, pointer: &Pointer<'_>) -> String {
        match self.callee {
            _ if pointer.offset == self.params.len() => "the module's variables".into(),
            Callee::Kernel(kernel, _) => kernel.argument_at(pointer.offset),
            Callee::Library(LibraryCall { layout, .. }) => {
                let param = layout.params().iter().rfind(|it| it.offset() <= pointer.offset);
                format!("field `{}`", param.map_or("", Param::name))
            }
            Callee::Zero | Callee::Copy => ["the buffer", "the source"][pointer.offset / 8].into(),
        }
    }
}
