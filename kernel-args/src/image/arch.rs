//! The architecture that a piece of device code was built for.

use std::fmt;

/// The target of a cubin, such as `sm_90a`, or of PTX, such as `compute_75`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arch {
    pub(super) sm: u32,
    pub(super) suffix: Suffix,
    /// The ISA version, for PTX.
    pub(super) isa: Option<(u32, u32)>,
}

/// Which later GPUs the code gives up for extra features. The more specific sorts last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Suffix {
    None,
    Family,
    Exact,
}

impl Arch {
    /// The compute capability as one number: 90 for `sm_90a` and for `compute_90`.
    pub const fn sm(&self) -> u32 {
        self.sm
    }

    /// Whether the code is PTX, which the driver compiles for the GPU at hand.
    pub const fn is_ptx(&self) -> bool {
        self.isa.is_some()
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if self.is_ptx() { "compute" } else { "sm" };
        let suffix = match self.suffix {
            Suffix::None => "",
            Suffix::Family => "f",
            Suffix::Exact => "a",
        };
        f.pad(&format!("{prefix}_{}{suffix}", self.sm))
    }
}
