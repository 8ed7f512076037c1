//! The where clauses that the impls need beyond the item's own.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;
use syn::{GenericParam, Generics, Ident, Lifetime, Type, TypeParam, TypeParamBound, TypePath};

use crate::ast::{Derive, Item};
use crate::spelling::{has_path, hint, mentions};

/// What makes each generic field a parameter. Other fields get no bound: it would move their
/// errors from the struct to its uses.
pub fn for_fields(item: &Item) -> Vec<TokenStream> {
    let (krate, generics) = (&item.krate, &item.input.generics);
    let copy = item.repr.packed.map(|_| quote!(+ ::core::marker::Copy));
    let mut bounds = Vec::new();
    for ty in item.fields.iter().map(|field| field.ty) {
        if is_settled(generics, ty) || is_recursive(&item.input.ident, ty) {
            continue;
        }
        if hint(ty).is_some() {
            let params = type_params_in(generics, ty);
            bounds.extend(params.map(|param| quote!(#param: #krate::KernelParam #copy)));
        } else {
            let ty = for_all_lifetimes(ty);
            bounds.push(quote!(#ty: #krate::KernelParam #copy));
        }
    }
    if item.derive == Derive::Args {
        bounds.extend(borrowed_params(item).map(|param| quote!(#param: 'static)));
    }
    bounds
}

/// What makes a `repr(C)` struct an `Element`. With a binder, a bound that does not hold disables
/// the impl and is no error.
pub fn for_element(item: &Item) -> impl Iterator<Item = TokenStream> {
    item.fields.iter().map(|field| {
        let (krate, ty) = (&item.krate, field.ty);
        quote!(for<'__any> #ty: #krate::Element)
    })
}

/// The item's type with every lifetime set to `'static`.
pub fn static_type(item: &Item) -> TokenStream {
    let name = &item.input.ident;
    let arguments = item.input.generics.params.iter().map(|param| match param {
        GenericParam::Lifetime(_) => quote!('static),
        GenericParam::Type(param) => param.ident.to_token_stream(),
        GenericParam::Const(param) => param.ident.to_token_stream(),
    });
    quote!(#name<#(#arguments),*>)
}

/// Whether `ty` depends on no type parameter but those that the user declared as `Element`s.
/// Leaving such a field unbounded lets generic structs point to each other.
fn is_settled(generics: &Generics, ty: &Type) -> bool {
    let is_element = |bound: &TypeParamBound| {
        matches!(bound, TypeParamBound::Trait(bound)
            if bound.path.segments.last().is_some_and(|last| last.ident == "Element"))
    };
    let settled = |param: &TypeParam| param.bounds.iter().any(is_element);
    let is_open = |path: &TypePath| {
        let param = generics.type_params().find(|param| path.path.segments[0].ident == param.ident);
        path.qself.is_some() || param.is_some_and(|p| path.path.segments.len() > 1 || !settled(p))
    };
    type_params_in(generics, ty).next().is_none()
        || !(matches!(ty, Type::Macro(_)) || has_path(ty, is_open))
}

/// Whether `ty` refers to the item itself, which would make a bound on it circular.
fn is_recursive(name: &Ident, ty: &Type) -> bool {
    has_path(ty, |ty| {
        let first = &ty.path.segments[0].ident;
        ty.qself.is_none() && (first == name || first == "Self")
    })
}

fn type_params_in<'a>(
    generics: &'a Generics,
    tokens: &impl ToTokens,
) -> impl Iterator<Item = &'a Ident> {
    let params = generics.type_params().map(|TypeParam { ident, .. }| ident);
    params.filter(move |param| mentions(tokens, &|ident| ident == *param))
}

/// The type parameters that may have to outlive a lifetime, and so `'static` in `Static`. The
/// others stay free to hold borrows of their own.
fn borrowed_params<'a>(item: &Item<'a>) -> impl Iterator<Item = &'a Ident> {
    let generics = &item.input.generics;
    let fields = item.all_fields().map(|field| field.ty.to_token_stream());
    let inline = generics.type_params().map(ToTokens::to_token_stream);
    let clauses = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let is_lifetime = |ident: &Ident| generics.lifetimes().any(|l| l.lifetime.ident == *ident);
    let borrows = fields.chain(inline).chain(clauses.map(ToTokens::to_token_stream));
    let borrows: TokenStream = borrows.filter(|tokens| mentions(tokens, &is_lifetime)).collect();
    type_params_in(generics, &borrows).collect::<Vec<_>>().into_iter()
}

/// `for<'__0> In<'__0, T>` for `In<'a, T>`. The compiler cannot choose between bounds that differ
/// only in a lifetime, and `Static` needs the bound for `'static` too.
fn for_all_lifetimes(ty: &Type) -> TokenStream {
    struct Fresh(Vec<Lifetime>);

    impl VisitMut for Fresh {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            *lifetime = Lifetime::new(&format!("'__{}", self.0.len()), lifetime.span());
            self.0.push(lifetime.clone());
        }
    }

    let (mut ty, mut fresh) = (ty.clone(), Fresh(Vec::new()));
    fresh.visit_type_mut(&mut ty);
    let lifetimes = fresh.0;
    quote!(for<#(#lifetimes),*> #ty)
}
