//! Which launches of a loaded kernel are checked, and what becomes of a finding.

use std::sync::atomic::Ordering::Relaxed;

use super::cache::{Cache, mix};
use super::finding::Launched;
use crate::call::Pointer;
use crate::driver::{Config, Geometry, lock};
use crate::kernel::loaded::LoadedKernel;
use crate::ptx::{self, Base, Program};
use crate::{Error, ErrorKind, Result};

/// So many shapes of each kernel are checked whatever that costs.
const FIRST_SHAPES: usize = 64;
/// A GPU runs about this many threads of the lightest kernel while the host takes one step.
const THREADS_PER_STEP: u64 = 2048;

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
    let launched =
        || Launched { limits: &kernel.limits, config, offsets: &kernel.offsets, params, pointers };
    // Inlined where the argument struct is known, the hash has no loop and no branch on kinds.
    let whole = launched().hash(kernel.watch.seed);
    if has_passed(whole) { Ok(()) } else { check_shape(kernel, &launched(), whole) }
}

#[inline(never)]
fn has_passed(whole: Option<u64>) -> bool {
    Cache::with(|cache| Some(cache.has_passed(whole))) == Some(true)
}

/// `whole` is the [hash](Launched::hash) of the launch.
#[inline(never)]
fn check_shape(kernel: &LoadedKernel, launched: &Launched, whole: Option<u64>) -> Result<()> {
    let Some(ptx) = &kernel.ptx else { return Ok(()) };
    let Ok(program) = ptx.program() else { return Ok(()) };
    let mut hash = kernel.watch.seed;
    launched.shape().key(program, |word| hash = mix(hash, word));
    let suspect = Cache::with(|cache| {
        let Some(footprint) = cache.get(hash) else {
            return new_shape(kernel, cache, hash, program, launched);
        };
        let suspect = launched.finding(program, footprint).map(|finding| finding.base);
        whole.filter(|_| suspect.is_none()).inspect(|&whole| cache.note_passed(whole));
        suspect
    });
    suspect.map_or(Ok(()), |base| report(kernel, ptx, program, launched, base))
}

/// Returns the base of a finding, if the shape gets a dry run.
#[inline(never)]
fn new_shape(
    kernel: &LoadedKernel,
    cache: &mut Cache,
    hash: u64,
    program: &Program,
    launched: &Launched,
) -> Option<Base> {
    let (watch, Geometry { grid, block, .. }) = (&kernel.watch, &launched.config.geometry);
    let count = |sides: &[u32; 3]| sides.iter().map(|&side| u64::from(side)).product::<u64>();
    let hidden_steps = count(grid).saturating_mul(count(block)) / THREADS_PER_STEP;
    let is_free = cfg!(debug_assertions)
        || kernel.memory.guard.is_some()
        || watch.shapes.load(Relaxed) < FIRST_SHAPES
        || hidden_steps >= watch.cost.load(Relaxed) as u64;
    let footprint = cache.add(hash, is_free, || program.footprint(launched.shape()))?;
    watch.shapes.fetch_add(1, Relaxed);
    watch.cost.store(footprint.cost, Relaxed);
    launched.finding(program, footprint).map(|finding| finding.base)
}

/// Confirms a finding with a dry run of this very launch, and refuses or logs it.
#[cold]
fn report(
    kernel: &LoadedKernel,
    ptx: &ptx::Kernel,
    program: &Program,
    launched: &Launched,
    base: Base,
) -> Result<()> {
    let only_logs = kernel.memory.logs_findings;
    if only_logs {
        let mut logged = lock(&kernel.watch.logged);
        if logged.contains(&base) {
            return Ok(());
        }
        logged.push(base);
    }
    let footprint = program.footprint(launched.shape());
    let Some(finding) = launched.finding(program, &footprint) else { return Ok(()) };
    let description = launched.describe(&finding, ptx, |at| kernel.argument_at(at));
    let message =
        format!("{description}\nif that is meant, call `skip_footprint_check` on the kernel");
    let error = Error::new(ErrorKind::Footprint, message);
    if !only_logs {
        return Err(error);
    }
    log::warn!("{}", kernel.blame(error));
    Ok(())
}
