//! The impls.
//!
//! SAFETY (of `KernelArgs` and `KernelParam`): the layout, the writes, the reported pointers and
//! the terms all come from one list of fields, and `Static` differs from the item in lifetimes
//! only.

use proc_macro2::{Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, GenericParam};

use crate::ast::{Derive, Field, Item};
use crate::contract::{self, Listing};
use crate::{bounds, spelling};

pub fn expand(item: &Item, errors: &mut Vec<Error>) -> TokenStream {
    let impls = match item.derive {
        Derive::Args => kernel_args(item, errors),
        Derive::Struct => kernel_struct(item, errors),
        Derive::Enum => kernel_enum(item),
    };
    quote! {
        #[allow(deprecated)]
        const _: () = { #impls };
    }
}

fn kernel_args(item: &Item, errors: &mut Vec<Error>) -> TokenStream {
    let krate = &item.krate;
    let this = quote!(#krate::KernelArgs);
    let Listing { methods, mut bounds } = contract::list(item, &this, errors);
    bounds.extend(bounds::for_fields(item));
    let complete = item.terms.has_whole_geometry().then(|| complete(item, &bounds));
    let header = header(item, &this, &bounds);
    let (layout, write, visits) = (layout(item), write(item, &this), visits(item, None));
    let static_type = bounds::static_type(item);
    let checks = eager_checks(item, &this);
    quote! {
        #[automatically_derived]
        unsafe #header {
            #layout
            type Static = #static_type;
            #write

            #[inline]
            fn __pointers<'__s>(&'__s mut self, __found: &mut #krate::__private::Found<'_, '__s>) {
                let __layout = &<Self as #this>::LAYOUT;
                #visits
            }

            #methods
        }
        #complete
        #checks
    }
}

