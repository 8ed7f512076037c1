//! What a Rust type is to a kernel.

/// The size, alignment and meaning of a parameter type on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// `sizeof`, tail padding included.
    pub size: usize,
    /// `alignof`.
    pub align: usize,
    /// What a signature check may compare beyond the size.
    pub kind: Kind,
    /// How many values inside it only get their bytes at launch.
    pub pointers: usize,
    /// Whether it has no padding at any depth, so that values can be compared as bytes.
    pub dense: bool,
}

impl Type {
    /// A type with no padding and no pointer arguments, laid out as `T` is on the host.
    pub const fn plain<T>(kind: Kind) -> Self {
        Self { size: size_of::<T>(), align: align_of::<T>(), kind, pointers: 0, dense: true }
    }
}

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
