//! Captures what some code queues on a stream, and holds a copy of that work.
//!
//! A driver before CUDA 12.4 cannot tell the sizes of a kernel's parameters. They then stay in the
//! capture's graph, which is not reused.

use std::any::Any;
use std::ffi::c_int;
use std::ptr::null;
use std::sync::Arc;

use smallvec::SmallVec;

use super::api::call;
use super::captured_kernel::{CapturedKernel, KernelNode};
use super::context::Current;
use super::graph::Graph;
use super::stream::Stream;
use super::sys::{Attribute, Handle};
use crate::{ErrorKind, Result};

/// A graph serves so many captures, since making one takes as long as capturing a kernel. Only its
/// end releases the user objects that libraries have given it.
const USES_OF_GRAPH: u32 = 8;

pub(crate) enum CapturedNode {
    Kernel(KernelNode),
    Fill { to: u64, value: u8, bytes: usize },
    Copy { to: u64, from: u64, bytes: usize },
}

/// The work that some code queued on a stream. Its lists keep their capacity for the next capture.
#[derive(Default)]
pub(crate) struct Captured {
    /// In an order that keeps every edge.
    pub nodes: SmallVec<[CapturedNode; 1]>,
    /// Those that are not zero.
    pub(super) attributes: SmallVec<[Attribute; 1]>,
    pub(super) params: Vec<u8>,
    /// Keeps the modules of our own kernels among them loaded.
    pub modules: Vec<Arc<dyn Any + Send + Sync>>,
    /// Its user objects must outlive the launches of the work.
    pub(super) graph: Option<Graph>,
    uses: u32,
}

impl Current<'_> {
    #[inline]
    pub(super) fn copies_params(self) -> bool {
        self.api().cuFuncGetParamInfo.function.is_some()
    }
}

impl Captured {
    /// Captures `queue`, which does not unwind, and says `false` if that has spoiled the capture. It
    /// is thread-local, so `cuMemAlloc` and `cuMemFree` spoil it: a relaxed one would let them run
    /// ahead of the work.
    ///
    /// The driver destroys the graph of a spoiled capture, with the user objects of earlier ones. So
    /// call this only once their launches have ended.
    pub fn record(&mut self, on: Stream<'_>, queue: impl FnOnce()) -> Result<bool> {
        const THREAD_LOCAL: c_int = 1;
        self.nodes.clear();
        self.attributes.clear();
        self.params.clear();
        self.modules.clear();
        let reuses = on.current.copies_params();
        if self.uses == USES_OF_GRAPH || !reuses {
            self.destroy(on.current)?;
        }
        let new = || reuses.then(|| Graph::new(on.current));
        let graph = self.graph.take().map(Ok).or_else(new).transpose()?;
        let (stream, mut ended) = (on.handle, Handle::default());
        // SAFETY: the handles are alive, and the lists of dependencies are empty.
        unsafe {
            match graph {
                Some(Graph { handle, .. }) => call! { on, cuStreamBeginCaptureToGraph(
                    stream, handle, null(), null(), 0, THREAD_LOCAL
                ) },
                None => call!(on, cuStreamBeginCapture_v2(stream, THREAD_LOCAL)),
            }
        }?;
        queue();
        // SAFETY: the stream is alive, and the out-pointer is valid.
        let mut end = || unsafe { call!(on, cuStreamEndCapture(stream, &mut ended)) };
        // The stream must not be left capturing.
        let still_captures = || matches!(on.is_capturing(), Ok(true));
        if let Err(error) = end().or_else(|it| if still_captures() { end() } else { Err(it) }) {
            graph.into_iter().for_each(|graph| graph.release.cancel());
            return if error.kind() == ErrorKind::Capture { Ok(false) } else { Err(error) };
        }
        // SAFETY: a capture that was given no graph has made this one.
        self.graph = graph.or_else(|| Some(unsafe { Graph::adopt(on.current, ended) }));
        self.uses += 1;
        Ok(true)
    }

    /// Destroys the graph. That spares the background thread, whose calls would hold up this one's.
    pub fn destroy(&mut self, current: Current<'_>) -> Result<()> {
        self.uses = 0;
        self.graph.take().map_or(Ok(()), |graph| graph.release.now(current))
    }

    /// `node` is one of this capture's.
    #[inline]
    pub fn kernel<'a>(&'a self, node: &'a KernelNode) -> CapturedKernel<'a> {
        let attributes = &self.attributes[node.attributes.clone()];
        CapturedKernel { node, attributes, bytes: &self.params }
    }
}
