//! The Rust type of a field, with what the struct around it has to know.

use std::collections::BTreeSet;

use syn::buffer::Cursor;
use syn::parse::{ParseStream, Parser};

/// The expression for a type that implements `Default` itself.
pub(super) const OWN_DEFAULT: &str = "::core::default::Default::default()";
/// Longer arrays do not implement `Default`.
const LONGEST_DEFAULT_ARRAY: usize = 32;

#[derive(Clone, Debug)]
pub(super) struct RustType {
    pub text: String,
    /// Whether it holds arguments of a launch, and so has the lifetime `'a`.
    pub borrows: bool,
    /// An expression for its default value, if it has one.
    pub default: Option<String>,
    /// The types in it whose default, if any, is the user's, so that only rustc knows of it.
    pub unproven: BTreeSet<String>,
}

/// A type of plain data.
impl<S: Into<String>> From<S> for RustType {
    fn from(text: S) -> Self {
        let default = Some(OWN_DEFAULT.to_owned());
        Self { text: text.into(), borrows: false, default, unproven: BTreeSet::new() }
    }
}

impl RustType {
    /// A pointer argument or a tensor map.
    pub fn argument(text: impl Into<String>) -> Self {
        Self { borrows: true, default: None, ..text.into().into() }
    }

    /// One of the user's, if `text` is a type and no more.
    pub fn parse(text: &str) -> Option<Self> {
        fn borrows(at: Cursor) -> bool {
            at.lifetime().is_some_and(|(lifetime, _)| lifetime.ident == "a")
                || at.any_group().is_some_and(|(inside, ..)| borrows(inside))
                || at.token_tree().is_some_and(|(_, rest)| borrows(rest))
        }
        let parse =
            |input: ParseStream| Ok((borrows(input.cursor()), input.parse::<syn::Type>()?).0);
        // A comment or a line break could hide the code that follows the type.
        let is_plain = !text.contains(|c: char| c.is_control() || c == '/');
        let borrows = parse.parse_str(text).ok().filter(|_| is_plain)?;
        Some(Self { borrows, unproven: [text.to_owned()].into(), ..text.into() })
    }

    /// The struct `name` with fields of these types.
    pub fn structure<'t>(name: &str, fields: impl Iterator<Item = &'t Self>) -> Self {
        let mut ty = Self::from(name);
        for field in fields {
            ty.borrows |= field.borrows;
            ty.default = ty.default.filter(|_| field.default.is_some());
            ty.unproven.extend(field.unproven.iter().cloned());
        }
        ty.text += if ty.borrows { "<'a>" } else { "" };
        ty
    }

    pub fn optional(self) -> Self {
        Self { borrows: self.borrows, ..format!("Option<{}>", self.text).into() }
    }

    pub fn array(self, len: usize) -> Self {
        let default = self.default.map(|item| match &*item {
            OWN_DEFAULT if len <= LONGEST_DEFAULT_ARRAY => item,
            _ => format!("::core::array::from_fn(|_| {item})"),
        });
        Self { text: format!("[{}; {len}]", self.text), default, ..self }
    }
}
