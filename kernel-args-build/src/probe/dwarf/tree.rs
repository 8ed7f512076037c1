//! DWARF as a plain tree.

use std::collections::HashMap;
use std::ops::Index;

use gimli::{AttributeValue, DwAte, DwTag, EndianSlice, LittleEndian, Operation};

/// `DW_DEFAULTED_in_class`.
const DEFAULTED_IN_CLASS: usize = 1;

/// An entry's offset in `.debug_info`.
pub(in crate::probe) type Id = usize;

pub(in crate::probe) type Sections<'b> = gimli::Dwarf<EndianSlice<'b, LittleEndian>>;

pub(in crate::probe) struct Entry {
    pub id: Id,
    pub parent: Option<Id>,
    pub tag: DwTag,
    pub name: Option<String>,
    pub symbol: Option<String>,
    pub ty: Option<Id>,
    pub size: usize,
    pub encoding: Option<DwAte>,
    /// A member's offset, an enumerator's value or the length of an array's dimension. `None`
    /// if the entry has none, or one in a form that is not known here.
    pub number: Option<i128>,
    pub is_bit_field: bool,
    /// One that the source states.
    pub align: Option<usize>,
    /// The declaration of a definition, which has what this entry leaves out.
    pub declared_at: Option<Id>,
    /// An index among the unit's files.
    pub file: Option<usize>,
    pub line: Option<usize>,
    pub is_external: bool,
    /// Whether it is not the function's definition, but a declaration or a compiled copy of it.
    pub is_declaration: bool,
    /// Whether the compiler has written the body of this member function.
    pub is_implicit: bool,
    /// Whether a struct is passed as C would pass it, which only Clang records.
    pub is_by_value: Option<bool>,
    children: Vec<Id>,
}

#[derive(Default)]
pub(in crate::probe) struct Tree {
    entries: HashMap<Id, Entry>,
    /// Every function, in order.
    pub functions: Vec<Id>,
}

impl Tree {
    pub fn parse(sections: &Sections) -> gimli::Result<Self> {
        let mut tree = Self::default();
        let Some(unit) = sections.units().next()? else {
            return Ok(tree);
        };
        let abbreviations = unit.abbreviations(&sections.debug_abbrev)?;
        let mut cursor = unit.entries(&abbreviations);
        let mut ancestors: Vec<Id> = Vec::new();
        while let Some(die) = cursor.next_dfs()? {
            let text = |name| {
                let text = sections.attr_line_string(die.attr_value(name)?).ok()?;
                Some(text.to_string_lossy().into_owned())
            };
            let has = |name| die.attr(name).is_some();
            let index = |name| Some(die.attr(name)?.udata_value()? as usize);
            let number = |name| match die.attr_value(name)? {
                AttributeValue::Sdata(number) => Some(number.into()),
                AttributeValue::UnitRef(offset) => Some(offset.0 as i128),
                AttributeValue::Exprloc(mut expression) => {
                    match Operation::parse(&mut expression.0, unit.encoding()).ok()? {
                        Operation::PlusConstant { value } if expression.0.is_empty() => {
                            Some(value.into())
                        }
                        _ => None,
                    }
                }
                other => other.udata_value().map(i128::from),
            };
            let numbers =
                [gimli::DW_AT_data_member_location, gimli::DW_AT_const_value, gimli::DW_AT_count];
            let id = die.offset().0;
            ancestors.truncate(die.depth() as usize);
            let entry = Entry {
                id,
                parent: ancestors.last().copied(),
                tag: match die.tag() {
                    // A static member.
                    gimli::DW_TAG_member if has(gimli::DW_AT_declaration) => gimli::DW_TAG_variable,
                    gimli::DW_TAG_array_type if has(gimli::DW_AT_GNU_vector) => {
                        gimli::DW_TAG_unspecified_type
                    }
                    tag => tag,
                },
                name: text(gimli::DW_AT_name),
                symbol: text(gimli::DW_AT_MIPS_linkage_name)
                    .or_else(|| text(gimli::DW_AT_linkage_name)),
                ty: number(gimli::DW_AT_type).map(|offset| offset as Id),
                size: number(gimli::DW_AT_byte_size).unwrap_or(0) as usize,
                encoding: match die.attr_value(gimli::DW_AT_encoding) {
                    Some(AttributeValue::Encoding(encoding)) => Some(encoding),
                    _ => None,
                },
                number: (numbers.into_iter().find_map(number))
                    .or_else(|| Some(number(gimli::DW_AT_upper_bound)? + 1)),
                is_bit_field: number(gimli::DW_AT_bit_size).is_some(),
                align: index(gimli::DW_AT_alignment),
                declared_at: number(gimli::DW_AT_specification).map(|offset| offset as Id),
                file: index(gimli::DW_AT_decl_file),
                line: index(gimli::DW_AT_decl_line),
                is_external: has(gimli::DW_AT_external),
                is_declaration: has(gimli::DW_AT_declaration) || has(gimli::DW_AT_abstract_origin),
                is_implicit: has(gimli::DW_AT_artificial)
                    || index(gimli::DW_AT_defaulted) == Some(DEFAULTED_IN_CLASS),
                is_by_value: index(gimli::DW_AT_calling_convention)
                    .map(|it| it != usize::from(gimli::DW_CC_pass_by_reference.0)),
                children: Vec::new(),
            };
            // In PTX, a name in a string table would be lost, since labels are not resolved.
            if let Some(name) = die.attr(gimli::DW_AT_name).filter(|_| entry.name.is_none()) {
                return Err(gimli::Error::UnknownForm(name.form()));
            }
            if let Some(parent) = ancestors.last().and_then(|parent| tree.entries.get_mut(parent)) {
                parent.children.push(id);
            }
            ancestors.push(id);
            if entry.tag == gimli::DW_TAG_subprogram {
                tree.functions.push(id);
            }
            tree.entries.insert(id, entry);
        }
        let mut references =
            tree.entries.values().flat_map(|entry| [entry.ty, entry.declared_at]).flatten();
        match references.find(|id| !tree.entries.contains_key(id)) {
            Some(id) => Err(gimli::Error::NoEntryAtGivenOffset(id as u64)),
            None => Ok(tree),
        }
    }

