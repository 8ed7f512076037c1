//! Declarations of variables and parameters.

use super::lexer::{Lexer, integer, is_name};
use crate::ptx::body::{Space, Symbol, Type};

/// Reads from after the space of `.shared .align 4 .b8 tile[256]` to the end of the first name.
pub(super) fn first<'a>(lexer: &mut Lexer<'a>, space: Space) -> Option<(&'a [u8], Symbol)> {
    let element = element(lexer, space)?;
    named(lexer, element)
}

/// Reads from after the space to before the first name.
pub(super) fn element(lexer: &mut Lexer, space: Space) -> Option<Symbol> {
    let (mut element, mut lanes, mut align, mut is_pointer) = (None, 1, 1, false);
    while let [b'.', word @ ..] = lexer.peek() {
        lexer.next();
        match word {
            // After the type, it is the pointee's.
            b"align" if element.is_some() => _ = lexer.integer()?,
            b"align" => align = lexer.integer()?.into(),
            b"attribute" => while !matches!(lexer.next(), b")" | b"") {},
            b"ptr" => is_pointer = true,
            b"v2" => lanes = 2,
            b"v4" => lanes = 4,
            _ => element = Type::named(word).or(element),
        }
    }
    let size = element.map(|element| element.bytes() * lanes);
    Some(Symbol {
        space,
        size,
        align: size.unwrap_or(1).max(align),
        is_pointer,
        is_builtin: false,
        may_print_strings: space == Space::Global || space == Space::Constant,
    })
}

/// Reads a name with its lengths and initialiser. `element` is what it is made of.
pub(super) fn named<'a>(lexer: &mut Lexer<'a>, element: Symbol) -> Option<(&'a [u8], Symbol)> {
    let name = Some(lexer.next()).filter(|name| is_name(name))?;
    let mut symbol = Symbol { is_builtin: name.starts_with(b"__cudart_"), ..element };
    while lexer.eat(b"[") {
        let length = if lexer.peek() == b"]" { None } else { Some(integer(lexer.next())?) };
        symbol.size = symbol.size.zip(length).and_then(|(size, length)| size.checked_mul(length));
        lexer.eat(b"]").then_some(())?;
    }
    if lexer.eat(b"=") {
        symbol.may_print_strings = initialiser(lexer);
    }
    Some((name, symbol))
}

/// Skips an initialiser, and tells whether it has a `%s`, with any flags and width.
fn initialiser(lexer: &mut Lexer) -> bool {
    let (mut depth, mut in_conversion, mut found) = (0_usize, false, false);
    loop {
        match lexer.peek() {
            b"" | b";" => return found,
            b"," if depth == 0 => return found,
            b"{" => depth += 1,
            b"}" => depth = depth.saturating_sub(1),
            token => match integer(token).map(|code| code as u8) {
                Some(b'%') => in_conversion = true,
                Some(b's') if in_conversion => found = true,
                Some(code) if code.is_ascii_alphabetic() && code != b'l' => in_conversion = false,
                _ => {}
            },
        }
        lexer.next();
    }
}
