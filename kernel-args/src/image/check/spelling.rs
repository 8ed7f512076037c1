//! Types as messages spell them.

use super::text::{Text, same};
use crate::__private::{Constness, Kind, Parts, Type};
use crate::image::names::CUDA_TYPES;

/// The Rust type as it is `written`, and what that hides: `` `In<'a, T>` (a pointer to `f16`) ``.
/// An item of an array has no spelling of its own, and `written` is then empty.
pub(super) const fn write_rust(written: &str, ty: &Type, text: &mut Text) {
    let hidden = hidden(written, ty);
    if !written.is_empty() {
        text.str("`").str(written).str(if hidden.is_some() { "` (" } else { "`" });
    }
    match hidden {
        Some((prefix, name)) => {
            text.str(prefix).str("`").str(name).str(if written.is_empty() { "`" } else { "`)" })
        }
        None if written.is_empty() => text.count(ty.size, "byte"),
        None => text,
    };
}

/// The type behind a type parameter or an alias, as words that lead up to it and its name.
pub(super) const fn hidden(written: &str, ty: &Type) -> Option<(&'static str, &'static str)> {
    let prefix = match ty.kind {
        Kind::Pointer { .. } => "a pointer to ",
        Kind::Array(_) => "an array of ",
        _ => "",
    };
    let (mut kind, mut parts) = (ty.kind, ty.parts);
    while let Kind::Pointer { pointee: inner, .. } | Kind::Array(inner) = kind {
        kind = *inner;
        if let Parts::Items(inner) | Parts::Pointee(inner) = parts {
            parts = inner.parts;
        }
    }
    let name = match (kind, parts) {
        (Kind::Bool, _) => "bool",
        (Kind::Int { signed: true, bytes }, _) => {
            ["i8", "i16", "i32", "i64", "i128"][bytes.ilog2() as usize]
        }
        (Kind::Int { bytes, .. }, _) => ["u8", "u16", "u32", "u64", "u128"][bytes.ilog2() as usize],
        (Kind::Float { bytes: 8 }, _) => "f64",
        (Kind::Float { .. }, _) => "f32",
        (Kind::Named(name), _) => rust_name(name),
        (Kind::Struct, Parts::Members(name, _)) => name,
        _ => return None,
    };
    if mentions(written, name) { None } else { Some((prefix, name)) }
}

/// `f16` for `__half`. The vector types differ from CUDA's only in case.
const fn rust_name(c: &'static str) -> &'static str {
    let mut rest = CUDA_TYPES;
    while let [ty, tail @ ..] = rest {
        if let Some((_, path)) = ty.optional
            && same(ty.name, c)
        {
            let mut start = path.len();
            while path.as_bytes()[start - 1] != b':' {
                start -= 1;
            }
            return path.split_at(start).1;
        }
        rest = tail;
    }
    c
}

/// Whether `written` has `name` in it, in any case.
const fn mentions(written: &str, name: &str) -> bool {
    let (mut rest, name) = (written.as_bytes(), name.as_bytes());
    while let [_, tail @ ..] = rest
        && rest.len() >= name.len()
    {
        let mut index = 0;
        while index < name.len() && rest[index].eq_ignore_ascii_case(&name[index]) {
            index += 1;
        }
        if index == name.len() {
            return true;
        }
        rest = tail;
    }
    false
}

pub(super) const fn write_c<'t>(kind: &Kind, text: &'t mut Text) -> &'t mut Text {
    match *kind {
        Kind::Void => text.str("void"),
        Kind::Bool => text.str("bool"),
        Kind::Int { signed, bytes } => {
            text.str(if signed { "int" } else { "uint" }).number(bytes as usize * 8).str("_t")
        }
        Kind::Float { bytes } => text.str(if bytes == 8 { "double" } else { "float" }),
        Kind::Enum { .. } => text.str("enum"),
        Kind::Named(name) => text.str(name),
        Kind::Struct => text.str("user type"),
        Kind::Opaque => text.str("unknown"),
        Kind::Array(element) => {
            write_c(element, text);
            text.str("[]")
        }
        Kind::Pointer { constness, pointee } => {
            let qualifier = if matches!(constness, Constness::Const) { "const" } else { "" };
            let space = if qualifier.is_empty() { "" } else { " " };
            match pointee {
                Kind::Opaque if qualifier.is_empty() => text.str("pointer"),
                Kind::Opaque => text.str("pointer to const"),
                Kind::Pointer { .. } => {
                    write_c(pointee, text);
                    text.str(space).str(qualifier).str("*")
                }
                _ => {
                    write_c(pointee, text.str(qualifier).str(space));
                    text.str("*")
                }
            }
        }
    }
}
