//! The error for a breach, and finding the field to name in it.

use std::fmt::{Arguments, Write};

use crate::__private::{Parts, Size, Terms};
use crate::{Error, ErrorKind, Layout, Result};

#[cold]
pub(super) fn breach(message: Arguments<'_>) -> Error {
    Error::new(ErrorKind::Contract, message.to_string())
}

/// The value of the term that `text` spells.
#[inline(always)]
pub(super) fn value_of(text: &str, size: Size) -> Result<usize> {
    size.get().map_err(|reason| breach(format_args!("`{text}` has no value: {reason}")))
}

/// Names the pointer at offset `at`, as in `spans[1].data`.
#[cold]
pub(super) fn blame(layout: &Layout, at: usize, error: Error) -> Error {
    error.about(format_args!("field `{}`", path(layout, at, "")))
}

/// Names the field at offset `at` that is a struct of this name.
#[cold]
pub(super) fn blame_struct(layout: &Layout, at: usize, name: &str, error: Error) -> Error {
    if at == 0 && name == layout.name() {
        return error;
    }
    error.about(format_args!("field `{}`", path(layout, at, name)))
}

/// The way to the value at offset `at`, or to the struct there that is named `stop`.
pub(super) fn path(layout: &Layout, at: usize, stop: &str) -> String {
    let mut path = String::new();
    descend(layout, at, stop, |step| _ = path.write_fmt(step));
    path.split_off(1)
}

/// The terms of the pointer at offset `at`.
pub(super) fn terms_at(layout: &Layout, at: usize) -> Terms {
    descend(layout, at, "", |_| {})
}

/// Takes each `step` towards offset `at`, as far as a struct named `stop` or else a single value.
/// Returns the terms of the last field on the way.
fn descend(
    layout: &Layout,
    mut at: usize,
    stop: &str,
    mut step: impl FnMut(Arguments<'_>),
) -> Terms {
    let (mut parts, mut terms) = (Parts::Members("", layout.params()), Terms::NONE);
    loop {
        parts = match parts {
            Parts::Members(name, _) if at == 0 && !stop.is_empty() && name == stop => break,
            Parts::Members(_, members) => {
                let member = &members[members.partition_point(|it| it.offset() <= at) - 1];
                step(format_args!(".{}", member.name()));
                (at, terms) = (at - member.offset(), member.__type().terms);
                member.__type().parts
            }
            Parts::Items(item) => {
                step(format_args!("[{}]", at / item.size));
                at %= item.size;
                item.parts
            }
            _ => break,
        };
    }
    terms
}
