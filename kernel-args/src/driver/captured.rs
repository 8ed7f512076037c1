//! Captures what some code queues on a stream, and reads that back node by node.

use std::any::Any;
use std::ffi::c_int;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::{SmallVec, smallvec};

use super::api::call;
use super::context::{Context, Current};
use super::function::allow_shared_memory;
use super::release::Release;
use super::stream::Stream;
use super::sys::*;
use crate::{ErrorKind, Result};

// From `CUgraphNodeType`.
const KERNEL: c_int = 0;
const COPY: c_int = 1;
const MEMSET: c_int = 2;
const EMPTY: c_int = 5;
const MEM_ALLOC: c_int = 10;
const MEM_FREE: c_int = 11;

/// The `CUlaunchAttributeID`s that a kernel node can have. No update of a node carries them.
const ATTRIBUTES: [c_int; 13] = [1, 2, 4, 5, 8, 9, 10, 11, 13, 14, 16, 17, 18];
const DEVICE_UPDATABLE: c_int = 13;
/// From here on they are hints that only some GPUs know. A refusal is slow, so it is remembered.
const FIRST_HINT: c_int = 11;

const ALLOCATES: &str = "it allocates memory, as cuBLAS does until it is given a workspace";
const USES_HOST: &str = "it copies or sets host memory, or more than one run of bytes at once";
const IS_UNKNOWN: &str = "it queues more than kernels, copies and memsets";

/// The value, or else why the capture cannot become steps.
type Read<T> = Result<Result<T, &'static str>>;

/// A kernel node. Its parameters are in the graph that it was read from.
pub(crate) struct CapturedKernel {
    pub(super) params: KernelNodeParams,
    /// Those that are not zero. They are large, and a capture is moved often.
    pub(super) attributes: Vec<Attribute>,
    /// Whether it may start before the node ahead of it has ended.
    pub programmatic: bool,
}

// SAFETY: the pointers are only handed to the driver, which only reads through them.
unsafe impl Send for CapturedKernel {}
// SAFETY: as above.
unsafe impl Sync for CapturedKernel {}

impl CapturedKernel {
    /// A library may have lowered its kernel's limit on shared memory since, for another call.
    #[inline]
    pub(super) fn allow(&self, context: &Context) -> Result<()> {
        match self.params.geometry.shared_memory as usize {
            0 => Ok(()),
            // SAFETY: a captured kernel stays loaded.
            bytes => unsafe { allow_shared_memory(context, self.params.function, bytes) },
        }
    }

    /// Words that are equal for two kernels if one node can run both.
    pub fn shape(&self) -> impl Iterator<Item = usize> {
        let words = |it: &Attribute| {
            let pair = |at: usize| (it.value[at] as usize) << 32 | it.value[at + 1] as usize;
            [it.id as usize, pair(0), pair(2), pair(4), pair(6)]
        };
        let head =
            [self.params.function.0, self.attributes.len() << 1 | self.programmatic as usize];
        head.into_iter().chain(self.attributes.iter().flat_map(words))
    }
}

pub(crate) enum CapturedNode {
    Kernel(CapturedKernel),
    Fill { to: u64, value: u8, bytes: usize },
    Copy { to: u64, from: u64, bytes: usize },
}

/// The work that some code queued on a stream.
pub(crate) struct Captured {
    /// In an order that keeps every edge.
    pub nodes: SmallVec<[CapturedNode; 1]>,
    /// Keeps the modules of our own kernels among them loaded.
    pub modules: Vec<Arc<dyn Any + Send + Sync>>,
    graph: Handle,
    release: Release,
}

