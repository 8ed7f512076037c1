//! Runs tests on the fake driver, and gives them what most of them need.

mod child;
pub mod fake;
mod observe;
#[path = "../../fake-driver/src/report.rs"]
#[allow(dead_code, reason = "some of it is for the fake driver alone")]
mod report;
mod rig;

pub use child::{
    Driver, aborts, alone, on, on_current_driver, on_every_driver, prints, without_library,
};
pub use observe::{heap_allocations, threads};

pub use crate::scenarios::rig::log_lines;
pub use report::*;
pub use rig::*;
