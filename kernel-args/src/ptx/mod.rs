//! Tells what a kernel does with memory, from its PTX. Nothing here needs a driver.
//!
//! A *body* is a kernel's instructions, with those of its callees in place of the calls. A *frame*
//! is a variable that only one thread sees: a parameter, or local memory. A *word* is 8 bytes of a
//! parameter. There are two answers, and they err in opposite directions:
//!
//! - A kernel's [`Effects`] are all that it *may* do in any launch. In doubt, they claim more.
//! - A launch's *footprint* holds accesses that it *must* make, whatever the device's memory holds.
//!   In doubt, it claims less.
//!
//! ```text
//! text -read-> Body -flow-> Effects
//!                   -compile-> Program -run, for one launch-> Footprint
//! ```

#![forbid(unsafe_code)]
// Without launches, a program only shows that the kernel can be checked.
#![cfg_attr(not(feature = "runtime"), allow(dead_code))]

mod access;
mod body;
mod compile;
mod effects;
mod flow;
mod kernel;
mod origins;
mod read;
#[cfg(feature = "runtime")]
mod run;

pub(crate) use effects::{Effects, Follows};
pub(crate) use kernel::{Kernel, Text};
pub(crate) use read::Lexer;
#[cfg(feature = "runtime")]
pub(crate) use {
    compile::Program,
    run::{ALIGNMENT, Base, Footprint, Reach, Shape, Slots, Touch},
};

#[cfg(test)]
mod tests;
