//! A kernel's signature as a constant for `assert_signature!`.

use kernel_args::__private::Kind;
use kernel_args::__signature::Known;

use super::cuda;
use super::text::code;
use crate::c::{Definitions, Kernel, Type};

/// What the constant says of a parameter beyond its place.
pub(super) struct Detail {
    /// The source's name, as the generated field has it.
    pub name: Option<String>,
    /// Whether the user has put in a type of their own, which need not be of the same kind.
    pub is_mapped: bool,
}

pub(super) fn constant(
    name: &str,
    kernel: &Kernel,
    details: &[Detail],
    definitions: &Definitions,
) -> String {
    let signature = &kernel.signature;
    let slots = signature.params().iter().zip(&kernel.params).zip(details).map(
        |((slot, param), detail)| {
            let known = match (kernel.is_from_source && !detail.is_mapped, slot.__known()) {
                (true, _) => format!("Known::Is({})", c_kind(&param.ty)),
                (false, Known::Is(kind)) => format!("Known::Is({})", spell(&kind)),
                (false, other) => format!("Known::{other:?}"),
            };
            let align = if kernel.is_from_source {
                Some(param.ty.extent(definitions).1)
            } else {
                slot.align()
            };
            format!(
                "        Slot::__new({:?}, {}, {}, {align:?}, {known}),\n",
                detail.name,
                slot.offset(),
                slot.size()
            )
        },
    );
    format!(
        "    /// The parameters of {}.\n    \
         pub const {name}: ConstSignature = ConstSignature::__new({:?}, {}, &[\n{}    ]);\n",
        code(&signature.name()),
        signature.name(),
        signature.arch().sm(),
        slots.collect::<String>(),
    )
}

/// The module that holds the constants.
pub(super) fn module(constants: &[String]) -> String {
    format!(
        "/// Each kernel's parameters, for `kernel_args::assert_signature!`.\n\
         #[allow(dead_code, unused_imports)]\n#[rustfmt::skip]\npub mod signatures {{\n    \
         use ::kernel_args::__v1::{{Constness, Kind, Known}};\n    \
         use ::kernel_args::{{ConstSignature, Slot}};\n\n{}}}\n",
        constants.join("\n")
    )
}

fn c_kind(ty: &Type) -> String {
    match ty {
        Type::Void => spell(&Kind::Void),
        Type::Bool => spell(&Kind::Bool),
        Type::Int { signed, bytes } => spell(&Kind::Int { signed: *signed, bytes: *bytes as u8 }),
        Type::Float { bytes } => spell(&Kind::Float { bytes: *bytes as u8 }),
        Type::Alias(name, _) if name == "char" => named(name),
        Type::Defined(name) if cuda::is_known(name) => named(name),
        Type::Defined(_) => spell(&Kind::Struct),
        Type::Alias(_, inner) | Type::Array(inner, _) => c_kind(inner),
        Type::Pointer { to, constant } if *to.without_aliases() != Type::Function => {
            pointer(if *constant { "Const" } else { "Mut" }, &c_kind(to))
        }
        _ => spell(&Kind::Opaque),
    }
}

fn spell(kind: &Kind) -> String {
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
