//! One instruction: its modifiers and its operands.

use super::lexer::{Lexer, integer, is_name};
use crate::ptx::body::{Address, Instruction, Operand, SPECIAL};

/// Reads the modifiers that follow an opcode.
pub(super) fn modifiers<'a>(lexer: &mut Lexer<'a>) -> Vec<&'a [u8]> {
    let mut modifiers = Vec::new();
    loop {
        let mut ahead = lexer.clone();
        match ahead.next() {
            [b'.', word @ ..] => modifiers.push(word),
            // The lexer takes the `128B.f32` of `.L2::128B.f32` for one number.
            b":" if ahead.eat(b":") => modifiers.extend(ahead.next().split(|&byte| byte == b'.')),
            _ => return modifiers,
        }
        *lexer = ahead;
    }
}

/// Reads the operands and the `;`. `find` tells what a name means.
pub(super) fn operands<'a>(
    lexer: &mut Lexer<'a>,
    instruction: &mut Instruction,
    mut find: impl FnMut(&'a [u8]) -> Option<Operand>,
) -> Option<()> {
    let has_result = match instruction.opcode {
        b"bar" | b"barrier" => instruction.has(b"red"),
        b"brx" | b"nanosleep" | b"stackrestore" => false,
        _ => true,
    };
    let (mut in_results, mut depth, mut follows_value) = (has_result, 0_usize, false);
    loop {
        let token = lexer.next();
        let operand = match token {
            b"" => return None,
            b";" => return Some(()),
            b"," | b"|" | b"{" | b"}" | b"]" => {
                depth = if token == b"{" { depth + 1 } else { depth };
                depth = if matches!(token, b"}" | b"]") { depth.checked_sub(1)? } else { depth };
                instruction.is_inexact |= token == b"|" && !in_results;
                in_results &= token != b"," || depth > 0;
                follows_value = false;
                continue;
            }
            b"[" if !follows_value => {
                (in_results, depth) = (false, depth + 1);
                instruction.addresses.push(address(lexer, &mut find)?);
                continue;
            }
            // An element of an array, which is an access without an address.
            b"[" => return None,
            b"-" if !follows_value && integer(lexer.peek()).is_some() => {
                Operand::Number(integer(lexer.next())?.wrapping_neg())
            }
            b"_" => Operand::Unknown,
            name if is_name(name) => match find(name) {
                Some(operand) => operand,
                None if in_results => return None,
                None => predefined(name, lexer),
            },
            [b'0'..=b'9', ..] => integer(token).map_or(Operand::Unknown, Operand::Number),
            _ => {
                instruction.is_inexact = true;
                continue;
            }
        };
        follows_value = true;
        if in_results { &mut instruction.results } else { &mut instruction.sources }.push(operand);
    }
}

/// Reads from after the `[` to before the `]`, or before the coordinates of a texture or a tensor.
fn address<'a>(
    lexer: &mut Lexer<'a>,
    find: &mut impl FnMut(&'a [u8]) -> Option<Operand>,
) -> Option<Address> {
    let base = match lexer.next() {
        name if is_name(name) => find(name).unwrap_or(Operand::Unknown),
        number => Operand::Number(integer(number)?),
    };
    let mut offset = 0_i64;
    while !matches!(lexer.peek(), b"]" | b",") {
        let (plus, minus) = (lexer.eat(b"+"), lexer.eat(b"-"));
        let term = integer(lexer.next()).filter(|_| plus || minus)? as i64;
        offset = if minus { offset.wrapping_sub(term) } else { offset.wrapping_add(term) };
    }
    Some(Address { base, offset })
}

/// A name that nothing declares.
fn predefined(name: &[u8], lexer: &mut Lexer) -> Operand {
    if name == b"WARP_SZ" {
        return Operand::Number(32);
    }
    let side = if matches!(lexer.peek(), b".x" | b".y" | b".z") { lexer.next() } else { b"" };
    let index = SPECIAL.iter().position(|it| (it.0.as_bytes(), it.1.as_bytes()) == (name, side));
    index.map_or(Operand::Unknown, |index| Operand::Special(index as u8))
}
