//! Turns library calls into steps, by capturing them.

pub(super) mod cache;
