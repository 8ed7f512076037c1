//! Moves the work of a capture out of its graph, node by node.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::c_int;
use std::ptr::{null, null_mut};
use std::slice;
use std::sync::atomic::Ordering;

use foldhash::fast::FixedState;
use smallvec::{SmallVec, smallvec};

use super::api::call;
use super::captured::{Captured, CapturedNode};
use super::captured_kernel::{KernelNode, Params};
use super::context::Current;
use super::function::params_of;
use super::launch::{DEVICE_UPDATABLE, bytes_in_extra};
use super::status::INVALID_VALUE;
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
/// From here on they are hints that only some GPUs know. A refusal is slow, so it is remembered.
const FIRST_HINT: c_int = 11;

const ALLOCATES: &str = "it allocates memory, as cuBLAS does until it is given a workspace";
const USES_HOST: &str = "it copies or sets host memory, or more than one run of bytes at once";
const IS_UNKNOWN: &str = "it queues more than kernels, copies and memsets";

/// The value, or else why the capture cannot become steps.
type Read<T> = Result<Result<T, &'static str>>;

/// The offsets and sizes of the parameters of the functions met so far.
#[derive(Default)]
pub(crate) struct Layouts(HashMap<Handle, Vec<(usize, usize)>, FixedState>);

impl Captured {
    /// Fills in the nodes. Each is destroyed at once, which is quick while it is in the CPU's cache.
    pub fn read(&mut self, current: Current<'_>, layouts: &mut Layouts) -> Read<()> {
        let Some(graph) = self.graph.as_ref().map(|it| it.handle) else { return Ok(Ok(())) };
        // A module of ours may be unloaded, and another kernel then get the handle.
        let mut for_once = Layouts::default();
        let layouts = if self.modules.is_empty() { layouts } else { &mut for_once };
        let nodes = in_order(current, graph)?;
        for &(node, programmatic) in &nodes {
            let mut kind = 0;
            // SAFETY: the node is alive, and the out-pointer is valid.
            unsafe { call!(current, cuGraphNodeGetType(node, &mut kind)) }?;
            let read = match kind {
                KERNEL => self.read_kernel(current, (node, programmatic), layouts)?,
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
        if !current.copies_params() {
            return Ok(Ok(()));
        }
        // SAFETY: each is alive, and nothing points into it.
        let destroy = |&(node, _): &_| unsafe { call!(current, cuGraphDestroyNode(node)) };
        nodes.iter().rev().try_for_each(destroy).map(Ok)
    }

    fn read_kernel(
        &mut self,
        current: Current<'_>,
        (node, programmatic): (Handle, bool),
        layouts: &mut Layouts,
    ) -> Read<CapturedNode> {
        let none = Handle::default();
        let geometry = Geometry { grid: [0; 3], block: [0; 3], shared_memory: 0 };
        let v1 = KernelNodeParams { function: none, geometry, pointers: null(), extra: null() };
        let mut read = KernelNodeParamsV2 { v1, kernel: none, context: none };
        // SAFETY: the node is a kernel's, and the out-pointers are valid.
        unsafe {
            match current.api().cuGraphKernelNodeGetParams_v2.function {
                Some(_) => call!(current, cuGraphKernelNodeGetParams_v2(node, &mut read)),
                None => call!(current, cuGraphKernelNodeGetParams(node, &mut read.v1)),
            }?;
            if read.v1.function == none {
                call!(current, cuKernelGetFunction(&mut read.v1.function, read.kernel))?;
            }
        }
        let first_attribute = self.attributes.len();
        let is_ours = read.context == none || read.context == current.id().0;
        if !is_ours || !self.read_attributes(current, node)? {
            return Ok(Err(IS_UNKNOWN));
        }
        // SAFETY: the driver has just described the node, which is alive.
        let params = unsafe { self.read_params(current, &read.v1, layouts) }?;
        Ok(Ok(CapturedNode::Kernel(KernelNode {
            function: read.v1.function,
            geometry: read.v1.geometry,
            attributes: first_attribute..self.attributes.len(),
            params,
            programmatic,
        })))
    }

    /// Says whether another node can have them.
    fn read_attributes(&mut self, current: Current<'_>, node: Handle) -> Result<bool> {
        let (refused, can_launch) =
            (&current.refused_attributes, current.api().cuLaunchKernelEx.function.is_some());
        let known = refused.load(Ordering::Relaxed);
        let mut attribute = Attribute { id: 0, padding: 0, value: [0; 16] };
        for &id in ATTRIBUTES.iter().filter(|&id| known >> id & 1 == 0) {
            let value = attribute.value.as_mut_ptr().cast();
            // SAFETY: node attributes have the numbers and the layout of launch attributes.
            match unsafe { call!(current, cuGraphKernelNodeGetAttribute(node, id, value)) } {
                Ok(()) if attribute.value[..Attribute::LONGEST] == [0; Attribute::LONGEST] => {}
                Ok(()) if id == DEVICE_UPDATABLE || !can_launch => return Ok(false),
                Ok(()) => {
                    self.attributes.push(Attribute { id, ..attribute });
                    attribute.value = [0; 16];
                }
                Err(error) if error.kind() != ErrorKind::Driver => return Err(error),
                Err(error) if error.driver_code() != Some(INVALID_VALUE) => return Ok(false),
                Err(_) if id >= FIRST_HINT => _ = refused.fetch_or(1 << id, Ordering::Relaxed),
                Err(_) => {}
            }
        }
        Ok(true)
    }

    /// Packs the parameters as the kernel reads them.
    ///
    /// # Safety
    ///
    /// The function is loaded, and the lists lead to the driver's copy of its parameters.
    unsafe fn read_params(
        &mut self,
        current: Current<'_>,
        &KernelNodeParams { function, pointers, extra, .. }: &KernelNodeParams,
        layouts: &mut Layouts,
    ) -> Result<Params> {
        if !current.copies_params() {
            return Ok(Params::InGraph(pointers, extra));
        }
        let layout = match layouts.0.entry(function) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                // SAFETY: the function is loaded.
                new.insert(
                    unsafe { params_of(current.context(), function, None) }?.unwrap_or_default(),
                )
            }
        };
        let (start, size) = (self.params.len(), layout.last().map_or(0, |it| it.0 + it.1));
        if pointers.is_null() {
            // SAFETY: the list is null or the driver's.
            self.params.extend_from_slice(unsafe { bytes_in_extra(extra) });
        }
        self.params.resize(start + size, 0);
        for (index, &(offset, size)) in layout.iter().enumerate().filter(|_| !pointers.is_null()) {
            // SAFETY: there is a pointer for each parameter, to bytes that the driver has written.
            let bytes = unsafe { slice::from_raw_parts((*pointers.add(index)).cast(), size) };
            self.params[start + offset..][..size].copy_from_slice(bytes);
        }
        Ok(Params::Copied(start..start + size))
    }
}

/// Each node, and whether its only edge is a programmatic one from the node before it.
fn in_order(current: Current<'_>, graph: Handle) -> Result<SmallVec<[(Handle, bool); 4]>> {
    let (mut first, mut count) = ([Handle::default(); 2], 2);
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
    let mut edges = edges(current, graph)?;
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

fn edges(current: Current<'_>, graph: Handle) -> Result<SmallVec<[(Handle, Handle, EdgeData); 4]>> {
    let mut count = 0;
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
