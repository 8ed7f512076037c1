//! The steps of a part in packed form. Every list keeps its capacity, so a warm run allocates
//! nothing.

use std::ops::Range;
use std::sync::Arc;

use crate::driver::{Captured, CapturedKernel, CapturedNode, Config, CopyKernel, Work};
use crate::kernel::LoadedKernel;

/// Past this, a copy takes the GPU far longer than its node takes the host.
const LARGEST_KERNEL_COPY: usize = 1 << 20;

#[derive(Clone)]
pub(crate) enum Step {
    /// `kernel` is an index into the part's kernels, and `params` a range of its bytes.
    Kernel {
        kernel: usize,
        config: Config,
        params: Range<usize>,
    },
    Fill {
        to: u64,
        value: u8,
        bytes: usize,
    },
    Copy {
        to: u64,
        from: u64,
        bytes: usize,
        by_kernel: bool,
    },
    /// The kernel at this index of a library call's nodes.
    Captured(Arc<Captured>, usize),
}

#[derive(Clone, Default)]
pub(crate) struct Steps {
    pub list: Vec<Step>,
    kernels: Vec<Arc<LoadedKernel>>,
    /// The parameters of the kernels. Padding is zero, so equal arguments are equal bytes.
    bytes: Vec<u8>,
    copy_kernel: Option<Arc<CopyKernel>>,
}

#[inline]
fn kernel_of(captured: &Captured, node: usize) -> CapturedKernel<'_> {
    match &captured.nodes[node] {
        CapturedNode::Kernel(kernel) => captured.kernel(kernel),
        _ => unreachable!("other nodes become steps of their own kind"),
    }
}

impl Steps {
    #[inline]
    pub fn work(&self, index: usize) -> Work<'_> {
        match &self.list[index] {
            Step::Kernel { kernel, config, params } => {
                let (function, params) =
                    (&self.kernels[*kernel].function, &self.bytes[params.clone()]);
                Work::Kernel { function, config, params }
            }
            &Step::Fill { to, value, bytes } => Work::Fill { to, value, bytes },
            &Step::Copy { to, from, bytes, by_kernel } => {
                let kernel = self.copy_kernel.as_deref().filter(|_| by_kernel);
                Work::Copy { to, from, bytes, kernel }
            }
            Step::Captured(captured, node) => Work::Captured(kernel_of(captured, *node)),
        }
    }

    /// Whether a step is known to have no clusters, and not to ask how many there are.
    #[inline]
    pub fn ignores_clusters(&self, index: usize) -> bool {
        match &self.list[index] {
            Step::Kernel { kernel, config, .. } => {
                let LoadedKernel { ptx, limits, .. } = &*self.kernels[*kernel];
                config.attributes.cluster.is_none()
                    && limits.kernel.required_cluster.is_none()
                    && !limits.grid_counts_clusters
                    && ptx.as_ref().is_some_and(|it| !it.counts_clusters())
            }
            Step::Captured(..) => false,
            Step::Fill { .. } | Step::Copy { .. } => true,
        }
    }

    /// Whether a step has the same arguments in `other`, which has the same shape.
    #[inline]
    pub fn is_like(&self, other: &Self, index: usize) -> bool {
        match (&self.list[index], &other.list[index]) {
            (Step::Kernel { config, params, .. }, Step::Kernel { config: theirs, .. }) => {
                config.geometry == theirs.geometry
                    && self.bytes[params.clone()] == other.bytes[params.clone()]
            }
            (Step::Fill { to, value, bytes }, Step::Fill { to: at, value: with, bytes: len }) => {
                (to, value, bytes) == (at, with, len)
            }
            (
                Step::Copy { to, from, bytes, .. },
                Step::Copy { to: at, from: of, bytes: len, .. },
            ) => (to, from, bytes) == (at, of, len),
            (Step::Captured(ours, node), Step::Captured(theirs, at)) => {
                Arc::ptr_eq(ours, theirs) && node == at
                    || kernel_of(ours, *node).is_like(kernel_of(theirs, *at))
            }
            _ => false,
        }
    }

    /// Takes a step's arguments from `new`, which has the same shape.
    #[inline]
    pub fn adopt(&mut self, new: &Self, index: usize) {
        match (&mut self.list[index], &new.list[index]) {
            (Step::Kernel { config, params, .. }, Step::Kernel { config: theirs, .. }) => {
                config.geometry = theirs.geometry;
                self.bytes[params.clone()].copy_from_slice(&new.bytes[params.clone()]);
            }
            (ours, theirs) => *ours = theirs.clone(),
        }
    }
}

