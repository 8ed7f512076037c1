//! The steps of a part in packed form. Every list keeps its capacity, so a warm run allocates
//! nothing.

use std::ops::Range;
use std::sync::Arc;

use super::edges::{Edges, Touch};
use crate::driver::{Captured, Config, Work};
use crate::launch::LoadedKernel;

#[derive(Clone)]
pub(super) enum Step {
    /// `params` is a range of the part's bytes.
    Kernel {
        kernel: Arc<LoadedKernel>,
        config: Config,
        params: Range<usize>,
    },
    Zero {
        to: u64,
        bytes: usize,
    },
    Copy {
        to: u64,
        from: u64,
        bytes: usize,
    },
    Library(Arc<Captured>),
}

#[derive(Clone, Default)]
pub(super) struct Steps {
    pub list: Vec<Step>,
    /// The parameters of the kernels. Padding is zero, so equal arguments are equal bytes.
    pub bytes: Vec<u8>,
}

impl Steps {
    #[inline]
    pub fn work(&self, index: usize) -> Work<'_> {
        match &self.list[index] {
            Step::Kernel { kernel, config, params } => Work::Kernel {
                function: &kernel.function,
                config,
                params: &self.bytes[params.clone()],
            },
            &Step::Zero { to, bytes } => Work::Zero { to, bytes },
            &Step::Copy { to, from, bytes } => Work::Copy { to, from, bytes },
            Step::Library(captured) => Work::Child(captured),
        }
    }

    /// Whether a step has the same arguments here and in `other`, which has the same shape.
    #[inline]
    pub fn agree(&self, other: &Self, index: usize) -> bool {
        match (self.work(index), other.work(index)) {
            (
                Work::Kernel { config, params, .. },
                Work::Kernel { config: theirs, params: bytes, .. },
            ) => config.geometry == theirs.geometry && params == bytes,
            (Work::Zero { to, bytes }, Work::Zero { to: at, bytes: len }) => {
                (to, bytes) == (at, len)
            }
            (Work::Copy { to, from, bytes }, Work::Copy { to: at, from: of, bytes: len }) => {
                (to, from, bytes) == (at, of, len)
            }
            (Work::Child(ours), Work::Child(theirs)) => std::ptr::eq(ours, theirs),
            _ => false,
        }
    }
}

/// Steps with their edges.
#[derive(Default)]
pub(super) struct Plan {
    pub steps: Steps,
    /// Words that are equal for two plans if one graph can run both. For each step, they end with
    /// the steps that it follows.
    pub shape: Vec<usize>,
    /// Where in `shape` those are.
    follows: Vec<Range<usize>>,
    /// `None` if each step follows the one before.
    pub edges: Option<Edges>,
}

impl Plan {
    pub fn len(&self) -> usize {
        self.steps.list.len()
    }

    /// Stores a kernel's parameters for the step that is about to be pushed.
    #[inline]
    pub fn store(&mut self, params: &[u8]) -> Range<usize> {
        let start = self.steps.bytes.len();
        self.steps.bytes.extend_from_slice(params);
        start..self.steps.bytes.len()
    }

    #[inline]
    pub fn push(&mut self, step: Step, touches: &[Touch]) {
        // No list of words is the start of another's: each says first what follows, and how much.
        match &step {
            Step::Kernel { kernel, config: Config { attributes, .. }, params } => {
                // A side is 255 at most.
                let cluster = attributes
                    .cluster
                    .unwrap_or_default()
                    .iter()
                    .fold(0, |all, &side| all << 8 | side as usize);
                self.shape.extend([
                    0,
                    kernel.function.id(),
                    params.len(),
                    cluster << 1 | usize::from(attributes.programmatic),
                ]);
            }
            Step::Zero { .. } => self.shape.push(1),
            Step::Copy { .. } => self.shape.push(2),
            Step::Library(captured) => {
                self.shape.extend([3, captured.node_types.len()]);
                self.shape.extend(captured.node_types.iter().map(|&kind| kind as usize));
            }
        }
        let (previous, found) =
            (self.len().checked_sub(1), self.edges.as_mut().map(|it| it.add(touches)));
        let follows = found.as_deref().unwrap_or(previous.as_slice());
        self.shape.push(follows.len());
        self.follows.push(self.shape.len()..self.shape.len() + follows.len());
        self.shape.extend_from_slice(follows);
        self.steps.list.push(step);
    }

    pub fn follows(&self, index: usize) -> &[usize] {
        &self.shape[self.follows[index].clone()]
    }

    pub fn clear(&mut self) {
        self.steps.list.clear();
        self.steps.bytes.clear();
        self.shape.clear();
        self.follows.clear();
        self.edges.iter_mut().for_each(Edges::clear);
    }
}
