//! `#[kernel_args(...)]` and `#[repr(...)]`.

use proc_macro2::Span;
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Error, Ident, LitInt, Path, Result, parenthesized, parse_quote, token};

use crate::ast::Derive;
use crate::terms::{FieldTerms, StructTerms};

/// The item's `crate = path`, and the terms of its contract.
pub fn item(derive: Derive, attrs: &[Attribute], errors: &mut Vec<Error>) -> (Path, StructTerms) {
    let (mut krate, mut terms) = (None, StructTerms::default());
    options(attrs, errors, |meta| {
        if derive != Derive::Enum && terms.parse(&meta, derive == Derive::Args)? {
            return Ok(());
        }
        if !meta.path.is_ident("crate") {
            return Err(meta.error(match derive {
                Derive::Args => {
                    "expected `threads`, `grid`, `block`, `shared_memory`, `requires` or `crate`, \
                     the options of a parameter list"
                }
                Derive::Struct => "expected `requires` or `crate`, the options of a C struct",
                Derive::Enum => "expected `crate = path`, the only option of an enum",
            }));
        }
        let path = meta.value()?.call(Path::parse_mod_style).map_err(|error| {
            Error::new(error.span(), "expected a path without quotes, as in `crate = ::my_name`")
        })?;
        match krate.replace(path) {
            Some(_) => Err(meta.error("`crate` is given twice: remove one")),
            None => Ok(()),
        }
    });
    (krate.unwrap_or_else(|| parse_quote!(::kernel_args)), terms)
}

#[derive(Default)]
pub struct FieldOptions {
    pub skip: bool,
    pub read_only: bool,
    pub terms: FieldTerms,
}

/// A misspelt option counts as `skip`, to spare the field a second error.
pub fn field(attrs: &[Attribute], errors: &mut Vec<Error>) -> FieldOptions {
    let mut field = FieldOptions::default();
    options(attrs, errors, |meta| {
        let is = |name| {
            meta.path.is_ident(name) && (meta.input.is_empty() || meta.input.peek(token::Comma))
        };
        if is("skip") {
            field.skip = true;
        } else if is("read_only") {
            field.read_only = true;
        } else if !field.terms.parse(&meta)? {
            (field.skip, field.terms.span) = (true, None);
            let fix = "expected `len`, `align`, `restrict`, `in_place`, `read_only` or `skip`, the \
                       options of a field";
            return Err(meta.error(fix));
        }
        Ok(())
    });
    if let Some(span) = field.terms.span.filter(|_| field.skip) {
        errors.push(Error::new(span, "the kernel does not take a skipped field: remove this"));
    }
    field
}

/// Refuses any option on a variant.
pub fn none(attrs: &[Attribute], errors: &mut Vec<Error>) {
    options(attrs, errors, |meta| Err(meta.error("a variant takes no options: remove this")));
}

fn options(
    attrs: &[Attribute],
    errors: &mut Vec<Error>,
    mut option: impl FnMut(ParseNestedMeta) -> Result<()>,
) {
    let ours = attrs.iter().filter(|attr| attr.path().is_ident("kernel_args"));
    errors.extend(ours.filter_map(|attr| attr.parse_nested_meta(&mut option).err()));
}

#[derive(Default)]
pub struct Repr {
    /// `C` or `transparent`: the host lays the fields out as the device does.
    pub c: bool,
    pub packed: Option<(usize, Span)>,
    pub align: Option<usize>,
    pub integer: Option<Ident>,
}

impl Repr {
    pub fn parse(attrs: &[Attribute]) -> Self {
        let mut repr = Self::default();
        for attr in attrs.iter().filter(|attr| attr.path().is_ident("repr")) {
            // The compiler reports a malformed `repr` itself.
            let _ = attr.parse_nested_meta(|meta| repr.add(&meta));
        }
        repr
    }

    fn add(&mut self, meta: &ParseNestedMeta) -> Result<()> {
        let name = meta.path.require_ident()?;
        let mut bytes = 1;
        if meta.input.peek(token::Paren) {
            let content;
            parenthesized!(content in meta.input);
            bytes = content.parse::<LitInt>()?.base10_parse::<usize>()?.max(1);
        }
        match name.to_string().as_str() {
            "C" | "transparent" => self.c = true,
            "packed" => self.packed = Some((bytes, name.span())),
            "align" => self.align = self.align.max(Some(bytes)),
            other if other.starts_with(['i', 'u']) => self.integer = Some(name.clone()),
            _ => {}
        }
        Ok(())
    }
}
