//! The Rust side of a check.

use super::text::Text;
use crate::{Layout, Param};

/// The fields of a struct, or arguments that are known only at run time. Those are made by
/// `Param::__unnamed`, with `Kind::Opaque` where only the size and the alignment are known.
#[derive(Clone, Copy)]
pub(crate) struct Arguments<'a> {
    /// The name of the struct, if there is one.
    pub(super) name: Option<&'a str>,
    pub(super) fields: &'a [Param],
}

impl From<&Layout> for Arguments<'_> {
    fn from(layout: &Layout) -> Self {
        Self::of(layout)
    }
}

impl<'a> From<&'a [Param]> for Arguments<'a> {
    fn from(fields: &'a [Param]) -> Self {
        Self { name: None, fields }
    }
}

impl Arguments<'_> {
    pub(super) const fn of(layout: &Layout) -> Self {
        Self { name: Some(layout.name()), fields: layout.params() }
    }

    pub(in crate::image) fn len(self) -> usize {
        self.fields.len()
    }

    /// What a message calls them all.
    pub(in crate::image) fn subject(self) -> String {
        self.name.map_or("the argument list".into(), |name| format!("`{name}`"))
    }

    /// What a message calls one of them.
    pub(super) const fn noun(self) -> &'static str {
        if self.name.is_some() { "field" } else { "argument" }
    }

    /// ``field `n` `` or `argument 0`.
    pub(super) const fn write(self, index: usize, text: &mut Text) -> &mut Text {
        match self.name {
            Some(_) => text.str("field `").str(self.fields[index].name()).str("`"),
            None => text.str("argument ").number(index),
        }
    }
}
