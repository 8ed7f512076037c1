//! The checks of one launch: of its geometry, its contract and its footprint before it is queued,
//! and in guard mode of what the kernel did.

pub(crate) mod contract;
pub(crate) mod footprint;
pub(crate) mod guard;
pub(crate) mod limits;
