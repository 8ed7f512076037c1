//! The Rust type for each C type.

use std::collections::{BTreeMap, HashMap};

use super::cuda::{self, NARROW, TENSOR_MAP};
use super::names::{self, Scope, Words};
use super::rules::{Names, Role, Usage};
use super::text::{self, Field, code};
use crate::c::{Definitions, Shape, Type};
use crate::spelling::unqualified;

/// Where a value is, which decides what its pointers become.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Place {
    /// A parameter.
    Parameter,
    /// Inside a parameter. Its pointers are still arguments of the launch.
    Member,
    /// In device memory or a packed struct, where a pointer is a bare address.
    Memory,
}

/// Lowers types, and collects the items that define them.
pub(super) struct Lowering<'a, 'r> {
    pub definitions: &'a Definitions,
    pub usage: &'a mut Usage<'r>,
    pub scope: Scope,
    pub names: HashMap<&'a str, Words>,
    /// The Rust type of each definition so far.
    pub lowered: HashMap<(&'a str, Place), String>,
    /// Source text, by the name of the type that it defines.
    pub items: BTreeMap<String, String>,
    /// Whether a user's type has been put in since this was last cleared.
    pub met_mapped: bool,
}

/// A parameter or member, before it has its Rust name and type.
pub(super) struct Draft<'a> {
    /// The source's name, or an invented one.
    pub name: Result<&'a str, String>,
    pub ty: &'a Type,
    pub offset: usize,
}

impl<'a, 'r> Lowering<'a, 'r> {
    /// `scope` holds the kernels' names, to which the types' names give way.
    pub fn new(definitions: &'a Definitions, usage: &'a mut Usage<'r>, mut scope: Scope) -> Self {
        let own: Vec<_> =
            definitions.keys().map(String::as_str).filter(|name| !cuda::is_known(name)).collect();
        let candidates = own.iter().map(|name| names::candidates(name, ""));
        let names =
            own.iter().copied().zip(scope.claim_all(&candidates.collect::<Vec<_>>())).collect();
        let (lowered, items) = Default::default();
        Self { definitions, usage, scope, names, lowered, items, met_mapped: false }
    }

    /// The field for `draft`, with notes on whatever its type leaves out as docs.
    pub fn field(&mut self, owner: &Names, draft: &Draft<'a>, name: String, place: Place) -> Field {
        let mut item = draft.ty.without_aliases();
        while let Type::Array(inner, _) = item {
            item = inner.without_aliases();
        }
        let pointer = match item {
            Type::Pointer { to, constant } if !self.is_untyped(to) => Some(*constant),
            _ => None,
        };
        let refuse = |role| match (role, pointer) {
            (_, None) => Some("is not a pointer to data"),
            (Role::Output, Some(true)) => Some("points to const, so it cannot be an output"),
            _ => None,
        };
        let roles = match place {
            Place::Memory => Vec::new(),
            _ => self.usage.roles(owner, draft.name.as_deref().unwrap_or_else(|name| name), refuse),
        };
        let mut docs = Vec::new();
        let ty = self.ty(draft.ty, place, &roles, &mut docs);
        Field { name, ty, docs, offset: draft.offset }
    }

    fn ty(
        &mut self,
        ty: &'a Type,
        place: Place,
        roles: &[Role],
        notes: &mut Vec<String>,
    ) -> String {
        if let Type::Alias(name, _) | Type::Defined(name) = ty
            && let Some(rust) = self.usage.mapped(name)
            && !(place == Place::Memory && borrows(rust))
        {
            return self.mapped(name, rust, ty);
        }
        match ty {
            Type::Bool => "bool".to_owned(),
            Type::Int { signed, bytes } => integer(*signed, *bytes),
            Type::Float { bytes } => format!("f{}", bytes * 8),
            Type::Address => ADDRESS.to_owned(),
            Type::Pointer { to, constant } => self.pointer(to, *constant, place, roles, notes),
            Type::Array(item, 0) => self.ty(item, place, roles, notes),
            Type::Array(item, len) => format!("[{}; {len}]", self.ty(item, place, roles, notes)),
            Type::Alias(name, inner) => match (cuda::typedef(name), inner.without_aliases()) {
                (Some(rust), Type::Int { bytes: 8, .. }) => rust.to_owned(),
                _ => self.ty(inner, place, roles, notes),
            },
            Type::Defined(name) => self.defined(name, place, notes),
            Type::Bytes { size, align, why } => {
                notes.extend((!why.is_empty()).then(|| format!("Opaque bytes: {why}.")));
                opaque(*size, *align)
            }
            Type::Void | Type::Function | Type::LongDouble => "u8".to_owned(),
        }
    }

