//! The constant that describes a parameter list or a struct.

use super::kind::Type;

/// Where C puts each field of a parameter list or of a by-value struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    name: &'static str,
    params: &'static [Param],
    size: usize,
    align: usize,
}

/// One field of a [`Layout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    name: &'static str,
    type_name: &'static str,
    offset: usize,
    ty: Type,
}

impl Layout {
    /// The name of the Rust struct.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The fields, in order.
    pub const fn params(&self) -> &'static [Param] {
        self.params
    }

    /// The size in bytes. A parameter list ends with its last parameter; a struct keeps its tail
    /// padding.
    pub const fn size(&self) -> usize {
        self.size
    }

    /// The largest alignment.
    pub const fn align(&self) -> usize {
        self.align
    }

    /// Whether a field is aligned above 16, which makes the real offsets depend on the GPU
    /// architecture.
    pub const fn is_over_aligned(&self) -> bool {
        self.align > 16
    }
}

impl Param {
    /// The field's name, or its index in a tuple struct.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The field's type, as written in the struct.
    pub const fn type_name(&self) -> &'static str {
        self.type_name
    }

    /// The offset in bytes.
    pub const fn offset(&self) -> usize {
        self.offset
    }

    /// The size in bytes.
    pub const fn size(&self) -> usize {
        self.ty.size
    }

    /// The alignment in bytes.
    pub const fn align(&self) -> usize {
        self.ty.align
    }

    #[doc(hidden)]
    pub const fn __type(&self) -> &Type {
        &self.ty
    }
}
