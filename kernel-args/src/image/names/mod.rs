//! C++ symbols: their readable names, the types in them, and lookup by name.

mod canonical;
mod demangle;
mod itanium;
mod leaf;
mod lookup;
mod tags;
mod types;

pub use tags::without_tags;
pub use {demangle::declaration, leaf::CUDA_TYPES, leaf::Leaf, lookup::abbreviates};
pub(super) use {demangle::name, demangle::subject, lookup::Index, types::Types};
