//! The contracts that the user attaches to generated structs. The derive reads their expressions.

use syn::Token;
use syn::meta::ParseNestedMeta;

use super::text::Field;
use crate::error::{Result, bail};
use crate::model::{Param, Type};

pub(super) const OF_OWNERS: &[&str] = &["threads", "grid", "block", "shared_memory", "requires"];
pub(super) const OF_POINTERS: &[&str] = &["len", "align", "restrict", "in_place"];

/// Refuses text that is anything but a list of terms, since it goes into an attribute as it is.
pub(super) fn require_terms(subject: &str, terms: &str, keys: &[&str]) -> Result<()> {
    let term = |meta: ParseNestedMeta| {
        if !keys.iter().any(|key| meta.path.is_ident(key)) {
            return Err(meta.error("not a term"));
        }
        while !meta.input.is_empty() && !meta.input.peek(Token![,]) {
            meta.input.step(|at| Ok(((), at.token_tree().map_or(*at, |(_, rest)| rest))))?;
        }
        Ok(())
    };
    let is_plain = terms.chars().all(|c| c.is_alphanumeric() || " _+-*/%<>=!&|()[],.:".contains(c))
        && !terms.contains("//")
        && !terms.contains("/*");
    let is_list = !terms.trim().is_empty()
        && syn::parse::Parser::parse_str(syn::meta::parser(term), terms).is_ok();
    if !(is_plain && is_list) {
        let keys = keys.join("`, `");
        bail!("the contract of {subject} is {terms:?}, but must be one line that lists `{keys}`");
    }
    Ok(())
}

/// The attributes of a struct with these terms.
pub(super) fn attributes(terms: &[&str]) -> String {
    terms.iter().map(|terms| format!("#[kernel_args({})]\n", terms.trim())).collect()
}

/// Takes each key's terms from the most specific of the rules that state it, which have their rank.
pub(super) fn most_specific(rules: &[(u8, &str)]) -> Vec<String> {
    let terms = rules.iter().flat_map(|&(rank, terms)| {
        let mut depth = 0;
        let ends_term = move |sign| {
            depth += i32::from(matches!(sign, '(' | '[')) - i32::from(matches!(sign, ')' | ']'));
            sign == ',' && depth == 0
        };
        terms.split(ends_term).map(move |term| (rank, term.split('=').next().map(str::trim), term))
    });
    let terms: Vec<_> = terms.filter(|it| !it.2.trim().is_empty()).collect();
    let stands = |&&(rank, key, _): &&_| !terms.iter().any(|it| it.1 == key && it.0 > rank);
    terms.iter().filter(stands).map(|it| it.2.to_owned()).collect()
}

/// Gives a pointer these terms.
pub(super) fn add(field: &mut Field, terms: &str) {
    let terms = terms.trim_matches([' ', ',']);
    field.attribute = Some(match field.attribute.as_ref().and_then(|it| it.strip_suffix(')')) {
        Some(so_far) => format!("{so_far}, {terms})"),
        None => format!("kernel_args({terms})"),
    });
}

/// Marks the field if it is a buffer, and its parameter is itself `__restrict__`.
pub(super) fn mark_restrict(field: &mut Field, param: &Param) {
    let qualifiers = param.spelling.as_ref().and_then(|ty| Some(ty.rsplit_once(['*', '&'])?.1));
    let is_pointer = matches!(param.ty.without_aliases(), Type::Pointer { .. });
    let is_buffer = is_pointer && field.ty.borrows && field.ty.unproven.is_empty();
    if is_buffer && qualifiers.is_some_and(|it| it.contains("__restrict__")) {
        add(field, "restrict");
    }
}
