//! Symbols as C++ spells them.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

use super::itanium;

/// How many times longer than its symbol a name may be. Substitutions can double it at each step.
const GROWTH: usize = 128;

/// The qualified name with its template arguments, or else the symbol.
pub(in crate::image) fn name(symbol: &str) -> String {
    demangle(symbol, DemangleOptions::new().no_params())
        .unwrap_or_else(|| without_file(symbol).into())
}

/// The name with its parameter types, or else the symbol.
pub fn declaration(symbol: &str) -> String {
    // The demangler prints `const T*...` as `float, int const*`, which is worse than nothing.
    if mangled(symbol).is_some_and(|name| itanium::parse(name).expands_a_pattern()) {
        return name(symbol) + "(...)";
    }
    demangle(symbol, DemangleOptions::new()).unwrap_or_else(|| without_file(symbol).into())
}

/// How a message refers to a kernel.
pub(in crate::image) fn subject(symbol: Option<&str>) -> String {
    symbol.map_or("the kernel".into(), |symbol| format!("kernel `{}`", name(symbol)))
}

/// The mangled name in a symbol.
pub(super) fn mangled(symbol: &str) -> Option<&str> {
    Some(without_file(symbol)).filter(|name| name.starts_with("_Z"))
}

/// With `-rdc`, the symbol of something static starts with `__nv_static_<length>_<file id>_`.
pub(super) fn without_file(symbol: &str) -> &str {
    let rest = || {
        let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
        rest.get(length.parse().ok()?..)?.strip_prefix('_')
    };
    rest().unwrap_or(symbol)
}

fn demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    let options = options.no_return_type().hide_expression_literal_types();
    let mut out = Bounded { text: String::new(), limit: symbol.len() * GROWTH };
    Symbol::new(mangled(symbol)?).ok()?.structured_demangle(&mut out, &options).ok()?;
    Some(out.text)
}

struct Bounded {
    text: String,
    limit: usize,
}

impl fmt::Write for Bounded {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        self.text.push_str(piece);
        if self.text.len() > self.limit { Err(fmt::Error) } else { Ok(()) }
    }
}
