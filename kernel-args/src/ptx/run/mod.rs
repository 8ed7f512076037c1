//! The dry run: a program is run for a few threads of one launch, whose accesses make its footprint.
//!
//! A value is a number, an offset from a [`Base`], or unknown. A branch on an unknown value goes to
//! its join, and forgets all that may have been assigned on the way. So an access is noted only if
//! it happens whatever memory holds, unless the kernel fails or hangs before it.

mod footprint;
mod loops;
mod machine;
mod search;
mod shape;
mod thread;
mod value;

pub(crate) use footprint::{Footprint, Reach, Touch};
pub(crate) use shape::{Shape, Slots};
pub(crate) use value::{ALIGNMENT, Base};
