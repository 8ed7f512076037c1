//! Rust identifiers for C++ names. Whatever the input, each is ASCII, legal and unique.

use std::collections::{HashMap, HashSet};

use crate::spelling::{split_outside_brackets, tokens, unqualified};

/// Template arguments that would make a name longer than this are left out of it.
const LONGEST: usize = 64;

/// Names that the module defines or relies on.
const RESERVED: &[&str] = &["Self", "Option", "Some", "None", "Ok", "Err", "Kernels"];

/// The name of an item, as lower-case words.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Words(Vec<String>);

impl Words {
    /// Splits at punctuation and where the case rises: `matMul<float*>` is mat, mul, float, ptr.
    pub fn of(text: &str) -> Self {
        let mut spaced = String::new();
        let mut previous = ' ';
        for c in text.replace("(anonymous namespace)", "").chars() {
            match c {
                '*' => spaced += " ptr ",
                '&' => spaced += " ref ",
                '-' => spaced += " neg ",
                'A'..='Z' if previous.is_ascii_lowercase() => spaced.extend([' ', c]),
                _ if c.is_ascii_alphanumeric() => spaced.push(c),
                _ => spaced.push(' '),
            }
            previous = c;
        }
        if !spaced.trim_start().starts_with(|c: char| c.is_ascii_alphabetic()) {
            spaced.insert_str(0, "item ");
        }
        Self(spaced.split_whitespace().map(str::to_ascii_lowercase).collect())
    }

    pub fn and(&self, word: &str) -> Self {
        Self([&self.0[..], &[word.to_owned()]].concat())
    }

    pub fn camel(&self) -> String {
        self.0.iter().map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect()
    }

    pub fn snake(&self) -> String {
        escape_keyword(self.0.join("_"))
    }

    pub fn screaming(&self) -> String {
        self.0.join("_").to_ascii_uppercase()
    }
}

/// Ways to name `ns::scale<float>` with `params`, from the shortest to the most telling.
pub(super) fn candidates(name: &str, params: &str) -> Vec<Words> {
    let own = unqualified(name);
    let scope = &name[..name.len() - own.len()];
    let (own_short, params) = (without_scopes(own), without_scopes(params));
    let full = [
        own_short.clone(),
        format!("{scope} {own_short}"),
        format!("{own_short} {params}"),
        format!("{scope} {own_short} {params}"),
    ];
    let mut candidates: Vec<_> = full.iter().map(|text| Words::of(text)).collect();
    candidates.retain(|words| words.camel().len() <= LONGEST);
    if candidates.is_empty() {
        candidates.push(Words::of(split_outside_brackets(own, "<")[0]));
    }
    candidates
}

/// `Tile<cutlass::half_t>` as `Tile<half_t>`.
pub(super) fn without_scopes(text: &str) -> String {
    let tokens: Vec<_> = tokens(text).collect();
    let is_scope = |at: usize| tokens.get(at + 1) == Some(&":") && tokens[at] != ">";
    (0..tokens.len()).filter(|&at| !is_scope(at)).map(|at| tokens[at]).collect()
}

/// The names of a module's types.
pub(super) struct Scope(HashSet<String>);

impl Scope {
    pub fn new() -> Self {
        Self(RESERVED.iter().map(|name| (*name).to_owned()).collect())
    }

    /// Gives each item its first candidate that none of its rivals also has, so that of two
    /// overloads neither keeps the bare name.
    pub fn claim_unique(&mut self, items: &[Vec<Words>]) -> Vec<Option<Words>> {
        let mut counts = HashMap::new();
        for candidates in items {
            for name in candidates.iter().map(Words::camel).collect::<HashSet<_>>() {
                *counts.entry(name).or_insert(0) += 1;
            }
        }
        let claim = |candidates: &Vec<Words>| {
            let mut own = candidates.iter().filter(|words| counts[&words.camel()] == 1);
            own.find(|words| self.0.insert(words.camel())).cloned()
        };
        items.iter().map(claim).collect()
    }

    /// Takes the name if it is free, and says whether it was.
    pub fn reserve(&mut self, words: &Words) -> bool {
        self.0.insert(words.camel())
    }

    /// `words`, with a number after it if it is taken.
    pub fn claim(&mut self, words: &Words) -> Words {
        let (mut name, mut number) = (words.clone(), 1);
        while !self.reserve(&name) {
            number += 1;
            name = words.and(&number.to_string());
        }
        name
    }
}

/// Field names that stay as close to the source's as Rust allows. `Err` holds an invented name,
/// which gives way to the source's.
pub(super) fn fields(names: &[Result<&str, String>]) -> Vec<String> {
    let mut counts = HashMap::new();
    for name in names.iter().flatten() {
        *counts.entry(*name).or_insert(0) += 1;
    }
    let is_kept = |name: &str| counts[name] == 1 && unraw(&legal(name)) == name;
    let mut taken: HashSet<_> =
        names.iter().flatten().filter(|name| is_kept(name)).map(|name| legal(name)).collect();
    let mut repeats = HashMap::new();
    let field = |name: &Result<&str, String>| {
        let mut name = match name {
            Ok(name) if is_kept(name) => return legal(name),
            // The items of a pack.
            Ok(name) if counts[name] > 1 => {
                let index =
                    repeats.entry(name.to_string()).and_modify(|index| *index += 1).or_insert(0);
                legal(&format!("{name}{index}"))
            }
            Ok(name) => legal(name),
            Err(invented) => invented.clone(),
        };
        while !taken.insert(name.clone()) {
            name = format!("{}_", unraw(&name));
        }
        name
    };
    names.iter().map(field).collect()
}

pub(super) fn unraw(name: &str) -> &str {
    name.trim_start_matches("r#")
}

fn legal(name: &str) -> String {
    let mut name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        name.insert(0, '_');
    }
    escape_keyword(name)
}

fn escape_keyword(name: String) -> String {
    match name.as_str() {
        "_" | "self" | "Self" | "super" | "crate" => name + "_",
        _ if name == "gen" || syn::parse_str::<syn::Ident>(&name).is_err() => format!("r#{name}"),
        _ => name,
    }
}
