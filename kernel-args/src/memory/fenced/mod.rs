//! The memory of guard mode: mappings that end at unmapped pages, and a kernel that finds the bytes
//! which have changed in them. `check/guard` decides what goes where.

mod compare;
mod fences;

pub(crate) use compare::{Comparison, Expected};
pub(crate) use fences::{Fences, Guard};
