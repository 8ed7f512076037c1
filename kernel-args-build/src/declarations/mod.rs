//! Compares hand-written `extern "C"` blocks with the launchers that they declare.
//!
//! Both sides are read into a *form*, which keeps only what a call depends on.

mod compare;
mod form;
mod rust;

use std::collections::HashMap;
use std::path::Path;

use crate::emit::{Rules, fits};
use crate::error::{Error, Result, bail};
use crate::probe::Exports;

pub(crate) fn check(path: &Path, exports: &[Exports], rules: &Rules) -> Result<()> {
    let text = std::fs::read_to_string(path).map_err(Error::io(path))?;
    let file = path.display();
    let mut declared =
        rust::declarations(&text).map_err(|error| Error::new(format!("{file}: {error}")))?;
    let patterns = &rules.launchers;
    declared.retain(|it| {
        patterns.is_empty() || patterns.iter().any(|pattern| fits(pattern, &it.symbol))
    });
    if let Some(unused) =
        patterns.iter().find(|pattern| !declared.iter().any(|it| fits(pattern, &it.symbol)))
    {
        bail!("{file} declares no function named `{unused}`");
    }
    if declared.is_empty() {
        bail!("{file} has no `extern \"C\"` block with a function in it");
    }

    let is_declared = |name: &str| declared.iter().any(|it| it.symbol == name);
    let sources: Vec<_> = exports.iter().map(|it| it.launchers(is_declared)).collect();
    let mut defined = HashMap::new();
    for (launchers, definitions) in &sources {
        for launcher in launchers {
            let launcher = launcher.as_ref().map_err(Error::clone)?;
            defined.insert(&launcher.name, (launcher, definitions));
        }
    }
    let report = |it: &rust::Declaration| {
        let (name, place) = (&it.symbol, format!("{file}:{}", it.line));
        match defined.get(name) {
            Some((launcher, definitions)) => {
                compare::report((it, &place), (launcher, definitions), rules)
            }
            None if name.ends_with('!') => Some(format!("`{name}` ({place}) is a macro, {UNREAD}")),
            None => {
                Some(format!("`{name}` ({place}) is defined in none of the sources: {ELSEWHERE}"))
            }
        }
    };
    let reports: Vec<_> = declared.iter().filter_map(report).collect();
    if !reports.is_empty() {
        let (count, all, reports) = (reports.len(), declared.len(), reports.join("\n\n"));
        bail!("{count} of the {all} declarations in {file} failed the check\n\n{reports}");
    }
    Ok(())
}

const UNREAD: &str = "so what it declares cannot be read: check the output of `cargo expand`, or choose \
                      the other functions with `launcher`";
const ELSEWHERE: &str = "add its file, or choose the other functions with `launcher`";
