//! Finds a kernel by its C++ name, and suggests names when that fails.

use std::sync::{Arc, OnceLock};

use super::canonical::canonical;
use super::demangle::{declaration, name, without_file};
use super::tags::{as_in_source, without_tags};
use crate::{Error, ErrorKind, Result};

const MOST_CANDIDATES: usize = 20;
const MOST_SUGGESTIONS: usize = 8;
/// Edit distance is quadratic, so it looks at no more of a name than this.
const COMPARED: usize = 96;

/// The kernels of an image by name, or its variables.
#[derive(Clone)]
pub(in crate::image) struct Index {
    /// Which of those two words messages use.
    noun: &'static str,
    kernels: Vec<Kernel>,
    /// Each kernel's position, once for each of its `Name::spellings`. They are sorted by that
    /// spelling and then by `Name::scopes`, so all that a query abbreviates lie side by side.
    order: Vec<(usize, usize)>,
}

#[derive(Clone)]
struct Kernel {
    symbol: Arc<str>,
    name: Name,
    /// Declarations are slow to demangle, so this waits for a query that has parameters.
    params: OnceLock<String>,
}

/// A name in a form that does not depend on how it was spelled.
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
            params: OnceLock::new(),
        };
        let kernels: Vec<_> = symbols.map(kernel).collect();
        let mut order = Vec::new();
        for (position, kernel) in kernels.iter().enumerate() {
            let spellings = kernel.name.spellings();
            let is_new = |&which: &usize| !spellings[..which].contains(&spellings[which]);
            order.extend((0..spellings.len()).filter(is_new).map(|which| (position, which)));
        }
        order.sort_by_cached_key(|&(position, which)| {
            let name = &kernels[position].name;
            (name.spellings()[which], name.scopes().collect::<Vec<_>>())
        });
        Self { noun, kernels, order }
    }

    /// The symbols of the kernels that `query` names.
    pub(in crate::image) fn fits(&self, query: &str) -> Vec<&str> {
        self.search(query).1.into_iter().map(|kernel| &*kernel.symbol).collect()
    }

    /// The symbol of the one kernel that `query` names.
    pub(in crate::image) fn resolve(&self, query: &str) -> Result<&str> {
        let (wanted, fits) = self.search(query);
        let (query, noun) = (query.escape_debug(), self.noun);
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

    /// The name in `query`, and the kernels that it fits best.
    fn search(&self, query: &str) -> (Name, Vec<&Kernel>) {
        // A symbol with a tag in it stands for the same name in any other build.
        let declared = declaration(query);
        let is_tagged = without_tags(&declared) != declared || without_file(query) != query;
        let spelled = if is_tagged { &declared } else { query };
        let (wanted, params) = Name::split(spelled);
        let mut fits = self.abbreviated_by(&wanted);
        fits.retain(|kernel| params.is_empty() || params == *kernel.params());
        // A name in full wins over the longer ones that it abbreviates.
        let in_full =
            |k: &&Kernel| k.name.path == wanted.path && k.name.arguments == wanted.arguments;
        if spelled != query || fits.iter().any(in_full) {
            fits.retain(in_full);
            // What is left differs only in tags, or as `k<true>` does from `k<1>`.
            let is_verbatim = |kernel: &&Kernel| declaration(&kernel.symbol).starts_with(spelled);
            if fits.len() > 1 && fits.iter().any(is_verbatim) {
                fits.retain(is_verbatim);
            }
        }
        (wanted, fits)
    }

    /// The kernels that `wanted` abbreviates, by symbol.
    fn abbreviated_by(&self, wanted: &Name) -> Vec<&Kernel> {
        let (mut positions, depth) = (Vec::new(), wanted.scopes().count());
        for arguments in [&wanted.arguments, &wanted.without_addresses()] {
            let compare = |&(position, which): &(usize, usize)| {
                let name = &self.kernels[position].name;
                let scopes = || name.scopes().take(depth).cmp(wanted.scopes());
                name.spellings()[which].cmp(arguments).then_with(scopes)
            };
            let from = &self.order[self.order.partition_point(|entry| compare(entry).is_lt())..];
            let alike = from.iter().take_while(|entry| compare(entry).is_eq());
            positions.extend(alike.map(|(position, _)| *position));
        }
        positions.sort_unstable();
        positions.dedup();
        let kernels = positions.into_iter().map(|position| &self.kernels[position]);
        kernels.filter(|kernel| wanted.abbreviates(&kernel.name)).collect()
    }

    fn suggest(&self, wanted: &Name) -> String {
        let stem = wanted.stem();
        let distance = |kernel: &Kernel| {
            let other = kernel.name.stem();
            let edits = strsim::osa_distance(&stem, &other);
            let related = edits <= stem.len().div_ceil(3) || other.contains(&stem);
            related.then_some((edits, kernel.name.arguments != wanted.arguments))
        };
        let mut near: Vec<_> =
            self.kernels.iter().filter_map(|k| Some((distance(k)?, k))).collect();
        near.sort_by_key(|(distance, _)| *distance);
        let near: Vec<_> = near.into_iter().map(|(_, kernel)| kernel).collect();
        if !near.is_empty() {
            format!("the nearest are:{}", list(&near, MOST_SUGGESTIONS))
        } else if self.kernels.is_empty() {
            format!("the image lists no {}s", self.noun)
        } else {
            format!(
                "the image has:{}",
                list(&self.kernels.iter().collect::<Vec<_>>(), MOST_SUGGESTIONS)
            )
        }
    }
}

impl Kernel {
    fn params(&self) -> &String {
        self.params.get_or_init(|| Name::split(&declaration(&self.symbol)).1)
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
        let params = canonical(&take_group(&mut path, b'(', b')'));
        let spaced = take_group(&mut path, b'<', b'>');
        let (arguments, source_arguments) = (canonical(&spaced), canonical(&as_in_source(&spaced)));
        let path = match path.split_once('<') {
            // Outside brackets, `half` or `uint` is the name of a kernel and not of a type.
            Some((start, rest)) => start.replace(' ', "") + &canonical(&format!("<{rest}")),
            None => path.replace(' ', ""),
        };
        let path = path.trim_start_matches("::").into();
        (Self { path, arguments, source_arguments }, params)
    }

    /// Whether this is `full`, perhaps without its outer namespaces or its template arguments.
    fn abbreviates(&self, full: &Self) -> bool {
        let outer = full.path.strip_suffix(&self.path);
        outer.is_some_and(|outer| outer.is_empty() || outer.ends_with("::"))
            && (self.arguments.is_empty()
                || self.arguments == full.arguments
                || self.without_addresses() == full.source_arguments)
    }

    /// The template arguments, with `plus` for `&plus`.
    fn without_addresses(&self) -> String {
        self.arguments.replace("<&", "<").replace(",&", ",")
    }

    /// What a query for this name may have as its template arguments.
    fn spellings(&self) -> [&str; 3] {
        ["", &self.arguments, &self.source_arguments]
    }

    /// The function's own name, and then its namespaces from the inside out.
    fn scopes(&self) -> impl Iterator<Item = &str> {
        self.path.rsplit("::")
    }

    /// The function's own name, for comparing loosely.
    fn stem(&self) -> String {
        let own = self.scopes().next().unwrap_or_default();
        own.chars().take(COMPARED).flat_map(char::to_lowercase).collect()
    }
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
