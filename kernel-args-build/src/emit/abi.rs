//! The Rust type that travels in the same registers as a launcher's parameter.
//!
//! A generated struct cannot serve, since its pointer arguments are not laid out as C's are.

use super::lower::integer;
use crate::model::{Definitions, Shape, Type};

pub(super) const POINTER: &str = "*mut ::core::ffi::c_void";

/// No 64-bit ABI passes a larger struct in registers, nor one of over half as much unless it has
/// only floats.
const LARGEST_IN_REGISTERS: usize = 32;

pub(super) fn scalar(ty: &Type, definitions: &Definitions) -> Option<String> {
    match ty.without_aliases() {
        Type::Bool => Some("bool".into()),
        Type::Int { signed, bytes: bytes @ ..=8 } => Some(integer(*signed, *bytes)),
        Type::Float { bytes } => Some(format!("f{}", bytes * 8)),
        Type::Pointer { .. } => Some(POINTER.into()),
        Type::Defined(name) => match &definitions[name].shape {
            Shape::Enum { signed, .. } => Some(integer(*signed, definitions[name].size)),
            _ => None,
        },
        _ => None,
    }
}

/// The definition of a struct called `name` that is passed as the struct `ty` is, if that is certain.
pub(super) fn twin(name: &str, ty: &Type, definitions: &Definitions) -> Option<String> {
    let (size, align) = ty.extent(definitions);
    let item = |fields: String| format!("#[repr(C, align({align}))] struct {name}({fields});");
    let bytes = || item(format!("[u8; {size}]"));
    if size > LARGEST_IN_REGISTERS {
        return Some(bytes());
    }
    let leaves = ty.leaves(definitions);
    let fields = leaves.iter().map(|(_, ty)| scalar(ty, definitions));
    let fields = fields.collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())?;
    if size > LARGEST_IN_REGISTERS / 2 && fields.iter().any(|field| !field.starts_with('f')) {
        return Some(bytes());
    }
    let mut end = 0usize;
    for (offset, ty) in leaves {
        let bytes = ty.extent(definitions).0;
        (end.next_multiple_of(bytes) == offset && bytes <= align).then_some(())?;
        end = offset + bytes;
    }
    (end.next_multiple_of(align) == size).then(|| item(fields.join(", ")))
}
