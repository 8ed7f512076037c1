//! Graphs: built node by node or captured, and updated in place between launches.

use std::ffi::c_int;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use super::api::call;
use super::context::Current;
use super::function::Function;
use super::launch::{Config, with_extra};
use super::relaxed::Relaxed;
use super::release::Release;
use super::stream::Stream;
use super::stream_lock::StreamLock;
use super::sys::{Attribute, CopyParams, EdgeData, Handle, KernelNodeParams, MemsetParams};
use crate::Result;

/// What one node does.
#[derive(Clone, Copy)]
pub(crate) enum Work<'a> {
    Kernel { function: &'a Function, config: &'a Config, params: &'a [u8] },
    Zero { to: u64, bytes: usize },
    Copy { to: u64, from: u64, bytes: usize },
    Child(&'a Captured),
}

impl Work<'_> {
    /// Queues it with no graph around it.
    ///
    /// # Safety
    ///
    /// Running it is sound, and a kernel's launch is not cooperative.
    pub unsafe fn launch(self, on: Stream<'_>, relaxed: &Relaxed) -> Result<()> {
        // SAFETY: it is sound to run, and only a cooperative launch needs the offsets.
        unsafe {
            match self {
                Self::Kernel { function, config, params } => {
                    function.launch(on, config, params, &[])
                }
                Self::Zero { to, bytes } => on.zero(to, bytes),
                Self::Copy { to, from, bytes } => on.copy(to, from, bytes),
                Self::Child(captured) => captured.executable(on.current, relaxed)?.launch(on),
            }
        }
    }
}

