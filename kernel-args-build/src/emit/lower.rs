//! The Rust type for each C type.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem;

use kernel_args::__build::Leaf;

use super::names::{self, Scope, Words};
use super::patterns::Names;
use super::rules::{Role, Usage};
use super::rust_type::RustType;
use super::text::{self, Field, code};
use super::{contracts, cuda};
use crate::model::{Definitions, Shape, TENSOR_MAP, TENSOR_MAP_SIZE, Type};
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
    /// The arrays of `T*` that the user calls inputs, by their struct's usual name and their offset.
    pub input_arrays: HashSet<(String, usize)>,
    /// The Rust type of each definition so far.
    pub lowered: HashMap<(&'a str, Place), RustType>,
    /// Source text, by the name of the type that it defines.
    pub items: BTreeMap<String, String>,
    /// Whether a user's type has been put in since this was last cleared.
    pub met_mapped: bool,
    /// What the type of the field at hand leaves out.
    notes: Vec<String>,
}

/// A parameter or member, before it has its Rust name and type.
pub(super) struct Draft<'a> {
    /// The source's name, or an invented one.
    pub name: Result<&'a str, String>,
    pub ty: &'a Type,
    pub offset: usize,
}

impl<'a, 'r> Lowering<'a, 'r> {
    /// `names` has those of the source's own types, and `scope` holds every name so far.
    pub fn new(
        definitions: &'a Definitions,
        usage: &'a mut Usage<'r>,
        scope: Scope,
        names: HashMap<&'a str, Words>,
    ) -> Self {
        let (input_arrays, lowered, items, met_mapped, notes) = Default::default();
        Self { definitions, usage, scope, names, input_arrays, lowered, items, met_mapped, notes }
    }

    /// The field for `draft`, with notes on whatever its type leaves out as docs.
    pub fn field(&mut self, owner: &Names, draft: &Draft<'a>, name: String, place: Place) -> Field {
        let mut item = draft.ty.without_aliases();
        while let Type::Array(inner, _) = item {
            item = inner.without_aliases();
        }
        let pointer = match item {
            Type::Pointer { to, constant } if !self.is_untyped(to) => {
                Some((to.without_aliases(), *constant))
            }
            _ => None,
        };
        let is_array = matches!(draft.ty.without_aliases(), Type::Array(..));
        let refuse = |role: &Role| match (role, pointer) {
            (Role::Stream, _) => Some("is not a launcher's pointer or integer of 8 bytes"),
            (Role::Host, _) => Some("is not a launcher's pointer to data"),
            (_, None) => Some("is not a pointer to data"),
            (Role::Output, Some((_, true))) => Some("points to const, so it cannot be an output"),
            (Role::Element(_), Some((to, _))) if *to != Type::Void => Some("is not a `void*`"),
            _ => None,
        };
        let roles = match place {
            Place::Memory => Vec::new(),
            _ => self.usage.roles(owner, draft.name.as_deref().unwrap_or_else(|name| name), refuse),
        };
        let outer = mem::take(&mut self.notes);
        let ty = self.ty(draft.ty, place, &roles);
        let docs = mem::replace(&mut self.notes, outer);
        // The signature check would hold an `In` against the `T*`.
        let is_overruled = roles.contains(&Role::Input)
            && !roles.contains(&Role::Address)
            && matches!(pointer, Some((_, false)));
        // `read_only` goes only on one pointer, so for an array the signature gives way.
        if is_overruled && is_array {
            self.input_arrays.insert((owner.usual().to_owned(), draft.offset));
        }
        let attribute = (is_overruled && !is_array).then(|| "kernel_args(read_only)".to_owned());
        let mut field = Field { name, ty, docs, attribute, offset: draft.offset };
        for role in &roles {
            if let Role::Contract(terms) = role {
                contracts::add(&mut field, terms);
            }
        }
        field
    }

    pub fn ty(&mut self, ty: &'a Type, place: Place, roles: &[Role]) -> RustType {
        if let Type::Alias(name, _) | Type::Defined(name) = ty
            && let Some(rust) = self.usage.mapped(name)
            && !(place == Place::Memory && rust.borrows)
        {
            return self.mapped(name, rust, ty);
        }
        match ty {
            Type::Bool => "bool".into(),
            Type::Int { signed, bytes } => integer(*signed, *bytes).into(),
            Type::Float { bytes } => format!("f{}", bytes * 8).into(),
            Type::Address => ADDRESS.into(),
            Type::Pointer { to, constant } => self.pointer(to, *constant, place, roles),
            Type::Array(item, 0) => self.ty(item, place, roles),
            Type::Array(item, len) => self.ty(item, place, roles).array(*len),
            Type::Alias(name, inner) => match (cuda::typedef(name), inner.without_aliases()) {
                (Some(rust), Type::Int { bytes: 8, .. }) => rust.into(),
                _ => self.ty(inner, place, roles),
            },
            Type::Defined(name) => self.defined(name, place),
            Type::Bytes { size, align, why } => {
                self.notes.extend((!why.is_empty()).then(|| format!("Opaque bytes: {why}.")));
                opaque(*size, *align).into()
            }
            Type::Void | Type::Function | Type::LongDouble | Type::Unknown => "u8".into(),
        }
    }

