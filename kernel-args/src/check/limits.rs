//! Checks a launch against cached limits. The driver answers every mistake with the same code.

use std::fmt::Arguments;

use crate::driver::{Attributes, Config, FunctionLimits, Geometry, Limits};
use crate::kernel::launch::{Grid, Launch};
use crate::{Error, ErrorKind, Result, Signature};

const AXES: [&str; 3] = ["x", "y", "z"];
const DEFAULT_BLOCK: usize = 256;
/// Along x, and at most along y.
const DEFAULT_PLANAR_SIDE: usize = 16;
/// Larger clusters are not portable between devices, and need an opt-in.
pub(crate) const PORTABLE_CLUSTER_BLOCKS: usize = 8;
pub(crate) const MOST_CLUSTER_BLOCKS: usize = 16;

pub(crate) struct LaunchLimits {
    pub device: Limits,
    pub kernel: FunctionLimits,
    pub required_block: Option<[usize; 3]>,
    /// The effect of `__block_size__`.
    pub grid_counts_clusters: bool,
}

#[cold]
fn invalid(message: Arguments<'_>) -> Error {
    Error::new(ErrorKind::InvalidLaunch, message.to_string())
}

fn within(what: &str, sides: [usize; 3], limits: [usize; 3]) -> Result<[u32; 3]> {
    for axis in 0..3 {
        let (side, limit) = (sides[axis], limits[axis]);
        if side == 0 || side > limit {
            let axis = AXES[axis];
            return Err(invalid(format_args!(
                "{what} {axis} is {side}, but must be from 1 to {limit}"
            )));
        }
    }
    Ok(sides.map(|side| side as u32))
}

/// The block of a launch that states none, with at most `threads` threads.
#[inline(always)]
fn default_block(grid: Grid, threads: usize) -> [usize; 3] {
    match grid {
        Grid::Planar(_) if threads > DEFAULT_PLANAR_SIDE => {
            [DEFAULT_PLANAR_SIDE, threads / DEFAULT_PLANAR_SIDE, 1]
        }
        _ => [threads, 1, 1],
    }
}

impl LaunchLimits {
    /// What the kernel states, on a GPU that has the highest of each limit.
    pub fn of_any_gpu(signature: &Signature) -> Self {
        let widen = |sides: [u32; 3]| sides.map(|side| side as usize);
        let bounds = signature.bounds();
        let device = Limits {
            sm: signature.arch().sm().max(90),
            grid: [i32::MAX as usize, 65535, 65535],
            block: [1024, 1024, 64],
            shared_memory: 227 << 10,
            cooperative_launch: true,
            ..Limits::default()
        };
        let stated = bounds.largest_block.into_iter().flatten().map(|side| side as usize);
        let kernel = FunctionLimits {
            threads: stated.reduce(usize::saturating_mul).map_or(1024, |threads| threads.min(1024)),
            static_shared_memory: 0,
            dynamic_shared_memory: device.shared_memory,
            required_cluster: bounds.cluster.filter(|sides| !sides.contains(&0)).map(widen),
            needs_cluster: false,
        };
        let required_block = signature.required_block().map(widen);
        Self {
            device,
            kernel,
            required_block,
            grid_counts_clusters: signature.blocks_are_clusters(),
        }
    }

    /// [`check`](Self::check) in a few comparisons, for a valid launch that needs nothing special.
    #[inline(always)]
    pub fn check_common(&self, launch: &Launch) -> Option<Config> {
        let Self { device, kernel, required_block: None, .. } = self else { return None };
        let block = launch.block.unwrap_or(default_block(launch.grid, DEFAULT_BLOCK));
        let threads = block[0].saturating_mul(block[1]).saturating_mul(block[2]);
        let grid = match launch.grid {
            Grid::Blocks(grid) => grid,
            Grid::Covering(count) if block[0] == DEFAULT_BLOCK => {
                [count.div_ceil(DEFAULT_BLOCK), 1, 1]
            }
            Grid::Covering(count) => [count.div_ceil(block[0].max(1)), 1, 1],
            Grid::Planar([width, height]) => {
                [width.div_ceil(block[0].max(1)), height.div_ceil(block[1].max(1)), 1]
            }
        };
        let fits = |side: usize, limit: usize| side.wrapping_sub(1) < limit;
        let common = !launch.has_attributes()
            && !kernel.needs_cluster
            && kernel.required_cluster.is_none()
            && launch.shared_memory <= kernel.dynamic_shared_memory
            && fits(threads, kernel.threads)
            && (0..3).all(|axis| {
                fits(block[axis], device.block[axis]) && fits(grid[axis], device.grid[axis])
            });
        let narrow = |[x, y, z]: [usize; 3]| [x as u32, y as u32, z as u32];
        let geometry = Geometry {
            grid: narrow(grid),
            block: narrow(block),
            shared_memory: launch.shared_memory as u32,
        };
        common.then_some(Config { geometry, attributes: Attributes::default() })
    }

