//! A kernel that a capture has recorded, and its launch.

use std::ops::Range;
use std::ptr::null;

use super::api::call;
use super::context::Context;
use super::function::{allow_shared_memory, params_of};
use super::launch::{COOPERATIVE, with_extra};
use super::stream::Stream;
use super::sys::{Attribute, Geometry, Handle, KernelNodeParams, LaunchConfig, Pointers};
use crate::Result;

pub(super) enum Params {
    /// A range of the capture's bytes.
    Copied(Range<usize>),
    /// The driver's `kernelParams` and `extra`.
    InGraph(Pointers, Pointers),
}

// SAFETY: the pointers are only handed to the driver, which only reads through them.
unsafe impl Send for Params {}
// SAFETY: as above.
unsafe impl Sync for Params {}

pub(crate) struct KernelNode {
    pub(super) function: Handle,
    pub(super) geometry: Geometry,
    /// A range of the capture's.
    pub(super) attributes: Range<usize>,
    pub(super) params: Params,
    /// Whether it may start before the node ahead of it has ended.
    pub(super) programmatic: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct CapturedKernel<'a> {
    pub(super) node: &'a KernelNode,
    pub(super) attributes: &'a [Attribute],
    /// All of the capture's.
    pub(super) bytes: &'a [u8],
}

impl CapturedKernel<'_> {
    pub fn is_programmatic(self) -> bool {
        self.node.programmatic
    }

    /// Adds words that are equal for two kernels if one node can run both.
    #[inline]
    pub fn add_shape(self, words: &mut Vec<usize>) {
        let KernelNode { function, programmatic, .. } = *self.node;
        words.extend_from_slice(&[function.0, self.attributes.len() << 1 | programmatic as usize]);
        for Attribute { id, value, .. } in self.attributes {
            let pair = |at: usize| (value[at] as usize) << 32 | value[at + 1] as usize;
            words.extend_from_slice(&[*id as usize, pair(0), pair(2), pair(4), pair(6)]);
        }
    }

    /// Whether a node that holds `other`, which has the same shape, needs no update for this.
    #[inline]
    pub fn is_like(self, other: Self) -> bool {
        let (Params::Copied(ours), Params::Copied(theirs)) =
            (&self.node.params, &other.node.params)
        else {
            return false;
        };
        self.node.geometry == other.node.geometry
            && self.bytes[ours.clone()] == other.bytes[theirs.clone()]
    }

    pub(super) fn geometry(self) -> Geometry {
        self.node.geometry
    }

    /// `None` if the launch is cooperative, or the driver has them.
    #[inline]
    pub(super) fn params(&self) -> Option<&[u8]> {
        let Params::Copied(range) = &self.node.params else { return None };
        self.attributes.iter().all(|it| it.id != COOPERATIVE).then(|| &self.bytes[range.clone()])
    }

    /// Readies the kernel, and calls `queue` with the driver's description of it.
    #[inline]
    pub(super) fn with_node(
        self,
        context: &Context,
        queue: impl FnOnce(&KernelNodeParams) -> Result<()>,
    ) -> Result<()> {
        let KernelNode { function, geometry, .. } = *self.node;
        if geometry.shared_memory > 0 {
            // A library may have lowered its kernel's limit since, for another call.
            // SAFETY: a captured kernel stays loaded.
            unsafe { allow_shared_memory(context, function, geometry.shared_memory as usize) }?;
        }
        let node = KernelNodeParams { function, geometry, pointers: null(), extra: null() };
        let bytes = match self.node.params {
            Params::Copied(ref range) => &self.bytes[range.clone()],
            Params::InGraph(pointers, extra) => {
                return queue(&KernelNodeParams { pointers, extra, ..node });
            }
        };
        if self.attributes.iter().all(|it| it.id != COOPERATIVE) {
            return with_extra(bytes, |extra| queue(&KernelNodeParams { extra, ..node }));
        }
        // The driver documents no `extra` for cooperative launches.
        // SAFETY: as above.
        let params = unsafe { params_of(context, function, None) }?.unwrap_or_default();
        let pointers = Vec::from_iter(params.iter().map(|it| bytes[it.0..].as_ptr().cast()));
        queue(&KernelNodeParams { pointers: pointers.as_ptr(), ..node })
    }

    /// # Safety
    ///
    /// Running it is sound.
    pub(super) unsafe fn launch(self, on: Stream<'_>) -> Result<()> {
        self.with_node(on.current.context(), |node| {
            let KernelNodeParams { function, geometry, pointers, extra } = *node;
            let Geometry { grid: [gx, gy, gz], block: [bx, by, bz], shared_memory } = geometry;
            let (attributes, count) = (self.attributes.as_ptr(), self.attributes.len() as u32);
            let config = LaunchConfig { geometry, stream: on.handle, attributes, count };
            // SAFETY: the driver copies the lists during the call, and running it is sound.
            unsafe {
                match count {
                    0 => call! { on, cuLaunchKernel(
                        function, gx, gy, gz, bx, by, bz, shared_memory, on.handle, pointers, extra
                    ) },
                    _ => call!(on, cuLaunchKernelEx(&config, function, pointers, extra)),
                }
            }
        })
    }
}
