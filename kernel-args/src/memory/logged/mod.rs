//! What a runtime keeps for its launch log: the setting, and a kernel that sums up the numbers in a
//! buffer. `call/trace` writes the lines.

mod log;
mod number;
mod reduce;

pub(crate) use log::{LaunchLog, LogSetting, say};
pub(crate) use number::{Flaws, Number, Summary};
pub(crate) use reduce::{Numbers, Reducer};
