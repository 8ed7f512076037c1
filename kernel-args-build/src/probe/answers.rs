//! Matches the answers in a debug build to the types that they are about.
//!
//! nvcc writes some types twice, so an answer may describe another entry than the one that a kernel
//! refers to. What ties the two together is the expression that the question was asked with.

use std::collections::{HashMap, HashSet, VecDeque};

use kernel_args::__build::declaration;

use super::dwarf::{Id, Tree};
use super::questions::key;
use crate::spelling::split_outside_brackets;

/// What an answer adds to a type's own entry.
#[derive(Clone)]
pub(super) struct Facts {
    /// An entry that is complete.
    pub entry: Id,
    pub align: usize,
    pub signed: bool,
    pub qualified_name: Option<String>,
}

pub(super) struct Answers {
    by_question: HashMap<u64, Facts>,
    /// By the entry of a struct, union or enum.
    pub facts: HashMap<Id, Facts>,
    /// The types, in C++, that there is no answer for.
    pub open: Vec<String>,
}

impl Answers {
    pub fn new(tree: &Tree) -> Self {
        let answers: Vec<_> =
            tree.functions.iter().filter_map(|&function| answer(tree, function)).collect();
        let facts = answers.iter().map(|(_, facts)| (facts.entry, facts.clone())).collect();
        Self { by_question: answers.into_iter().collect(), facts, open: Vec::new() }
    }

    /// The answer about the C++ type `ty`. If there is none, the question is open.
    pub fn get(&mut self, ty: String) -> Option<Facts> {
        let facts = self.by_question.get(&key(&ty)).cloned();
        self.open.extend(facts.is_none().then_some(ty));
        facts
    }

    /// Looks up every type that `values`, which are entries with an expression each, lead to. It
    /// goes breadth first, so that each type is reached by its shortest expression.
    pub fn follow(&mut self, tree: &Tree, mut values: VecDeque<(Id, String)>) {
        let (mut seen, mut seen_names) = (HashSet::new(), HashSet::new());
        while let Some((ty, value)) = values.pop_front() {
            let ty = tree.bare(ty);
            if !seen.insert(ty) {
                continue;
            }
            if tree[ty].is_definition()
                && !self.facts.contains_key(&ty)
                && let Some(facts) = self.get(format!("decltype({value})"))
                // A member of a base can be hidden by another of the same name.
                && tree[facts.entry].name == tree[ty].name
            {
                self.facts.insert(ty, facts);
            }
            let facts = self.facts.get(&ty);
            if facts
                .and_then(|facts| facts.qualified_name.clone())
                .is_none_or(|name| seen_names.insert(name))
            {
                reach(tree, facts.map_or(ty, |facts| facts.entry), &value, &mut values);
            }
        }
    }
}

/// Reads `ka_answer<key, signed, T>(ka_slot<T> *)`.
fn answer(tree: &Tree, function: Id) -> Option<(u64, Facts)> {
    let arguments = tree[function].name.as_ref()?.strip_prefix("ka_answer<")?;
    let mut numbers =
        arguments.split(',').map(|number| number.trim_matches([' ', 'L']).parse().ok());
    let (key, signed) = (numbers.next()??, numbers.next()?? != 0);
    let pointer = tree.children(function, gimli::DW_TAG_formal_parameter).next()?.ty?;
    let held = tree.children(tree.bare(tree[pointer].ty?), gimli::DW_TAG_member).nth(1)?;
    // Only the symbol has the namespaces.
    let qualified_name = tree[function].symbol.as_deref().map(declaration).and_then(|name| {
        let arguments = split_outside_brackets(name.split_once('<')?.1, ">")[0];
        Some(split_outside_brackets(arguments, ",").get(2)?.trim().to_owned())
    });
    Some((
        key,
        Facts { entry: tree.bare(held.ty?), align: held.number as usize, signed, qualified_name },
    ))
}

/// Adds an expression for each thing that `value`, of type `ty`, holds or points to.
fn reach(tree: &Tree, ty: Id, value: &str, values: &mut VecDeque<(Id, String)>) {
    let inner = match tree[ty].tag {
        gimli::DW_TAG_pointer_type => Some(format!("(*{value})")),
        gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type => {
            Some(value.to_owned())
        }
        gimli::DW_TAG_array_type => Some(
            value.to_owned()
                + &"[0]".repeat(tree.children(ty, gimli::DW_TAG_subrange_type).count()),
        ),
        _ => None,
    };
    values.extend(tree[ty].ty.zip(inner));
    for member in tree.children(ty, gimli::DW_TAG_member) {
        match (member.ty, &member.name) {
            (Some(ty), Some(name)) if !member.is_base() => {
                values.push_back((ty, format!("{value}.{name}")))
            }
            (Some(ty), _) => reach(tree, tree.bare(ty), value, values),
            (None, _) => {}
        }
    }
}
