//! The memory of one runtime.

use std::sync::Arc;

use super::device::Pool;
use super::transfer::{Arenas, Transfers};
use crate::driver::Context;

pub(crate) struct Memory {
    pub pool: Arc<Pool>,
    pub transfers: Transfers,
    pub arenas: Arenas,
}

impl Memory {
    #[inline]
    pub fn context(&self) -> &Arc<Context> {
        &self.pool.context
    }
}
