//! The parts of the impls that list a contract. The library checks it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, Expr, Member, Result};

use crate::ast::{Field, Item};
use crate::expand::{as_param, indexed};
use crate::expr::{Lowered, Scope, no_field};
use crate::{bounds, spelling};

/// The methods that list the terms, and the bounds that they need.
pub struct Listing {
    pub methods: TokenStream,
    pub bounds: Vec<TokenStream>,
}

/// A term whose expression has an error is left out.
pub fn list(item: &Item, this: &TokenStream, errors: &mut Vec<Error>) -> Listing {
    let scope = Scope { item, is_launched: false, integers: Vec::new() };
    let mut lister = Lister { scope, errors };
    let geometry = item.terms.has_geometry().then(|| lister.geometry());
    lister.scope.is_launched = true;
    let contract = lister.contract(this);

    let krate = &item.krate;
    let is_parameter = |ty: &&syn::Type| {
        item.input.generics.type_params().any(|param| param.ident == spelling::name(ty))
    };
    let integers = lister.scope.integers.into_iter().filter(is_parameter);
    let buffers = item.fields.iter().filter(|it| it.terms.span.is_some()).map(|it| it.ty);
    let bounds = integers
        .map(|ty| quote!(#ty: #krate::__private::Integer))
        .chain(buffers.filter(is_parameter).map(|ty| quote!(#ty: #krate::__private::Buffer)));
    Listing { methods: quote!(#geometry #contract), bounds: bounds.collect() }
}

struct Lister<'i, 'e> {
    scope: Scope<'i>,
    errors: &'e mut Vec<Error>,
}

impl Lister<'_, '_> {
    fn geometry(&mut self) -> TokenStream {
        let Item { krate, terms, .. } = self.scope.item;
        let threads = self.size("threads", terms.threads.as_ref());
        let grid = self.sides("grid", terms.grid.as_deref());
        let block = self.sides("block", terms.block.as_deref());
        let shared_memory = self.size("shared_memory", terms.shared_memory.as_ref());
        quote! {
            #[inline(always)]
            fn __geometry(&self) -> #krate::__private::StatedGeometry {
                #krate::__private::StatedGeometry {
                    threads: #threads, grid: #grid, block: #block, shared_memory: #shared_memory,
                }
            }
        }
    }

    /// Conditions come first, since a length may have no value where they do not hold.
    fn contract(&mut self, this: &TokenStream) -> TokenStream {
        let item = self.scope.item;
        let (krate, name) = (&item.krate, item.input.ident.unraw().to_string());
        let checker = quote!(#krate::__private::Checker);
        let mut checks = TokenStream::new();
        for condition in &item.terms.requires {
            let condition = self.scope.condition(condition);
            let term = self.term("requires", condition);
            checks.extend(term.map(|term| quote!(__checker.requires(__at, #name, #term);)));
        }
        for (index, field) in indexed(item) {
            let (member, at) = (&field.member, quote!(__at + __layout.__offset(#index)));
            // A packed field may be misaligned, so it is copied before it is borrowed.
            let packed = item.repr.packed.is_some();
            checks.extend(match field.terms.span {
                Some(span) => {
                    let len = self.size("len", field.terms.len.as_ref());
                    let align = self.size("align", field.terms.align.as_ref());
                    let span = Span::call_site().located_at(span);
                    let mut member = quote!(#member).into_iter().next().expect("it is one token");
                    member.set_span(member.span().located_at(span));
                    let value = quote_spanned!(span=> &mut self.#member);
                    let pairs = field
                        .terms
                        .in_place
                        .iter()
                        .map(|other| self.in_place(&index, field, other));
                    let pairs: TokenStream = pairs.flatten().collect();
                    quote! {
                        let (__len, __align) = (#len, #align);
                        #pairs
                        __checker.buffer(#at, #value, __len, __align);
                    }
                }
                None => {
                    let value =
                        if packed { quote!({ self.#member }) } else { quote!(self.#member) };
                    let param = as_param(item, field);
                    // Left to inference, the checker would give a wrong type a second error.
                    quote!(#param::__contract::<__Checker>(&mut #value, #at, __checker);)
                }
            });
        }
        let has_terms = has_own_terms(item) || item.fields.iter().any(|it| it.terms.span.is_some());
        let extent = has_terms.then(|| {
            quote! {
                let #krate::__private::Extent { threads: __threads, grid: __grid, block: __block } =
                    __checker.extent();
            }
        });
        let inline = if has_terms { quote!(inline(always)) } else { quote!(inline) };
        quote! {
            #[#inline]
            fn __contract<__Checker: #checker>(
                &mut self,
                __at: ::core::primitive::usize,
                __checker: &mut __Checker,
            ) {
                let __layout = &<Self as #this>::LAYOUT;
                #extent
                #checks
            }
        }
    }

    /// The call that pairs the field at `index` with another.
    fn in_place(
        &mut self,
        index: &impl ToTokens,
        field: &Field,
        other: &Member,
    ) -> Option<TokenStream> {
        let (item, name) = (self.scope.item, spelling::member(other));
        let Some((other_index, found)) =
            indexed(item).find(|it| spelling::member(&it.1.member) == name)
        else {
            self.errors.push(no_field(item, other));
            return None;
        };
        let (own, found) = (&field.member, &found.member);
        Some(quote_spanned! {Span::call_site().located_at(other.span())=>
            __checker.in_place(
                (__at + __layout.__offset(#index), &self.#own),
                (__at + __layout.__offset(#other_index), &self.#found),
            );
        })
    }

    /// An `Option<Term>`.
    fn size(&mut self, key: &str, expr: Option<&Expr>) -> TokenStream {
        let size = expr.map(|expr| self.scope.size(expr));
        optional(size.and_then(|size| self.term(key, size)))
    }

    /// An `Option<Term<[Size; 3]>>`.
    fn sides(&mut self, key: &str, sides: Option<&[Expr]>) -> TokenStream {
        let krate = &self.scope.item.krate;
        let sides = sides.map(|sides| {
            let sides = sides.iter().map(|side| self.scope.size(side).map(|it| (it.code, it.text)));
            let (mut codes, texts): (Vec<_>, Vec<_>) = sides.collect::<Result<_>>()?;
            codes.resize(3, quote!(#krate::__private::Size::of(1u8, "1")));
            Ok(Lowered { code: quote!([#(#codes),*]), text: format!("[{}]", texts.join(", ")) })
        });
        optional(sides.and_then(|sides| self.term(key, sides)))
    }

    fn term(&mut self, key: &str, value: Result<Lowered>) -> Option<TokenStream> {
        let Lowered { code, text } = value.map_err(|error| self.errors.push(error)).ok()?;
        let (krate, text) = (&self.scope.item.krate, format!("{key} = {text}"));
        Some(quote!(#krate::__private::Term(#text, #code)))
    }
}

fn optional(value: Option<TokenStream>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}

fn has_own_terms(item: &Item) -> bool {
    item.terms.has_geometry() || !item.terms.requires.is_empty()
}

/// The calls that note the struct's own terms in its `Layout`.
pub fn note_on_layout(item: &Item) -> TokenStream {
    let is_marker = |field: &Field| match field.ty {
        syn::Type::Path(ty) => ty.path.segments.last().is_some_and(|it| it.ident == "PhantomData"),
        _ => false,
    };
    let (geometry, skipped) =
        (item.terms.has_whole_geometry(), !item.skipped.iter().all(is_marker));
    notes(item, [("GEOMETRY", geometry), ("OTHER", has_own_terms(item)), ("SKIPPED", skipped)])
}

/// The calls that note a field's terms in its `Type`.
pub fn note_on_type(item: &Item, Field { terms, .. }: &Field) -> TokenStream {
    let (len, other) = (terms.len.is_some(), terms.align.is_some() || !terms.in_place.is_empty());
    notes(item, [("LEN", len), ("RESTRICT", terms.restrict), ("OTHER", other)])
}

fn notes<const N: usize>(item: &Item, terms: [(&str, bool); N]) -> TokenStream {
    let krate = &item.krate;
    let stated = terms.into_iter().filter(|term| term.1).map(|term| format_ident!("{}", term.0));
    quote!(#(.__stating(#krate::__private::Terms::#stated))*)
}

/// A bound for each field of a struct with one layout, which holds if the contract covers it. It
/// needs `Covered` in scope as `__Covered`.
pub fn covered(item: &Item) -> impl Iterator<Item = TokenStream> {
    let (krate, ty) = (&item.krate, bounds::static_type(item));
    indexed(item).map(move |(index, field)| {
        let covers = quote!({
            let __layout = <#ty as #krate::KernelArgs>::LAYOUT;
            #krate::__private::covers(&__layout, #index)
        });
        // The compiler points at a bound that does not hold, and so at the field.
        let covered = quote_spanned!(field.ty.span()=> __Covered);
        quote!(for<'__any> #krate::__private::Covers<#covers>: #covered)
    })
}
