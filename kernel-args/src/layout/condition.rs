//! A constant condition as a bound, by which an enum is an `Element` only if a variant is zero.

/// `Holds<{ condition }>: True` is the bound.
#[derive(Debug)]
pub struct Holds<const CONDITION: bool>;

/// See [`Holds`].
#[diagnostic::on_unimplemented(
    message = "an enum with no zero variant cannot be an element of a device buffer",
    note = "device memory may be zeroed: add a variant that is zero, or store the integer"
)]
pub trait True {}

impl True for Holds<true> {}

/// `Iterator::any`, which is not const.
pub const fn any(mut conditions: &[bool]) -> bool {
    while let [false, tail @ ..] = conditions {
        conditions = tail;
    }
    !conditions.is_empty()
}