    /// `None` if the grid has no blocks.
    pub fn check(&self, launch: &Launch) -> Result<Option<Config>> {
        let default = default_block(launch.grid, DEFAULT_BLOCK.min(self.kernel.threads));
        let sides = launch.block.or(self.required_block).unwrap_or(default);
        let block = within("block", sides, self.device.block)?;
        let threads = sides.iter().product();
        if let Some(required) = self.required_block.filter(|&required| required != sides) {
            return Err(invalid(format_args!(
                "the block is {sides:?}, but the kernel requires {required:?}"
            )));
        }
        self.check_threads(threads)?;
        self.check_shared_memory(launch.shared_memory)?;

        let attributes = self.attributes(launch)?;
        let cluster = launch.cluster.or(self.kernel.required_cluster);
        let covering = |axis, count| self.blocks_covering(axis, count, sides[axis], cluster);
        let grid = match launch.grid {
            Grid::Blocks(grid) => grid,
            Grid::Covering(count) => [covering(0, count)?, 1, 1],
            Grid::Planar([0, _] | [_, 0]) => return Ok(None),
            Grid::Planar([width, height]) => [covering(0, width)?, covering(1, height)?, 1],
        };
        if grid.contains(&0) {
            return Ok(None);
        }
        if cluster.is_some() || self.kernel.needs_cluster {
            self.check_clusters(grid, cluster)?;
        }
        let geometry = Geometry {
            grid: within("grid", grid, self.device.grid)?,
            block,
            shared_memory: launch.shared_memory as u32,
        };
        Ok(Some(Config { geometry, attributes }))
    }

    fn blocks_covering(
        &self,
        axis: usize,
        count: usize,
        threads: usize,
        cluster: Option<[usize; 3]>,
    ) -> Result<usize> {
        let mut blocks = count.div_ceil(threads);
        if let Some(side) = cluster.map(|sides| sides[axis]) {
            let clusters = blocks.div_ceil(side);
            blocks =
                if self.grid_counts_clusters { clusters } else { clusters.saturating_mul(side) };
        }
        let (limit, axis) = (self.device.grid[axis], AXES[axis]);
        if blocks > limit {
            return Err(invalid(format_args!(
                "{count} threads in blocks of {threads} make grid {axis} {blocks}, but the \
                 limit is {limit}"
            )));
        }
        Ok(blocks)
    }

    pub fn check_threads(&self, threads: usize) -> Result<()> {
        let limit = self.kernel.threads;
        if threads == 0 || threads > limit {
            return Err(invalid(format_args!(
                "the block has {threads} threads, but the kernel's launch bounds and registers \
                 allow 1 to {limit}"
            )));
        }
        Ok(())
    }

    pub fn most_shared_memory(&self) -> usize {
        self.device.shared_memory.saturating_sub(self.kernel.static_shared_memory)
    }

    pub fn check_shared_memory(&self, bytes: usize) -> Result<()> {
        let (limit, total, fixed) = (
            self.most_shared_memory(),
            self.device.shared_memory,
            self.kernel.static_shared_memory,
        );
        if bytes > limit {
            return Err(invalid(format_args!(
                "dynamic shared memory is {bytes} bytes, but the limit is {limit}: the device has \
                 {total} per block, and the kernel declares {fixed}"
            )));
        }
        Ok(())
    }