    pub fn children(&self, id: Id, tag: DwTag) -> impl DoubleEndedIterator<Item = &Entry> {
        self.all_children(id).filter(move |child| child.tag == tag)
    }

    pub fn all_children(&self, id: Id) -> impl DoubleEndedIterator<Item = &Entry> {
        self[id].children.iter().map(|&child| &self[child])
    }

    /// `id`, and then what each typedef and qualifier stands for.
    pub fn aliases(&self, id: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(id), |&id| match self[id].tag {
            gimli::DW_TAG_typedef
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type => self[id].ty,
            _ => None,
        })
    }

    /// The type without typedefs and qualifiers.
    pub fn bare(&self, id: Id) -> Id {
        self.aliases(id).last().unwrap_or(id)
    }

    /// The entry that declares this one, which may be itself.
    pub fn declaration(&self, id: Id) -> &Entry {
        &self[self[id].declared_at.unwrap_or(id)]
    }

    /// What the type holds or points to, under any arrays and pointers.
    pub fn target(&self, id: Id) -> Id {
        let id = self.bare(id);
        let is_layer = self[id].is_pointer() || self[id].tag == gimli::DW_TAG_array_type;
        self[id].ty.filter(|_| is_layer).map_or(id, |inner| self.target(inner))
    }
}

impl Index<Id> for Tree {
    type Output = Entry;

    fn index(&self, id: Id) -> &Entry {
        &self.entries[&id]
    }
}

impl Entry {
    /// Whether it is a struct, a union or an enum.
    pub fn is_definition(&self) -> bool {
        matches!(
            self.tag,
            gimli::DW_TAG_structure_type
                | gimli::DW_TAG_class_type
                | gimli::DW_TAG_union_type
                | gimli::DW_TAG_enumeration_type
        )
    }

    pub fn is_reference(&self) -> bool {
        self.is_pointer() && self.tag != gimli::DW_TAG_pointer_type
    }

    /// Whether it is a pointer or a reference.
    pub fn is_pointer(&self) -> bool {
        use gimli::{DW_TAG_pointer_type, DW_TAG_reference_type, DW_TAG_rvalue_reference_type};
        [DW_TAG_pointer_type, DW_TAG_reference_type, DW_TAG_rvalue_reference_type]
            .contains(&self.tag)
    }

    /// Whether it is a part of its parent's bytes: a data member or a base class.
    pub fn is_member(&self) -> bool {
        self.tag == gimli::DW_TAG_member || self.tag == gimli::DW_TAG_inheritance
    }

    pub fn is_virtual_table(&self) -> bool {
        let starts = ["__vptr", "_vptr.", "_vptr$"];
        self.name.as_ref().is_some_and(|name| starts.iter().any(|start| name.starts_with(start)))
    }

    /// Before 13.5, nvcc writes a base class as a member named `__b_<mangled name>`, or with
    /// `__v_` if it is virtual.
    pub fn is_base(&self) -> bool {
        self.tag == gimli::DW_TAG_inheritance
            || self
                .name
                .as_ref()
                .is_some_and(|name| name.starts_with("__b_") || name.starts_with("__v_"))
    }
}
