//! The guard's findings, in words.

use crate::call::Call;
use crate::call::args::{Direction, Place};
use crate::{Error, ErrorKind};

/// More than these would bury the first.
const MOST_FINDINGS: usize = 8;

/// As in "field `x` (In, 1024 elements)".
pub(super) fn argument(call: &Call<'_>, index: usize) -> String {
    let (source, field) = (call.pointers[index].source, call.argument(&call.pointers[index]));
    let mut siblings =
        (0..call.pointers.len()).filter(|&it| call.argument(&call.pointers[it]) == field);
    let which = match (siblings.clone().count(), siblings.position(|it| it == index)) {
        (2.., Some(position)) => format!("pointer {position} of "),
        _ => String::new(),
    };
    let kind = match (&source.place, source.direction) {
        (Place::Scratch { .. }, _) => "Scratch",
        (_, Direction::In) => "In",
        (_, Direction::Out) => "Out",
        (_, Direction::InOut) => "InOut",
    };
    let len = source.bytes / source.element_size();
    format!("{which}{field} ({kind}, {len} element{})", if len == 1 { "" } else { "s" })
}

/// A write at `offset` bytes from the start of an argument.
pub(super) fn stray_write(call: &Call<'_>, index: usize, offset: i64) -> String {
    let source = call.pointers[index].source;
    let place = match usize::try_from(offset) {
        Err(_) => "before the start of",
        Ok(offset) if offset >= source.bytes => "past the end of",
        Ok(_) => "through the read-only",
    };
    let element = offset.div_euclid(source.element_size() as i64);
    format!("it wrote {place} {}, at element {element}", argument(call, index))
}

pub(super) fn unwritten(call: &Call<'_>, index: usize, first: usize, count: usize) -> String {
    let elements = match count {
        1 => format!("element {first}"),
        _ => format!("elements {first} to {}", first + count - 1),
    };
    format!("it did not write {elements} of {}, which is on the host", argument(call, index))
}

pub(super) fn findings(findings: &[String]) -> Error {
    let mut message = findings[..findings.len().min(MOST_FINDINGS)].join("; ");
    if findings.len() > MOST_FINDINGS {
        message += &format!("; and {} more", findings.len() - MOST_FINDINGS);
    }
    Error::new(ErrorKind::Guard, message)
}

/// Lays a fault at this call's door. Other errors stay as they are.
pub(crate) fn own_fault(call: &Call<'_>, error: Error) -> Error {
    let (ErrorKind::Fault, Some(code)) = (error.kind(), error.driver_code()) else { return error };
    let (callee, cause) = (call.subject(), call.memory.context().describe(code));
    let mut message = format!("{callee} faulted, and the CUDA context is lost: {cause}");
    let arguments = call.pointers.iter().filter(|it| it.offset < call.params.len()).count();
    if arguments > 0 {
        message += "\nIt may have gone outside one of its arguments:";
        message.extend((0..arguments).map(|it| format!("\n  {}", argument(call, it))));
    }
    Error::new(ErrorKind::Fault, message).with_driver_code(Some(code))
}
