//! Turns a report's entries into C types, for just the kernels that are asked for.

use std::collections::{HashMap, HashSet};

use kernel_args::__build::declaration;

use super::dwarf::{Entry, Id};
use super::report::Report;
use crate::c::{Definition, Definitions, Member, Origins, Param, Shape, Type};
use crate::error::{Result, bail};
use crate::spelling::unqualified;

const UNKNOWN_FORM: &str = "nvcc describes part of it in a way that is not known here";
const HOST_LAMBDA: &str =
    "it is a `__host__ __device__` lambda, which holds a pointer to its host form";
const SMALLEST_HOLE: usize = 4;

pub(crate) struct Reader<'r> {
    report: &'r Report,
    names: HashMap<Id, String>,
    /// By qualified name, since a type can have several entries.
    known: HashMap<&'r str, String>,
    taken: HashSet<String>,
    /// What pointers lead to. It waits until the struct that holds the pointer is complete.
    pending: Vec<Id>,
    pub definitions: Definitions,
    /// The kernel at hand.
    kernel: String,
    pub origins: Origins,
}

impl<'r> Reader<'r> {
    pub fn new(report: &'r Report) -> Self {
        let (names, known, taken, pending, definitions, kernel, origins) = Default::default();
        Self { report, names, known, taken, pending, definitions, kernel, origins }
    }

    /// The kernel's parameters, or `None` if this architecture lacks it.
    pub fn params(&mut self, symbol: &str) -> Result<Option<Vec<Param>>> {
        let Some(kernel) = self.report.kernels.iter().find(|kernel| kernel.symbol == symbol) else {
            return Ok(None);
        };
        self.kernel = declaration(symbol);
        let mut params = Vec::new();
        for (index, param) in kernel.params.iter().enumerate() {
            let (size, align) = param.extent;
            let bytes = |why| Type::Bytes { size, align, why };
            let context = param.listed.name.clone().unwrap_or_else(|| format!("arg{index}"));
            let mut ty = match param.ty {
                Some(id) => self.value(id, &context),
                None => bytes("nvcc gives no details of its type"),
            };
            while let Some(id) = self.pending.pop() {
                self.define(id);
            }
            if ty.find(&self.definitions, |ty| *ty == Type::LongDouble).is_some() {
                bail!(
                    "parameter `{context}` uses `long double`, which nvcc lays out in two ways \
                     that contradict each other: use `double`"
                );
            }
            if ty.find(&self.definitions, |ty| *ty == Type::Unknown).is_some() {
                bail!(
                    "parameter `{context}` uses a type that nvcc describes in a way that is not \
                     known here: use an older nvcc, or select the other kernels"
                );
            }
            if let Type::Defined(name) = ty.without_aliases()
                && let Some(definition) = self.definitions.get_mut(name)
                && !definition.measured
            {
                (definition.align, definition.measured) = (align, true);
            }
            if size % align != 0 {
                bail!(
                    "parameter `{context}` has size {size} and alignment {align}, which no Rust \
                     type has: move `aligned` from the typedef to the struct"
                );
            }
            if ty.extent(&self.definitions) != param.extent {
                ty = bytes("it is passed with another size or alignment than its type has");
            }
            let spelling = Some(param.listed.spelling.clone());
            params.push(Param { name: param.listed.name.clone(), spelling, ty, unknown: None });
        }
        Ok(Some(params))
    }

    /// A variable's type, if this architecture has it and Rust can mirror it.
    pub fn variable(&mut self, symbol: &str) -> Option<Type> {
        self.kernel = declaration(symbol);
        let ty = self.value(*self.report.variables.get(symbol)?, &declaration(symbol));
        while let Some(id) = self.pending.pop() {
            self.define(id);
        }
        let is_unusable = |ty: &Type| matches!(ty, Type::LongDouble | Type::Unknown);
        ty.find(&self.definitions, is_unusable).is_none().then_some(ty)
    }

    /// A type that is held by value, so its size must be known at once.
    fn value(&mut self, id: Id, context: &str) -> Type {
        let tree = &self.report.tree;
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
        let tree = &self.report.tree;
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
        self.report.tree.aliases(id).map(|id| &self.report.tree[id]).any(|entry| match entry.tag {
            gimli::DW_TAG_array_type => entry.ty.is_some_and(|item| self.is_const(item)),
            tag => tag == gimli::DW_TAG_const_type,
        })
    }

