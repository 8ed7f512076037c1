//! A graph that is one chain of nodes, updated in place between launches.

use std::ops::Range;
use std::ptr;

use super::api::call;
use super::context::Current;
use super::function::Function;
use super::launch::{Config, with_extra};
use super::relaxed::Relaxed;
use super::release::Release;
use super::stream::Stream;
use super::sys::{Attribute, Geometry, Handle, KernelNodeParams, MemsetParams};
use crate::Result;

#[inline]
fn with_node<R>(
    function: &Function,
    geometry: Geometry,
    params: &[u8],
    call: impl FnOnce(&KernelNodeParams) -> R,
) -> R {
    let (function, pointers) = (function.handle, ptr::null());
    with_extra(params, |extra| call(&KernelNodeParams { function, geometry, pointers, extra }))
}

impl MemsetParams {
    fn zero(range: Range<u64>) -> Self {
        let width = (range.end - range.start) as usize;
        Self { address: range.start, pitch: 0, value: 0, element_size: 1, width, height: 1 }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Node(Handle);

pub(crate) struct GraphBuilder {
    handle: Handle,
    last: Option<Handle>,
    release: Release,
}

impl GraphBuilder {
    pub fn new(current: Current<'_>) -> Result<Self> {
        let mut handle = Handle::default();
        // SAFETY: the out-pointer is valid.
        unsafe { call!(current, cuGraphCreate(&mut handle, 0)) }?;
        // SAFETY: only this value knew the handle.
        let destroy = move |current: Current<'_>| unsafe { call!(current, cuGraphDestroy(handle)) };
        Ok(Self { handle, last: None, release: Release::new(current, destroy) })
    }

    /// The dependency list of the next node.
    fn after(&self) -> (*const Handle, usize) {
        self.last.as_ref().map_or((ptr::null(), 0), |last| (last, 1))
    }

    pub fn add_zero(&mut self, range: Range<u64>) -> Result<Node> {
        let (context, (after, count)) = (&self.release.context, self.after());
        let (mut node, memset) = (Handle::default(), MemsetParams::zero(range));
        // SAFETY: the pointers are valid during the call, and nothing runs yet.
        unsafe {
            call!(
                context,
                cuGraphAddMemsetNode(&mut node, self.handle, after, count, &memset, context.id().0)
            )
        }?;
        Ok(Node(*self.last.insert(node)))
    }

    pub fn add_kernel(
        &mut self,
        function: &Function,
        config: &Config,
        params: &[u8],
    ) -> Result<Node> {
        let (context, (after, count)) = (&self.release.context, self.after());
        let mut node = Handle::default();
        // SAFETY: the pointers are valid during the call, which copies them, and nothing runs yet.
        with_node(function, config.geometry, params, |kernel| unsafe {
            call!(context, cuGraphAddKernelNode(&mut node, self.handle, after, count, kernel))
        })?;
        if let Some(Attribute { id, value, .. }) = config.attributes.cluster.map(Attribute::cluster)
        {
            // SAFETY: node attributes have the numbers and the layout of launch attributes.
            unsafe {
                call!(context, cuGraphKernelNodeSetAttribute(node, id, (&raw const value).cast()))
            }?;
        }
        Ok(Node(*self.last.insert(node)))
    }

    pub fn instantiate(self, current: Current<'_>, _: &Relaxed) -> Result<Graph> {
        let mut handle = Handle::default();
        // SAFETY: the graph is alive and the out-pointer is valid.
        unsafe { call!(current, cuGraphInstantiateWithFlags(&mut handle, self.handle, 0)) }?;
        // SAFETY: only this value knew the handle, and the driver lets launches in flight finish.
        let destroy =
            move |current: Current<'_>| unsafe { call!(current, cuGraphExecDestroy(handle)) };
        Ok(Graph { handle, release: Release::new(current, destroy), _source: self })
    }
}

pub(crate) struct Graph {
    handle: Handle,
    release: Release,
    /// Updates name the nodes of the source graph.
    _source: GraphBuilder,
}

impl Graph {
    /// # Safety
    ///
    /// `node` came from this graph's `add_zero`.
    pub unsafe fn set_zero(&mut self, node: Node, range: Range<u64>) -> Result<()> {
        let (context, memset) = (&self.release.context, MemsetParams::zero(range));
        // SAFETY: the node is alive with its graph, and the pointer is valid during the call.
        unsafe {
            call!(
                context,
                cuGraphExecMemsetNodeSetParams(self.handle, node.0, &memset, context.id().0)
            )
        }
    }

    /// # Safety
    ///
    /// `node` came from this graph's `add_kernel`.
    #[inline]
    pub unsafe fn set_kernel(
        &mut self,
        node: Node,
        function: &Function,
        geometry: Geometry,
        params: &[u8],
    ) -> Result<()> {
        // SAFETY: the node is alive with its graph, and the call copies the parameters.
        with_node(function, geometry, params, |kernel| unsafe {
            call!(self.release.context, cuGraphExecKernelNodeSetParams(self.handle, node.0, kernel))
        })
    }

    /// # Safety
    ///
    /// Running every node, as last set, is sound.
    pub unsafe fn launch(&mut self, stream: Stream<'_>) -> Result<()> {
        // SAFETY: both handles are alive, and running the nodes is sound.
        unsafe { call!(stream, cuGraphLaunch(self.handle, stream.handle)) }
    }
}
