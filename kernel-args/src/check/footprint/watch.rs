//! Which launches of a loaded kernel are checked, and what becomes of a finding.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use super::cache::Cache;
use super::finding::{Finding, Launched};
use crate::call::Pointer;
use crate::driver::{Config, lock};
use crate::kernel::loaded::LoadedKernel;
use crate::ptx::{Base, Program};
use crate::{Error, ErrorKind, Result};

/// So many shapes of each kernel are checked whatever that costs.
const FIRST_SHAPES: usize = 64;
/// A GPU runs about this many threads of the lightest kernel while the host takes one step.
const THREADS_PER_STEP: u64 = 2048;

pub(crate) struct Watch {
    /// No other kernel has it, so the cache outlives kernels safely.
    number: u64,
    is_off: AtomicBool,
    shapes: AtomicUsize,
    /// The steps of the last dry run.
    cost: AtomicUsize,
    logged: Mutex<Vec<Base>>,
}

impl Watch {
    pub fn new() -> Self {
        static KERNELS: AtomicU64 = AtomicU64::new(0);
        Self {
            number: KERNELS.fetch_add(1, Relaxed),
            is_off: AtomicBool::new(false),
            shapes: AtomicUsize::new(0),
            cost: AtomicUsize::new(0),
            logged: Mutex::default(),
        }
    }

    pub fn turn_off(&self) {
        self.is_off.store(true, Relaxed);
    }
}

/// Refuses a launch that must make a bad access. `params` are as the kernel reads them.
#[inline(always)]
pub(crate) fn check(
    kernel: &LoadedKernel,
    config: &Config,
    params: &[u8],
    pointers: &[Pointer<'_>],
) -> Result<()> {
    if kernel.ptx.is_none() || kernel.watch.is_off.load(Relaxed) {
        return Ok(());
    }
    check_with_ptx(kernel, config, params, pointers)
}

#[inline(never)]
fn check_with_ptx(
    kernel: &LoadedKernel,
    config: &Config,
    params: &[u8],
    pointers: &[Pointer<'_>],
) -> Result<()> {
    let Some(ptx) = &kernel.ptx else { return Ok(()) };
    let Ok(program) = ptx.program() else { return Ok(()) };
    let launched =
        Launched { limits: &kernel.limits, config, offsets: &kernel.offsets, params, pointers };
    let finding = Cache::with(|cache| {
        match cache
            .get(kernel.watch.number, |key| launched.shape().key(program, |word| key.push(word)))
        {
            Some(footprint) => launched.finding(program, footprint),
            None => new_shape(kernel, cache, program, &launched),
        }
    });
    let Some(finding) = finding else { return Ok(()) };
    report(kernel, &finding, launched.describe(&finding, ptx, |at| kernel.argument_at(at)))
}

#[inline(never)]
fn new_shape(
    kernel: &LoadedKernel,
    cache: &mut Cache,
    program: &Program,
    launched: &Launched,
) -> Option<Box<Finding>> {
    let (watch, shape) = (&kernel.watch, launched.shape());
    let threads = shape
        .grid
        .iter()
        .chain(&shape.block)
        .fold(1, |all: u64, &side| all.saturating_mul(side.into()));
    let is_free = cfg!(debug_assertions)
        || kernel.memory.guard.is_some()
        || watch.shapes.load(Relaxed) < FIRST_SHAPES
        || threads / THREADS_PER_STEP >= watch.cost.load(Relaxed) as u64;
    let footprint = cache.add(is_free, || program.footprint(shape))?;
    watch.shapes.fetch_add(1, Relaxed);
    watch.cost.store(footprint.cost, Relaxed);
    launched.finding(program, footprint)
}

#[cold]
fn report(kernel: &LoadedKernel, finding: &Finding, description: String) -> Result<()> {
    let message =
        format!("{description}\nif that is meant, call `skip_footprint_check` on the kernel");
    let error = Error::new(ErrorKind::Footprint, message);
    if !kernel.memory.logs_findings {
        return Err(error);
    }
    let mut logged = lock(&kernel.watch.logged);
    if !logged.contains(&finding.base) {
        logged.push(finding.base);
        drop(logged);
        log::warn!("{}", kernel.blame(error));
    }
    Ok(())
}
