//! Reads the `extern "C"` blocks of a Rust file, and the types that the same file defines.

use std::collections::HashMap;

use quote::ToTokens;
use syn::visit::{self, Visit};

use super::form::Form;
use crate::spelling::is_word;

/// A type that is defined by way of more types than this is taken to be defined by itself.
const DEEPEST: usize = 16;

#[derive(Default)]
pub(super) struct Declaration {
    /// That of a macro, which may declare any function, ends in `!`.
    pub symbol: String,
    pub line: usize,
    pub params: Vec<Value>,
    pub result: Value,
}

pub(super) struct Value {
    pub name: String,
    /// As it is written.
    pub ty: String,
    pub form: Form,
}

impl Default for Value {
    fn default() -> Self {
        Self { name: String::new(), ty: "()".to_owned(), form: Form::Void }
    }
}

#[derive(Default)]
struct Items<'f> {
    /// Each with its keyword or `!`, as it is found in the text.
    foreign: Vec<(String, Option<&'f syn::ForeignItemFn>)>,
    aliases: HashMap<String, &'f syn::Type>,
    structs: HashMap<String, &'f syn::ItemStruct>,
    enums: HashMap<String, &'f syn::ItemEnum>,
}

impl<'f> Visit<'f> for Items<'f> {
    fn visit_item(&mut self, item: &'f syn::Item) {
        match item {
            syn::Item::Type(it) => _ = self.aliases.insert(it.ident.to_string(), &it.ty),
            syn::Item::Struct(it) => _ = self.structs.insert(it.ident.to_string(), it),
            syn::Item::Enum(it) => _ = self.enums.insert(it.ident.to_string(), it),
            syn::Item::Macro(it) if it.mac.tokens.to_string().contains("extern \"C\" {") => {
                let name =
                    it.ident.as_ref().map_or_else(|| last(&it.mac.path), ToString::to_string);
                self.foreign.push((name, None));
            }
            _ => {}
        }
        visit::visit_item(self, item);
    }

    fn visit_foreign_item(&mut self, item: &'f syn::ForeignItem) {
        match item {
            syn::ForeignItem::Fn(it) => self.foreign.push((it.sig.ident.to_string(), Some(it))),
            syn::ForeignItem::Macro(it) => self.foreign.push((last(&it.mac.path), None)),
            _ => {}
        }
    }
}

pub(super) fn declarations(text: &str) -> syn::Result<Vec<Declaration>> {
    let (file, mut items) = (syn::parse_file(text)?, Items::default());
    items.visit_file(&file);
    // Spans have lines only with a feature that would slow every macro of the user's build.
    let mut lines =
        text.lines().enumerate().filter(|(_, line)| !line.trim_start().starts_with("//"));
    let declaration = |(name, function): &(String, Option<&syn::ForeignItemFn>)| {
        let is_start = |(_, line): &(usize, &str)| {
            let words: Vec<_> = line.split(|c| !is_word(c) && c != '#').collect();
            (0..words.len()).any(|at| {
                words[at] == name && (function.is_none() || words[..at].ends_with(&["fn"]))
            })
        };
        // The next one may be on the same line.
        let line = lines.clone().find(is_start).map_or(0, |(index, _)| index + 1);
        while lines.clone().next().is_some_and(|(index, _)| index + 1 < line) {
            lines.next();
        }
        match function {
            Some(function) => items.declaration(function, line),
            None => Declaration { symbol: format!("{name}!"), line, ..Default::default() },
        }
    };
    Ok(items.foreign.iter().map(declaration).collect())
}

