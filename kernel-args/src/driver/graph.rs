//! A graph that is one chain of nodes, updated in place between launches.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use super::api::{Handle, call};
use super::deferred::Release;
use super::launch::{Attribute, with_extra};
use super::{Device, Function, Geometry, Stream};
use crate::Result;

/// `CUDA_KERNEL_NODE_PARAMS_v1`, which every driver since CUDA 10 takes.
#[repr(C)]
pub(super) struct KernelNodeParams {
    function: Handle,
    geometry: Geometry,
    pointers: *const *const c_void,
    extra: *const *const c_void,
}

#[inline]
fn with_node<R>(
    function: &Function,
    geometry: Geometry,
    params: &[u8],
    call: impl FnOnce(&KernelNodeParams) -> R,
) -> R {
    with_extra(params, |extra| {
        call(&KernelNodeParams {
            function: function.handle,
            geometry,
            pointers: ptr::null(),
            extra,
        })
    })
}

/// `CUDA_MEMSET_NODE_PARAMS`.
#[repr(C)]
pub(super) struct MemsetParams {
    address: u64,
    pitch: usize,
    value: u32,
    element_size: u32,
    width: usize,
    height: usize,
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
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        let mut handle = Handle::default();
        // SAFETY: the out-pointer is valid.
        unsafe { call!(device, cuGraphCreate(&mut handle, 0)) }?;
        // SAFETY: only this value knew the handle.
        let destroy = move |device: &Device| unsafe { call!(device, cuGraphDestroy(handle)) };
        Ok(Self { handle, last: None, release: Release::new(device, destroy) })
    }

    /// The dependency list of the next node.
    fn after(&self) -> (*const Handle, usize) {
        self.last.as_ref().map_or((ptr::null(), 0), |last| (last, 1))
    }

    pub fn add_zero(&mut self, range: Range<u64>) -> Result<Node> {
        let (device, (after, count)) = (&self.release.device, self.after());
        let (mut node, memset) = (Handle::default(), MemsetParams::zero(range));
        // SAFETY: the pointers are valid during the call, and nothing runs yet.
        unsafe {
            call!(
                device,
                cuGraphAddMemsetNode(&mut node, self.handle, after, count, &memset, device.handle)
            )
        }?;
        Ok(Node(*self.last.insert(node)))
    }

    pub fn add_kernel(
        &mut self,
        function: &Function,
        geometry: Geometry,
        cluster: Option<[u32; 3]>,
        params: &[u8],
    ) -> Result<Node> {
        let (device, (after, count)) = (&self.release.device, self.after());
        let mut node = Handle::default();
        // SAFETY: the pointers are valid during the call, which copies them, and nothing runs yet.
        with_node(function, geometry, params, |kernel| unsafe {
            call!(device, cuGraphAddKernelNode(&mut node, self.handle, after, count, kernel))
        })?;
        if let Some(Attribute { id, value }) = cluster.map(Attribute::cluster) {
            // SAFETY: node attributes have the numbers and the layout of launch attributes.
            unsafe {
                call!(device, cuGraphKernelNodeSetAttribute(node, id, (&raw const value).cast()))
            }?;
        }
        Ok(Node(*self.last.insert(node)))
    }

    pub fn instantiate(self) -> Result<Graph> {
        let (device, mut handle) = (&self.release.device, Handle::default());
        // SAFETY: the graph is alive and the out-pointer is valid.
        unsafe { call!(device, cuGraphInstantiateWithFlags(&mut handle, self.handle, 0)) }?;
        // SAFETY: only this value knew the handle, and the driver lets launches in flight finish.
        let destroy = move |device: &Device| unsafe { call!(device, cuGraphExecDestroy(handle)) };
        Ok(Graph { handle, release: Release::new(device, destroy), _source: self })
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
        let (device, memset) = (&self.release.device, MemsetParams::zero(range));
        // SAFETY: the node is alive with its graph, and the pointer is valid during the call.
        unsafe {
            call!(
                device,
                cuGraphExecMemsetNodeSetParams(self.handle, node.0, &memset, device.handle)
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
            call!(self.release.device, cuGraphExecKernelNodeSetParams(self.handle, node.0, kernel))
        })
    }

    /// # Safety
    ///
    /// Running every node, as last set, is sound.
    pub unsafe fn launch(&mut self, stream: Stream<'_>) -> Result<()> {
        // SAFETY: both handles are alive, and the caller vouches for the nodes.
        unsafe { call!(stream.device, cuGraphLaunch(self.handle, stream.handle)) }
    }
}
