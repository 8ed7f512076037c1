//! Graphs: built node by node, and updated in place between launches.

use std::ffi::c_void;
use std::ptr::null;

use super::api::call;
use super::captured_kernel::CapturedKernel;
use super::context::Current;
use super::copy_kernel::{self, CopyKernel};
use super::function::Function;
use super::launch::{Config, DEVICE_UPDATABLE, with_extra};
use super::relaxed::Relaxed;
use super::release::Release;
use super::stream::Stream;
use super::sys::{
    Attribute, CopyParams, EdgeData, Geometry, Handle, KernelNodeParams, MemsetParams,
};
use crate::Result;

/// What one node does.
#[derive(Clone, Copy)]
pub(crate) enum Work<'a> {
    Kernel {
        function: &'a Function,
        config: &'a Config,
        params: &'a [u8],
    },
    Captured(CapturedKernel<'a>),
    Fill {
        to: u64,
        value: u8,
        bytes: usize,
    },
    /// A node runs it as that kernel, if there is one.
    Copy {
        to: u64,
        from: u64,
        bytes: usize,
        kernel: Option<&'a CopyKernel>,
    },
}

impl Work<'_> {
    /// That of a kernel.
    #[inline(always)]
    pub fn geometry(&self) -> Option<Geometry> {
        match *self {
            Self::Kernel { config, .. } => Some(config.geometry),
            Self::Captured(kernel) => Some(kernel.geometry()),
            Self::Copy { to, from, bytes, kernel } => {
                kernel.map(|_| copy_kernel::launch(to, from, bytes).0)
            }
            Self::Fill { .. } => None,
        }
    }

    /// Hands `read` the parameters of a kernel that the device could update.
    #[inline(always)]
    pub fn with_params<R>(&self, read: impl FnOnce(&[u8]) -> R) -> Option<R> {
        let of_copy;
        Some(read(match *self {
            Self::Kernel { params, .. } => params,
            Self::Captured(ref kernel) => kernel.params()?,
            Self::Copy { to, from, bytes, kernel: Some(_) } => {
                of_copy = copy_kernel::launch(to, from, bytes).1;
                of_copy.as_flattened()
            }
            Self::Copy { .. } | Self::Fill { .. } => return None,
        }))
    }

    /// Queues it with no graph around it.
    ///
    /// # Safety
    ///
    /// Running it is sound, and a kernel's launch is not cooperative.
    pub unsafe fn launch(self, on: Stream<'_>) -> Result<()> {
        // SAFETY: it is sound to run, and only a cooperative launch needs the offsets.
        unsafe {
            match self {
                Self::Kernel { function, config, params } => {
                    function.launch(on, config, params, &[])
                }
                Self::Captured(kernel) => kernel.launch(on),
                Self::Fill { to, value, bytes } => on.fill(to, value, bytes),
                Self::Copy { to, from, bytes, .. } => on.copy(to, from, bytes),
            }
        }
    }
}

