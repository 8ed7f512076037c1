//! Parameter types, their C layout, and packing. Nothing here knows of a driver.

mod kind;
mod table;
mod traits;

pub use table::{Layout, Param};
pub use traits::{Element, KernelArgs, KernelParam, KernelStruct};

/// What generated code calls. Not part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use super::kind::{Constness, Kind, Type};
    pub use super::traits::Found;
}
