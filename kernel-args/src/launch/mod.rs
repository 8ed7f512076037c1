//! Loading kernels, binding them to structs, and launching them.

mod bound;
mod call;
mod config;
mod direct;
mod foreign;
mod geometry;
mod host_args;
mod kernel;
mod module;
mod pending;
mod pointer;
mod queue;
mod runtime;
mod sequence;
mod settings;
mod source;
mod tensor_map;
pub mod tiled;

pub use config::Launch;
pub use kernel::Kernel;
pub use module::Module;
pub use pending::Pending;
pub use pointer::{In, InOut, Out, Scratch};
pub use queue::Queue;
pub use runtime::{MemoryStats, Runtime, release_dropped};
pub use sequence::{Run, Sequence, SequenceStats};
pub use settings::RuntimeBuilder;
pub use tensor_map::TensorMap;
