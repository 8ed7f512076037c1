//! A constant condition as a bound, by which an enum is an `Element` only if a variant is zero.

/// `Holds<{ condition }>: True` is the bound.
#[derive(Debug)]
pub struct Holds<const CONDITION: bool>;

/// See [`Holds`].
pub trait True {}

impl True for Holds<true> {}

/// `Iterator::any`, which is not const.
pub const fn any(mut conditions: &[bool]) -> bool {
    while let [false, tail @ ..] = conditions {
        conditions = tail;
    }
    !conditions.is_empty()
}
