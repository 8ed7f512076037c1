//! Sums up ranges of device memory on the device, so that only three words of each travel.

use std::sync::Arc;

use super::number::{Number, Summary};
use crate::Result;
use crate::driver::{
    Attributes, Config, Current, Function, Geometry, HostPtr, LoadedModule, Relaxed, Stream,
    UserStream,
};
use crate::memory::device::{DeviceAllocation, Pool};
use crate::memory::tracking::Waiter;
use crate::memory::transfer::{Span, Way, copy_directly};

const PTX: &str = include_str!("reduce.ptx");
const THREADS: u32 = 256;
/// These fill the largest GPUs.
const MOST_BLOCKS: usize = 1024;

type Words = [u64; 3];

/// A range of aligned numbers, which is not empty.
#[derive(Clone, Copy)]
pub(crate) struct Numbers {
    pub number: Number,
    pub start: u64,
    pub bytes: usize,
}

pub(crate) struct Reducer(Function);

impl Reducer {
    pub(super) fn new(current: Current<'_>, relaxed: &Relaxed) -> Result<Self> {
        let module = LoadedModule::of_ptx(current, relaxed, PTX)?;
        module.function(relaxed, "kernel_args_reduce").map(Self)
    }

    /// Waits for the stream, and gives a summary of each range.
    ///
    /// # Safety
    ///
    /// The ranges are ready in the order of the stream, which is not capturing, and stay allocated
    /// until it has run what this queues.
    pub unsafe fn run(
        &self,
        pool: &Arc<Pool>,
        on: UserStream<'_>,
        ranges: &[Numbers],
    ) -> Result<Vec<Summary>> {
        let relaxed = &Relaxed::enter()?;
        if ranges.is_empty() {
            return on.synchronize(relaxed).map(|()| Vec::new());
        }
        let mut words = vec![Words::default(); ranges.len()];
        let (host, bytes) = (HostPtr::new(words.as_mut_ptr()), size_of_val(&*words));
        let room = DeviceAllocation::new(pool, on, bytes)?;
        let (tracker, device) = (&room.tracker, room.address);
        tracker.wait(Waiter::Stream(*on), tracker.all)?;
        // SAFETY: each range has its words in the vector, and in memory that is ours until it is
        // stamped.
        let reduce = || unsafe {
            on.zero(device, bytes)?;
            for (range, summary) in ranges.iter().zip((device..).step_by(size_of::<Words>())) {
                self.queue(*on, range, summary)?;
            }
            copy_directly(Way::Down, *on, relaxed, &[Span { host, device, bytes }])
        };
        let reduced = reduce();
        tracker.stamp(on, None, tracker.all);
        reduced.and(pool.timelines.after_launch(on))?;
        Ok(ranges.iter().zip(words).map(|(it, words)| Summary::new(it.number, words)).collect())
    }

    /// # Safety
    ///
    /// The range and the words at `summary` stay allocated until the kernel has run.
    unsafe fn queue(&self, on: Stream<'_>, range: &Numbers, summary: u64) -> Result<()> {
        let Numbers { number, start, bytes } = *range;
        let blocks = (bytes / number.bytes()).div_ceil(THREADS as usize).min(MOST_BLOCKS) as u32;
        let geometry = Geometry { grid: [blocks, 1, 1], block: [THREADS, 1, 1], shared_memory: 0 };
        let config = Config { geometry, attributes: Attributes::default() };
        let [sign, magnitude, most] = number.masks();
        let params = [start, bytes as u64, number.bytes() as u64, sign, magnitude, most, summary];
        let (params, offsets) = (params.map(u64::to_ne_bytes), [0, 8, 16, 24, 32, 40, 48]);
        // SAFETY: these are the kernel's parameters, and it stays within the range and the words.
        unsafe { self.0.launch(on, &config, params.as_flattened(), &offsets) }
    }
}
