//! C++ symbols: their readable names, the types in them, and lookup by name.

mod demangle;
mod itanium;
mod lookup;
mod types;

pub(super) use demangle::{declaration, name, subject};
pub(super) use lookup::Index;
pub(super) use types::Types;
