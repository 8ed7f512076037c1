//! The types for which the user's package implements `Default` itself.
//!
//! Release 0.1.0 generated no `Default`, so programs have written their own, and rustc refuses a
//! second one. Only rustc can resolve a path, so this goes by the last word of each type.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use proc_macro2::{TokenStream, TokenTree};

use super::module::HEADER;

const MANIFEST: &str = "Cargo.toml";

/// The name of each such type, with the files that implement the trait for it.
#[derive(Default)]
pub(crate) struct UserDefaults(BTreeMap<String, BTreeSet<PathBuf>>);

impl UserDefaults {
    /// Those of the package whose build script this is. Elsewhere there are none.
    pub fn of_package() -> Self {
        let package = env::var_os("OUT_DIR").and(env::var_os("CARGO_MANIFEST_DIR"));
        package.map(|package| Self::under(package.as_ref())).unwrap_or_default()
    }

    /// Those of the package or the workspace that the working folder is in. Cargo runs build
    /// scripts and tests in their package, so they see what the command sees there.
    pub fn of_working_folder() -> Self {
        let here = env::current_dir().unwrap_or_default();
        let package = here.ancestors().find(|folder| folder.join(MANIFEST).is_file());
        package.map(Self::under).unwrap_or_default()
    }

    fn under(root: &Path) -> Self {
        let manifest = fs::read_to_string(root.join(MANIFEST)).unwrap_or_default();
        let mut files = Vec::new();
        add_sources(root, !manifest.contains("[package"), &mut files);
        Self::of(&files)
    }

    fn of(files: &[(PathBuf, String)]) -> Self {
        let mut found = Self::default();
        let words = |text: &str| text.parse().map(flatten).unwrap_or_default();
        let mut macros = Vec::new();
        for (path, text) in files.iter().filter(|(_, text)| text.contains("Default")) {
            let words = words(text);
            let mut latest_macro = None;
            for at in 0..words.len() {
                match &*as_strs(&words[at..], 3) {
                    ["macro_rules", "!", name] => latest_macro = Some((*name).to_owned()),
                    ["Default", "for", "$"] => macros.extend(latest_macro.clone()),
                    ["Default", "for", _] => found.add(&words[at + 2..], &words, path),
                    _ => {}
                }
            }
        }
        // A macro that implements it may do so for any word that it is given.
        for name in macros {
            for (path, text) in files.iter().filter(|(_, text)| text.contains(&name)) {
                let words = words(text);
                let calls = (0..words.len()).filter(|&at| as_strs(&words[at..], 2) == [&name, "!"]);
                for word in calls.flat_map(|at| group(&words[at + 2..])) {
                    found.0.entry(word.clone()).or_default().insert(path.clone());
                }
            }
        }
        found
    }

    /// Notes the type that `rest` starts with, in a `file` of these words.
    fn add(&mut self, rest: &[String], file: &[String], path: &Path) {
        let Some((mut name, is_qualified)) = last_segment(rest) else { return };
        for at in (0..file.len()).filter(|_| !is_qualified) {
            match *as_strs(&file[at..], 3) {
                ["struct" | "enum" | "union", own, _] if own == name => return,
                [original, "as", alias] if alias == name => name = original,
                ["type", alias, _] if alias == name => {
                    let value = file[at..].splitn(2, |word| word == "=").nth(1);
                    name = value.and_then(last_segment).map_or(name, |(name, _)| name);
                }
                _ => {}
            }
        }
        self.0.entry(name.to_owned()).or_default().insert(path.to_owned());
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The files whose impls may have kept one of ours out of `code`.
    pub fn files_for<'s>(&'s self, code: &str) -> impl Iterator<Item = &'s Path> {
        let is_defined = |name: &str| {
            let items = ["pub struct ", "pub type "].into_iter().flat_map(|item| code.split(item));
            items.filter_map(|item| item.strip_prefix(name)).any(|it| it.starts_with([' ', '<']))
        };
        let defined = self.0.iter().filter(move |(name, _)| is_defined(name));
        defined.flat_map(|(_, files)| files).map(PathBuf::as_path)
    }
}

/// Reads the Rust files under `folder`, but for build folders and our own output. It enters other
/// packages only for a workspace that is no package itself.
fn add_sources(folder: &Path, is_workspace: bool, files: &mut Vec<(PathBuf, String)>) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            let is_foreign = !is_workspace && path.join(MANIFEST).exists();
            if !is_hidden && !is_foreign && !path.join("CACHEDIR.TAG").exists() {
                add_sources(&path, is_workspace, files);
            }
        } else if path.extension() == Some("rs".as_ref()) {
            let text = fs::read_to_string(&path).ok().filter(|text| !text.starts_with(HEADER));
            files.extend(text.map(|text| (path, text)));
        }
    }
}

/// Each token as text, with `(` and `)` around a group of any kind.
fn flatten(stream: TokenStream) -> Vec<String> {
    let words = stream.into_iter().flat_map(|token| match token {
        TokenTree::Group(group) => {
            [vec!["(".into()], flatten(group.stream()), vec![")".into()]].concat()
        }
        other => vec![other.to_string()],
    });
    words.collect()
}

fn as_strs(words: &[String], count: usize) -> Vec<&str> {
    words.iter().take(count).map(String::as_str).collect()
}

/// The words of the group that `words` starts with.
fn group(words: &[String]) -> impl Iterator<Item = &String> {
    let mut depth = 0;
    words.iter().take_while(move |word| {
        depth += i32::from(*word == "(") - i32::from(*word == ")");
        depth > 0
    })
}

/// The last word of the path that `words` starts with, and whether the path has others.
fn last_segment(words: &[String]) -> Option<(&str, bool)> {
    let end = words.iter().position(|word| matches!(&**word, "<" | "(" | ";" | "where"))?;
    Some((words[..end].last()?, end > 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn impls_are_found_through_paths_aliases_and_macros() {
        let first = r#"
            use kernels::{Plain, Renamed as Short};
            type Alias<'a> = kernels::Aliased<'a>;
            struct Own;
            impl Default for Plain {}
            impl<'a> ::std::default::Default for crate::kernels::Borrows<'a> {}
            impl Default for Short {}
            impl Default for Alias<'_> {}
            impl Default for Own {}
            impl Clone for Cloned {}
            // impl Default for Comment {}
            const TEXT: &str = "impl Default for Text {}";
            macro_rules! zeroed { ($($ty:ty),*) => { $(impl Default for $ty {})* } }"#;
        let files = [("a.rs", first), ("b.rs", "zeroed![Listed]; other!(Unlisted);")];
        let found = UserDefaults::of(&files.map(|(path, text)| (path.into(), text.into())));
        let names: Vec<_> = found.0.keys().filter(|name| *name != "(").collect();
        assert_eq!(names, ["Aliased", "Borrows", "Listed", "Plain", "Renamed"]);
        assert!(found.files_for("pub struct Listed {}").eq([Path::new("b.rs")]));
    }
}
