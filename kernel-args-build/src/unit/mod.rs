//! Gathers what the architectures say of a file's kernels into one [`Unit`](crate::c::Unit).

mod image;
mod source;

pub(crate) use image::{from_image, variables};
pub(crate) use source::from_source;
