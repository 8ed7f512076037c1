//! Kernels and their types as C sees them: what a probe finds or an image tells, and what bindings
//! are made from.

mod image;
mod types;

pub(crate) use image::{from_image, variables};
pub(crate) use types::*;
