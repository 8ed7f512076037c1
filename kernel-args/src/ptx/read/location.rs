//! Line information.

use super::lexer::Lexer;
use crate::ptx::body::Line;

/// Reads from after the `.loc` of `.loc 2 107 3, function_name $name+4, inlined_at 1 16 41`.
///
/// The result stays in the file of the `previous` line, which is the kernel's own. So code from a
/// header counts as the line that calls it.
pub(super) fn read(lexer: &mut Lexer, previous: Option<Line>) -> Option<Option<Line>> {
    let mut lines = [Some(line(lexer)?), None];
    while lexer.eat(b",") {
        if lexer.next() == b"inlined_at" {
            lines[1] = Some(line(lexer)?);
        } else if !lexer.next().is_empty() && lexer.eat(b"+") {
            lexer.next();
        }
    }
    let is_own = |&(file, line): &Line| line > 0 && previous.is_none_or(|it| it.0 == file);
    Some(lines.into_iter().flatten().find(is_own).or(previous))
}

fn line(lexer: &mut Lexer) -> Option<Line> {
    let (file, line, _column) = (lexer.integer()?, lexer.integer()?, lexer.integer()?);
    Some((file, line))
}
