//! Compares the public items of two generated modules. The tests of the build crate and of the
//! command share it.

use std::collections::HashMap;

/// Asserts that each public item of `released` is in `regenerated`, with the same fields.
#[track_caller]
pub fn assert_kept(released: &str, regenerated: &str) {
    let mut missing = public_items(released);
    let regenerated = public_items(&with_former_names(regenerated));
    assert!(missing.len() > 10, "the released module has hardly any items");
    missing.retain(|item| !regenerated.contains(item));
    assert!(missing.is_empty(), "gone or changed: {missing:#?}");
}

/// Calls each type that has a deprecated alias by that alias.
fn with_former_names(code: &str) -> String {
    let aliases = code.split("#[deprecated").skip(1).filter_map(|rest| {
        let alias = rest.lines().nth(1)?.strip_prefix("pub type ")?;
        let (former, name) = alias.split_once(" = ")?;
        Some((words(name).next()?, words(former).next()?))
    });
    let aliases: HashMap<_, _> = aliases.collect();
    words(code).map(|word| *aliases.get(word).unwrap_or(&word)).collect()
}

/// The identifiers of `code`, and the text between them.
fn words(code: &str) -> impl Iterator<Item = &str> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let runs = code.as_bytes().chunk_by(move |a, b| is_word(a) == is_word(b));
    runs.map(|run| str::from_utf8(run).unwrap())
}

/// Each struct with all of its fields, and the head of every other public item.
fn public_items(code: &str) -> Vec<String> {
    let mut items: Vec<String> = Vec::new();
    for line in code.lines().map(str::trim).filter_map(|line| line.strip_prefix("pub ")) {
        match items.last_mut() {
            Some(item) if line.ends_with(',') => *item += line,
            _ if line.starts_with("const") || line.contains('!') => {
                items.extend(line.split('=').next().map(String::from))
            }
            _ => items.push(line.to_owned()),
        }
    }
    items
}
