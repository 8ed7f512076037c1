//! The thread's relaxed capture mode.

use std::ffi::c_int;
use std::marker::PhantomData;

use super::api::{Api, call};
use crate::Result;

/// While this lives, the thread's queries, waits and allocations spoil nobody's capture.
pub(crate) struct Relaxed {
    api: &'static Api,
    previous: c_int,
    _this_thread: PhantomData<*const ()>,
}

impl Relaxed {
    pub fn enter() -> Result<Self> {
        const RELAXED: c_int = 2;
        let (api, mut mode) = (Api::get()?, RELAXED);
        // SAFETY: the pointer is valid.
        unsafe { call!(api, cuThreadExchangeStreamCaptureMode(&mut mode)) }?;
        Ok(Self { api, previous: mode, _this_thread: PhantomData })
    }
}

impl Drop for Relaxed {
    fn drop(&mut self) {
        // SAFETY: the pointer is valid.
        _ = unsafe { call!(self.api, cuThreadExchangeStreamCaptureMode(&mut self.previous)) };
    }
}
