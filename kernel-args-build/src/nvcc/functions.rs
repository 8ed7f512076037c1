//! Finds the definitions of functions in a preprocessed source, which has no comments or macros.
//!
//! That is megabytes of text, and a build script runs unoptimised, so the loops here index bytes.

use std::collections::HashSet;
use std::ops::Range;

use crate::spelling::is_word;

/// What `__global__` and `__device__` expand to.
const GLOBAL: &str =
    if cfg!(windows) { "__declspec(__global__)" } else { "__attribute__((global))" };
pub(crate) const DEVICE: &str =
    if cfg!(windows) { "__declspec(__device__)" } else { "__attribute__((device))" };

/// Where a kernel or a kernel template is defined.
pub(crate) struct KernelDefinition {
    /// From after `__global__` up to the body.
    pub head: Range<usize>,
    /// With its braces.
    pub body: Range<usize>,
}

pub(crate) fn kernel_definitions(text: &str) -> Vec<KernelDefinition> {
    let mut definitions: Vec<KernelDefinition> = Vec::new();
    for start in text.match_indices(GLOBAL).map(|(at, _)| at + GLOBAL.len()) {
        if definitions.last().is_none_or(|last| last.body.end < start)
            && let Some((open, b'{')) = next_mark(text, start)
            && let Some(body) = block(text, open)
        {
            definitions.push(KernelDefinition { head: start..open, body });
        }
    }
    definitions
}

/// The bare names of the kernels that are declared with a default argument other than zero.
pub(crate) fn kernels_with_defaults(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    for start in text.match_indices(GLOBAL).map(|(at, _)| at + GLOBAL.len()) {
        let head = words(&text[start..next_mark(text, start).map_or(start, |(end, _)| end)]);
        let (mut depth, mut name, mut param) = (0, 0, 0);
        for (at, &word) in head.iter().enumerate() {
            depth += i32::from(word == b"(") - i32::from(word == b")");
            match (word, depth) {
                (b"(", 1) => (name, param) = (at.saturating_sub(1), at + 1),
                (b",", 1) | (b")", 0) => {
                    if has_other_default(&head[param..at]) {
                        names.push(String::from_utf8_lossy(head[name]).into_owned());
                    }
                    param = at + 1;
                }
                _ => {}
            }
        }
    }
    names
}

fn has_other_default(param: &[&[u8]]) -> bool {
    let Some(at) = param.iter().position(|word| *word == b"=") else { return false };
    let value = param[at + 1..].concat();
    let is_zero = matches!(&*value, b"nullptr" | b"__null" | b"false" | b"{}")
        || value.starts_with(b"0") && value.iter().all(|byte| b"0.fFuUlL".contains(byte));
    // A class makes what it likes of a zero.
    let scalars = "* bool char short int long unsigned float double";
    let is_scalar = |word: &&[u8]| {
        word.ends_with(b"_t") || scalars.split(' ').any(|scalar| scalar.as_bytes() == *word)
    };
    let ty = param[..at].rsplit(|word| *word == b">").next().unwrap_or_default();
    !(is_zero && ty.iter().any(is_scalar))
}

/// The bodies, with their braces, of the functions in namespace `std` and of the global
/// `__device__` functions that are not templates. These make up much of the headers that every
/// source includes. A function that a type could depend on is never among them.
pub(crate) fn library_bodies(text: &str) -> Vec<Range<usize>> {
    // For each open scope, whether it is in `std`.
    let (mut bodies, mut scopes, mut start) = (Vec::new(), Vec::new(), 0);
    while let Some((at, mark)) = next_mark(text, start) {
        let head = &text[start..at];
        start = at + 1;
        if mark == b'}' {
            scopes.pop();
        }
        if mark != b'{' {
            continue;
        }
        let (words, is_in_std) = (words(head), scopes.last() == Some(&true));
        match (&words[..], kind(&words)) {
            ([b"namespace", b"std", ..], _) => scopes.push(true),
            ([b"extern", b"\"", .., b"\""], _) => scopes.push(is_in_std),
            (_, Kind::Scope) if is_in_std => scopes.push(true),
            (_, kind) => {
                let Some(body) = block(text, at) else { break };
                start = body.end;
                // The value of a variable can follow a parenthesis too, but it has no statement.
                if kind == Kind::Function
                    && text[body.clone()].contains(';')
                    && (is_in_std || !matches!(words[0], b"template") && head.contains(DEVICE))
                {
                    bodies.push(body);
                }
            }
        }
    }
    bodies
}

