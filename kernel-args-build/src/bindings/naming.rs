//! Chooses a name for each kernel and type of a module.
//!
//! Adding a kernel never hands an existing name to another one: a name that two items would share
//! goes to neither, and each is then named after what sets it apart. Release 0.1.0 numbered such
//! items in order. Its names are worked out first, and stay as deprecated aliases.

use std::collections::{HashMap, HashSet};

use kernel_args::__build::without_tags;

use super::names::{self, Scope, Words};
use super::outline::Outline;

/// A name that spells out more than this many characters gives way to one with a hash.
const LONGEST: usize = 100;

/// A kernel or a type.
pub(super) struct Item<'a> {
    /// The qualified C++ name.
    pub name: String,
    /// A kernel's parameter list.
    pub params: String,
    /// The user's name for a kernel.
    pub rename: Option<&'a str>,
    /// Where a type is used, if its qualified name is not known.
    pub origin: Option<&'a str>,
}

#[derive(Clone)]
pub(super) struct Name {
    pub words: Words,
    /// The deprecated name, if it has one.
    pub former: Option<Words>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Kernel,
    Type,
}

/// The names of the kernels, and those of the types, which give way to them.
pub(super) fn assign(scope: &mut Scope, kernels: &[Item], types: &[Item]) -> [Vec<Name>; 2] {
    let groups = [(kernels, Kind::Kernel), (types, Kind::Type)];
    let groups = groups.map(|(items, kind)| (items, kind, short_names(scope, items)));
    groups.map(|(items, kind, short)| stable_names(scope, items, kind, short))
}

impl Item<'_> {
    fn candidates(&self, spell: fn(&str) -> String) -> Vec<Words> {
        match self.rename {
            Some(name) => vec![Words::of(name)],
            None => names::candidates(&spell(&self.name), &spell(&self.params)),
        }
    }

    /// What its long names start with. Items with the same stem are rivals.
    fn stem(&self, outline: &Outline, kind: Kind) -> String {
        match (self.rename, kind) {
            (Some(name), _) => name.to_owned(),
            (None, Kind::Kernel) => outline.last_scopes(1),
            // A nested type is known by its class: `GemmParams`.
            (None, Kind::Type) => outline.last_scopes(2),
        }
    }

    /// Names that show its arguments at the `places` where the rivals differ, best first.
    fn long_names(
        &self,
        stem: &str,
        outline: &Outline,
        places: &HashSet<&[usize]>,
        kind: Kind,
    ) -> Vec<Words> {
        let qualified = self.rename.unwrap_or(outline.name());
        let arguments = outline.around(places);
        let short_arguments = names::without_scopes(&arguments);
        // The primes on a type's name depend on the order in which the types were met.
        let identity =
            [self.name.trim_end_matches('\''), &self.params, self.origin.unwrap_or_default()];
        let hash = hash(&without_tags(&identity.concat()));
        let texts = [
            format!("{stem} {short_arguments}"),
            format!("{qualified} {short_arguments}"),
            format!("{stem} {arguments}"),
            // A type can have the name of a kernel.
            format!("{qualified} {arguments} {}", if kind == Kind::Type { "type" } else { "" }),
            format!("{stem} {} {hash}", names::without_scopes(&outline.only(places))),
        ];
        let names = texts.iter().map(|text| Words::of(text));
        let names = names.filter(|words| words.camel().len() <= LONGEST);
        names.chain([Words::of(&format!("{stem} {hash}"))]).collect()
    }
}

/// Each item's short name, and whether that is stable: free of numbering and of a build's tags.
fn short_names(scope: &mut Scope, items: &[Item]) -> Vec<(Words, bool)> {
    let candidates: Vec<_> = items.iter().map(|item| item.candidates(str::to_owned)).collect();
    let unique = scope.claim_unique(&candidates);
    // Numbers come last, so that they take no item's own name.
    let names = items.iter().zip(&candidates).zip(unique).map(|((item, candidates), unique)| {
        let is_stable =
            unique.as_ref().is_some_and(|name| item.candidates(without_tags).contains(name));
        (unique.unwrap_or_else(|| scope.claim(&candidates[0])), is_stable)
    });
    names.collect()
}

fn stable_names(
    scope: &mut Scope,
    items: &[Item],
    kind: Kind,
    short: Vec<(Words, bool)>,
) -> Vec<Name> {
    let mut candidates = vec![Vec::new(); items.len()];
    if short.iter().any(|(_, is_stable)| !is_stable) {
        let outlines = outlines(items);
        let mut rivals: HashMap<_, Vec<_>> = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            rivals.entry(item.stem(&outlines[index], kind)).or_default().push(index);
        }
        for (stem, rivals) in rivals {
            let places =
                Outline::differences(&Vec::from_iter(rivals.iter().map(|&n| &outlines[n])));
            for index in rivals {
                let (item, (words, is_stable)) = (&items[index], &short[index]);
                // A type whose whole name is `Mode` keeps that beside `ns::Mode`.
                let is_whole = |item: &&Item| Words::of(&item.name) == *words;
                let keeps = || {
                    kind == Kind::Type
                        && is_whole(&item)
                        && items.iter().filter(is_whole).count() == 1
                };
                if !is_stable && !keeps() {
                    candidates[index] = item.long_names(&stem, &outlines[index], &places, kind);
                }
            }
        }
    }
    let unique = scope.claim_unique(&candidates);
    let names = short.into_iter().zip(unique).zip(&candidates);
    let names = names.map(|(((short, _), unique), candidates)| match candidates.last() {
        None => Name { words: short, former: None },
        // Only items that C++ spells alike are left for a number.
        Some(last) => {
            Name { words: unique.unwrap_or_else(|| scope.claim(last)), former: Some(short) }
        }
    });
    names.collect()
}

/// Parameters count only for overloads.
fn outlines(items: &[Item]) -> Vec<Outline> {
    let mut counts = HashMap::new();
    items.iter().for_each(|item| *counts.entry(&item.name).or_insert(0) += 1);
    let outline = |item: &Item| {
        let params = if counts[&item.name] > 1 { &item.params } else { "" };
        Outline::of(&without_tags(&format!("{}{params}", item.name)))
    };
    items.iter().map(outline).collect()
}

/// Six digits of FNV-1a, which unlike the standard library's hash is the same in every release.
fn hash(text: &str) -> String {
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    format!("{:06x}", text.bytes().fold(0x811c_9dc5, step) >> 8)
}