impl Captured {
    /// `None` if `queue` has spoiled the capture. The capture is thread-local, so `cuMemAlloc` and
    /// `cuMemFree` do that too: a relaxed one would let them run ahead of the work. `queue` does not
    /// unwind.
    pub fn new(on: Stream<'_>, queue: impl FnOnce()) -> Result<Option<Self>> {
        const THREAD_LOCAL: c_int = 1;
        // SAFETY: the stream is alive.
        unsafe { call!(on, cuStreamBeginCapture_v2(on.handle, THREAD_LOCAL)) }?;
        queue();
        let mut graph = Handle::default();
        // SAFETY: the stream is alive, and the out-pointer is valid.
        let mut end = || unsafe { call!(on, cuStreamEndCapture(on.handle, &mut graph)) };
        // The stream must not be left capturing.
        let still_captures = || matches!(on.is_capturing(), Ok(true));
        match end().or_else(|error| if still_captures() { end() } else { Err(error) }) {
            Err(error) if error.kind() == ErrorKind::Capture => return Ok(None),
            ended => ended?,
        }
        // SAFETY: only this value knew the handle.
        let destroy = move |on: Current<'_>| unsafe { call!(on, cuGraphDestroy(graph)) };
        Ok(Some(Self {
            nodes: SmallVec::new(),
            modules: Vec::new(),
            graph,
            release: Release::new(on.current, destroy),
        }))
    }

    /// Fills in the nodes.
    pub fn read(&mut self, current: Current<'_>) -> Read<()> {
        for (node, programmatic) in self.in_order(current)? {
            let mut kind = 0;
            // SAFETY: the node is alive, and the out-pointer is valid.
            unsafe { call!(current, cuGraphNodeGetType(node, &mut kind)) }?;
            let read = match kind {
                KERNEL => kernel(current, node, programmatic)?,
                COPY | MEMSET => transfer(current, node, kind)?,
                EMPTY => continue,
                MEM_ALLOC | MEM_FREE => Err(ALLOCATES),
                _ => Err(IS_UNKNOWN),
            };
            match read {
                Ok(node) => self.nodes.push(node),
                Err(reason) => return Ok(Err(reason)),
            }
        }
        Ok(Ok(()))
    }

    /// Each node, and whether its only edge is a programmatic one from the node before it.
    fn in_order(&self, current: Current<'_>) -> Result<SmallVec<[(Handle, bool); 4]>> {
        let (graph, mut first, mut count) = (self.graph, [Handle::default(); 2], 2);
        // SAFETY: the list has room for that many.
        unsafe { call!(current, cuGraphGetNodes(graph, first.as_mut_ptr(), &mut count)) }?;
        if count < 2 {
            return Ok(SmallVec::from_buf_and_len([(first[0], false); 4], count));
        }
        // SAFETY: with a null list the call only counts.
        unsafe { call!(current, cuGraphGetNodes(graph, null_mut(), &mut count)) }?;
        let mut nodes: SmallVec<[_; 4]> = smallvec![Handle::default(); count];
        // SAFETY: the list has room for that many.
        unsafe { call!(current, cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count)) }?;
        let mut edges = self.edges(current)?;
        let mut ordered = SmallVec::<[(Handle, bool); 4]>::new();
        edges.sort_unstable_by_key(|&(_, to, _)| to.0);
        // The driver mostly lists them in order, and then the first that is left is always ready.
        while let Some((at, into)) = nodes.iter().enumerate().find_map(|(at, node)| {
            let later = &edges[edges.partition_point(|it| it.1.0 < node.0)..];
            let into = &later[..later.partition_point(|it| it.1 == *node)];
            let is_done = |from| ordered.iter().rev().any(|it| it.0 == from);
            into.iter().all(|it| is_done(it.0)).then_some((at, into))
        }) {
            let last = ordered.last().map(|it| it.0);
            let programmatic =
                matches!(*into, [(from, _, EdgeData::PROGRAMMATIC)] if Some(from) == last);
            ordered.push((nodes.remove(at), programmatic));
        }
        Ok(ordered)
    }

    fn edges(&self, current: Current<'_>) -> Result<SmallVec<[(Handle, Handle, EdgeData); 4]>> {
        let (graph, mut count) = (self.graph, 0);
        // SAFETY: the lists are null, or have room for `count` edges.
        let get = |from, to, data, count: &mut usize| unsafe {
            match current.api().cuGraphGetEdges_v2.function {
                Some(_) => call!(current, cuGraphGetEdges_v2(graph, from, to, data, count)),
                None => call!(current, cuGraphGetEdges(graph, from, to, count)),
            }
        };
        get(null_mut(), null_mut(), null_mut(), &mut count)?;
        let mut from: SmallVec<[_; 4]> = smallvec![Handle::default(); count];
        let mut data: SmallVec<[_; 4]> = smallvec![EdgeData::default(); count];
        let mut to = from.clone();
        if count > 0 {
            get(from.as_mut_ptr(), to.as_mut_ptr(), data.as_mut_ptr(), &mut count)?;
        }
        Ok((0..count).map(|at| (from[at], to[at], data[at])).collect())
    }

    /// Spares the background thread, whose calls would hold up this thread's.
    pub fn destroy(self, current: Current<'_>) -> Result<()> {
        self.release.now(current)
    }
}

