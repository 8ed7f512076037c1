//! What a buffer knows of its element type, so that its methods need no bound on that.

use std::any::type_name;

use crate::memory::logged::Number;
use crate::{DeviceAddr, Element, KernelParam, Param};

pub(crate) struct Elements {
    /// Describes the buffer as a builder's argument.
    pub param: fn() -> Param,
    /// They have no padding, so their bytes can be compared.
    pub dense: bool,
    pub may_hold_addresses: bool,
    pub number: Option<Number>,
    pub takes_any_bytes: fn() -> bool,
}

impl Elements {
    /// Those of a buffer or a view `B`.
    pub const fn of<B, T: Element>() -> &'static Self {
        Self::holding::<B, T, false>()
    }

    /// Those of a view `B` of the same bytes, which still hold the addresses that these may.
    pub fn cast<B, T: Element>(&self) -> &'static Self {
        if self.may_hold_addresses { Self::holding::<B, T, true>() } else { Self::of::<B, T>() }
    }

    const fn holding<B, T: Element, const ADDRESSES: bool>() -> &'static Self {
        &const {
            Self {
                param: || Param::of_type(type_name::<B>(), DeviceAddr::<T>::__DEEP),
                dense: T::__TYPE.dense,
                may_hold_addresses: ADDRESSES || T::__TYPE.may_hold_address(),
                number: Number::of(&T::__TYPE),
                takes_any_bytes: || const { T::__TYPE.takes_any_bytes() },
            }
        }
    }
}
