//! The kernels of a source, from two files that nvcc's front end writes.
//!
//! The host stubs spell each parameter's type in C++ that is valid at the end of the source. The
//! device code, lowered to C, names every parameter, used or not.

use std::collections::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::nvcc::Capability;
use crate::spelling::{is_from_toolkit, is_word, split_outside_brackets, tokens};

/// What the real build of a source leaves behind for one architecture.
pub(crate) struct RealBuild {
    pub capability: Capability,
    pub is_relocatable: bool,
    /// With this, the debug build sees just what the real one saw.
    pub preprocessed: String,
    pub stubs: String,
    /// The device code, as C.
    pub lowered: String,
}

pub(super) struct Listed {
    pub symbol: String,
    /// A C++ expression for a pointer to it.
    pub address: String,
    pub params: Vec<ListedParam>,
}

#[derive(Clone)]
pub(super) struct ListedParam {
    pub name: Option<String>,
    pub spelling: String,
    /// In the lowered C.
    pub declaration: String,
}

pub(super) fn kernels(stubs: &str, heads: &str) -> Result<Vec<Listed>> {
    let aliases = aliases(stubs);
    let definitions: HashMap<_, _> =
        heads.lines().filter_map(|head| head.split_once('(')).collect();
    let kernel = |registration: &str| {
        // `handle, ((void ( *)(int, float *))name), symbol, bound);`
        let [_, cast, symbol, ..] = split_outside_brackets(registration, ",")[..] else {
            return None;
        };
        let (symbol, types) = (symbol.trim(), cast.split_once("*)(")?.1);
        let params = list(types).zip(list(definitions.get(symbol)?)).map(|(ty, declaration)| {
            let (name, spelling) = (declared_name(declaration), spell(ty, &aliases));
            ListedParam { name, spelling, declaration: declaration.to_owned() }
        });
        Some(Listed {
            symbol: symbol.to_owned(),
            address: spell(cast, &aliases),
            params: params.collect(),
        })
    };
    let registrations = stubs.split("__cudaRegisterEntry(").skip(1);
    registrations
        .map(|text| {
            kernel(text).ok_or_else(|| Error::new(format!("cannot read nvcc's stub `{text}`")))
        })
        .collect()
}

/// The symbol and the type of each variable, but for those of the toolkit's headers.
pub(super) fn variables(stubs: &str) -> Vec<(&str, String)> {
    // `__shadow_var(symbol,::name)`
    let variables = stubs.split("Variable(").skip(1).filter_map(|text| {
        let inside =
            split_outside_brackets(text.split(';').next()?.split_once("__shadow_var(")?.1, ")")[0];
        let (symbol, name) = inside.split_once(',')?;
        // nvcc refuses a managed variable without the inner parentheses.
        let spelling = spell(&format!("decltype(({name}))"), &HashMap::new());
        (!is_from_toolkit(name)).then(|| (symbol.trim(), spelling))
    });
    variables.collect()
}

/// The symbols of the variables that are themselves `const`. The lowered C leaves that out where a
/// member is `mutable`.
pub(super) fn constants(lowered: &str) -> Vec<String> {
    let (mut constants, mut typedefs) = (Vec::new(), HashSet::new());
    // `static  __device__  __var_used__ float *const name[2] = {`
    for line in lowered.lines().filter(|line| line.starts_with([' ', 's', 'e', 't'])) {
        let typedef = line.strip_prefix("typedef ");
        let Some(text) = typedef.or_else(|| Some(line.split_once("__var_used__ ")?.1)) else {
            continue;
        };
        let text = text.split(['=', ';']).next().unwrap_or(text);
        let Some(name) = declared_name(text) else { continue };
        let before: Vec<_> = tokens(text).take_while(|word| *word != name).collect();
        let own = before.rsplit(|word| *word == "*").next().unwrap_or_default();
        let is_typedef = |word: &&str| typedefs.contains(*word) && !own.contains(&"struct");
        match (own.contains(&"const") || own.iter().any(is_typedef), typedef) {
            (true, Some(_)) => _ = typedefs.insert(name),
            (true, None) => constants.push(name),
            (false, _) => {}
        }
    }
    constants
}

/// The items of a parameter list, from just after its opening parenthesis.
fn list(text: &str) -> impl Iterator<Item = &str> {
    let inside = split_outside_brackets(text, ")")[0];
    let items = split_outside_brackets(inside, ",").into_iter().map(str::trim);
    items.filter(|item| !matches!(*item, "" | "void"))
}

/// The stubs call each qualified type by its mangled name: `typedef ns::View _ZN2ns4ViewE;`.
fn aliases(stubs: &str) -> HashMap<&str, String> {
    let mut aliases = HashMap::new();
    for line in stubs.lines() {
        let typedef = line.strip_prefix("typedef ").and_then(|rest| rest.strip_suffix(';'));
        if let Some((ty, alias)) = typedef.and_then(|typedef| typedef.rsplit_once(' ')) {
            aliases.insert(alias, spell(ty, &aliases));
        }
    }
    aliases
}

fn spell(ty: &str, aliases: &HashMap<&str, String>) -> String {
    let expanded = tokens(ty).map(|token| aliases.get(token).map_or(token, String::as_str));
    expanded.collect::<String>().replace("_NV_ANON_NAMESPACE::", "")
}

/// A line for each kernel of the lowered C, from its symbol up to its body.
pub(super) fn heads(lowered: &str) -> String {
    let mut heads = String::new();
    let mut lines = lowered.lines().filter(|line| !line.starts_with('#'));
    while let Some(line) = lines.next() {
        let kernel = line.split_once("__global__").and_then(|(_, rest)| rest.split_once(" void "));
        let Some((symbol, rest)) = kernel.and_then(|(_, rest)| rest.split_once('(')) else {
            continue;
        };
        let mut text = rest.to_owned();
        while !text.contains(['{', ';'])
            && let Some(line) = lines.next()
        {
            text += line;
        }
        if let Some((params, _)) = text.split_once('{') {
            heads += &format!("{}({params}\n", symbol.trim());
        }
    }
    heads
}

/// The name in `float (*name)[4]`, `struct Big __val_param(name)` and the like.
pub(super) fn declared_name(declaration: &str) -> Option<String> {
    let declarator = declaration.split(" __attribute__").next()?.split([')', '[']).next()?;
    let name = declarator.trim_end().rsplit(|c| !is_word(c)).next()?;
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    if name.strip_prefix("__T").is_some_and(is_number) {
        return None;
    }
    // An item of a pack is `__2_41322_61_name`.
    match name.splitn(6, '_').collect::<Vec<_>>()[..] {
        ["", "", a, b, c, name] if [a, b, c].into_iter().all(is_number) => Some(name.to_owned()),
        _ => Some(name.to_owned()),
    }
}