    fn attributes(&self, launch: &Launch) -> Result<Attributes> {
        let unsupported = |message| Err(Error::new(ErrorKind::Unsupported, message));
        let Limits { sm, cooperative_launch, .. } = self.device;
        let Launch { cluster, priority, cooperative, programmatic, .. } = *launch;
        if !self.device.is_hopper_or_later() && (cluster.is_some() || programmatic) {
            let feature = if programmatic { "a programmatic dependency" } else { "a cluster" };
            return unsupported(format!(
                "{feature} needs sm_90 or later, and the device is sm_{sm}"
            ));
        }
        if cooperative && !cooperative_launch {
            return unsupported(
                "a cooperative launch needs a device that supports it, and this one does not"
                    .into(),
            );
        }
        let cluster = cluster.map(|sides| self.cluster(sides)).transpose()?;
        Ok(Attributes { cluster, priority, cooperative, programmatic })
    }

    fn cluster(&self, sides: [usize; 3]) -> Result<[u32; 3]> {
        let cluster = within("cluster", sides, [MOST_CLUSTER_BLOCKS; 3])?;
        let blocks: usize = sides.iter().product();
        match self.kernel.required_cluster {
            Some(required) if required != sides => Err(invalid(format_args!(
                "the cluster is {sides:?}, but the kernel requires {required:?}"
            ))),
            _ if blocks > MOST_CLUSTER_BLOCKS => Err(invalid(format_args!(
                "the cluster has {blocks} blocks, but the limit is {MOST_CLUSTER_BLOCKS}"
            ))),
            _ => Ok(cluster),
        }
    }

    fn check_clusters(&self, grid: [usize; 3], cluster: Option<[usize; 3]>) -> Result<()> {
        let Some(cluster) = cluster else {
            return Err(invalid(format_args!(
                "the kernel requires a cluster size: set one with `Launch::cluster`"
            )));
        };
        match (0..3)
            .find(|&axis| !self.grid_counts_clusters && !grid[axis].is_multiple_of(cluster[axis]))
        {
            Some(axis) => {
                let (name, blocks, side) = (AXES[axis], grid[axis], cluster[axis]);
                Err(invalid(format_args!(
                    "grid {name} is {blocks}, but must be a multiple of cluster {name}, which is \
                     {side}"
                )))
            }
            None => Ok(()),
        }
    }

    pub fn check_resident(&self, config: &Config, limit: usize) -> Result<()> {
        let blocks: u64 = config.geometry.grid.map(u64::from).iter().product();
        if blocks > limit as u64 {
            return Err(invalid(format_args!(
                "the cooperative grid has {blocks} blocks, but only {limit} can be resident at once"
            )));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_check_passes_only_what_the_full_one_does() {
        let device = Limits {
            grid: [i32::MAX as usize, 65535, 65535],
            block: [1024, 1024, 64],
            shared_memory: 100_000,
            sm: 90,
            ..Limits::default()
        };
        let (mut random, mut short) = (fastrand::Rng::with_seed(2), 0);
        for _ in 0..20_000 {
            let mut side = || {
                random
                    .choice([
                        1,
                        1,
                        1,
                        1,
                        2,
                        0,
                        64,
                        65,
                        256,
                        1025,
                        65536,
                        1 << 31,
                        1 << 32,
                        usize::MAX,
                    ])
                    .unwrap()
            };
            let launch = match side() {
                1 => Launch::linear(side()),
                2 | 64 => Launch::planar(side(), side()),
                65 | 256 => Launch::planar(side(), side()).block_shape([side(), side()]),
                _ => Launch::new([side(), side(), side()], [side(), side(), side()]),
            };
            let kernel = FunctionLimits {
                threads: side().clamp(128, 1024),
                dynamic_shared_memory: 49152,
                required_cluster: (side() == 2).then_some([2, 1, 1]),
                ..FunctionLimits::default()
            };
            let limits = LaunchLimits {
                device,
                kernel,
                required_block: (side() == 2).then_some([64, 1, 1]),
                grid_counts_clusters: false,
            };
            let launch = launch.shared_memory(side());
            if let Some(config) = limits.check_common(&launch) {
                assert_eq!(limits.check(&launch).unwrap(), Some(config), "{launch:?}");
                short += 1;
            }
        }
        assert!(short > 500, "{short}");
    }
}
