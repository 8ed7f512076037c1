//! Takes out of a preprocessed source what a debug build is slow on and no parameter depends on.

use std::collections::HashSet;
use std::ops::Range;

use crate::nvcc::{kernel_definitions, library_bodies};
use crate::spelling::tokens;

/// A debug build inlines these functions but does not simplify them, so nested ones multiply.
pub(super) fn without_forced_inlining(source: &str) -> String {
    match cfg!(windows) {
        true => source.replace("__forceinline", "__inline"),
        false => source.replace("__attribute__((always_inline))", ""),
    }
}

/// Parsing these takes a third of the debug build of a small source.
pub(super) fn without_library_bodies(source: &str) -> String {
    with_bodies(source, library_bodies(source).into_iter().map(|body| (body, String::new())))
}

/// Most templates are instantiated for the bodies of kernels. What is left of a body only uses the
/// parameters that have one of the names in `used`.
pub(super) fn without_kernel_bodies(source: &str, used: &HashSet<String>) -> String {
    let bodies = kernel_definitions(source).into_iter().map(|kernel| {
        let names = parameter_names(&source[kernel.head]).filter(|name| used.contains(*name));
        let uses = names
            .map(|name| format!(" asm volatile(\"\" : : \"l\"(__builtin_addressof({name})));"));
        (kernel.body, uses.collect())
    });
    with_bodies(source, bodies)
}

/// Puts other statements between the braces of each body. The bodies are in the source's order.
fn with_bodies(source: &str, bodies: impl Iterator<Item = (Range<usize>, String)>) -> String {
    let (mut out, mut end) = (String::with_capacity(source.len()), 0);
    for (body, statements) in bodies {
        out += &source[end..=body.start];
        out += &statements;
        end = body.end - 1;
    }
    out + &source[end..]
}

/// The last word of each item of the parameter list, unless it is a pack or has a default value.
fn parameter_names(head: &str) -> impl Iterator<Item = &str> {
    let code = head.lines().filter(|line| !line.starts_with('#'));
    let words: Vec<_> = code.flat_map(tokens).filter(|word| !word.trim().is_empty()).collect();
    let (mut names, mut depth) = (Vec::new(), 0);
    for window in words.windows(3) {
        depth += i32::from(window[0] == "(") - i32::from(window[0] == ")");
        if depth == 1 && matches!(window[2], "," | ")") && !"(,.=:<".contains(window[0]) {
            names.push(window[1]);
        }
    }
    names.into_iter()
}
