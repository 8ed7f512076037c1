//! One declaration beside its launcher, as a table.

use kernel_args::__build::columns;

use super::form::{Form, UNKNOWN};
use super::rust::{Declaration, Value};
use crate::emit::{Rules, fits};
use crate::model::{Definitions, Launcher, Param};

/// `None` if they match.
pub(super) fn report(
    (declared, place): (&Declaration, &str),
    (launcher, definitions): (&Launcher, &Definitions),
    rules: &Rules,
) -> Option<String> {
    let difference = |ours: &Value, theirs: &Param, flows_in| {
        let difference = ours.form.difference(&Form::of(&theirs.ty, definitions), flows_in)?;
        let spelling = theirs.spelling.as_deref()?.trim_start_matches("const ");
        let is_mapped = |(c, rust): &(String, String)| fits(c, spelling) && fits(rust, &ours.ty);
        (difference != UNKNOWN || !rules.types.iter().any(is_mapped)).then_some(difference)
    };
    let (ours, theirs) = (&declared.params, &launcher.params);
    let mut rows = vec![["", "Rust", "C++", ""].map(String::from)];
    for index in 0..ours.len().max(theirs.len()) {
        let (value, param) = (ours.get(index), theirs.get(index));
        let note = match value.zip(param) {
            Some((value, param)) => (difference(value, param, true).map(String::from))
                .or_else(|| misplaced(index, ours, theirs)),
            None => Some("only one has it".to_owned()),
        };
        let value = value.map_or("-".into(), |it| format!("{}: {}", it.name, it.ty));
        rows.push([
            index.to_string(),
            value,
            param.map_or("-".into(), Param::declaration),
            mark(note),
        ]);
    }
    let note = difference(&declared.result, &launcher.result, false).map(String::from);
    rows.push(["->".into(), declared.result.ty.clone(), launcher.result.declaration(), mark(note)]);
    rows.iter().any(|row| !row[3].is_empty()).then(|| {
        let (name, table) = (&launcher.name, columns(&rows));
        format!(
            "`{name}` ({place}) does not match its C++ ({})\n\n{}",
            launcher.place,
            table.trim_end()
        )
    })
}

fn mark(note: Option<String>) -> String {
    note.map(|note| format!("<- {note}")).unwrap_or_default()
}

/// Says so if the name at `index` is the one that C++ has in another place.
fn misplaced(index: usize, ours: &[Value], theirs: &[Param]) -> Option<String> {
    let plain = |name: &str| name.trim_start_matches("r#").replace('_', "").to_lowercase();
    let is_named =
        |param: &Param, value: &Value| param.name.as_deref().map(plain) == Some(plain(&value.name));
    let own = theirs.iter().position(|param| is_named(param, &ours[index]))?;
    let is_in_place = |at: usize| ours.get(at).is_some_and(|value| is_named(&theirs[at], value));
    (!is_in_place(index) && !is_in_place(own)).then(|| format!("C++ has this name at {own}"))
}