    /// Whether a pointer to `ty` cannot be made from a buffer.
    fn is_untyped(&self, ty: &Type) -> bool {
        match ty.without_aliases() {
            Type::Defined(name) => self.definitions[name].shape == Shape::Incomplete,
            Type::Array(item, _) => self.is_untyped(item),
            other => *other == Type::Function,
        }
    }

    fn pointer(
        &mut self,
        to: &'a Type,
        constant: bool,
        place: Place,
        roles: &[Role],
        notes: &mut Vec<String>,
    ) -> String {
        let is_address = place == Place::Memory || roles.contains(&Role::Address);
        if self.is_untyped(to) {
            notes.push(
                "A bare address: it points to a function, or to a type with no definition."
                    .to_owned(),
            );
            return ADDRESS.to_owned();
        } else if is_address && *to.without_aliases() == Type::Void {
            return ADDRESS.to_owned();
        }
        let element = self.ty(to, Place::Memory, &[], notes);
        let kind = match (constant, roles.contains(&Role::Output)) {
            _ if is_address => return format!("{ADDRESS}<{element}>"),
            (true, _) => "In",
            (false, true) => "Out",
            (false, false) => "InOut",
        };
        let pointer = format!("::kernel_args::{kind}<'a, {element}>");
        if roles.contains(&Role::Nullable) { format!("Option<{pointer}>") } else { pointer }
    }

    fn defined(&mut self, name: &'a str, place: Place, notes: &mut Vec<String>) -> String {
        let definition = &self.definitions[name];
        if let Some(vector) = cuda::vector(name) {
            format!("::kernel_args::types::{vector}")
        } else if let Some(narrow) = NARROW.iter().find(|narrow| narrow.c == name) {
            self.narrow(narrow)
        } else if name == TENSOR_MAP {
            // `TensorMap` is aligned as in CUDA 13. Only a parameter can be moved to suit CUDA 12.
            if place == Place::Parameter || (place == Place::Member && definition.align == 128) {
                return "::kernel_args::TensorMap<'a>".to_owned();
            }
            notes.push(
                "Opaque bytes: it is a `CUtensorMap` where `TensorMap` does not fit.".to_owned(),
            );
            opaque(definition.size, definition.align)
        } else if place == Place::Parameter && definition.is_empty() {
            "::kernel_args::types::Empty".to_owned()
        } else {
            self.own(name, if place == Place::Memory { place } else { Place::Member })
        }
    }

    /// An alias, so that a missing feature is one error that says what to do.
    fn narrow(&mut self, narrow: &'static cuda::Narrow) -> String {
        let cuda::Narrow { c, feature, path } = narrow;
        let rust = unqualified(path);
        if let Some(name) = self.lowered.get(&(*c, Place::Memory)) {
            return name.clone();
        }
        let name = self.scope.claim(&Words::of(rust)).camel();
        let docs = format!("/// `{c}`: `{path}`, with the `{feature}` feature of `kernel-args`.\n");
        let alias = format!("pub type {name} = ::kernel_args::__{feature}!({rust});\n");
        self.items.insert(name.clone(), docs + &text::item(&["dead_code"], &alias));
        self.lowered.insert((c, Place::Memory), name.clone());
        name
    }

    /// Uses the user's type, and asserts that it is as large as the C type.
    fn mapped(&mut self, name: &str, rust: &str, ty: &Type) -> String {
        self.met_mapped = true;
        let (size, align) = ty.extent(self.definitions);
        let is_measured = match ty.without_aliases() {
            Type::Defined(name) => self.definitions[name].measured,
            _ => true,
        };
        if size > 0 {
            let holder = format!("Mapped{}", names::candidates(name, "")[0].camel());
            let lifetime = if borrows(rust) { "<'a>" } else { "" };
            let align = if is_measured { format!(", align = {align}") } else { String::new() };
            let check = format!(
                "// The type that stands for {} must be laid out as it is.\n\
                 #[rustfmt::skip]\nconst _: () = {{\n    \
                 #[derive(::kernel_args::KernelStruct)]\n    \
                 struct {holder}{lifetime}({rust});\n    \
                 ::kernel_args::assert_layout!({holder}, size = {size}{align});\n}};\n",
                code(name)
            );
            self.items.insert(format!("~{name}"), check);
        }
        rust.to_owned()
    }
}

const ADDRESS: &str = "::kernel_args::DeviceAddr";

/// Whether a Rust type holds arguments of a launch.
pub(super) fn borrows(rust: &str) -> bool {
    rust.contains("'a")
}

pub(super) fn integer(signed: bool, bytes: usize) -> String {
    format!("{}{}", if signed { 'i' } else { 'u' }, bytes * 8)
}

pub(super) fn opaque(size: usize, align: usize) -> String {
    format!("::kernel_args::types::Opaque<{size}, {align}>")
}
