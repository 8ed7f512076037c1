//! Compares ranges of device memory on the device, so that only the verdicts travel.

use std::ops::Range;

use crate::Result;
use crate::driver::{
    Attributes, Config, Current, Function, Geometry, HostPtr, LoadedModule, Mapping, Relaxed,
    Stream,
};
use crate::memory::transfer::{Span, Way, copy_directly};

const PTX: &str = include_str!("compare.ptx");
const THREADS: u32 = 256;
const BYTES_PER_THREAD: u64 = 16;

/// What a range should hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Expected {
    /// This byte throughout.
    Poison(u8),
    /// What is at this address, which equals the range's start modulo 16.
    CopyOf(u64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Comparison {
    pub range: Range<u64>,
    pub expected: Expected,
}

pub(super) struct Comparer {
    kernel: Function,
    /// One word for each comparison.
    verdicts: Mapping,
}

impl Comparer {
    pub fn new(current: Current<'_>, relaxed: &Relaxed, page: usize) -> Result<Self> {
        let module = LoadedModule::of_ptx(current, relaxed, PTX)?;
        let kernel = module.function(relaxed, "first_difference")?;
        Ok(Self { kernel, verdicts: Mapping::new(current, relaxed, page, 0)? })
    }

    /// Waits for the stream, and gives the first address in each range that is not as expected.
    ///
    /// # Safety
    ///
    /// The ranges and their originals stay allocated until the stream has run what this queues.
    pub unsafe fn run(
        &mut self,
        on: Stream<'_>,
        relaxed: &Relaxed,
        comparisons: &[Comparison],
    ) -> Result<Vec<Option<u64>>> {
        let (device, mut found) = (self.verdicts.start, Vec::new());
        for batch in comparisons.chunks(self.verdicts.bytes / 8) {
            let (mut words, bytes) = (vec![0u64; batch.len()], 8 * batch.len());
            // SAFETY: the batch has a word each in the mapping and in the vector, and the ranges
            // are allocated.
            unsafe {
                on.fill(device, u8::MAX, bytes)?;
                for (comparison, verdict) in batch.iter().zip((device..).step_by(8)) {
                    self.queue(on, comparison, verdict)?;
                }
                let host = HostPtr::new(words.as_mut_ptr());
                copy_directly(Way::Down, on, relaxed, &[Span { host, device, bytes }])?;
            }
            found.extend(words.into_iter().map(|word| (word != u64::MAX).then_some(word)));
        }
        Ok(found)
    }

    /// # Safety
    ///
    /// The range, its original and the word at `verdict` stay allocated until the kernel has run.
    unsafe fn queue(&self, on: Stream<'_>, comparison: &Comparison, verdict: u64) -> Result<()> {
        let Comparison { range: Range { start, end }, expected } = *comparison;
        if start == end {
            return Ok(());
        }
        let (original, poison) = match expected {
            Expected::Poison(byte) => (0, u64::from_ne_bytes([byte; 8])),
            Expected::CopyOf(original) => (original, 0),
        };
        let pieces = end.div_ceil(BYTES_PER_THREAD) - start / BYTES_PER_THREAD;
        let grid = [pieces.div_ceil(THREADS.into()) as u32, 1, 1];
        let geometry = Geometry { grid, block: [THREADS, 1, 1], shared_memory: 0 };
        let config = Config { geometry, attributes: Attributes::default() };
        let params = [start, original, end - start, poison, verdict].map(u64::to_ne_bytes);
        // SAFETY: these are the kernel's parameters, and it stays within the ranges.
        unsafe { self.kernel.launch(on, &config, params.as_flattened(), &[0, 8, 16, 24, 32]) }
    }
}
