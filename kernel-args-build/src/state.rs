//! Each load of an image has its own variables, so two images cannot share one as C++ would.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use kernel_args::__build::{declaration, without_tags};

use crate::compile::{Compiled, Pass};
use crate::error::{Result, bail};
use crate::model::Variable;
use crate::spelling::is_from_toolkit;

/// A variable that can be written, and the file that defines it, unless any number of them may.
pub(crate) type State<'f> = (String, Option<&'f Path>);

pub(crate) fn state_of<'f>(path: &'f Path, compiled: &Compiled) -> impl Iterator<Item = State<'f>> {
    compiled.passes.iter().flat_map(move |Pass { symbols, report, .. }| {
        let written = symbols.variables.iter().filter(|(symbol, _)| !report.is_const(symbol));
        written.map(move |(symbol, is_weak)| (symbol.clone(), (!is_weak).then_some(path)))
    })
}

/// `images` has the source and the state of each.
pub(crate) fn refuse_copies<'m>(
    images: impl Iterator<Item = (&'m Path, &'m BTreeSet<State<'m>>)>,
) -> Result<()> {
    let mut holders = HashMap::new();
    for (path, state) in images {
        for variable in state {
            let (name, second) = (without_tags(&declaration(&variable.0)), path.display());
            if let Some(first) = holders.insert(variable, path.display())
                && !is_from_toolkit(&name)
            {
                bail!(
                    "`{name}` is one variable in C++, but the images of {first} and {second} would \
                     each have a copy: add one with `file` and the other with `link`, or make the \
                     variable `const`"
                );
            }
        }
    }
    Ok(())
}

/// Launchers use the copy of each variable that is in their object, and kernels that in the image.
pub(crate) fn refuse_host_copies(variables: &[Variable]) -> Result<()> {
    let mut names = variables.iter().filter(|it| !it.is_const).map(|it| it.entry.name());
    if let Some(name) = names.find(|name| !is_from_toolkit(name)) {
        bail!(
            "`{}` is one variable in C++, but the kernels and the launchers would each have a \
             copy: bind only one kind, or make the variable `const`",
            without_tags(&name)
        );
    }
    Ok(())
}
