//! The `__constant__` and `__device__` variables of an image.

use std::fmt;
use std::sync::Arc;

use super::arch::Arch;
use super::names;

/// A `__constant__`, `__device__` or `__managed__` variable, as compiled for one architecture.
///
/// ```
/// use kernel_args::{Image, MemorySpace};
///
/// let ptx = ".version 8.0 .target sm_75 .const .align 4 .b8 _ZN6filter4tapsE[12];";
/// let image = Image::parse(ptx.as_bytes())?;
/// let taps = &image.find_variable("filter::taps")?[0];
/// assert_eq!((taps.space(), taps.size()), (MemorySpace::Constant, 12));
/// # Ok::<(), kernel_args::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    pub(super) symbol: Arc<str>,
    arch: Arch,
    space: MemorySpace,
    size: usize,
    pub(super) is_const: bool,
}

/// Where a [`Variable`] lives. It is displayed as source declares it, such as `__constant__`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemorySpace {
    /// `__constant__`: kernels only read it.
    Constant,
    /// `__device__`: global memory.
    Device,
    /// `__managed__`: memory that the host can address too.
    Managed,
}

/// How the symbols start of what the compiler makes: strings, tables of the maths library, and the
/// static variables of functions.
const COMPILER_MADE: [&str; 5] = ["$", "__unnamed_", "__const_$", "__cudart_", "_ZZ"];

impl Variable {
    /// `None` unless source outside a function can name it.
    pub(super) fn new(symbol: &[u8], arch: Arch, space: MemorySpace, size: usize) -> Option<Self> {
        // Symbols end up in terminals and in generated code.
        let is_printable = !symbol.is_empty() && symbol.iter().all(u8::is_ascii_graphic);
        let symbol = str::from_utf8(symbol).ok().filter(|_| is_printable)?;
        let is_declared = !COMPILER_MADE.iter().any(|start| symbol.starts_with(start));
        is_declared.then(|| Self { symbol: symbol.into(), arch, space, size, is_const: false })
    }

    /// The name that the driver knows it by, such as `_ZN6filter4tapsE`. It is always printable
    /// ASCII without spaces.
    pub fn symbol(&self) -> &str {
        &self.symbol
    }

    /// The C++ name, such as `filter::taps`, or the symbol if that is not mangled.
    pub fn name(&self) -> String {
        names::name(&self.symbol)
    }

    /// The architecture of the code.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// Where it lives.
    pub fn space(&self) -> MemorySpace {
        self.space
    }

    /// Whether it is known to be `const`. Only the source tells that, through
    /// [`Image::with_signatures`](crate::Image::with_signatures).
    pub fn is_const(&self) -> bool {
        self.is_const
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }
}

impl fmt::Display for MemorySpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Constant => "__constant__",
            Self::Device => "__device__",
            Self::Managed => "__managed__",
        })
    }
}
