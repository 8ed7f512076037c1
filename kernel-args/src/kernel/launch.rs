//! What the user asks of a launch.

use cudarc::driver::LaunchConfig;

/// The grid, block, shared memory and attributes of a launch.
///
/// Values are checked against the kernel and the device at launch, and never wrap. A grid with no
/// blocks launches nothing.
///
/// ```
/// # use kernel_args::Launch;
/// let per_element = Launch::linear(1_000_000);
/// let per_pixel = Launch::planar(1920, 1080).block_shape([32, 8]);
/// let tiles = Launch::new([64, 64], [16, 16]).shared_memory(100 << 10).cluster([2]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Launch {
    pub(crate) grid: Grid,
    pub(crate) block: Option<[usize; 3]>,
    pub(crate) shared_memory: usize,
    pub(crate) cluster: Option<[usize; 3]>,
    pub(crate) priority: Option<i32>,
    pub(crate) cooperative: bool,
    pub(crate) programmatic: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Grid {
    Blocks([usize; 3]),
    /// Enough blocks for this many threads.
    Covering(usize),
    /// Enough blocks for this many threads along x and along y.
    Planar([usize; 2]),
}

const fn sides<const N: usize>(given: [usize; N]) -> [usize; 3] {
    const { assert!(1 <= N && N <= 3, "a grid, block or cluster has one to three dimensions") };
    [given[0], if N > 1 { given[1] } else { 1 }, if N > 2 { given[2] } else { 1 }]
}

impl Launch {
    #[inline]
    const fn of(grid: Grid, block: Option<[usize; 3]>) -> Self {
        Self {
            grid,
            block,
            shared_memory: 0,
            cluster: None,
            priority: None,
            cooperative: false,
            programmatic: false,
        }
    }

    #[inline]
    pub(crate) fn has_attributes(&self) -> bool {
        self.cluster.is_some() || self.priority.is_some() || self.cooperative || self.programmatic
    }

    /// A grid of blocks and a block of threads, each with one to three dimensions.
    #[inline]
    pub const fn new<const G: usize, const B: usize>(grid: [usize; G], block: [usize; B]) -> Self {
        Self::of(Grid::Blocks(sides(grid)), Some(sides(block)))
    }

    /// At least `threads` threads along x. Blocks have 256 threads, or what the kernel's launch
    /// bounds demand.
    #[inline]
    pub const fn linear(threads: usize) -> Self {
        Self::of(Grid::Covering(threads), None)
    }

    /// At least `width` threads along x and `height` along y, as for one thread to each pixel.
    /// Blocks have 16 by 16 threads, or what the kernel's launch bounds demand.
    #[inline]
    pub const fn planar(width: usize, height: usize) -> Self {
        Self::of(Grid::Planar([width, height]), None)
    }

    /// Sets a block of one to three dimensions. The grid of [`planar`](Self::planar) follows its x
    /// and y, and that of [`linear`](Self::linear) its x.
    #[inline]
    pub const fn block_shape<const N: usize>(self, threads: [usize; N]) -> Self {
        Self { block: Some(sides(threads)), ..self }
    }

    /// Sets a block of `threads` along x, such as
    /// [`Kernel::best_block_size`](crate::Kernel::best_block_size) gives.
    #[inline]
    pub const fn block_size(self, threads: usize) -> Self {
        Self { block: Some([threads, 1, 1]), ..self }
    }

    /// Sets the bytes of dynamic shared memory per block. More than 48 KiB is opted in to for you.
    #[inline]
    pub const fn shared_memory(self, bytes: usize) -> Self {
        Self { shared_memory: bytes, ..self }
    }

    /// Groups blocks into clusters of at most 8, or 16 after
    /// [`allow_large_clusters`](crate::Kernel::allow_large_clusters). Needs compute capability 9.0.
    #[inline]
    pub const fn cluster<const N: usize>(self, blocks: [usize; N]) -> Self {
        Self { cluster: Some(sides(blocks)), ..self }
    }

    /// Lets the whole grid synchronise. All its blocks must be
    /// [resident](crate::Kernel::resident_blocks) at once.
    #[inline]
    pub const fn cooperative(self) -> Self {
        Self { cooperative: true, ..self }
    }

    /// Lets the kernel start before the stream's previous kernel has ended. It must then call
    /// `cudaGridDependencySynchronize` before it touches any buffer or scratch space, and before it
    /// ends. The compiler may move a load through a `const __restrict__` pointer ahead of that
    /// call, so what the previous kernel writes must not be read through one. Needs compute
    /// capability 9.0.
    #[inline]
    pub const fn programmatic_dependency(self) -> Self {
        Self { programmatic: true, ..self }
    }

    /// Overrides the stream's priority. Lower numbers run first, and the driver clamps the value to
    /// the device's range.
    #[inline]
    pub const fn priority(self, priority: i32) -> Self {
        Self { priority: Some(priority), ..self }
    }
}

impl From<LaunchConfig> for Launch {
    #[inline]
    fn from(config: LaunchConfig) -> Self {
        let widen = |(x, y, z): (u32, u32, u32)| [x as usize, y as usize, z as usize];
        Self::new(widen(config.grid_dim), widen(config.block_dim))
            .shared_memory(config.shared_mem_bytes as usize)
    }
}
