//! Matches the names in the user's choices against those of kernels, types and fields.

use std::collections::BTreeSet;

use kernel_args::__build::{abbreviates, without_tags};

use crate::model::Kernel;
use crate::spelling::{split_outside_brackets, unqualified};

const MOST_SUGGESTIONS: usize = 5;

/// All that a kernel or a type may be called, with the usual name first.
pub(super) struct Names(Vec<String>);

impl Names {
    pub fn of_type(name: &str) -> Self {
        let own = unqualified(name);
        let bare = &name[..name.len() - own.len() + split_outside_brackets(own, "<")[0].len()];
        Self(vec![
            without_tags(name),
            name.into(),
            own.into(),
            bare.into(),
            unqualified(bare).into(),
        ])
    }

    pub fn of_kernel(kernel: &Kernel) -> Self {
        Self::of_function(&kernel.name, &kernel.declaration, kernel.signature.symbol())
    }

    pub fn of_function(name: &str, declaration: &str, symbol: &str) -> Self {
        let mut names = Self::of_type(name);
        names.0.extend([declaration, symbol].map(String::from));
        names
    }

    pub fn usual(&self) -> &str {
        &self.0[0]
    }

    /// Whether `pattern` names it as it would in an image, or with wildcards.
    pub fn fit(&self, pattern: &str) -> bool {
        self.0.iter().any(|name| abbreviates(pattern, name) || fits(pattern, name))
    }
}

/// Whether `name` fits `pattern`, in which `*` stands for any text and spaces do not count.
pub(crate) fn fits(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.replace(' ', ""), name.replace(' ', ""));
    // In `fill(int*)` and `scale<char*>`, it is a pointer.
    let Some((first, rest)) = pattern.split_once('*').filter(|_| !pattern.ends_with([')', '>']))
    else {
        return pattern == name;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    inner
        .and_then(|inner| {
            middle.split('*').try_fold(inner, |rest, piece| Some(rest.split_once(piece)?.1))
        })
        .is_some()
}

/// The end of an error message, which suggests some of `names`.
pub(super) fn nearest(wanted: &str, names: &BTreeSet<String>) -> String {
    let mut names: Vec<_> = names.iter().collect();
    names.sort_by_cached_key(|name| {
        Names::of_type(name).0.iter().map(|name| strsim::osa_distance(wanted, name)).min()
    });
    let names: Vec<_> =
        names.iter().take(MOST_SUGGESTIONS).map(|name| format!("`{name}`")).collect();
    if names.is_empty() { String::new() } else { format!("; the nearest are {}", names.join(", ")) }
}
