//! Tells what a kernel does with memory, from its PTX. Nothing here needs a driver.
//!
//! A *body* is a kernel's instructions, with those of its callees in place of the calls. A *frame*
//! is a variable that only one thread sees: a parameter, or local memory. A *word* is 8 bytes of a
//! parameter.
//!
//! A kernel's [`Effects`] are all that it *may* do in any launch. Where they are in doubt, they
//! claim more.

#![forbid(unsafe_code)]

mod body;
mod effects;
mod flow;
mod kernel;
mod origins;
mod read;

pub(crate) use effects::{Effects, Follows};
pub(crate) use kernel::{Kernel, Text};
pub(crate) use read::Lexer;

#[cfg(test)]
mod tests;
