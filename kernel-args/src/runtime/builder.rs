//! What can be chosen when a runtime is made.

use std::sync::Arc;
use std::thread;

use cudarc::driver::CudaContext;

use super::handle::Runtime;
use crate::driver::deferred::PINNED_RELEASES;
use crate::driver::{Context, LastDrop, Relaxed, UpdateKernel};
use crate::memory::{
    Arenas, DEVICE_ALIGN, Guard, LaunchLog, LogSetting, Memory, Pool, Staging, Transfers,
};
use crate::{AllocationMode, Error, ErrorKind, HostAllocator, HostAllocatorBuilder, Result};

const DEFAULT_STAGING_LIMIT: usize = 64 << 20;
/// More do not copy faster.
const MOST_COPY_THREADS: usize = 16;

const GUARD_VARIABLE: &str = "KERNEL_ARGS_GUARD";
const LOG_VARIABLE: &str = "KERNEL_ARGS_LOG";
/// What the widest loads of most kernels need.
const TIGHT_ALIGN: u64 = 16;

/// The settings of a [`Runtime`].
///
/// ```no_run
/// # use kernel_args::*;
/// # fn f() -> Result<()> {
/// let runtime = Runtime::builder().pool_retention(1 << 30).copy_threads(4).build(0)?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RuntimeBuilder {
    allocation_mode: Option<AllocationMode>,
    pool_retention: Option<usize>,
    staging_limit: Option<usize>,
    copy_threads: Option<usize>,
    log_mismatches: bool,
    guard: Option<bool>,
    log_launches: Option<String>,
}

impl Runtime {
    /// A runtime on the primary context of the device with this ordinal.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NoDriver`](crate::ErrorKind::NoDriver) if there is no driver or no such device.
    /// Otherwise as for [`from_context`](Self::from_context).
    pub fn new(ordinal: usize) -> Result<Self> {
        Self::builder().build(ordinal)
    }

    /// A runtime on a context that the program already has.
    ///
    /// # Errors
    ///
    /// If `KERNEL_ARGS_HOST_ALLOCATOR`, `KERNEL_ARGS_GUARD` or `KERNEL_ARGS_LOG` holds a bad value,
    /// the device cannot have the [guard](RuntimeBuilder::guard) that was asked for, or the driver
    /// fails.
    pub fn from_context(context: &Arc<CudaContext>) -> Result<Self> {
        Self::builder().build_on(context)
    }

    /// The default settings, to change before making a runtime.
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::default()
    }
}

impl RuntimeBuilder {
    /// Forces how device memory is allocated. By default it is stream-ordered where the driver and
    /// the device allow.
    pub fn allocation_mode(self, mode: AllocationMode) -> Self {
        Self { allocation_mode: Some(mode), ..self }
    }

    /// The most idle bytes that the runtime keeps, in dropped buffers and in the driver's pool.
    /// The default is a sixteenth of the device's memory.
    pub fn pool_retention(self, bytes: usize) -> Self {
        Self { pool_retention: Some(bytes), ..self }
    }

    /// The most bytes pinned for staging, rounded down to whole MiB. The default is 64 MiB. With 0,
    /// the driver copies host arguments itself, and each launch that has one waits for the stream.
    pub fn staging_limit(self, bytes: usize) -> Self {
        Self { staging_limit: Some(bytes), ..self }
    }

    /// The most background threads that help with a large host copy; 0 turns them off. The default
    /// is one for each core but the caller's, up to 15.
    pub fn copy_threads(self, threads: usize) -> Self {
        Self { copy_threads: Some(threads), ..self }
    }

    /// Lets a [`LaunchBuilder`](crate::LaunchBuilder) go on after a mismatch, for a first run of a
    /// program that used cudarc's. Each distinct mismatch is logged once, with `log::warn!` and the
    /// file and line of the launch.
    ///
    /// As with cudarc, the kernel then gets no surplus argument, and only the first bytes of one
    /// that is too large. One that is too small is filled up with zeros. Too few arguments stay an
    /// error, and so does a buffer for a parameter that cannot hold an address.
    ///
    /// Any launch also goes ahead after an [`ErrorKind::Footprint`](crate::ErrorKind::Footprint),
    /// which is logged once for each kernel and argument.
    pub fn log_mismatches(self, on: bool) -> Self {
        Self { log_mismatches: on, ..self }
    }

    /// Turns guard mode on or off. By default it is on if the environment variable
    /// `KERNEL_ARGS_GUARD` is `1` or `tight`.
    ///
    /// It is a debugging aid. Each launch runs on fenced copies of its pointer arguments, and
    /// waits. It fails with [`ErrorKind::Guard`] if the kernel wrote outside an argument, wrote
    /// through an [`In`](crate::In), or left part of a host [`Out`](crate::Out) unwritten. A read
    /// past the end of an `In` faults, and a fault is reported by the launch that caused it.
    ///
    /// The copies keep their addresses modulo 256, or a contract's larger `align`, so up to 255
    /// bytes behind an `In` can be read unseen. `tight` makes that 16 and 15. Captured launches,
    /// library calls, bare addresses and arguments that cannot be copied are not checked.
    ///
    /// ```no_run
    /// let runtime = kernel_args::Runtime::builder().guard(cfg!(test)).build(0)?;
    /// # Ok::<(), kernel_args::Error>(())
    /// ```
    pub fn guard(self, on: bool) -> Self {
        Self { guard: Some(on), ..self }
    }