impl Items<'_> {
    fn declaration(&self, function: &syn::ForeignItemFn, line: usize) -> Declaration {
        let value = |name, ty| Value { name, ty: written(ty), form: self.form(ty, 0) };
        let params = function.sig.inputs.iter().filter_map(|input| match input {
            syn::FnArg::Typed(it) => Some(value(written(&it.pat), &it.ty)),
            syn::FnArg::Receiver(_) => None,
        });
        let link_name = argument(&function.attrs, "link_name");
        Declaration {
            symbol: link_name.unwrap_or_else(|| function.sig.ident.to_string().replace("r#", "")),
            line,
            params: params.collect(),
            result: match &function.sig.output {
                syn::ReturnType::Type(_, ty) => value(String::new(), ty),
                syn::ReturnType::Default => Value::default(),
            },
        }
    }

    fn form(&self, ty: &syn::Type, depth: usize) -> Form {
        let inner = |ty| self.form(ty, depth + 1);
        let pointer =
            |constant, to| Form::Pointer { constant: Some(constant), to: Box::new(inner(to)) };
        match ty {
            _ if depth > DEEPEST => Form::Named(written(ty)),
            syn::Type::Ptr(it) => pointer(written(ty).starts_with("*const"), &it.elem),
            syn::Type::Reference(it) => pointer(it.mutability.is_none(), &it.elem),
            syn::Type::Paren(it) => inner(&it.elem),
            syn::Type::Array(it) => match written(&it.len).parse() {
                Ok(len) => flat(vec![inner(&it.elem); len]),
                Err(_) => Form::Named(written(ty)),
            },
            syn::Type::Tuple(it) if it.elems.is_empty() => Form::Void,
            syn::Type::FnPtr(_) => Form::address(),
            syn::Type::Path(it) => {
                let arguments = it.path.segments.last().map(|segment| &segment.arguments);
                let argument = match arguments {
                    Some(syn::PathArguments::AngleBracketed(list)) => list.args.first(),
                    _ => None,
                };
                match (&*last(&it.path), argument) {
                    ("Option", Some(syn::GenericArgument::Type(ty))) => inner(ty),
                    ("NonNull", Some(syn::GenericArgument::Type(ty))) => pointer(false, ty),
                    (name, _) => {
                        self.named(name, depth).unwrap_or_else(|| Form::Named(written(ty)))
                    }
                }
            }
            _ => Form::Named(written(ty)),
        }
    }

    fn named(&self, name: &str, depth: usize) -> Option<Form> {
        if let Some(ty) = self.aliases.get(name) {
            return Some(self.form(ty, depth + 1));
        }
        if let Some(item) = self.structs.get(name) {
            let repr = argument(&item.attrs, "repr")?;
            // One with no bytes stands for a type that Rust never looks into.
            let form =
                flat(item.fields.iter().map(|it| self.form(&it.ty, depth + DEEPEST / 4)).collect());
            let is_known =
                matches!(&*repr, "C" | "transparent") && form != Form::Struct(Vec::new());
            return is_known.then_some(form);
        }
        if let Some(item) = self.enums.get(name) {
            let repr = argument(&item.attrs, "repr")?;
            let Form::Int { bytes, .. } = built_in(if repr == "C" { "i32" } else { &repr })? else {
                return None;
            };
            return Some(Form::Int { signed: None, bytes });
        }
        built_in(name)
    }
}

fn flat(members: Vec<Form>) -> Form {
    let scalars = members.into_iter().flat_map(|member| match member {
        Form::Struct(scalars) => scalars,
        scalar => vec![scalar],
    });
    Form::Struct(scalars.collect())
}

/// The types of `core`, and those that crates for CUDA agree on.
fn built_in(name: &str) -> Option<Form> {
    let int = |signed, bytes| Some(Form::Int { signed, bytes });
    match name {
        "c_void" => Some(Form::Void),
        "bool" => Some(Form::Bool),
        "f32" | "c_float" => Some(Form::Float { bytes: 4 }),
        "f64" | "c_double" => Some(Form::Float { bytes: 8 }),
        "c_char" => int(None, 1),
        "i8" | "c_schar" => int(Some(true), 1),
        "u8" | "c_uchar" => int(Some(false), 1),
        "i16" | "c_short" => int(Some(true), 2),
        "u16" | "c_ushort" | "f16" | "bf16" => int(Some(false), 2),
        "i32" | "c_int" => int(Some(true), 4),
        "u32" | "c_uint" => int(Some(false), 4),
        "i64" | "isize" | "c_long" | "c_longlong" => int(Some(true), 8),
        "u64" | "usize" | "size_t" | "c_ulong" | "c_ulonglong" => int(Some(false), 8),
        "cudaError_t" | "cudaError" | "CUresult" => int(None, 4),
        "cudaStream_t" | "CUstream" | "cudaEvent_t" | "CUevent" => Some(Form::address()),
        "CUdeviceptr" | "DeviceAddr" => Some(Form::address()),
        _ => None,
    }
}

/// What follows the name in `#[repr(C)]` or `#[link_name = "f"]`.
fn argument(attributes: &[syn::Attribute], name: &str) -> Option<String> {
    let text = written(&attributes.iter().find(|it| it.path().is_ident(name))?.meta);
    Some(text[name.len()..].trim_matches([' ', '=', '"', '(', ')']).to_owned())
}

fn last(path: &syn::Path) -> String {
    path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default()
}

/// With a space only between two words.
fn written(tokens: &impl ToTokens) -> String {
    let text = tokens.to_token_stream().to_string();
    text.split(' ').fold(String::new(), |so_far, token| {
        let is_apart = so_far.ends_with(is_word) && (token.starts_with(is_word) || token == "*");
        so_far + if is_apart { " " } else { "" } + token
    })
}
