//! Loaded images, and finding their functions and variables.

use std::ffi::{CString, c_int};
use std::sync::Arc;

use super::api::call;
use super::context::Current;
use super::function::Function;
use super::relaxed::Relaxed;
use super::release::Release;
use super::status;
use super::sys::Handle;
use crate::image::nul_ended;
use crate::{Error, ErrorKind, Result};

/// `CU_JIT_ERROR_LOG_BUFFER`, and the option for its size.
const JIT_ERROR_LOG: [c_int; 2] = [5, 6];
const JIT_LOG_BYTES: usize = 8 << 10;

pub(crate) struct LoadedModule {
    handle: Handle,
    release: Release,
}

impl LoadedModule {
    /// # Safety
    ///
    /// `image` is whole: the driver takes no length, and trusts the tables inside.
    pub unsafe fn new(current: Current<'_>, _: &Relaxed, image: Vec<u64>) -> Result<Arc<Self>> {
        let mut handle = Handle::default();
        let mut log = vec![0u8; JIT_LOG_BYTES];
        let mut values = [log.as_mut_ptr().expose_provenance(), log.len()];
        // SAFETY: the image is whole, the out-pointer is valid, and each option has its value.
        let loaded = unsafe {
            call! { current, cuModuleLoadDataEx(
                &mut handle, image.as_ptr().cast(), 2, JIT_ERROR_LOG.as_ptr(), values.as_mut_ptr()
            ) }
        };
        loaded.map_err(|error| with_log(error, &log))?;
        let unload = move |current: Current<'_>| {
            // Lazy loading may read the image at any time until now.
            let _image = image;
            // SAFETY: every function held the module, and the driver waits for running kernels.
            unsafe { call!(current, cuModuleUnload(handle)) }
        };
        Ok(Arc::new(Self { handle, release: Release::new(current, unload) }))
    }

    /// Compiles one of this crate's own kernels.
    pub fn of_ptx(
        current: Current<'_>,
        relaxed: &Relaxed,
        text: &'static str,
    ) -> Result<Arc<Self>> {
        // SAFETY: PTX has no tables, and the NUL ends it.
        unsafe { Self::new(current, relaxed, nul_ended(text.as_bytes())) }
    }

    /// One of this crate's own kernels that only saves time. `None` if the driver cannot compile it.
    pub(super) fn optional_kernel(
        current: Current<'_>,
        relaxed: &Relaxed,
        text: &'static str,
        name: &str,
    ) -> Result<Option<Function>> {
        match Self::of_ptx(current, relaxed, text).and_then(|it| it.function(relaxed, name)) {
            Err(error) if error.driver_code().is_some_and(status::is_about_ptx) => {
                log::info!("the driver does the work of `{name}`, which is slower: {error}");
                Ok(None)
            }
            function => function.map(Some),
        }
    }

    pub fn function(self: &Arc<Self>, relaxed: &Relaxed, symbol: &str) -> Result<Function> {
        let current = self.release.context.enter()?;
        let symbol = c_name(symbol, ErrorKind::UnknownKernel, "a kernel")?;
        let mut handle = Handle::default();
        // SAFETY: the module is alive and both pointers are valid.
        unsafe { call!(current, cuModuleGetFunction(&mut handle, self.handle, symbol.as_ptr())) }?;
        Function::load(current, relaxed, handle, self.clone())
    }

    /// The address and the size of a variable. A lazy load may happen here.
    pub fn variable(&self, _: &Relaxed, symbol: &str) -> Result<(u64, usize)> {
        let current = self.release.context.enter()?;
        let symbol = c_name(symbol, ErrorKind::UnknownVariable, "a variable")?;
        let (mut address, mut bytes) = (0, 0);
        // SAFETY: the module is alive and the pointers are valid.
        unsafe {
            call!(
                current,
                cuModuleGetGlobal_v2(&mut address, &mut bytes, self.handle, symbol.as_ptr())
            )
        }?;
        Ok((address, bytes))
    }
}

fn c_name(symbol: &str, kind: ErrorKind, of: &str) -> Result<CString> {
    CString::new(symbol).map_err(|_| Error::new(kind, format!("{of}'s name cannot hold a NUL")))
}

/// Adds what the JIT compiler wrote, which has the line and the cause.
fn with_log(error: Error, log: &[u8]) -> Error {
    let text = String::from_utf8_lossy(log.split(|&byte| byte == 0).next().unwrap_or_default());
    if text.trim().is_empty() {
        return error;
    }
    let text = text.trim().replace(|c: char| c.is_control() && c != '\n', " ");
    Error::new(error.kind(), format!("{error}\n{text}")).with_driver_code(error.driver_code())
}