/// The names of the host functions with C linkage that the text defines and exports.
pub(super) fn c_functions(text: &str) -> Vec<String> {
    // For each open scope, whether it has C linkage.
    let (mut names, mut declared, mut scopes, mut start) =
        (Vec::new(), HashSet::new(), Vec::new(), 0);
    while let Some((at, mark)) = next_mark(text, start) {
        let head = &text[start..at];
        start = at + 1;
        if mark == b'}' {
            scopes.pop();
            continue;
        }
        let (words, is_in_c) = (words(head), scopes.last() == Some(&true));
        let has = |word: &[u8]| words.contains(&word);
        let is_c = head.contains("extern \"C\"") || is_in_c && !head.contains("extern \"C++\"");
        if mark == b'{' && (has(b"namespace") || words.last().is_some_and(|last| *last == b"\"")) {
            scopes.push(is_c);
            continue;
        }
        let is_name =
            |pair: &&[&[u8]]| pair[1] == b"(" && pair[0] != b"(" && !pair[0].starts_with(b"__");
        let name = words.windows(2).find(is_name).map(|pair| pair[0]);
        if mark == b';' {
            declared.extend(name.filter(|_| is_c));
            continue;
        }
        let is_local = [&b"static"[..], b"inline", b"__inline", b"__inline__", b"template"]
            .into_iter()
            .any(has);
        let is_exported = !is_local && !head.contains(GLOBAL) && !head.contains(DEVICE);
        if is_exported && kind(&words) == Kind::Function {
            let name = name.filter(|name| is_c || declared.contains(name));
            names.extend(name.map(|name| String::from_utf8_lossy(name).into_owned()));
        }
        start = block(text, at).map_or(text.len(), |body| body.end);
    }
    names
}

/// What a brace opens.
#[derive(PartialEq)]
enum Kind {
    /// A namespace or a class.
    Scope,
    /// A function that the compiler neither evaluates nor takes a return type from.
    Function,
    /// Anything else, and whatever is in doubt.
    Other,
}

/// Not only a function's head ends in a parenthesis: so can that of an aligned class, a lambda or a
/// `requires` expression.
fn kind(head: &[&[u8]]) -> Kind {
    let (mut is_class, mut has_parentheses) = (false, false);
    for &word in head {
        match word {
            b"namespace" => return Kind::Scope,
            b"constexpr" | b"consteval" | b"auto" | b"requires" | b"[" => return Kind::Other,
            b"struct" | b"class" | b"union" | b"enum" => is_class = true,
            b"(" => has_parentheses = true,
            _ => {}
        }
    }
    match head {
        _ if is_class && !has_parentheses => Kind::Scope,
        // After braces, as in `S() : a{1}, b(2) {`, only the end of the head is at hand.
        [[first, ..], ..] if is_class || !is_word(*first as char) => Kind::Other,
        [.., b")"] | [.., b")", b"const" | b"noexcept"] | [.., b"const", b"noexcept"] => {
            Kind::Function
        }
        _ => Kind::Other,
    }
}

/// The words and the punctuation outside directives. `spelling::tokens` is too slow for this much.
fn words(text: &str) -> Vec<&[u8]> {
    let (bytes, mut words, mut start, mut at) = (text.as_bytes(), Vec::new(), 0, 0);
    while at <= bytes.len() {
        let byte = if at < bytes.len() { bytes[at] } else { b' ' };
        if !matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_') {
            if start < at {
                words.push(&bytes[start..at]);
            }
            match byte {
                b'#' => at = line_end(bytes, at),
                b'!'.. => words.push(&bytes[at..=at]),
                _ => {}
            }
            start = at + 1;
        }
        at += 1;
    }
    words
}

