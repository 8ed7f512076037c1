//! Parameter types, their C layout, and packing. Nothing here knows of a driver.

mod addr;
mod assert;
mod condition;
mod contract;
mod derives;
mod hint;
mod kind;
mod param;
mod primitives;
mod rules;
mod table;
mod traits;
pub mod types;

pub use addr::DeviceAddr;
pub use contract::Contract;
pub use derives::{KernelArgs, KernelEnum, KernelStruct};
pub use param::Param;
pub use table::Layout;
pub use traits::{Element, KernelArgs, KernelParam, KernelStruct};

/// What the derives and macros of this version expand to. Not part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use super::addr::Pointee;
    pub use super::assert::{assert_offset, assert_total};
    pub use super::condition::{Holds, True, any};
    pub use super::contract::{
        Buffer, Covered, Covers, Extent, Integer, Measured, Number, Signed, Size, StatedGeometry,
        Term, Terms, Truth, assert_complete, covers,
    };
    pub use super::hint::{Character, HostData, HostPointer, Marker, Packed, Text};
    pub use super::kind::{Constness, Kind};
    pub use super::param::{Parts, Type, deepen, place};
    pub use super::rules::{check_member, check_param};
    pub use super::traits::{Checker, Found};
}
