//! Chooses a name for each kernel and type of a module.
//!
//! Adding a kernel never hands an existing name to another one: a name that two items would share
//! goes to neither, and each is then named after what sets it apart.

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
    /// Where it is used or defined, if its name does not tell it from others.
    pub origin: Option<&'a str>,
}

pub(super) struct Name {
    pub words: Words,
    /// Whether it had to be set apart from a rival's. `Kernels` then has a method of this name.
    pub is_long: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Kernel,
    Type,
}

/// The names of the kernels, and those of the types, which give way to them.
pub(super) fn assign(scope: &mut Scope, kernels: &[Item], types: &[Item]) -> [Vec<Name>; 2] {
    let groups = [(kernels, Kind::Kernel), (types, Kind::Type)];
    let groups = groups.map(|(items, kind)| (items, kind, short_names(scope, items, kind)));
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

/// The short name of each item that can keep one: a name that is its own, with no tag of a build.
fn short_names(scope: &mut Scope, items: &[Item], kind: Kind) -> Vec<Option<Words>> {
    let candidates: Vec<_> = items.iter().map(|item| item.candidates(str::to_owned)).collect();
    let unique = scope.claim_unique(&candidates);
    let names = items.iter().zip(&candidates).zip(unique).map(|((item, candidates), unique)| {
        // A name that is shared is reserved, so that no long name comes out as it.
        let name = unique.or_else(|| {
            let was_free = scope.reserve(&candidates[0]);
            // A type whose whole name is `Mode` keeps that beside `ns::Mode`.
            let is_whole = |item: &&Item| Words::of(&item.name) == candidates[0];
            let is_owner = || is_whole(&item) && items.iter().filter(is_whole).count() == 1;
            (was_free && kind == Kind::Type && is_owner()).then(|| candidates[0].clone())
        });
        name.filter(|name| item.candidates(without_tags).contains(name))
    });
    names.collect()
}

fn stable_names(
    scope: &mut Scope,
    items: &[Item],
    kind: Kind,
    short: Vec<Option<Words>>,
) -> Vec<Name> {
    let mut candidates = vec![Vec::new(); items.len()];
    if short.iter().any(Option::is_none) {
        let outlines = outlines(items);
        let mut rivals: HashMap<_, Vec<_>> = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            rivals.entry(item.stem(&outlines[index], kind)).or_default().push(index);
        }
        for (stem, rivals) in rivals {
            let places =
                Outline::differences(&Vec::from_iter(rivals.iter().map(|&n| &outlines[n])));
            for index in rivals.into_iter().filter(|&index| short[index].is_none()) {
                candidates[index] = items[index].long_names(&stem, &outlines[index], &places, kind);
            }
        }
    }
    let unique = scope.claim_unique(&candidates);
    let names = short.into_iter().zip(unique).zip(&candidates);
    let names = names.map(|((short, unique), candidates)| Name {
        is_long: short.is_none(),
        // Only items that C++ spells alike, and that are used alike, are left for a number.
        words: short.or(unique).unwrap_or_else(|| scope.claim(&candidates[candidates.len() - 1])),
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