impl Function {
    /// Calls `queue` with the driver's description of a launch.
    #[inline]
    pub(super) fn with_node<R>(
        &self,
        geometry: Geometry,
        params: &[u8],
        queue: impl FnOnce(&KernelNodeParams) -> R,
    ) -> R {
        let (function, pointers) = (self.handle, null());
        with_extra(params, |extra| queue(&KernelNodeParams { function, geometry, pointers, extra }))
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Node(Handle);

/// What the device calls a node.
#[derive(Clone, Copy)]
pub(crate) struct DeviceNode(pub(super) u64);

/// A `CUgraph`.
pub(crate) struct Graph {
    pub(super) handle: Handle,
    pub(super) release: Release,
}

impl Graph {
    pub fn new(current: Current<'_>) -> Result<Self> {
        let mut handle = Handle::default();
        // SAFETY: the out-pointer is valid.
        unsafe { call!(current, cuGraphCreate(&mut handle, 0)) }?;
        // SAFETY: it is new.
        Ok(unsafe { Self::adopt(current, handle) })
    }

    /// # Safety
    ///
    /// It is a graph that has no other owner.
    pub(super) unsafe fn adopt(current: Current<'_>, handle: Handle) -> Self {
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
            let set = |node, attributes: &[Attribute]| {
                attributes.iter().try_for_each(|Attribute { id, value, .. }| {
                    call!(context, cuGraphKernelNodeSetAttribute(node, *id, value.as_ptr().cast()))
                })
            };
            let add = |kernel: &KernelNodeParams| {
                call!(context, cuGraphAddKernelNode(&mut node, graph, after, count, kernel))
            };
            match work {
                Work::Kernel { function, config, params } => {
                    function.with_node(config.geometry, params, add)?;
                    set(node, config.attributes.cluster.map(Attribute::cluster).as_slice())
                }
                Work::Captured(kernel) => {
                    kernel.with_node(context, add)?;
                    set(node, kernel.attributes)
                }
                Work::Copy { to, from, bytes, kernel: Some(kernel) } => {
                    kernel.with_node(to, from, bytes, add)
                }
                Work::Fill { to, value, bytes } => {
                    let fill = MemsetParams::new(to, value, bytes);
                    call!(context, cuGraphAddMemsetNode(&mut node, graph, after, count, &fill, id))
                }
                Work::Copy { to, from, bytes, kernel: None } => {
                    let copy = CopyParams::on_device(to, from, bytes);
                    call!(context, cuGraphAddMemcpyNode(&mut node, graph, after, count, &copy, id))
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

    /// Lets the device update a kernel's node. The graph must then be [uploaded](Executable::upload)
    /// before its first launch, and after each update of that node from the host.
    pub fn make_updatable(&mut self, Node(node): Node) -> Result<DeviceNode> {
        // The value is a flag, and then the node's other handle.
        let (context, mut value) = (&self.release.context, [1u64, 0, 0, 0, 0, 0, 0, 0]);
        let (id, at) = (DEVICE_UPDATABLE, value.as_mut_ptr().cast::<c_void>());
        // SAFETY: the node is alive, and the value has the size of any attribute's.
        unsafe {
            call!(context, cuGraphKernelNodeSetAttribute(node, id, at))?;
            call!(context, cuGraphKernelNodeGetAttribute(node, id, at))?;
        }
        Ok(DeviceNode(value[1]))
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
            let set = |kernel: &KernelNodeParams| {
                call!(context, cuGraphExecKernelNodeSetParams(graph, node, kernel))
            };
            match work {
                Work::Kernel { function, config, params } => {
                    function.with_node(config.geometry, params, set)
                }
                Work::Captured(kernel) => kernel.with_node(context, set),
                Work::Copy { to, from, bytes, kernel: Some(kernel) } => {
                    kernel.with_node(to, from, bytes, set)
                }
                Work::Fill { to, value, bytes } => {
                    let fill = MemsetParams::new(to, value, bytes);
                    call!(context, cuGraphExecMemsetNodeSetParams(graph, node, &fill, id))
                }
                Work::Copy { to, from, bytes, kernel: None } => {
                    let copy = CopyParams::on_device(to, from, bytes);
                    call!(context, cuGraphExecMemcpyNodeSetParams(graph, node, &copy, id))
                }
            }
        }
    }

    /// [`set`](Self::set) for a kernel with a new grid, whose clusters it may count. Driver 580 leaves
    /// `%nclusterid` as it was, unless the node is enabled afterwards. That takes 1.4 µs more.
    ///
    /// # Safety
    ///
    /// As for `set`. After a failure the graph is not launched again.
    pub unsafe fn set_anew(&mut self, node: Node, work: Work<'_>) -> Result<()> {
        let enable = |this: &Self, is_enabled| {
            let context = &this.release.context;
            let has_clusters = context.limits.is_hopper_or_later()
                && context.api().cuGraphNodeSetEnabled.function.is_some();
            // SAFETY: the node is alive.
            let call = || unsafe {
                call!(context, cuGraphNodeSetEnabled(this.handle, node.0, is_enabled))
            };
            if has_clusters { call() } else { Ok(()) }
        };
        enable(self, 0)?;
        // SAFETY: it needs what this function does.
        unsafe { self.set(node, work) }?;
        enable(self, 1)
    }

    pub fn upload(&self, on: Stream<'_>) -> Result<()> {
        // SAFETY: both handles are alive, and nothing runs.
        unsafe { call!(on, cuGraphUpload(self.handle, on.handle)) }
    }

    /// # Safety
    ///
    /// Running every node, as last set, is sound.
    pub unsafe fn launch(&self, on: Stream<'_>) -> Result<()> {
        // SAFETY: both handles are alive, and running the nodes is sound.
        unsafe { call!(on, cuGraphLaunch(self.handle, on.handle)) }
    }
}
