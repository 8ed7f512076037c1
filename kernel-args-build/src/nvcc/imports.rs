//! The symbols that an image lacks, its *imports*.
//!
//! nvcc cannot link PTX, but a program can when it runs. So an image with PTX stays as it is, and
//! its imports are only noted.

use std::collections::BTreeSet;

use kernel_args::__build::declaration;

use crate::spelling::split_outside_brackets;

pub(super) const NO_PTX: &str =
    "PTX cannot be linked at build time: name only `sm_` architectures, in a fatbin or a cubin";

/// The imports of PTX that is not relocatable. In machine code, ptxas refuses them.
pub(crate) fn of_ptx(ptx: &str) -> Vec<String> {
    let declarations = ptx.split("\n.extern .func").skip(1);
    // The name follows the return value, which is in parentheses.
    let names = declarations.filter_map(|text| {
        let rest = split_outside_brackets(text.split(';').next()?, " ").into_iter();
        rest.map(|word| word.split(['(', '\n']).next().unwrap_or(word))
            .find(|word| !word.is_empty())
    });
    let is_from_driver = |name: &str| {
        ["vprintf", "malloc", "free"].contains(&name)
            || name.starts_with("__")
            || name.starts_with("cuda")
    };
    names.filter(|name| !is_from_driver(name)).map(String::from).collect()
}

/// Why an image with these imports cannot be loaded as it is, if there are any.
pub(crate) fn why_unlinked(imports: &[String]) -> Option<String> {
    (!imports.is_empty())
        .then(|| format!("it needs {} from elsewhere, but {NO_PTX}", list(imports)))
}

/// The symbols as C++ declares them, for a message.
pub(super) fn list(symbols: &[String]) -> String {
    let names: BTreeSet<_> = symbols.iter().map(|it| format!("`{}`", declaration(it))).collect();
    Vec::from_iter(names).join(", ")
}
