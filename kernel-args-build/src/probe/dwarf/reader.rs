//! Turns entries into C types, for just the functions that are asked for.

use std::collections::{HashMap, HashSet};

use kernel_args::__build::declaration;

use super::tree::{Entry, Id, Tree};
use crate::model::{Definitions, Origins, Type};
use crate::spelling::unqualified;

/// What is known of a struct, a union or an enum beyond its own entry.
#[derive(Clone)]
pub(in crate::probe) struct Facts {
    /// An entry that is complete.
    pub entry: Id,
    pub align: usize,
    pub signed: bool,
    /// The bytes of `T{}`, if that is a constant.
    pub initial: Option<Vec<u8>>,
    pub qualified_name: Option<String>,
}

pub(in crate::probe) struct Reader<'r> {
    pub(super) tree: &'r Tree,
    pub(super) facts: &'r HashMap<Id, Facts>,
    /// Whether the compiler may leave members out, for all that is known of it.
    pub(super) is_doubtful: bool,
    pub(super) names: HashMap<Id, String>,
    /// By qualified name, since a type can have several entries.
    known: HashMap<&'r str, String>,
    taken: HashSet<String>,
    /// What pointers lead to. It waits until the struct that holds the pointer is complete.
    pending: Vec<Id>,
    pub definitions: Definitions,
    /// The kernel or the launcher at hand.
    kernel: String,
    pub origins: Origins,
}

impl<'r> Reader<'r> {
    pub fn new(tree: &'r Tree, facts: &'r HashMap<Id, Facts>, is_doubtful: bool) -> Self {
        let (names, known, taken, pending, definitions, kernel, origins) = Default::default();
        Self {
            tree,
            facts,
            is_doubtful,
            names,
            known,
            taken,
            pending,
            definitions,
            kernel,
            origins,
        }
    }

    /// The type of a parameter or a variable of `owner`, with all that it points to defined.
    pub fn complete(&mut self, id: Id, owner: &str, context: &str) -> Type {
        owner.clone_into(&mut self.kernel);
        let ty = self.value(id, context);
        while let Some(id) = self.pending.pop() {
            self.define(id);
        }
        ty
    }

    /// A type that is held by value, so its size must be known at once.
    pub(super) fn value(&mut self, id: Id, context: &str) -> Type {
        let tree = self.tree;
        let mut item = tree.bare(id);
        while let (gimli::DW_TAG_array_type, Some(inner)) = (tree[item].tag, tree[item].ty) {
            item = tree.bare(inner);
        }
        let ty = self.ty(Some(id), context);
        if tree[item].is_definition() {
            self.define(item);
        }
        ty
    }

    /// `context` names a type that has no name of its own.
    fn ty(&mut self, id: Option<Id>, context: &str) -> Type {
        let Some(id) = id else { return Type::Void };
        let tree = self.tree;
        let entry = &tree[id];
        let alias = |ty| Type::Alias(readable(entry), Box::new(ty));
        match entry.tag {
            gimli::DW_TAG_base_type => alias(scalar(entry)),
            gimli::DW_TAG_typedef => alias(self.ty(entry.ty, context)),
            _ if entry.is_pointer() => {
                let constant = entry.ty.is_some_and(|to| self.is_const(to));
                Type::Pointer { to: Box::new(self.ty(entry.ty, context)), constant }
            }
            gimli::DW_TAG_array_type => {
                let dimensions = tree.children(id, gimli::DW_TAG_subrange_type).rev();
                dimensions.fold(self.ty(entry.ty, context), |item, dimension| {
                    Type::Array(
                        Box::new(item),
                        usize::try_from(dimension.number.unwrap_or(0)).unwrap_or(0),
                    )
                })
            }
            gimli::DW_TAG_subroutine_type => Type::Function,
            _ if entry.is_definition() => Type::Defined(self.name(id, context)),
            gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type => self.ty(entry.ty, context),
            gimli::DW_TAG_unspecified_type if entry.name.as_deref() == Some("void") => Type::Void,
            _ => Type::Unknown,
        }
    }

    fn is_const(&self, id: Id) -> bool {
        self.tree.aliases(id).map(|id| &self.tree[id]).any(|entry| match entry.tag {
            gimli::DW_TAG_array_type => entry.ty.is_some_and(|item| self.is_const(item)),
            tag => tag == gimli::DW_TAG_const_type,
        })
    }

    fn name(&mut self, id: Id, context: &str) -> String {
        if let Some(name) = self.names.get(&id) {
            return name.clone();
        }
        let qualified = self.facts.get(&id).and_then(|facts| facts.qualified_name.as_deref());
        if let Some(name) = qualified.and_then(|qualified| self.known.get(qualified)) {
            self.names.insert(id, name.clone());
            return name.clone();
        }
        let mut name = qualified.map_or_else(|| readable(&self.tree[id]), String::from);
        let is_numbered =
            name.strip_prefix("__C").is_some_and(|number| number.parse::<u32>().is_ok());
        if name.is_empty() || is_numbered || unqualified(&name).starts_with("{unnamed") {
            name = context.to_owned();
        }
        // Without its namespace, a type's name can be another's.
        while !self.taken.insert(name.clone()) {
            name.push('\'');
        }
        if qualified.is_none_or(|qualified| qualified != name) {
            // A member's context says where it is. A parameter's is only its name.
            let kernel = if context.contains('.') { "" } else { &self.kernel };
            self.origins.insert(name.clone(), format!("{kernel} {context}"));
        }
        self.names.insert(id, name.clone());
        self.known.extend(qualified.map(|qualified| (qualified, name.clone())));
        self.pending.push(id);
        name
    }
}

fn scalar(entry: &Entry) -> Type {
    let bytes = entry.size;
    match entry.encoding {
        Some(gimli::DW_ATE_boolean) => Type::Bool,
        Some(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char) => Type::Int { signed: true, bytes },
        Some(gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_UTF) => {
            Type::Int { signed: false, bytes }
        }
        // nvcc calls it `double`, and gives it 16 bytes.
        Some(gimli::DW_ATE_float) if bytes > 8 && readable(entry).ends_with("double") => {
            Type::LongDouble
        }
        Some(gimli::DW_ATE_float) if bytes == 4 || bytes == 8 => Type::Float { bytes },
        _ => Type::Bytes { size: bytes, align: bytes.max(1), why: "Rust has no such number type" },
    }
}

/// The entry's name, which nvcc sometimes mangles.
pub(super) fn readable(entry: &Entry) -> String {
    declaration(entry.name.as_deref().unwrap_or(""))
}
