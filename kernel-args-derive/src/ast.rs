//! The parts of an item that the derives use.

use syn::{Data, DeriveInput, Error, Ident, Member, Path, Type};

use crate::attr::{self, FieldOptions, Repr};
use crate::terms::{FieldTerms, StructTerms};

#[derive(Clone, Copy, PartialEq)]
pub enum Derive {
    Args,
    Struct,
    Enum,
}

pub struct Item<'a> {
    pub derive: Derive,
    pub input: &'a DeriveInput,
    /// The path of the `kernel_args` crate.
    pub krate: Path,
    pub repr: Repr,
    pub terms: StructTerms,
    /// The fields that the kernel takes.
    pub fields: Vec<Field<'a>>,
    /// The fields that it does not.
    pub skipped: Vec<Field<'a>>,
    pub variants: Vec<&'a Ident>,
}

pub struct Field<'a> {
    pub member: Member,
    pub ty: &'a Type,
    pub read_only: bool,
    pub terms: FieldTerms,
}

impl<'a> Item<'a> {
    pub fn parse(derive: Derive, input: &'a DeriveInput, errors: &mut Vec<Error>) -> Self {
        let (mut fields, mut skipped, mut variants) = (Vec::new(), Vec::new(), Vec::new());
        let (krate, terms) = attr::item(derive, &input.attrs, errors);
        match &input.data {
            Data::Struct(data) if derive != Derive::Enum => {
                for (field, member) in data.fields.iter().zip(data.fields.members()) {
                    let FieldOptions { skip, read_only, terms } = attr::field(&field.attrs, errors);
                    let list = if skip { &mut skipped } else { &mut fields };
                    list.push(Field { member, ty: &field.ty, read_only, terms });
                }
            }
            Data::Enum(data) if derive == Derive::Enum => {
                for variant in &data.variants {
                    attr::none(&variant.attrs, errors);
                    variants.push(&variant.ident);
                }
            }
            _ => {}
        }
        let repr = Repr::parse(&input.attrs);
        Self { derive, input, krate, repr, terms, fields, skipped, variants }
    }

    pub fn all_fields(&self) -> impl Iterator<Item = &Field<'a>> {
        self.fields.iter().chain(&self.skipped)
    }
}
