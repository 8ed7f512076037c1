//! The constant that describes a parameter list or a struct.

use super::contract::Terms;
use super::kind::Kind;
use super::param::{Param, Parts, Type};

/// Where C puts each field of a parameter list or of a by-value struct.
///
/// The derives compute one at compile time.
///
/// ```
/// use kernel_args::KernelArgs;
///
/// #[derive(KernelArgs)]
/// struct Scale { n: i32, by: f64 }
///
/// let by = Scale::LAYOUT.params()[1];
/// assert_eq!((by.name(), by.offset(), by.size()), ("by", 8, 8));
/// assert_eq!(Scale::LAYOUT.size(), 16);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    name: &'static str,
    params: &'static [Param],
    size: usize,
    align: usize,
    pointers: usize,
    terms: Terms,
    /// The size and the position of the first of the largest fields.
    pub(super) largest: (usize, usize),
}

impl Layout {
    /// The name of the Rust struct.
    #[inline]
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The fields, in order.
    #[inline]
    pub const fn params(&self) -> &'static [Param] {
        self.params
    }

    /// The size in bytes. A parameter list ends with its last parameter; a struct keeps its tail
    /// padding.
    #[inline]
    pub const fn size(&self) -> usize {
        self.size
    }

    /// The largest alignment.
    #[inline]
    pub const fn align(&self) -> usize {
        self.align
    }

    /// Whether a field is aligned above 16, which makes the real offsets depend on the GPU
    /// architecture.
    #[inline]
    pub const fn is_over_aligned(&self) -> bool {
        self.align > 16
    }

    /// How many values, at any depth, only get their bytes at launch.
    #[cfg(feature = "runtime")]
    #[inline]
    pub(crate) const fn pointers(&self) -> usize {
        self.pointers
    }

    /// What the contract states, at any depth.
    pub(crate) const fn terms(&self) -> Terms {
        self.terms
    }
}

#[doc(hidden)]
impl Layout {
    /// The layout of a parameter list, from fields that `place` has placed.
    pub const fn __list(name: &'static str, params: &'static [Param]) -> Self {
        let mut layout = Self {
            name,
            params,
            size: 0,
            align: 1,
            pointers: 0,
            terms: Terms::NONE,
            largest: (0, 0),
        };
        let mut rest = params;
        while let [Param { offset, ty, .. }, tail @ ..] = rest {
            layout.size = *offset + ty.size;
            layout.align = max(layout.align, ty.align);
            layout.pointers += ty.pointers;
            layout.terms = layout.terms.and(ty.terms);
            if ty.size > layout.largest.0 {
                layout.largest = (ty.size, params.len() - rest.len());
            }
            rest = tail;
        }
        layout
    }

    /// The layout of a struct that is aligned to `align` at least.
    pub const fn __struct(name: &'static str, members: &'static [Param], align: usize) -> Self {
        let mut layout = Self::__list(name, members);
        layout.align = max(layout.align, align);
        layout.size = max(layout.size, 1).next_multiple_of(layout.align);
        layout
    }

    /// This layout, of a struct with terms of its own.
    pub const fn __stating(self, terms: Terms) -> Self {
        Self { terms: self.terms.and(terms), ..self }
    }

    /// This struct as a field of another.
    pub const fn __type(&self) -> Type {
        let mut filled = 0;
        let mut rest = self.params;
        while let [Param { ty, .. }, tail @ ..] = rest {
            filled += if ty.dense { ty.size } else { 0 };
            rest = tail;
        }
        let Self { size, align, pointers, terms, .. } = *self;
        let parts = Parts::Members(self.name, self.params);
        Type { size, align, kind: Kind::Struct, pointers, dense: filled == size, parts, terms }
    }

    /// The same, with members from `deepen`.
    pub const fn __deep(&self, members: &'static [Param]) -> Type {
        self.__type().with(Parts::Members(self.name, members))
    }

    #[inline]
    pub const fn __offset(&self, index: usize) -> usize {
        self.params[index].offset
    }

    /// The bytes of field `index`. Slicing to the whole size first leaves one bounds check for
    /// all fields once they are inlined.
    #[inline]
    pub fn __slot<'o>(&self, index: usize, out: &'o mut [u8]) -> &'o mut [u8] {
        &mut out[..self.size][self.__offset(index)..]
    }
}

// `Ord::max` is not const.
const fn max(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}