/// From the brace at `open` to the one that closes it.
fn block(text: &str, open: usize) -> Option<Range<usize>> {
    let (mut end, mut depth) = (open + 1, 1);
    while depth > 0 {
        let (at, mark) = next_mark(text, end)?;
        (end, depth) = (at + 1, depth + (mark == b'{') as i32 - (mark == b'}') as i32);
    }
    Some(open..end)
}

/// The next brace or semicolon that is outside parentheses, literals and directives.
fn next_mark(text: &str, mut at: usize) -> Option<(usize, u8)> {
    let (bytes, mut depth) = (text.as_bytes(), 0);
    while at < bytes.len() {
        match bytes[at] {
            mark @ (b'{' | b'}' | b';') if depth == 0 => return Some((at, mark)),
            b'(' => depth += 1,
            b')' => depth -= 1,
            b'"' | b'\'' => at = literal_end(text, at)?,
            b'#' => at = line_end(bytes, at),
            _ => {}
        }
        at += 1;
    }
    None
}

fn line_end(bytes: &[u8], mut at: usize) -> usize {
    while at < bytes.len() && bytes[at] != b'\n' {
        at += 1;
    }
    at
}

/// The closing quote of the literal whose opening quote is at `start`.
fn literal_end(text: &str, start: usize) -> Option<usize> {
    let bytes = text.as_bytes();
    let is_token = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'\'');
    let prefix = &bytes[start - bytes[..start].iter().rev().take_while(is_token).count()..start];
    match (prefix, bytes[start]) {
        // It separates digits, as in `1'000`.
        ([b'0'..=b'9', ..], b'\'') => Some(start),
        ([.., b'R'], b'"') => {
            let end = format!("){}\"", text[start + 1..].split_once('(')?.0);
            Some(start + text[start..].find(&end)? + end.len() - 1)
        }
        (_, quote) => {
            let mut at = start + 1;
            while *bytes.get(at)? != quote {
                at += if bytes[at] == b'\\' { 2 } else { 1 };
            }
            Some(at)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_in_literals_parentheses_and_directives_do_not_count() {
        let body = r#"{ f("}\"", '}', '\'', 1'000'0, R"x(")})x", [] { ; }); { é; }
#pragma isn't }
            }"#;
        let text = format!("{GLOBAL} void a(int); {GLOBAL} void b(S s = {{}}) {body} int c;");
        let found: Vec<_> =
            kernel_definitions(&text).into_iter().map(|k| (&text[k.head], &text[k.body])).collect();
        assert_eq!(found, [(" void b(S s = {}) ", body)]);
    }

    #[test]
    fn a_library_body_is_one_that_no_type_can_depend_on() {
        let text = r#"
            __device__ int a() { yes; }
            extern "C" { static __device__ int b(S s = {}) { yes; } }
            extern "C++" { namespace std __attribute__((__visibility__("default"))) {
                inline namespace v1 { template <typename T> T c(T t) noexcept { yes; } }
                template <typename T = int> class D : B<T> { public: int d() const { yes; } };
                template <class T> constexpr T e(T t) -> T { if (t) { no; } }
                struct F { constexpr F() : a{1}, b(2) { no; } };
                struct alignas(8) { no; } g;
                union __attribute__((packed)) { no; } h;
                template <typename T> concept I = requires(T t) { no; };
                const int j = [](int) { no; }(0);
                decltype(auto) k() { no; }
                consteval int l() { no; }
            } }
            void launcher() { if (x) { no; } }
            template <typename T> __device__ void m() { no; }
            constexpr __device__ int n() { no; }
            __device__ const int size = (int){ 4 };
            namespace cub { namespace std { __device__ void o() { no; } } }
            struct P { __device__ void p() { no; } };
# 1 "auto.h"
            __device__ void q()
# 2 "auto.h"
            { yes; }"#;
        let text = text.replace("__device__", DEVICE);
        let found: Vec<_> = library_bodies(&text).into_iter().map(|body| &text[body]).collect();
        assert_eq!(found, vec!["{ yes; }"; text.matches("yes").count()]);
    }
}