    /// Sets the [launch log](crate::guide::debugging), in place of the environment variable
    /// `KERNEL_ARGS_LOG`.
    ///
    /// | setting | it logs |
    /// |---|---|
    /// | `0` | nothing |
    /// | `1` | a line for each launch, library call and launcher |
    /// | `values` | also each buffer's least and greatest value and its NaNs, for which it waits |
    /// | `1:norm,attn*f16` or `values:norm` | only calls whose name contains one of these parts |
    ///
    /// Lines go to `log`, at the level `Info` and with the target `kernel_args::launch`, or else to
    /// standard error. With any other setting, making the runtime fails.
    ///
    /// ```no_run
    /// let runtime = kernel_args::Runtime::builder().log_launches("values:softmax").build(0)?;
    /// # Ok::<(), kernel_args::Error>(())
    /// ```
    pub fn log_launches(self, setting: &str) -> Self {
        Self { log_launches: Some(setting.into()), ..self }
    }

    fn log_setting(&self) -> Result<Option<LogSetting>> {
        let variable = std::env::var_os(LOG_VARIABLE).unwrap_or_default();
        let (origin, text) = match &self.log_launches {
            Some(text) => ("the setting of `log_launches`", text.into()),
            None => (LOG_VARIABLE, variable.to_string_lossy()),
        };
        LogSetting::parse(&text).ok_or_else(|| {
            let message = format!(
                "{origin} is `{text}`, but must be 0, 1 or `values`; a pattern goes behind a \
                 colon, as in `1:softmax`"
            );
            Error::new(ErrorKind::InvalidValue, message)
        })
    }

    /// The alignment that the guard keeps, if it is on.
    fn guard_alignment(&self) -> Result<Option<u64>> {
        let value = std::env::var_os(GUARD_VARIABLE).unwrap_or_default();
        let (on, alignment) = match &*value.to_string_lossy() {
            "" | "0" => (false, DEVICE_ALIGN as u64),
            "1" => (true, DEVICE_ALIGN as u64),
            "tight" => (true, TIGHT_ALIGN),
            other => {
                let message = format!("{GUARD_VARIABLE} is `{other}`, but must be 0, 1 or `tight`");
                return Err(Error::new(ErrorKind::InvalidValue, message));
            }
        };
        Ok(self.guard.unwrap_or(on).then_some(alignment))
    }

    /// A runtime on the primary context of the device with this ordinal.
    ///
    /// # Errors
    ///
    /// As for [`Runtime::new`], or if a forced allocation mode is not available.
    pub fn build(self, ordinal: usize) -> Result<Runtime> {
        self.build_on(&Context::primary(ordinal)?)
    }

    /// A runtime on a context that the program already has.
    ///
    /// # Errors
    ///
    /// As for [`Runtime::from_context`], or if a forced allocation mode is not available.
    pub fn build_on(self, context: &Arc<CudaContext>) -> Result<Runtime> {
        let traits = HostAllocatorBuilder::from_environment()?;
        let (guard_alignment, log_setting) = (self.guard_alignment()?, self.log_setting()?);
        let context = Context::new(context)?;
        let (current, relaxed) = (context.enter()?, Relaxed::enter()?);
        // An earlier runtime may have left pinned memory.
        PINNED_RELEASES.pass(Some(context.id()), None);
        let retention = self.pool_retention.unwrap_or(context.limits.memory / 16);
        let pool = Pool::new(current, &relaxed, self.allocation_mode, retention)?;
        log::debug!("device {}: allocation mode {:?}", context.cudarc().ordinal(), pool.mode());

        let limit = self.staging_limit.unwrap_or(DEFAULT_STAGING_LIMIT);
        let staging = Staging::new(current, &relaxed, limit)?;
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let threads = self
            .copy_threads
            .map_or(cores.min(MOST_COPY_THREADS), |helpers| helpers.saturating_add(1));
        let guard = guard_alignment
            .map(|alignment| Guard::new(current, &relaxed, alignment, retention).map(Box::new));
        let log = log_setting.map(|it| LaunchLog::new(current, &relaxed, it).map(Box::new));
        let memory = Memory {
            is_watched: guard.is_some() || log.is_some(),
            log: log.transpose().map_err(|error| error.about("the launch log"))?,
            guard: guard.transpose().map_err(|error| error.about("guard mode"))?,
            logs_findings: self.log_mismatches,
            arenas: Arenas::new(&pool, &staging),
            update_kernel: UpdateKernel::load(current, &relaxed)?,
            transfers: Transfers { staging, threads },
            pool,
            _last_drop: LastDrop::of(context.id()),
        };
        Ok(Runtime {
            memory: Arc::new(memory),
            host_allocator: HostAllocator::new(&context, traits)?,
            mismatch_log: self.log_mismatches.then(Arc::default),
        })
    }
}
