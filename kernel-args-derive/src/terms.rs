//! The options that state a contract, as they are written.

use proc_macro2::Span;
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprLit, Lit, Member, Result, Token, bracketed, token};

use crate::expr::GRAMMAR;

/// The options of a struct.
#[derive(Default)]
pub struct StructTerms {
    pub threads: Option<Expr>,
    pub grid: Option<Vec<Expr>>,
    pub block: Option<Vec<Expr>>,
    pub shared_memory: Option<Expr>,
    pub requires: Vec<Expr>,
}

impl StructTerms {
    /// Takes the option if it is a term, and says whether it was.
    pub fn parse(&mut self, meta: &ParseNestedMeta, is_list: bool) -> Result<bool> {
        match key(meta).as_str() {
            "requires" => self.requires.push(expression(meta.value()?)?),
            "threads" | "grid" | "block" | "shared_memory" if !is_list => {
                return Err(meta.error("the geometry goes on the struct that derives `KernelArgs`"));
            }
            "threads" => once(meta, &mut self.threads, expression)?,
            "grid" => once(meta, &mut self.grid, sides)?,
            "block" => once(meta, &mut self.block, sides)?,
            "shared_memory" => once(meta, &mut self.shared_memory, expression)?,
            _ => return Ok(false),
        }
        if self.threads.is_some() && self.grid.take().is_some() {
            let fix = "`threads` and `grid` both state the grid: remove one";
            return Err(Error::new_spanned(&meta.path, fix));
        }
        if self.threads.is_some() && self.block.take_if(|sides| sides.len() > 1).is_some() {
            let fix = "`threads` lie along x: give `block` one side, or state a `grid`";
            return Err(Error::new_spanned(&meta.path, fix));
        }
        Ok(true)
    }

    pub fn has_whole_geometry(&self) -> bool {
        self.threads.is_some() || (self.grid.is_some() && self.block.is_some())
    }

    pub fn has_geometry(&self) -> bool {
        let Self { threads, grid, block, shared_memory, .. } = self;
        threads.is_some() || grid.is_some() || block.is_some() || shared_memory.is_some()
    }
}

/// The options of a pointer field.
#[derive(Default)]
pub struct FieldTerms {
    pub len: Option<Expr>,
    pub align: Option<Expr>,
    pub restrict: bool,
    /// The fields that it may be the same buffer as.
    pub in_place: Vec<Member>,
    /// Where the first of them is.
    pub span: Option<Span>,
}

impl FieldTerms {
    /// Takes the option if it is a term, and says whether it was.
    pub fn parse(&mut self, meta: &ParseNestedMeta) -> Result<bool> {
        match key(meta).as_str() {
            "len" => once(meta, &mut self.len, expression)?,
            "align" => once(meta, &mut self.align, alignment)?,
            "in_place" => self.in_place.push(meta.value()?.parse()?),
            "restrict" => self.restrict = true,
            _ => return Ok(false),
        }
        self.span.get_or_insert(meta.path.span());
        Ok(true)
    }
}

fn key(meta: &ParseNestedMeta) -> String {
    meta.path.get_ident().map(ToString::to_string).unwrap_or_default()
}

fn once<T>(
    meta: &ParseNestedMeta,
    slot: &mut Option<T>,
    parse: fn(ParseStream) -> Result<T>,
) -> Result<()> {
    if slot.is_some() {
        return Err(meta.error(format_args!("`{}` is given twice: remove one", key(meta))));
    }
    *slot = Some(parse(meta.value()?)?);
    Ok(())
}

fn expression(input: ParseStream) -> Result<Expr> {
    let span = input.span();
    Expr::parse(input).map_err(|_| Error::new(span, GRAMMAR))
}

fn alignment(input: ParseStream) -> Result<Expr> {
    match expression(input)? {
        Expr::Lit(ExprLit { lit: Lit::Int(int), .. })
            if !int.base10_parse::<u64>()?.is_power_of_two() =>
        {
            Err(Error::new_spanned(int, "an alignment is a power of two, in bytes"))
        }
        expr => Ok(expr),
    }
}

fn sides(input: ParseStream) -> Result<Vec<Expr>> {
    let error = Error::new(input.span(), "expected one to three sides, as in `[16, 16]`");
    if !input.peek(token::Bracket) {
        return Err(error);
    }
    let content;
    bracketed!(content in input);
    let sides = Vec::from_iter(content.parse_terminated(expression, Token![,])?);
    if (1..=3).contains(&sides.len()) { Ok(sides) } else { Err(error) }
}
