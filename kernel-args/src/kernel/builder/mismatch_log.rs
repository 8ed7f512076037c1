//! The mismatches that a runtime has logged and let pass.

use std::panic::Location;
use std::sync::Mutex;

use foldhash::HashMap;

use super::arg_type::ArgType;
use crate::Error;
use crate::driver::lock;

/// A kernel's name, and the list that did not match it.
type Mismatch = (String, Vec<ArgType>);

#[derive(Default)]
pub(crate) struct MismatchLog(Mutex<HashMap<&'static Location<'static>, Vec<Mismatch>>>);

fn is_among(logged: &[Mismatch], kernel: &str, types: &[ArgType]) -> bool {
    logged.iter().any(|(name, list)| name == kernel && list == types)
}

impl MismatchLog {
    pub(super) fn has(&self, caller: &Location<'static>, kernel: &str, types: &[ArgType]) -> bool {
        lock(&self.0).get(caller).is_some_and(|logged| is_among(logged, kernel, types))
    }

    /// Logs `error`, unless another thread just has.
    pub(super) fn add(
        &self,
        caller: &'static Location<'static>,
        kernel: &str,
        types: &[ArgType],
        error: &Error,
    ) {
        let mut callers = lock(&self.0);
        let logged = callers.entry(caller).or_default();
        if !is_among(logged, kernel, types) {
            logged.push((kernel.into(), types.into()));
            drop(callers);
            log::warn!("{caller}: {error}");
        }
    }
}
