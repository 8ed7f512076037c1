//! Matches the answers in a debug build to the types that they are about.
//!
//! nvcc writes some types twice, so an answer may describe another entry than the one that a kernel
//! refers to. What ties the two together is the expression that the question was asked with.

use std::collections::{HashMap, HashSet};

use kernel_args::__build::declaration;

use super::ptx::initial_bytes;
use super::questions::key;
use super::walk::{Member, Root, walk};
use crate::probe::dwarf::{Facts, Id, Tree};
use crate::spelling::split_outside_brackets;

#[derive(Default)]
pub(super) struct Answers {
    by_question: HashMap<u64, Facts>,
    /// By the entry of a struct, union or enum.
    pub facts: HashMap<Id, Facts>,
    /// The types, in C++, that there is no answer for.
    pub open: Vec<String>,
}

impl Answers {
    /// `code` is the PTX that `tree` describes.
    pub fn new(tree: &Tree, code: &str) -> Self {
        let lines = code.lines().filter(|line| line.starts_with('.') && line.contains("8ka_value"));
        let values = lines.filter_map(|line| Some((key_in(line)?, initial_bytes(line)?))).collect();
        let answers: Vec<_> =
            tree.functions.iter().filter_map(|&function| answer(tree, function, &values)).collect();
        let facts = answers.iter().map(|(_, facts)| (facts.entry, facts.clone())).collect();
        Self { by_question: answers.into_iter().collect(), facts, open: Vec::new() }
    }

    /// The answer about the C++ type `ty`. If there is none, the question is open.
    pub fn get(&mut self, ty: &str) -> Option<Facts> {
        let facts = self.by_question.get(&key(ty)).cloned();
        self.open.extend(facts.is_none().then(|| ty.to_owned()));
        facts
    }

    /// Looks up every type that the roots lead to.
    pub fn follow<'s>(&mut self, tree: &Tree, roots: impl Iterator<Item = Root<'s, Id>>) {
        let (mut seen, mut seen_names) = (HashSet::new(), HashSet::new());
        // The forecast takes some structs for scalars, and has then asked by way of `ka_target`.
        let is_answered = |root: &Root<Id>| self.by_question.contains_key(&key(root.spelling));
        let roots =
            roots.map(|root| Root { is_struct: root.is_struct && is_answered(&root), ..root });
        walk(roots.collect::<Vec<_>>(), |name, ty| {
            let mut members = Vec::new();
            if !tree[ty].is_definition() || !seen.insert((ty, name.is_some())) {
                return members;
            }
            if !self.facts.contains_key(&ty)
                && let Some(facts) = name.and_then(|name| self.get(name))
                && tree[facts.entry].name == tree[ty].name
            {
                self.facts.insert(ty, facts);
            }
            let facts = self.facts.get(&ty);
            let qualified = facts.and_then(|facts| facts.qualified_name.clone());
            if qualified.is_none_or(|qualified| seen_names.insert((qualified, name.is_some()))) {
                add_members(tree, facts.map_or(ty, |facts| facts.entry), false, &mut members);
            }
            members
        });
    }
}

/// The numbers are read from the mangled symbol, since not every `T` can be demangled.
fn key_in(symbol: &str) -> Option<u64> {
    symbol.split_once("6ka_askILx")?.1.split_once('E')?.0.parse().ok()
}

/// Reads `ka_ask<key, T, form, void>::ka_answer(ka_slot<T> *)`.
fn answer(tree: &Tree, function: Id, values: &HashMap<u64, Vec<u8>>) -> Option<(u64, Facts)> {
    let symbol = tree[function].symbol.as_deref()?;
    let key = key_in(symbol)?;
    let signed = symbol.contains("Li3EvE9ka_answer");
    let is_zero = signed || symbol.contains("Li2EvE9ka_answer");
    let initial = if is_zero { Some(Vec::new()) } else { values.get(&key).cloned() };
    let pointer = tree.children(function, gimli::DW_TAG_formal_parameter).next()?.ty?;
    let held = tree.children(tree.bare(tree[pointer].ty?), gimli::DW_TAG_member).nth(1)?;
    // Only the symbol has the namespaces.
    let qualified_name = declaration(symbol).split_once('<').and_then(|(_, rest)| {
        let arguments = split_outside_brackets(rest, ">")[0];
        Some(split_outside_brackets(arguments, ",").get(1)?.trim().to_owned())
    });
    Some((
        key,
        Facts {
            entry: tree.bare(held.ty?),
            align: held.number? as usize,
            signed,
            initial,
            qualified_name,
        },
    ))
}

fn add_members(tree: &Tree, ty: Id, is_inherited: bool, members: &mut Vec<Member<Id>>) {
    for member in tree.all_children(ty).filter(|child| child.is_member()) {
        match (member.ty, &member.name) {
            (Some(ty), Some(name)) if !member.is_base() => {
                members.push(Member { name: name.clone(), is_inherited, target: tree.target(ty) })
            }
            (Some(ty), _) => {
                add_members(tree, tree.bare(ty), is_inherited || member.is_base(), members)
            }
            (None, _) => {}
        }
    }
}
