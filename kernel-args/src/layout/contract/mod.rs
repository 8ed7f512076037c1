//! What a struct's attributes say of its launches.
//!
//! A *contract* is made of *terms*, such as `len = m * k`. The derives list each term with its
//! value, for a `Checker` that the runtime supplies. They also note in the [`Layout`] which terms
//! there are, so that constants can tell whether there is anything to check, and whether the
//! contract is complete.
//!
//! [`Layout`]: crate::Layout

mod complete;
mod number;
mod terms;

pub use complete::{Contract, Covered, Covers, assert_complete, covers};
pub use number::{Integer, Number, Signed, Size, Truth};
pub use terms::{Buffer, Extent, Measured, StatedGeometry, Term, Terms};
