//! What the PTX of a source defines, and the symbols that it lacks, its *imports*.
//!
//! nvcc cannot link PTX, but a program can when it runs. So an image with PTX stays as it is, and
//! its imports are only noted.

use std::collections::{BTreeMap, BTreeSet};

use kernel_args::__build::declaration;

use crate::spelling::{is_word, split_outside_brackets};

pub(super) const NO_PTX: &str =
    "PTX cannot be linked at build time: name only `sm_` architectures, in a fatbin or a cubin";

/// How the instructions start that are left of a kernel with no body.
const IDLE: [&str; 7] = ["ret", "exit", "ld.param", "mov", "cvta", "bra", ";"];

#[derive(Default)]
pub(crate) struct Symbols {
    /// Less those that the driver supplies.
    pub imports: Vec<String>,
    pub exports: BTreeSet<String>,
    /// Each variable of the source's, and whether any number of files may define it.
    pub variables: BTreeMap<String, bool>,
    /// Each kernel, and whether it does anything.
    pub kernels: BTreeMap<String, bool>,
}

impl Symbols {
    /// nvcc starts a line with each declaration.
    pub fn of(ptx: &str) -> Self {
        let (mut symbols, mut idle_kernel) = (Self::default(), None);
        for line in ptx.lines() {
            let Some((linkage, kind, name)) = declared(line) else {
                if let Some(kernel) = idle_kernel.take_if(|_| is_work(line)) {
                    symbols.kernels.insert(String::from(kernel), true);
                }
                continue;
            };
            idle_kernel = (kind == ".entry").then_some(name);
            let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
            match (linkage, kind) {
                (".extern", _) => {
                    let is_from_driver =
                        ["vprintf", "malloc", "free"].contains(&name) || starts(&["__", "cuda"]);
                    symbols.imports.extend((!is_from_driver).then(|| name.to_owned()));
                    continue;
                }
                (_, ".entry") => _ = symbols.kernels.entry(name.to_owned()).or_default(),
                (_, ".func") => {}
                // The compiler's strings and tables.
                _ if starts(&["$", "__unnamed_", "__const_$", "__cudart_", "_ZT"]) => {}
                _ => _ = symbols.variables.insert(name.to_owned(), linkage == ".weak"),
            }
            symbols.exports.extend((linkage != kind).then(|| name.to_owned()));
        }
        symbols
    }
}

/// The first word, the kind and the name of `.visible .func (.param .b32 result) name(`.
fn declared(line: &str) -> Option<(&str, &str, &str)> {
    let is_kind = |word: &&str| matches!(*word, ".entry" | ".func" | ".global" | ".const");
    let kind = line.starts_with('.').then(|| line.splitn(3, ' ').take(2).find(is_kind))??;
    let words = split_outside_brackets(line.split('=').next()?, " ");
    let name = words.iter().find(|word| word.starts_with(|c: char| is_word(c) && !c.is_numeric()));
    Some((words[0], kind, name?.split(|c| !is_word(c)).next()?))
}

fn is_work(line: &str) -> bool {
    let line = line.trim_start();
    line.contains(';')
        && !line.starts_with(['.', '/'])
        && !IDLE.iter().any(|start| line.starts_with(start))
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
