//! The source's types as the constants that a check compares.
//!
//! They mirror the two descriptions that a Rust type has: pointers are followed as far as the
//! members of the struct that they point to, so no constant refers to itself.

use std::collections::HashMap;

use kernel_args::__private::Kind;

use super::cuda;
use super::lower::Lowering;
use super::patterns::Names;
use crate::model::{Definition, Shape, Type};

/// Whether a type lies in a struct that is pointed to, where pointers are not followed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Depth {
    Value,
    /// Behind a pointer, but in no struct yet.
    Pointee,
    InPointee,
}

/// The constants so far. Each is named `T` and its position.
#[derive(Default)]
pub(super) struct CTypes {
    values: Vec<String>,
    by_value: HashMap<String, usize>,
    by_definition: HashMap<(String, Depth), String>,
}

impl CTypes {
    /// The constant for a parameter's type, if that tells more than its kind does.
    pub fn parameter(&mut self, ty: &Type, lowering: &mut Lowering) -> Option<String> {
        leads_to_definition(ty, lowering).then(|| {
            let value = self.value(ty, Depth::Value, lowering);
            self.constant(value)
        })
    }

    /// The private module that holds the constants.
    pub fn module(&self) -> String {
        if self.values.is_empty() {
            return String::new();
        }
        let constant = |(index, value)| format!("        pub const T{index}: Type = {value};\n");
        format!(
            "\n    mod types {{\n        use ::kernel_args::__v1::{{Constness, Kind, Type, array, \
             member, pointer, record, scalar}};\n\n{}    }}\n",
            self.values.iter().enumerate().map(constant).collect::<String>()
        )
    }

    /// An expression for `ty`.
    fn value(&mut self, ty: &Type, depth: Depth, lowering: &mut Lowering) -> String {
        match ty {
            _ if is_mapped(ty, lowering) => {}
            Type::Alias(name, inner) if name != "char" => {
                return self.value(inner, depth, lowering);
            }
            Type::Array(item, 0) => return self.value(item, depth, lowering),
            Type::Array(item, len) => {
                return format!("array(&{}, {len})", self.value(item, depth, lowering));
            }
            Type::Pointer { to, .. }
                if depth != Depth::InPointee && leads_to_definition(ty, lowering) =>
            {
                let pointee = self.value(to, Depth::Pointee, lowering);
                return format!("pointer({}, &{pointee})", kind(ty, lowering));
            }
            Type::Defined(name) => return self.definition(name, depth, lowering),
            _ => {}
        }
        format!("scalar({}, {})", ty.extent(lowering.definitions).0, kind(ty, lowering))
    }

    fn definition(&mut self, name: &str, depth: Depth, lowering: &mut Lowering) -> String {
        let depth = if depth == Depth::Value { depth } else { Depth::InPointee };
        let key = (name.to_owned(), depth);
        if let Some(constant) = self.by_definition.get(&key) {
            return constant.clone();
        }
        let Definition { size, shape, members, .. } = &lowering.definitions[name];
        let own = cuda::find(name);
        let kind = own.map_or_else(|| spell(&Kind::Struct), |_| named(name));
        // `__half` and its like are numbers, though CUDA declares them as a struct around their
        // bits.
        let is_number = own.is_some_and(|ty| ty.optional.is_some() && members.len() == 1);
        let value = match shape {
            Shape::Struct if !is_number => {
                let mut list = String::new();
                let owner = Names::of_type(name).usual().to_owned();
                for member in members {
                    let name = member.name.as_deref().unwrap_or_default();
                    let mut ty = self.value(&member.ty, depth, lowering);
                    if lowering.input_arrays.contains(&(owner.clone(), member.offset)) {
                        // The array's own pointers come before any that they point to.
                        ty = ty.replacen("Constness::Mut", "Constness::Either", 1);
                    }
                    list += &format!("            member({name:?}, {}, {ty}),\n", member.offset);
                }
                format!("record({size}, {kind}, &[\n{list}        ])")
            }
            Shape::Enum { .. } => format!("scalar({size}, Kind::Enum {{ bytes: {size} }})"),
            _ if own.is_some() => format!("scalar({size}, {kind})"),
            _ => format!("scalar({size}, {})", spell(&Kind::Opaque)),
        };
        let constant = self.constant(value);
        self.by_definition.insert(key, constant.clone());
        constant
    }

    /// The name of a constant with this value.
    fn constant(&mut self, value: String) -> String {
        if value.starts_with('T') {
            return value;
        }
        let index = self.by_value.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() - 1
        });
        format!("T{index}")
    }
}

/// Whether the user has put in a type of their own, which need not be of the same kind.
fn is_mapped(ty: &Type, lowering: &mut Lowering) -> bool {
    matches!(ty, Type::Alias(name, _) | Type::Defined(name) if lowering.usage.mapped(name).is_some())
}

/// Whether `ty` is a struct, a union or an enum, or leads to one through pointers and arrays.
fn leads_to_definition(ty: &Type, lowering: &mut Lowering) -> bool {
    match ty {
        _ if is_mapped(ty, lowering) => false,
        // A pointer to an empty or undefined struct is a handle, which says nothing of the memory.
        Type::Pointer { to, .. } if is_handle(to, lowering) => false,
        Type::Alias(_, inner) | Type::Array(inner, _) | Type::Pointer { to: inner, .. } => {
            leads_to_definition(inner, lowering)
        }
        other => matches!(other, Type::Defined(_)),
    }
}

fn is_handle(pointee: &Type, lowering: &Lowering) -> bool {
    match pointee.without_aliases() {
        Type::Array(item, _) => is_handle(item, lowering),
        Type::Defined(name) => {
            let definition = &lowering.definitions[name];
            definition.shape == Shape::Incomplete || definition.is_empty()
        }
        _ => false,
    }
}

/// An expression for the `Kind` of `ty`.
pub(super) fn kind(ty: &Type, lowering: &mut Lowering) -> String {
    match ty {
        _ if is_mapped(ty, lowering) => spell(&Kind::Opaque),
        Type::Void => spell(&Kind::Void),
        Type::Bool => spell(&Kind::Bool),
        Type::Int { signed, bytes } => spell(&Kind::Int { signed: *signed, bytes: *bytes as u8 }),
        Type::Float { bytes } => spell(&Kind::Float { bytes: *bytes as u8 }),
        Type::Alias(name, _) if name == "char" => named(name),
        Type::Defined(name) if cuda::is_known(name) => named(name),
        Type::Defined(_) => spell(&Kind::Struct),
        Type::Alias(_, inner) | Type::Array(inner, _) => kind(inner, lowering),
        Type::Pointer { to, constant } if *to.without_aliases() != Type::Function => {
            pointer(if *constant { "Const" } else { "Mut" }, &kind(to, lowering))
        }
        _ => spell(&Kind::Opaque),
    }
}

pub(super) fn spell(kind: &Kind) -> String {
    match kind {
        Kind::Pointer { constness, pointee } => pointer(&format!("{constness:?}"), &spell(pointee)),
        Kind::Array(item) => format!("Kind::Array(&{})", spell(item)),
        leaf => format!("Kind::{leaf:?}"),
    }
}

fn named(name: &str) -> String {
    format!("Kind::Named({name:?})")
}

fn pointer(constness: &str, pointee: &str) -> String {
    format!("Kind::Pointer {{ constness: Constness::{constness}, pointee: &{pointee} }}")
}
