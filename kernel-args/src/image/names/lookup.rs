//! Finds a kernel by its C++ name, and suggests names when that fails.

use std::sync::Arc;

use super::demangle::{declaration, name, without_file};
use super::tags::{as_in_source, is_word, without_tags};
use crate::{Error, ErrorKind, Result};

const MOST_CANDIDATES: usize = 20;
const MOST_SUGGESTIONS: usize = 8;
/// Edit distance is quadratic, so it looks at no more of a name than this.
const COMPARED: usize = 96;

/// The kernels of an image by name, or its variables; and which of the two words messages use.
#[derive(Clone)]
pub(in crate::image) struct Index(Vec<Kernel>, &'static str);

#[derive(Clone)]
struct Kernel {
    symbol: Arc<str>,
    name: Name,
}

/// A name in a form that does not depend on how it was spaced.
#[derive(Clone)]
struct Name {
    /// `ns::scale`
    path: String,
    /// `<float>`, or empty.
    arguments: String,
    /// The same, with each function or variable among them only named.
    source_arguments: String,
}

/// Whether `query` is the C++ name or declaration `full`, perhaps without its outer namespaces,
/// its template arguments or its parameters.
pub fn abbreviates(query: &str, full: &str) -> bool {
    let ((query, wanted_params), (full, params)) = (Name::split(query), Name::split(full));
    query.abbreviates(&full) && (wanted_params.is_empty() || wanted_params == params)
}

impl Index {
    pub(in crate::image) fn new<'a>(
        noun: &'static str,
        symbols: impl Iterator<Item = &'a Arc<str>>,
    ) -> Self {
        let kernel = |symbol: &Arc<str>| Kernel {
            symbol: Arc::clone(symbol),
            name: Name::split(&name(symbol)).0,
        };
        Self(symbols.map(kernel).collect(), noun)
    }

    /// The symbol of the one kernel that `query` names.
    pub(in crate::image) fn resolve(&self, query: &str) -> Result<&str> {
        // A symbol with a tag in it stands for the same name in any other build.
        let declared = declaration(query);
        let is_tagged = without_tags(&declared) != declared || without_file(query) != query;
        let spelled = if is_tagged { &declared } else { query };
        let (wanted, params) = Name::split(spelled);
        let mut fits: Vec<_> = self.0.iter().filter(|k| wanted.abbreviates(&k.name)).collect();
        // Declarations are slow to demangle, so only these few are.
        fits.retain(|kernel| {
            params.is_empty() || abbreviates(spelled, &declaration(&kernel.symbol))
        });
        // A name in full wins over the longer ones that it abbreviates.
        let in_full =
            |k: &&Kernel| k.name.path == wanted.path && k.name.arguments == wanted.arguments;
        if spelled != query || fits.iter().any(in_full) {
            fits.retain(in_full);
        }
        // Tags tell apart the kernels of a library that C++ spells alike.
        let with_tags = |kernel: &&Kernel| declaration(&kernel.symbol).starts_with(spelled);
        if is_tagged && fits.iter().any(with_tags) {
            fits.retain(with_tags);
        }
        let (query, noun) = (query.escape_debug(), self.1);
        match fits[..] {
            [kernel] => Ok(&kernel.symbol),
            [] => {
                let message = format!("no {noun} is named `{query}`; {}", self.suggest(&wanted));
                Err(Error::new(ErrorKind::UnknownKernel, message))
            }
            _ => {
                let (count, list) = (fits.len(), list(&fits, MOST_CANDIDATES));
                let message = format!("`{query}` names {count} {noun}s; choose one:{list}");
                Err(Error::new(ErrorKind::AmbiguousKernel, message))
            }
        }
    }

    fn suggest(&self, wanted: &Name) -> String {
        let stem = wanted.stem();
        let distance = |kernel: &Kernel| {
            let other = kernel.name.stem();
            let edits = strsim::osa_distance(&stem, &other);
            let related = edits <= stem.len().div_ceil(3) || other.contains(&stem);
            related.then_some((edits, kernel.name.arguments != wanted.arguments))
        };
        let mut near: Vec<_> = self.0.iter().filter_map(|k| Some((distance(k)?, k))).collect();
        near.sort_by_key(|(distance, _)| *distance);
        let near: Vec<_> = near.into_iter().map(|(_, kernel)| kernel).collect();
        if !near.is_empty() {
            format!("the nearest are:{}", list(&near, MOST_SUGGESTIONS))
        } else if self.0.is_empty() {
            format!("the image lists no {}s", self.1)
        } else {
            format!("the image has:{}", list(&self.0.iter().collect::<Vec<_>>(), MOST_SUGGESTIONS))
        }
    }
}

/// One kernel a line, each spelled so that it can be pasted as a name.
fn list(kernels: &[&Kernel], most: usize) -> String {
    let shown = &kernels[..kernels.len().min(most)];
    let spellings: Vec<_> = shown.iter().map(|kernel| declaration(&kernel.symbol)).collect();
    let mut list = String::new();
    for (kernel, spelling) in shown.iter().zip(&spellings) {
        let unique = spellings.iter().filter(|other| *other == spelling).count() == 1;
        list += "\n  ";
        list += if unique { spelling } else { &kernel.symbol };
    }
    if kernels.len() > most {
        list += &format!("\n  and {} more", kernels.len() - most);
    }
    list
}

impl Name {
    /// The name in `text`, and the parameter list after it, if any.
    fn split(text: &str) -> (Self, String) {
        let mut path = without_tags(text);
        let params = squeeze(&take_group(&mut path, b'(', b')'));
        let spaced = take_group(&mut path, b'<', b'>');
        let (arguments, source_arguments) = (squeeze(&spaced), squeeze(&as_in_source(&spaced)));
        let path = squeeze(&path).trim_start_matches("::").into();
        (Self { path, arguments, source_arguments }, params)
    }

    /// Whether this is `full`, perhaps without its outer namespaces or its template arguments.
    fn abbreviates(&self, full: &Self) -> bool {
        let outer = full.path.strip_suffix(&self.path);
        outer.is_some_and(|outer| outer.is_empty() || outer.ends_with("::"))
            && (self.arguments.is_empty()
                || self.arguments == full.arguments
                || self.arguments.replace("<&", "<").replace(",&", ",") == full.source_arguments)
    }

    /// The function's own name, for comparing loosely.
    fn stem(&self) -> String {
        let own = self.path.rsplit("::").next().unwrap_or_default();
        own.chars().take(COMPARED).flat_map(char::to_lowercase).collect()
    }
}

/// `text` with spaces only between words.
fn squeeze(text: &str) -> String {
    let mut out = String::new();
    for piece in text.split_whitespace() {
        if out.ends_with(is_word) && piece.starts_with(is_word) {
            out.push(' ');
        }
        out.push_str(piece);
    }
    out
}

/// Removes and returns the bracketed group that ends `text`, if one does.
fn take_group(text: &mut String, open: u8, close: u8) -> String {
    text.truncate(text.trim_end().len());
    let mut depth = 0;
    let start = text.bytes().rposition(|byte| {
        depth += i64::from(byte == close) - i64::from(byte == open);
        depth <= 0
    });
    match start {
        Some(start) if text.as_bytes()[start] == open => text.split_off(start),
        _ => String::new(),
    }
}
