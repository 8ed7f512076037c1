//! What can be told from how a type is written.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Member, Type, TypePath};

/// The type without the parentheses, visible or not, around it.
pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

/// For a type that looks like a common mistake, the stand-in for `KernelParam` that explains it.
pub fn hint(ty: &Type) -> Option<&'static str> {
    match bare(ty) {
        Type::Reference(reference) => match hint(&reference.elem) {
            Some("Text") => Some("Text"),
            _ => Some("HostData"),
        },
        Type::Ptr(_) => Some("HostPointer"),
        Type::Tuple(tuple) if tuple.elems.is_empty() => Some("Marker"),
        Type::Path(path) => match path.path.segments.last()?.ident.to_string().as_str() {
            "Vec" | "Box" => Some("HostData"),
            "NonNull" => Some("HostPointer"),
            "String" | "str" => Some("Text"),
            "char" => Some("Character"),
            "PhantomData" | "PhantomPinned" => Some("Marker"),
            _ => None,
        },
        _ => None,
    }
}

/// Whether any identifier in `tokens`, lifetimes' included, passes `test`.
pub fn mentions(tokens: &impl ToTokens, test: &impl Fn(&syn::Ident) -> bool) -> bool {
    tokens.to_token_stream().into_iter().any(|token| match token {
        TokenTree::Ident(ident) => test(&ident),
        TokenTree::Group(group) => mentions(&group.stream(), test),
        _ => false,
    })
}

/// Whether any type path in `ty`, at any depth, passes `test`.
pub fn has_path(ty: &Type, test: impl Fn(&TypePath) -> bool) -> bool {
    struct Search<F>(F, bool);

    impl<F: Fn(&TypePath) -> bool> Visit<'_> for Search<F> {
        fn visit_type_path(&mut self, path: &TypePath) {
            self.1 |= self.0(path);
            visit::visit_type_path(self, path);
        }
    }

    let mut search = Search(test, false);
    search.visit_type(ty);
    search.1
}

/// A field's name with no `r#`, or its position.
pub fn member(member: &Member) -> String {
    match member {
        Member::Named(ident) => ident.unraw().to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    }
}

/// A type or a path as people write it: `In<'a, f32>`, where `to_string` gives `In < 'a , f32 >`.
pub fn name(tokens: &impl ToTokens) -> String {
    let mut text = String::new();
    print(tokens.to_token_stream(), &mut text);
    text
}

fn print(tokens: TokenStream, text: &mut String) {
    for token in tokens {
        let after_word = text.ends_with(|c: char| c.is_alphanumeric() || c == '_' || c == '>');
        let word = matches!(token, TokenTree::Ident(_) | TokenTree::Literal(_));
        if text.ends_with([',', ';']) || (after_word && word) {
            text.push(' ');
        }
        let TokenTree::Group(group) = token else {
            text.push_str(&token.to_string());
            continue;
        };
        let (open, close) = match group.delimiter() {
            Delimiter::Parenthesis => ("(", ")"),
            Delimiter::Bracket => ("[", "]"),
            Delimiter::Brace => ("{", "}"),
            Delimiter::None => ("", ""),
        };
        text.push_str(open);
        print(group.stream(), text);
        text.push_str(close);
    }
}