    fn name(&mut self, id: Id, context: &str) -> String {
        if let Some(name) = self.names.get(&id) {
            return name.clone();
        }
        let qualified =
            self.report.answers.facts.get(&id).and_then(|facts| facts.qualified_name.as_deref());
        if let Some(name) = qualified.and_then(|qualified| self.known.get(qualified)) {
            self.names.insert(id, name.clone());
            return name.clone();
        }
        let mut name = qualified.map_or_else(|| readable(&self.report.tree[id]), String::from);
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

    fn define(&mut self, id: Id) {
        let name = self.names[&id].clone();
        if self.definitions.contains_key(&name) {
            return;
        }
        let facts = self.report.answers.facts.get(&id);
        let id = facts.map_or(id, |facts| facts.entry);
        let entry = &self.report.tree[id];
        let mut members = Vec::new();
        let mut flaw = self.add_members(id, 0, &name, &mut members);
        if self.report.is_from_unknown_nvcc
            && facts.is_some_and(|facts| self.has_hole(&members, entry.size, facts.align))
        {
            flaw = flaw.or(Some("nvcc's debug information does not account for all of its bytes"));
        }
        let shape = match (entry.tag, flaw) {
            _ if entry.size == 0 => Shape::Incomplete,
            (gimli::DW_TAG_enumeration_type, _) => {
                self.enumeration(id).unwrap_or(Shape::Opaque(UNKNOWN_FORM))
            }
            (gimli::DW_TAG_union_type, _) => Shape::Opaque("it is a union"),
            (_, Some(why)) => Shape::Opaque(why),
            (_, None) => Shape::Struct,
        };
        let natural = match shape {
            Shape::Enum { .. } => entry.size,
            _ => Member::largest_alignment(&members, &self.definitions)
                .min(1 << entry.size.max(1).trailing_zeros()),
        };
        let align = facts.map_or(natural, |facts| facts.align);
        let definition =
            Definition { size: entry.size, align, measured: facts.is_some(), shape, members };
        self.definitions.insert(name, definition);
    }

    /// Adds the members of `id`, which sits at `start`. Returns why Rust cannot mirror them.
    fn add_members(
        &mut self,
        id: Id,
        start: usize,
        owner: &str,
        members: &mut Vec<Member>,
    ) -> Option<&'static str> {
        let tree = &self.report.tree;
        let (mut flaw, mut end, mut base_end) = (None, start, start);
        let is_union = tree[id].tag == gimli::DW_TAG_union_type;
        for member in tree.all_children(id).filter(|child| !takes_no_room(child)) {
            let offset = member.number.or(is_union.then_some(0));
            let (true, Some(ty), Some(offset)) = (member.is_member(), member.ty, offset) else {
                flaw = flaw.or(Some(UNKNOWN_FORM));
                continue;
            };
            let (inner, offset) = (&tree[tree.bare(ty)], start + offset as usize);
            if member.name.is_none() && inner.is_pointer() {
                flaw = Some(HOST_LAMBDA);
            } else if member.is_bit_field || (member.name.is_none() && !inner.is_definition()) {
                flaw = Some("it has bit-fields");
            } else if member.name.as_deref() == Some("__vptr") {
                flaw = Some("it has a virtual table");
            } else if offset < end {
                flaw = flaw.or(Some("its members overlap"));
            } else if offset < base_end {
                flaw = flaw.or(Some("it reuses the tail padding of a base"));
            }
            if member.is_base()
                || (member.name.is_none() && inner.tag == gimli::DW_TAG_structure_type)
            {
                let first = members.len();
                flaw = flaw.or(self.add_members(tree.bare(ty), offset, owner, members));
                // A base whose tail may be reused has an entry of its own, with an unpadded size.
                if first < members.len() {
                    let align = Member::largest_alignment(&members[first..], &self.definitions);
                    base_end = offset + inner.size.next_multiple_of(align);
                }
                continue;
            }
            let context = format!("{owner}.{}", member.name.as_deref().unwrap_or("anonymous"));
            let ty = self.value(ty, &context);
            end = offset + ty.extent(&self.definitions).0;
            // A flexible array takes no room.
            if end > offset || ty.is_unknown() {
                members.push(Member { name: member.name.clone(), offset, ty });
            }
        }
        flaw
    }

    /// Whether the members leave a gap that no alignment explains. The known releases of nvcc
    /// leave out only empty bases, so there such a gap is padding.
    fn has_hole(&self, members: &[Member], size: usize, align: usize) -> bool {
        let ends = members.iter().map(|m| m.offset + m.ty.extent(&self.definitions).0);
        let starts = members.iter().map(|member| member.offset).chain([size]);
        let mut gaps = [0].into_iter().chain(ends).zip(starts);
        !members.is_empty()
            && gaps.any(|(end, next)| {
                next >= end + SMALLEST_HOLE && next > end.next_multiple_of(align)
            })
    }

    fn enumeration(&self, id: Id) -> Option<Shape> {
        let tree = &self.report.tree;
        let enumerators = || tree.children(id, gimli::DW_TAG_enumerator);
        let any_negative =
            || enumerators().any(|enumerator| enumerator.number.is_some_and(i128::is_negative));
        let signed =
            self.report.answers.facts.get(&id).map_or_else(any_negative, |facts| facts.signed);
        // The sign of a value's encoding is not that of the enum.
        let unused = 128usize.saturating_sub(8 * tree[id].size);
        let values = enumerators().map(|enumerator| {
            let high = enumerator.number? << unused;
            let value = if signed {
                high >> unused
            } else {
                (high.cast_unsigned() >> unused).cast_signed()
            };
            Some((unqualified(&readable(enumerator)).to_owned(), value))
        });
        Some(Shape::Enum { signed, values: values.collect::<Option<_>>()? })
    }
}

/// Whether a struct's or an enum's child is known to say nothing about its bytes.
fn takes_no_room(child: &Entry) -> bool {
    let tags = [
        gimli::DW_TAG_enumerator,
        gimli::DW_TAG_subprogram,
        gimli::DW_TAG_template_type_parameter,
        gimli::DW_TAG_template_value_parameter,
        gimli::DW_TAG_typedef,
        gimli::DW_TAG_variable,
    ];
    child.is_definition() || tags.contains(&child.tag)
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
fn readable(entry: &Entry) -> String {
    declaration(entry.name.as_deref().unwrap_or(""))
}
