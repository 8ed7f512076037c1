//! What a Rust type is to a kernel.

/// The C type that a Rust type stands for. It does not descend into structs, which may point to
/// themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// `void`, behind a pointer only.
    Void,
    /// `bool`.
    Bool,
    /// An integer.
    Int {
        /// Whether it is signed.
        signed: bool,
        /// Its width.
        bytes: u8,
    },
    /// `float` or `double`.
    Float {
        /// Its width.
        bytes: u8,
    },
    /// A fieldless enum.
    Enum {
        /// The width of its underlying type.
        bytes: u8,
    },
    /// A type from CUDA's headers, by its C++ name: `float4`, `__half`, `CUtensorMap_st`.
    Named(&'static str),
    /// One of the user's structs.
    Struct,
    /// An array, inside a struct or behind a pointer.
    Array(&'static Kind),
    /// Bytes that stand for any C type of their size.
    Opaque,
    /// A device pointer.
    Pointer {
        /// Whether the kernel may write through it.
        constness: Constness,
        /// What it points to.
        pointee: &'static Kind,
    },
}

/// What a pointer argument promises about writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constness {
    /// The kernel only reads: `In`.
    Const,
    /// The kernel writes: `Out` and `InOut`.
    Mut,
    /// No promise: `DeviceAddr` and `Scratch`.
    Either,
}

impl Kind {
    /// A pointer, to who knows what.
    pub(crate) const ANY_POINTER: Self =
        Self::Pointer { constness: Constness::Either, pointee: &Self::Opaque };
}