fn kernel(current: Current<'_>, node: Handle, programmatic: bool) -> Read<CapturedNode> {
    let (api, none) = (current.api(), Handle::default());
    let geometry = Geometry { grid: [0; 3], block: [0; 3], shared_memory: 0 };
    let v1 = KernelNodeParams { function: none, geometry, pointers: null(), extra: null() };
    let mut read = KernelNodeParamsV2 { v1, kernel: none, context: none };
    // SAFETY: the node is a kernel's, and the out-pointers are valid.
    unsafe {
        match api.cuGraphKernelNodeGetParams_v2.function {
            Some(_) => call!(current, cuGraphKernelNodeGetParams_v2(node, &mut read)),
            None => call!(current, cuGraphKernelNodeGetParams(node, &mut read.v1)),
        }?;
        if read.v1.function == none {
            call!(current, cuKernelGetFunction(&mut read.v1.function, read.kernel))?;
        }
    }
    let (mut attributes, refused) = (Vec::new(), &current.refused_attributes);
    let known = refused.load(Ordering::Relaxed);
    for id in ATTRIBUTES.into_iter().filter(|id| known >> id & 1 == 0) {
        let mut attribute = Attribute { id, padding: 0, value: [0; 16] };
        let value = attribute.value.as_mut_ptr().cast();
        // SAFETY: node attributes have the numbers and the layout of launch attributes.
        match unsafe { call!(current, cuGraphKernelNodeGetAttribute(node, id, value)) } {
            Ok(()) if attribute.value.iter().fold(0, |all, word| all | word) != 0 => {
                attributes.push(attribute)
            }
            Err(error) if error.kind() != ErrorKind::Driver => return Err(error),
            Err(error) if error.driver_code() != Some(super::status::INVALID_VALUE) => {
                return Ok(Err(IS_UNKNOWN));
            }
            Err(_) if id >= FIRST_HINT => _ = refused.fetch_or(1 << id, Ordering::Relaxed),
            _ => {}
        }
    }
    let is_known = (read.context == none || read.context == current.id().0)
        && attributes.iter().all(|it: &Attribute| it.id != DEVICE_UPDATABLE)
        && (attributes.is_empty() || api.cuLaunchKernelEx.function.is_some());
    let kernel = CapturedKernel { params: read.v1, attributes, programmatic };
    Ok(if is_known { Ok(CapturedNode::Kernel(kernel)) } else { Err(IS_UNKNOWN) })
}

/// A node would read a host operand when the graph runs, which is long after the call.
fn transfer(current: Current<'_>, node: Handle, kind: c_int) -> Read<CapturedNode> {
    let (mut copy, mut memset) = (CopyParams::default(), MemsetParams::default());
    // SAFETY: the node is of that kind, and the out-pointers are valid.
    let read = unsafe {
        if kind == COPY {
            call!(current, cuGraphMemcpyNodeGetParams(node, &mut copy))?;
            let node = |(to, from, bytes)| (CapturedNode::Copy { to, from, bytes }, [to, from]);
            copy.as_bytes().map(node)
        } else {
            call!(current, cuGraphMemsetNodeGetParams(node, &mut memset))?;
            let node = |(to, value, bytes)| (CapturedNode::Fill { to, value, bytes }, [to; 2]);
            memset.as_bytes().map(node)
        }
    };
    let Some((node, [to, from])) = read else { return Ok(Err(USES_HOST)) };
    let types = [current.memory_type(to)?, current.memory_type(from)?];
    Ok(if types == [Some(DEVICE); 2] { Ok(node) } else { Err(USES_HOST) })
}