#[inline]
fn with_node<R>(
    function: &Function,
    config: &Config,
    params: &[u8],
    call: impl FnOnce(&KernelNodeParams) -> R,
) -> R {
    let (function, geometry, pointers) = (function.handle, config.geometry, null());
    with_extra(params, |extra| call(&KernelNodeParams { function, geometry, pointers, extra }))
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Node(Handle);

/// A `CUgraph`.
pub(crate) struct Graph {
    handle: Handle,
    release: Release,
}

impl Graph {
    pub fn new(current: Current<'_>) -> Result<Self> {
        let mut handle = Handle::default();
        // SAFETY: the out-pointer is valid.
        unsafe { call!(current, cuGraphCreate(&mut handle, 0)) }?;
        Ok(Self::own(current, handle))
    }

    fn own(current: Current<'_>, handle: Handle) -> Self {
        // SAFETY: only this value knew the handle.
        let destroy = move |on: Current<'_>| unsafe { call!(on, cuGraphDestroy(handle)) };
        Self { handle, release: Release::new(current, destroy) }
    }

    /// Adds a node that runs `after` those.
    pub fn add(&mut self, work: Work<'_>, after: &[Node]) -> Result<Node> {
        let (context, graph, mut node) = (&*self.release.context, self.handle, Handle::default());
        let (count, id) = (after.len(), context.id().0);
        let after = if after.is_empty() { null() } else { after.as_ptr().cast::<Handle>() };
        // SAFETY: the pointers are valid during each call, which copies them, and nothing runs yet.
        // Node attributes have the numbers and the layout of launch attributes.
        unsafe {
            match work {
                Work::Kernel { function, config, params } => {
                    with_node(function, config, params, |kernel| {
                        call!(context, cuGraphAddKernelNode(&mut node, graph, after, count, kernel))
                    })?;
                    config.attributes.cluster.map(Attribute::cluster).map_or(Ok(()), |it| {
                        call!(
                            context,
                            cuGraphKernelNodeSetAttribute(node, it.id, it.value.as_ptr().cast())
                        )
                    })
                }
                Work::Zero { to, bytes } => {
                    let zero = MemsetParams::zero(to, bytes);
                    call!(context, cuGraphAddMemsetNode(&mut node, graph, after, count, &zero, id))
                }
                Work::Copy { to, from, bytes } => {
                    let copy = CopyParams::on_device(to, from, bytes);
                    call!(context, cuGraphAddMemcpyNode(&mut node, graph, after, count, &copy, id))
                }
                Work::Child(Captured { graph: Graph { handle, .. }, .. }) => {
                    call!(
                        context,
                        cuGraphAddChildGraphNode(&mut node, graph, after, count, *handle)
                    )
                }
            }
        }?;
        Ok(Node(node))
    }

    /// Adds a kernel that may start before the kernel `after` has ended. On a driver that has no
    /// such edges it starts afterwards.
    pub fn add_programmatic(&mut self, work: Work<'_>, after: Node) -> Result<Node> {
        if self.release.context.api().cuGraphAddDependencies_v2.function.is_none() {
            return self.add(work, &[after]);
        }
        let (node, edge) = (self.add(work, &[])?, EdgeData::PROGRAMMATIC);
        let context = &self.release.context;
        // SAFETY: each pointer is to one element.
        unsafe {
            call!(context, cuGraphAddDependencies_v2(self.handle, &after.0, &node.0, &edge, 1))
        }?;
        Ok(node)
    }

    pub fn instantiate(&self, current: Current<'_>, _: &Relaxed) -> Result<Executable> {
        let mut handle = Handle::default();
        // SAFETY: the graph is alive and the out-pointer is valid.
        unsafe { call!(current, cuGraphInstantiateWithFlags(&mut handle, self.handle, 0)) }?;
        // SAFETY: only this value knew the handle, and the driver lets launches in flight finish.
        let destroy = move |on: Current<'_>| unsafe { call!(on, cuGraphExecDestroy(handle)) };
        Ok(Executable { handle, release: Release::new(current, destroy) })
    }
}

/// A `CUgraphExec`.
pub(crate) struct Executable {
    handle: Handle,
    release: Release,
}

impl Executable {
    /// # Safety
    ///
    /// `node` is of the graph that this was made from, which is alive, and has this kind of work.
    #[inline]
    pub unsafe fn set(&mut self, Node(node): Node, work: Work<'_>) -> Result<()> {
        let (context, graph, id) =
            (&*self.release.context, self.handle, self.release.context.id().0);
        // SAFETY: the node is alive and of the right kind, and each call copies what it is given.
        unsafe {
            match work {
                Work::Kernel { function, config, params } => {
                    with_node(function, config, params, |kernel| {
                        call!(context, cuGraphExecKernelNodeSetParams(graph, node, kernel))
                    })
                }
                Work::Zero { to, bytes } => {
                    let zero = MemsetParams::zero(to, bytes);
                    call!(context, cuGraphExecMemsetNodeSetParams(graph, node, &zero, id))
                }
                Work::Copy { to, from, bytes } => {
                    let copy = CopyParams::on_device(to, from, bytes);
                    call!(context, cuGraphExecMemcpyNodeSetParams(graph, node, &copy, id))
                }
                Work::Child(Captured { graph: child, .. }) => {
                    call!(context, cuGraphExecChildGraphNodeSetParams(graph, node, child.handle))
                }
            }
        }
    }

    /// # Safety
    ///
    /// Running every node, as last set, is sound.
    pub unsafe fn launch(&self, on: Stream<'_>) -> Result<()> {
        let _turn = StreamLock::take(on.key());
        // SAFETY: both handles are alive, and running the nodes is sound.
        unsafe { call!(on, cuGraphLaunch(self.handle, on.handle)) }
    }
}

/// The work that some code queued on a stream, as a graph.
pub(crate) struct Captured {
    graph: Graph,
    /// The `CUgraphNodeType` of each node.
    pub node_types: Vec<c_int>,
    executable: OnceLock<Executable>,
}

impl Captured {
    /// Captures in relaxed mode, since a library may set itself up in its first call. `queue` does
    /// not unwind.
    pub fn new(on: Stream<'_>, queue: impl FnOnce() -> Result<()>) -> Result<Self> {
        const RELAXED: c_int = 2;
        // SAFETY: the stream is alive.
        unsafe { call!(on, cuStreamBeginCapture_v2(on.handle, RELAXED)) }?;
        let (queued, mut handle) = (queue(), Handle::default());
        // SAFETY: the stream is alive, and the out-pointer is valid.
        let mut end = || unsafe { call!(on, cuStreamEndCapture(on.handle, &mut handle)) };
        // The stream must not be left capturing.
        let ended =
            end().or_else(
                |error| if matches!(on.is_capturing(), Ok(true)) { end() } else { Err(error) },
            );
        let graph = ended.map(|()| Graph::own(on.current, handle));
        let (graph, mut count) = (queued.and(graph)?, 0);
        // SAFETY: the first call counts the nodes, and the second has room for that many.
        let node_types = unsafe {
            call!(on, cuGraphGetNodes(handle, null_mut(), &mut count))?;
            let mut nodes = vec![Handle::default(); count];
            if count > 0 {
                call!(on, cuGraphGetNodes(handle, nodes.as_mut_ptr(), &mut count))?;
            }
            let type_of =
                |node, mut kind| call!(on, cuGraphNodeGetType(node, &mut kind)).map(|()| kind);
            nodes.into_iter().map(|node| type_of(node, 0)).collect::<Result<_>>()
        }?;
        Ok(Self { graph, node_types, executable: OnceLock::new() })
    }

    /// Why it cannot be a child graph, if so.
    pub fn obstacle(&self) -> Option<&'static str> {
        // From `CUgraphNodeType`.
        const KERNEL: c_int = 0;
        const MEMSET: c_int = 2;
        const GRAPH: c_int = 4;
        const EMPTY: c_int = 5;
        const MEM_ALLOC: c_int = 10;
        const MEM_FREE: c_int = 11;
        self.node_types.iter().find_map(|&kind| match kind {
            KERNEL..=MEMSET | GRAPH | EMPTY => None,
            MEM_ALLOC | MEM_FREE => Some(
                "it allocates memory in stream order, as cuBLAS does until it is given a workspace",
            ),
            _ => Some("it queues more than kernels, copies and memsets"),
        })
    }

    fn executable(&self, current: Current<'_>, relaxed: &Relaxed) -> Result<&Executable> {
        if let Some(executable) = self.executable.get() {
            return Ok(executable);
        }
        self.graph.instantiate(current, relaxed).map(|new| self.executable.get_or_init(|| new))
    }
}