    /// Whether a pointer to `ty` cannot be made from a buffer.
    pub fn is_untyped(&self, ty: &Type) -> bool {
        match ty.without_aliases() {
            Type::Defined(name) => self.definitions[name].shape == Shape::Incomplete,
            Type::Array(item, _) => self.is_untyped(item),
            other => *other == Type::Function,
        }
    }

    fn pointer(&mut self, to: &'a Type, constant: bool, place: Place, roles: &[Role]) -> RustType {
        let is_address = place == Place::Memory || roles.contains(&Role::Address);
        if self.is_untyped(to) {
            let note = "A bare address: it points to a function, or to a type with no definition.";
            self.notes.push(note.into());
            return ADDRESS.into();
        }
        let chosen = Role::element(roles);
        if is_address && chosen.is_none() && *to.without_aliases() == Type::Void {
            return ADDRESS.into();
        }
        let element = chosen.unwrap_or_else(|| self.ty(to, Place::Memory, &[]).text);
        let kind = match (constant || roles.contains(&Role::Input), roles.contains(&Role::Output)) {
            _ if is_address => return format!("{ADDRESS}<{element}>").into(),
            (true, _) => "In",
            (false, true) => "Out",
            (false, false) => "InOut",
        };
        let pointer = RustType::argument(format!("::kernel_args::{kind}<'a, {element}>"));
        if roles.contains(&Role::Nullable) { pointer.optional() } else { pointer }
    }

    fn defined(&mut self, name: &'a str, place: Place) -> RustType {
        let definition = &self.definitions[name];
        if name == TENSOR_MAP {
            // `TensorMap` is aligned as in CUDA 13. Only a parameter can be moved to suit CUDA 12.
            let is_aligned = place == Place::Member && definition.align == TENSOR_MAP_SIZE;
            if place == Place::Parameter || is_aligned {
                return RustType::argument("::kernel_args::TensorMap<'a>");
            }
            let note = "Opaque bytes: it is a `CUtensorMap` where `TensorMap` does not fit.";
            self.notes.push(note.into());
            opaque(definition.size, definition.align).into()
        } else if let Some(ty) = cuda::find(name) {
            self.cuda(ty).into()
        } else if place == Place::Parameter && definition.is_empty() {
            "::kernel_args::types::Empty".into()
        } else {
            self.own(name, if place == Place::Memory { place } else { Place::Member })
        }
    }

    /// A type that needs a feature gets an alias, so that without it there is one error that says
    /// what to do.
    fn cuda(&mut self, &Leaf { name: c, optional, .. }: &Leaf) -> String {
        let Some((feature, path)) = optional else {
            return format!("::kernel_args::types::{}", cuda::vector(c));
        };
        let rust = unqualified(path);
        if let Some(name) = self.lowered.get(&(c, Place::Memory)) {
            return name.text.clone();
        }
        let name = self.scope.claim(&Words::of(rust)).camel();
        let docs = format!("/// `{c}`: `{path}`, with the `{feature}` feature of `kernel-args`.\n");
        let alias = format!("pub type {name} = ::kernel_args::__v1::__{feature}!({rust});\n");
        self.items.insert(name.clone(), docs + &text::item(&["dead_code"], &alias));
        self.lowered.insert((c, Place::Memory), (&name).into());
        name
    }

    /// Uses the user's type, and asserts that it is as large as the C type.
    fn mapped(&mut self, name: &str, rust: RustType, ty: &Type) -> RustType {
        self.met_mapped = true;
        let (size, align) = ty.extent(self.definitions);
        let is_measured = match ty.without_aliases() {
            Type::Defined(name) => self.definitions[name].measured,
            _ => true,
        };
        if size > 0 {
            let holder = format!("Mapped{}", names::candidates(name, "")[0].camel());
            let lifetime = if rust.borrows { "<'a>" } else { "" };
            let align = if is_measured { format!(", align = {align}") } else { String::new() };
            let check = format!(
                "// The type that stands for {} must be laid out as it is.\n\
                 #[rustfmt::skip]\nconst _: () = {{\n    \
                 #[derive(::kernel_args::KernelStruct)]\n    \
                 struct {holder}{lifetime}({});\n    \
                 ::kernel_args::assert_layout!({holder}, size = {size}{align});\n}};\n",
                code(name),
                rust.text
            );
            self.items.insert(format!("~{name}"), check);
        }
        rust
    }
}

const ADDRESS: &str = "::kernel_args::DeviceAddr";

pub(super) fn integer(signed: bool, bytes: usize) -> String {
    format!("{}{}", if signed { 'i' } else { 'u' }, bytes * 8)
}

pub(super) fn opaque(size: usize, align: usize) -> String {
    format!("::kernel_args::types::Opaque<{size}, {align}>")
}