/// A `Contract` impl that applies if every field is covered. `trust` judges a generic item.
fn complete(item: &Item, bounds: &[TokenStream]) -> TokenStream {
    let krate = &item.krate;
    let bounds = if is_generic(item) { bounds.to_vec() } else { contract::covered(item).collect() };
    let header = header(item, &quote!(#krate::Contract), &bounds);
    quote! {
        #[allow(unused_imports)]
        use #krate::__private::Covered as __Covered;

        #header {}
    }
}

fn kernel_struct(item: &Item, errors: &mut Vec<Error>) -> TokenStream {
    let krate = &item.krate;
    let this = quote!(#krate::KernelStruct);
    let Listing { methods, mut bounds } = contract::list(item, &this, errors);
    bounds.extend(bounds::for_fields(item));
    let struct_header = header(item, &this, &bounds);
    let param_header = header(item, &quote!(#krate::KernelParam), &bounds);
    let (layout, write) = (layout(item), write(item, &this));
    let params = item.fields.iter().map(|field| as_param(item, field));
    // The fields of a packed struct are `Copy`, which no pointer argument is.
    let visits = item.repr.packed.is_none().then(|| visits(item, Some(quote!(__at+))));
    let checks = eager_checks(item, &this);
    // SAFETY (of the impl): `repr(C)` places elements as the device does, and each can be zero.
    let plain = item.repr.c && item.skipped.is_empty();
    let element = (plain && item.input.generics.lifetimes().next().is_none())
        .then(|| element(item, bounds::for_element(item)));
    quote! {
        #[automatically_derived]
        #struct_header {
            #layout
        }

        #[automatically_derived]
        unsafe #param_header {
            const __KIND: #krate::__private::Kind = #krate::__private::Kind::Struct;
            const __TYPE: #krate::__private::Type = <Self as #this>::LAYOUT.__type();
            const __DEEP: #krate::__private::Type = <Self as #this>::LAYOUT.__deep(
                &#krate::__private::deepen(<Self as #this>::LAYOUT.params(), [#(#params::__DEEP),*]),
            );
            #write

            #[inline]
            fn __pointers<'__s>(
                &'__s mut self,
                __at: ::core::primitive::usize,
                __found: &mut #krate::__private::Found<'_, '__s>,
            ) {
                let __layout = &<Self as #this>::LAYOUT;
                #visits
            }

            #methods
        }
        #element
        #checks
    }
}

fn kernel_enum(item: &Item) -> TokenStream {
    let Item { krate, variants, .. } = item;
    let name = &item.input.ident;
    let integer = item.repr.integer.clone().unwrap_or_else(|| format_ident!("i32"));
    let integer = quote!(::core::primitive::#integer);
    let header = header(item, &quote!(#krate::KernelParam), &[]);
    // Only an enum that has an error already is left without variants.
    let write = (!variants.is_empty()).then(|| {
        quote! {
            let __value = match self { #(Self::#variants => Self::#variants as #integer,)* };
            #krate::KernelParam::__write(&__value, __out);
        }
    });
    // SAFETY (of the impl): The enum is laid out as its integer, and the bound finds a zero
    // variant.
    let has_zero = quote! {
        for<'__any> #krate::__private::Holds<{
            #krate::__private::any(&[#(#name::#variants as #integer == 0),*])
        }>: #krate::__private::True
    };
    let element = element(item, [has_zero].into_iter());
    quote! {
        #[automatically_derived]
        unsafe #header {
            const __KIND: #krate::__private::Kind =
                #krate::__private::Kind::Enum { bytes: ::core::mem::size_of::<#integer>() as _ };
            const __TYPE: #krate::__private::Type =
                #krate::__private::Type::plain::<#integer>(<Self as #krate::KernelParam>::__KIND);

            #[inline]
            fn __write(&self, __out: &mut [::core::primitive::u8]) {
                #write
            }
        }
        #element
    }
}

/// `impl Trait for Item where ...`, with the item's own generics and then `bounds`.
fn header(item: &Item, this: &TokenStream, bounds: &[TokenStream]) -> TokenStream {
    let name = &item.input.ident;
    let (params, arguments, clause) = item.input.generics.split_for_impl();
    let own = clause.iter().flat_map(|clause| &clause.predicates);
    quote!(impl #params #this for #name #arguments where #(#own,)* #(#bounds,)*)
}

/// An `Element` impl that applies if the type is `Copy` and `conditions` hold.
fn element(item: &Item, conditions: impl Iterator<Item = TokenStream>) -> TokenStream {
    let krate = &item.krate;
    let supertraits = quote! {
        for<'__any> Self: #krate::KernelParam
            + ::core::marker::Copy + ::core::marker::Send + ::core::marker::Sync + 'static
    };
    let bounds: Vec<_> = conditions.chain([supertraits]).collect();
    let header = header(item, &quote!(#krate::Element), &bounds);
    quote! {
        #[automatically_derived]
        unsafe #header {}
    }
}

/// The `LAYOUT` constant, which checks the fields of a generic item as it is evaluated.
fn layout(item: &Item) -> TokenStream {
    let krate = &item.krate;
    let name = item.input.ident.unraw().to_string();
    // Nothing can point to a parameter list, so its own table can follow pointers.
    let ty = if item.derive == Derive::Args { quote!(__DEEP) } else { quote!(__TYPE) };
    let fields = item.fields.iter().map(|field| {
        let name = spelling::member(&field.member);
        let (type_name, param) = (spelling::name(field.ty), as_param(item, field));
        let read_only = field.read_only.then(|| quote!(.read_only()));
        let terms = contract::note_on_type(item, field);
        quote!((#name, #type_name, #param::#ty #read_only #terms))
    });
    let pack = match item.repr.packed {
        Some((pack, _)) => quote!(#pack),
        None => quote!(::core::primitive::usize::MAX),
    };
    let placed = quote!(&#krate::__private::place([#(#fields),*], #pack));
    let align = item.repr.align.unwrap_or(1);
    let layout = match item.derive {
        Derive::Args => quote!(__list(#name, #placed)),
        _ => quote!(__struct(#name, #placed, #align)),
    };
    let terms = contract::note_on_layout(item);
    let checks = is_generic(item).then(|| checks(item).collect::<TokenStream>());
    quote! {
        const LAYOUT: #krate::Layout = {
            let __layout = #krate::Layout::#layout #terms;
            #checks
            __layout
        };
    }
}

/// The checks of an item with one layout. As constants of their own they run under `cargo check`,
/// and one's failure does not hide the next.
fn eager_checks(item: &Item, this: &TokenStream) -> Option<TokenStream> {
    let ty = bounds::static_type(item);
    let checks = checks(item);
    // A reference to the constant itself would be a constant too, and the compiler would validate
    // the whole table again for each field.
    let layout = quote!(let __layout = <#ty as #this>::LAYOUT;);
    (!is_generic(item)).then(|| quote!(#(const _: () = { #layout #checks };)*))
}

/// A call on `__layout` for each field, which panics at that field's type if it breaks a rule.
fn checks(item: &Item) -> impl Iterator<Item = TokenStream> {
    let krate = &item.krate;
    let check =
        if item.derive == Derive::Args { quote!(check_param) } else { quote!(check_member) };
    indexed(item).map(move |(index, field)| {
        let span = Span::call_site().located_at(field.ty.span());
        let call = quote_spanned!(span=> __check(&__layout, #index));
        quote!({ let __check = #krate::__private::#check; #call })
    })
}

/// Whether the layout depends on type or const arguments.
fn is_generic(item: &Item) -> bool {
    item.input.generics.params.iter().any(|param| !matches!(param, GenericParam::Lifetime(_)))
}

fn write(item: &Item, this: &TokenStream) -> TokenStream {
    let writes = indexed(item).map(|(index, field)| {
        let (param, member) = (as_param(item, field), &field.member);
        // A packed field may be misaligned, so it is copied before it is borrowed.
        let value = match item.repr.packed {
            Some(_) => quote!({ self.#member }),
            None => quote!(self.#member),
        };
        quote!(#param::__write(&#value, __layout.__slot(#index, __out));)
    });
    quote! {
        #[inline]
        fn __write(&self, __out: &mut [::core::primitive::u8]) {
            let __layout = &<Self as #this>::LAYOUT;
            #(#writes)*
        }
    }
}

/// Forwards `__pointers` to each field, at `base` plus its offset.
fn visits(item: &Item, base: Option<TokenStream>) -> TokenStream {
    let visits = indexed(item).map(|(index, field)| {
        let (param, member) = (as_param(item, field), &field.member);
        quote!(#param::__pointers(&mut self.#member, #base __layout.__offset(#index), __found);)
    });
    visits.collect()
}

/// `<Type as KernelParam>`. Every use of a field goes through this one form, so the compiler
/// merges the errors of a wrong type into one.
pub fn as_param(item: &Item, field: &Field) -> TokenStream {
    let (krate, ty) = (&item.krate, field.ty);
    match spelling::hint(ty).or(item.repr.packed.map(|_| "Packed")) {
        Some(hint) => {
            let hint = format_ident!("{hint}");
            quote!(<#ty as #krate::__private::#hint>)
        }
        None => quote!(<#ty as #krate::KernelParam>),
    }
}

pub fn indexed<'i>(item: &'i Item) -> impl Iterator<Item = (Literal, &'i Field<'i>)> {
    (0..).map(Literal::usize_unsuffixed).zip(&item.fields)
}
