//! The derives, layouts and packing, none of which needs a GPU.
// Generated code has to be acceptable in such crates.
#![forbid(unsafe_code)]

mod corpus;
mod elements;
mod generics;
mod hygiene;
mod mutations;
mod packing;
mod pointers;
mod random;
mod scratch;
mod tables;
mod types;

use kernel_args::Layout;

/// Each field's offset and size.
fn places(layout: Layout) -> Vec<(usize, usize)> {
    layout.params().iter().map(|param| (param.offset(), param.size())).collect()
}
