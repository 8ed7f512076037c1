//! The geometry of a contract: as a launch, and against one.

use super::breach::{breach, value_of};
use crate::__private::{Extent, Size, StatedGeometry, Term};
use crate::Result;
use crate::check::limits::LaunchLimits;
use crate::driver::Config;
use crate::kernel::launch::{Grid, Launch};

/// The geometry that a kernel will see. A library call has the default.
#[derive(Clone, Copy, Default)]
pub(crate) struct Launched {
    /// As `Launch::new` takes it.
    grid: [usize; 3],
    /// Not known for a grid with no blocks, unless it was given.
    block: Option<[usize; 3]>,
    /// Along each axis.
    threads: [u64; 3],
    shared_memory: usize,
}

impl Launched {
    /// `config` is `None` if the grid has no blocks.
    #[inline(always)]
    pub fn new(limits: &LaunchLimits, launch: &Launch, config: Option<&Config>) -> Self {
        let shared_memory = launch.shared_memory;
        let Some(Config { geometry, .. }) = config else {
            let grid = if let Grid::Blocks(grid) = launch.grid { grid } else { [0, 1, 1] };
            return Self { grid, block: launch.block, threads: [0, 1, 1], shared_memory };
        };
        let widen = |[x, y, z]: [u32; 3]| [x as usize, y as usize, z as usize];
        let (grid, block) = (widen(geometry.grid), widen(geometry.block));
        let cluster = match limits.grid_counts_clusters {
            true => launch.cluster.or(limits.kernel.required_cluster).unwrap_or([1; 3]),
            false => [1; 3],
        };
        let along = |axis: usize| grid[axis] as u64 * (cluster[axis] * block[axis]) as u64;
        Self { grid, block: Some(block), threads: [along(0), along(1), along(2)], shared_memory }
    }

    #[inline(always)]
    pub(super) fn extent(&self) -> Extent {
        let [x, y, z] = self.threads;
        let threads = u128::from(x) * u128::from(y) * u128::from(z);
        Extent { threads, grid: self.grid, block: self.block.unwrap_or_default() }
    }

    #[inline(always)]
    pub(super) fn is_along_x(&self) -> bool {
        self.threads[1..] == [1, 1]
    }

    /// Compares it with what the contract states.
    #[inline(always)]
    pub(super) fn check(&self, stated: StatedGeometry) -> Result<()> {
        if let Some(Term(text, least)) = stated.threads {
            let (least, [x, y, z]) = (value_of(text, least)?, self.threads);
            if x < least as u64 || y != 1 || z != 1 {
                return Err(too_few_threads(text, least, [x, y, z]));
            }
        }
        for (what, term, actual) in
            [("grid", stated.grid, Some(self.grid)), ("block", stated.block, self.block)]
        {
            let Some(Term(text, sides)) = term else { continue };
            let sides = sides_of(text, sides)?;
            if let Some(actual) = actual.filter(|&actual| actual != sides) {
                return Err(breach(format_args!(
                    "the {what} is {actual:?}, but `{text}` requires {sides:?}"
                )));
            }
        }
        if let Some(Term(text, least)) = stated.shared_memory {
            let (least, actual) = (value_of(text, least)?, self.shared_memory);
            if actual < least {
                return Err(breach(format_args!(
                    "dynamic shared memory is {actual} bytes, but `{text}` requires at least {least}"
                )));
            }
        }
        Ok(())
    }
}

#[cold]
fn too_few_threads(text: &str, least: usize, threads: [u64; 3]) -> crate::Error {
    match threads {
        [x, 1, 1] => breach(format_args!(
            "the launch has {x} threads, but `{text}` requires at least {least}"
        )),
        _ => breach(format_args!(
            "the launch has {threads:?} threads, but `{text}` requires {least} along x alone"
        )),
    }
}

#[inline(always)]
fn sides_of(text: &str, [x, y, z]: [Size; 3]) -> Result<[usize; 3]> {
    Ok([value_of(text, x)?, value_of(text, y)?, value_of(text, z)?])
}

/// The launch that a complete contract states. It has no attributes.
#[inline(always)]
pub(crate) fn launch_of(stated: StatedGeometry) -> Result<Launch> {
    let mut launch = Launch::linear(0);
    if let Some(Term(text, threads)) = stated.threads {
        launch.grid = Grid::Covering(value_of(text, threads)?);
    }
    if let Some(Term(text, sides)) = stated.grid {
        launch.grid = Grid::Blocks(sides_of(text, sides)?);
    }
    if let Some(Term(text, sides)) = stated.block {
        launch.block = Some(sides_of(text, sides)?);
    }
    if let Some(Term(text, bytes)) = stated.shared_memory {
        launch.shared_memory = value_of(text, bytes)?;
    }
    Ok(launch)
}
