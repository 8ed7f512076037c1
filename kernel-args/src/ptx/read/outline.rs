//! Where a module's functions are, and what it declares outside them.

use std::collections::HashMap;
use std::ops::Range;

use super::declaration;
use super::lexer::{Lexer, is_name};
use crate::ptx::body::{Space, Symbol};

#[derive(Default)]
pub(in crate::ptx) struct Outline {
    /// From after `.entry` or `.func` to the end of the body.
    pub(super) functions: HashMap<Box<[u8]>, Range<usize>>,
    pub(super) variables: HashMap<Box<[u8]>, Symbol>,
    /// The source files, by their numbers.
    pub files: HashMap<u32, String>,
    pub(super) has_64_bit_addresses: bool,
}

impl Outline {
    /// Leaves out what it cannot read, which is then unknown to the bodies that name it.
    pub fn of(text: &[u8]) -> Self {
        let (mut outline, mut lexer) = (Self::default(), Lexer::new(text));
        loop {
            match lexer.next() {
                b"" => return outline,
                b".entry" | b".func" => outline.function(&mut lexer),
                b".address_size" => outline.has_64_bit_addresses = lexer.integer() == Some(64),
                b".file" => {
                    if let (Some(number), [b'"', path @ .., b'"']) = (lexer.integer(), lexer.next())
                    {
                        let path = String::from_utf8_lossy(path).replace(char::is_control, "?");
                        outline.files.insert(number, path);
                    }
                }
                b"{" => _ = lexer.skip_block(),
                [b'.', word @ ..] => {
                    let variable =
                        Space::named(word).and_then(|it| declaration::first(&mut lexer, it));
                    outline.variables.extend(variable.map(|(name, symbol)| (name.into(), symbol)));
                }
                _ => {}
            }
        }
    }

    fn function(&mut self, lexer: &mut Lexer) {
        let (start, mut name, mut depth) = (lexer.position(), None, 0_usize);
        loop {
            match lexer.next() {
                b"" | b";" => return,
                b"(" => depth += 1,
                b")" => depth = depth.saturating_sub(1),
                b".pragma" => while !matches!(lexer.next(), b";" | b"") {},
                b"{" => break,
                token if depth == 0 && is_name(token) => name = name.or(Some(token)),
                _ => {}
            }
        }
        if let (Ok(()), Some(name)) = (lexer.skip_block(), name) {
            self.functions.insert(name.into(), start..lexer.position());
        }
    }
}
