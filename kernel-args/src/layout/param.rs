//! A field, and its type down to each member.
//!
//! A constant cannot refer to itself, and a struct may point to itself. So each type has two
//! descriptions: `__TYPE` stops at pointers, and `__DEEP` follows them, as far as the members of
//! the struct that they point to.

use super::contract::Terms;
use super::kind::{Constness, Kind};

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
    /// What it holds or points to.
    pub parts: Parts,
    /// What a contract states of it, or of its parts.
    pub terms: Terms,
}

/// What a [`Type`] holds or points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Parts {
    /// Nothing, or nothing that is known.
    None,
    /// The name of a struct, and its members by rising offset.
    Members(&'static str, &'static [Param]),
    /// What an array or a vector type is filled with.
    Items(&'static Type),
    /// What a pointer points to.
    Pointee(&'static Type),
}

impl Type {
    /// A type with no padding and no pointer arguments, laid out as `T` is on the host.
    pub const fn plain<T>(kind: Kind) -> Self {
        Self::new(size_of::<T>(), align_of::<T>(), kind)
    }

    /// A type with no padding, no pointer arguments and no parts.
    pub const fn new(size: usize, align: usize, kind: Kind) -> Self {
        Self { size, align, kind, pointers: 0, dense: true, parts: Parts::None, terms: Terms::NONE }
    }

    /// This type with other parts.
    pub const fn with(self, parts: Parts) -> Self {
        Self { parts, ..self }
    }

    /// Whether all bytes of its size are a value of the Rust type.
    #[cfg(feature = "runtime")]
    pub(crate) const fn takes_any_bytes(&self) -> bool {
        match (self.kind, self.parts) {
            (Kind::Struct, Parts::Members(_, mut members)) => {
                while let [member, rest @ ..] = members
                    && member.ty.takes_any_bytes()
                {
                    members = rest;
                }
                members.is_empty()
            }
            (Kind::Array(_), Parts::Items(item)) => item.takes_any_bytes(),
            (kind, _) => {
                !matches!(kind, Kind::Bool | Kind::Enum { .. } | Kind::Struct | Kind::Array(_))
            }
        }
    }

    /// Whether 8 bytes of it may be an address: in a pointer, an integer, or bytes of unknown type.
    #[cfg(feature = "runtime")]
    pub(crate) const fn may_hold_address(&self) -> bool {
        match (self.kind, self.parts) {
            (_, Parts::Members(_, mut members)) => {
                while let [member, rest @ ..] = members
                    && !member.ty.may_hold_address()
                {
                    members = rest;
                }
                !members.is_empty()
            }
            (_, Parts::Items(item)) => item.may_hold_address(),
            (kind, _) => self.size >= 8 && !matches!(kind, Kind::Float { .. }),
        }
    }

    /// An `In` that may stand for a `T*` as well as for a `const T*`.
    pub const fn read_only(self) -> Self {
        let Kind::Pointer { constness: Constness::Const, pointee } = self.kind else {
            panic!("`read_only` goes on a field whose type is `In` or `Option<In>`")
        };
        Self { kind: Kind::Pointer { constness: Constness::Either, pointee }, ..self }
    }

    /// This type in a field with more terms.
    pub const fn __stating(self, terms: Terms) -> Self {
        Self { terms: self.terms.and(terms), ..self }
    }

    /// What is left of it without the arrays around it.
    pub(crate) const fn item(&self) -> &Self {
        let mut ty = self;
        while let (Kind::Array(_), Parts::Items(item)) = (ty.kind, ty.parts) {
            ty = item;
        }
        ty
    }
}

/// One field of a [`Layout`](crate::Layout).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    name: &'static str,
    type_name: &'static str,
    pub(super) offset: usize,
    pub(super) ty: Type,
}

#[cfg(feature = "runtime")]
impl Param {
    /// It cannot if it is too small, or is a pointer argument and nothing more.
    #[inline]
    pub(crate) const fn may_be_bare_address(&self) -> bool {
        self.ty.size >= 8 * (self.ty.pointers + 1)
    }
}

/// Gives each `(name, type name, type)` its C offset, with alignments capped at `pack`.
pub const fn place<const N: usize>(
    fields: [(&'static str, &'static str, Type); N],
    pack: usize,
) -> [Param; N] {
    let mut params = [Param::__unnamed("", Type::plain::<()>(Kind::Void)); N];
    let (mut index, mut end) = (0, 0usize);
    while index < N {
        let (name, type_name, mut ty) = fields[index];
        if ty.align > pack {
            ty.align = pack;
        }
        let offset = end.next_multiple_of(ty.align);
        params[index] = Param { name, type_name, offset, ty };
        end = offset + ty.size;
        index += 1;
    }
    params
}

/// `members`, each with the parts of its `__DEEP` type.
pub const fn deepen<const N: usize>(members: &[Param], types: [Type; N]) -> [Param; N] {
    let mut deep = *members.first_chunk().expect("there is a type for each member");
    let mut index = 0;
    while index < N {
        deep[index].ty.parts = types[index].parts;
        index += 1;
    }
    deep
}

impl Param {
    /// The field's name, or its index in a tuple struct.
    #[inline]
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The field's type, as written in the struct.
    #[inline]
    pub const fn type_name(&self) -> &'static str {
        self.type_name
    }

    /// The offset in bytes.
    #[inline]
    pub const fn offset(&self) -> usize {
        self.offset
    }

    /// The size in bytes.
    #[inline]
    pub const fn size(&self) -> usize {
        self.ty.size
    }

    /// The alignment in bytes.
    #[inline]
    pub const fn align(&self) -> usize {
        self.ty.align
    }

    /// An argument in a list that is put together at run time. Messages call it by its position,
    /// and the check places it.
    #[doc(hidden)]
    pub const fn __unnamed(type_name: &'static str, ty: Type) -> Self {
        Self { name: "", type_name, offset: 0, ty }
    }

    /// [`__unnamed`](Self::__unnamed), with the module path dropped from the front of the name.
    #[cfg(feature = "runtime")]
    pub(crate) fn of_type(name: &'static str, ty: Type) -> Self {
        let head = name.split(['<', '[', '(']).next().unwrap_or(name);
        Self::__unnamed(&name[head.rfind("::").map_or(0, |at| at + 2)..], ty)
    }

    /// A member of a C struct.
    pub(crate) const fn member(name: &'static str, offset: usize, ty: Type) -> Self {
        Self { name, type_name: "", offset, ty }
    }

    #[doc(hidden)]
    pub const fn __type(&self) -> &Type {
        &self.ty
    }
}