/// Steps with their shape.
pub(crate) struct Plan {
    pub steps: Steps,
    /// Words that are equal for two plans if one graph can run both.
    pub shape: Vec<usize>,
}

// The low three bits of a step's first word, which say what the rest of its words are.
const KERNEL: usize = 0;
const FILL: usize = 1;
const COPY: usize = 2;
const CAPTURED: usize = 3;
/// Ends the steps. The edges follow, unless each step comes after the one before.
pub(crate) const EDGES: usize = 4;

impl Plan {
    pub fn new(copy_kernel: Option<Arc<CopyKernel>>) -> Self {
        Self { steps: Steps { copy_kernel, ..Steps::default() }, shape: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.steps.list.len()
    }

    #[inline]
    pub fn push_kernel(&mut self, kernel: &Arc<LoadedKernel>, config: &Config, params: &[u8]) {
        let Steps { list, kernels, bytes, .. } = &mut self.steps;
        if kernels.last().is_none_or(|last| !Arc::ptr_eq(last, kernel)) {
            kernels.push(kernel.clone());
        }
        let start = bytes.len();
        bytes.extend_from_slice(params);
        // Unlike `push`, this builds the step in its place.
        let step = || Step::Kernel {
            kernel: kernels.len() - 1,
            config: *config,
            params: start..bytes.len(),
        };
        list.resize_with(list.len() + 1, step);
        // The parameters have 32 KiB at most, and a cluster 16 blocks.
        let [x, y, z] = config.attributes.cluster.unwrap_or_default().map(|side| side as usize);
        let details = params.len() << 24
            | x << 16
            | y << 10
            | z << 4
            | usize::from(config.attributes.programmatic) << 3;
        self.shape.extend_from_slice(&[details | KERNEL, kernel.function.id()]);
    }

    pub fn push_fill(&mut self, to: u64, value: u8, bytes: usize) {
        self.shape.push(FILL);
        self.steps.list.push(Step::Fill { to, value, bytes });
    }

    /// A kernel may make the copy if it `is_ordinary`: on memory of our pools, which any kernel
    /// can reach, and which no constant cache holds.
    pub fn push_copy(&mut self, to: u64, from: u64, bytes: usize, is_ordinary: bool) {
        let by_kernel =
            is_ordinary && bytes <= LARGEST_KERNEL_COPY && self.steps.copy_kernel.is_some();
        self.shape.push(usize::from(by_kernel) << 3 | COPY);
        self.steps.list.push(Step::Copy { to, from, bytes, by_kernel });
    }

    pub fn push_captured(&mut self, captured: &Arc<Captured>, node: usize) {
        match captured.nodes[node] {
            CapturedNode::Fill { to, value, bytes } => self.push_fill(to, value, bytes),
            CapturedNode::Copy { to, from, bytes } => self.push_copy(to, from, bytes, false),
            CapturedNode::Kernel(ref kernel) => {
                self.shape.push(CAPTURED);
                captured.kernel(kernel).add_shape(&mut self.shape);
                self.steps.list.push(Step::Captured(captured.clone(), node));
            }
        }
    }

    pub fn clear(&mut self) {
        self.steps.list.clear();
        self.steps.kernels.clear();
        self.steps.bytes.clear();
        self.shape.clear();
    }
}
