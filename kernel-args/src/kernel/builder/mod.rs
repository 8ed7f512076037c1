//! Launches whose arguments are pushed one by one, as on cudarc's builder.
//!
//! A [`Function`] knows where its kernel reads each parameter. Its [`LaunchBuilder`] packs each
//! argument there as it arrives, and notes its type. At launch the list of types gets the check
//! that a struct gets, unless the same list has passed before, and the bytes become a `Call`.

mod arg_type;
mod checked;
mod function;
mod launch_builder;
mod list;
mod mismatch_log;
mod push;

pub use function::Function;
pub use launch_builder::LaunchBuilder;

pub(crate) use arg_type::by_name;
pub(crate) use mismatch_log::MismatchLog;
