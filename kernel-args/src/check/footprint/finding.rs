//! Holds a footprint against a launch's arguments, and puts what is wrong into words.

use std::ops::Range;

use super::cache::{join, mix};
use crate::call::Pointer;
use crate::call::args::{Encoding, Place, Source};
use crate::check::limits::LaunchLimits;
use crate::driver::{Config, Geometry};
use crate::ptx::{self, ALIGNMENT, Base, Footprint, Program, Reach, Shape, Slots, Touch};

/// The contents of a larger host input do not count, since every launch would have to hash them.
const LARGEST_TABLE: usize = 4096;
const MOST_HASHED: usize = 256;

/// A launch that has passed its other checks.
pub(crate) struct Launched<'a> {
    pub limits: &'a LaunchLimits,
    pub config: &'a Config,
    /// Where each parameter is in `params`.
    pub offsets: &'a [usize],
    pub params: &'a [u8],
    pub pointers: &'a [Pointer<'a>],
}

pub(crate) struct Finding<'f> {
    pub base: Base,
    touch: &'f Touch,
    fault: Fault,
}

#[derive(Clone, Copy)]
enum Fault {
    Outside,
    Misaligned,
    WritesInput,
}

impl Slots for Launched<'_> {
    #[inline(always)]
    fn count(&self) -> usize {
        self.pointers.len()
    }

    #[inline(always)]
    fn place(&self, slot: usize) -> Range<usize> {
        let Pointer { encoding, offset, .. } = self.pointers[slot];
        offset..offset + if matches!(encoding, None | Some(Encoding::Texture(_))) { 8 } else { 128 }
    }

    #[inline(always)]
    fn is_empty(&self, slot: usize) -> Option<bool> {
        let Pointer { source, encoding, .. } = self.pointers[slot];
        encoding.is_none().then_some(source.bytes == 0)
    }

    #[inline(always)]
    fn low_bits(&self, slot: usize) -> Option<u8> {
        Some(address_of(self.pointers[slot].source, ALIGNMENT)? as u8 % ALIGNMENT)
    }

    #[inline(always)]
    fn table(&self, slot: usize) -> Option<&[u8]> {
        self.pointers[slot].source.table(LARGEST_TABLE)
    }
}

impl Launched<'_> {
    #[inline(always)]
    pub fn shape(&self) -> Shape<'_> {
        let Geometry { mut grid, block, shared_memory } = self.config.geometry;
        if self.limits.grid_counts_clusters {
            // If the size of a cluster is not known, no block is run.
            let required = self.limits.kernel.required_cluster.map(|it| it.map(|side| side as u32));
            let cluster = self.config.attributes.cluster.or(required).unwrap_or([0; 3]);
            grid = [0, 1, 2].map(|axis| grid[axis].checked_mul(cluster[axis]).unwrap_or(0));
        }
        Shape {
            grid,
            block,
            shared_memory,
            params: self.params,
            offsets: self.offsets,
            slots: self,
        }
    }

    /// A hash of all that a [finding](Self::finding) depends on, which is quicker to make than that
    /// of the shape. `None` for a launch with long parameters, a cluster, or a pointer
    /// that is not to a device buffer.
    #[inline(always)]
    pub fn hash(&self, seed: u64) -> Option<u64> {
        let Geometry { grid, block, shared_memory } = self.config.geometry;
        if self.params.len() > MOST_HASHED || self.config.attributes.cluster.is_some() {
            return None;
        }
        // A block's sides have 11, 11 and 7 bits at most, and the last two of a grid 16.
        let mut hash = mix(seed, join(grid[0], grid[1] << 16 ^ grid[2]));
        hash = mix(hash, join(shared_memory, block[0] << 20 ^ block[1] << 9 ^ block[2]));
        let (words, rest) = self.params.as_chunks();
        for &[a, b, c, d, e, f, g, h] in words {
            let [low, high] = [[a, b, c, d], [e, f, g, h]].map(u32::from_ne_bytes);
            hash = mix(hash, join(low, high));
        }
        hash = mix(hash, rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        for &Pointer { source, encoding, offset } in self.pointers {
            let address = match &source.place {
                _ if encoding.is_some() => return None,
                Place::Ours(region) => region.address,
                Place::Cudarc(slice) => slice.known_address()?,
                _ => return None,
            };
            let low_bits = address % u64::from(ALIGNMENT);
            let details =
                (offset as u64) << 8 | low_bits << 1 | u64::from(source.direction.writes());
            hash = mix(hash, source.bytes as u64 ^ details << 47);
        }
        Some(hash)
    }

    /// The first access that does not suit the arguments.
    #[inline(always)]
    pub fn finding<'f>(&self, program: &Program, footprint: &'f Footprint) -> Option<Finding<'f>> {
        footprint.reaches.iter().find_map(|reach| {
            let (least, most, address, is_input) = match reach.base {
                Base::Slot(slot) | Base::EmptySlot(slot) => {
                    let source = self.pointers[usize::from(slot)].source;
                    (
                        0,
                        source.bytes as i64,
                        address_of(source, reach.widest.align),
                        !source.direction.writes(),
                    )
                }
                Base::Shared(variable) => {
                    let (least, most) =
                        program.shared_bounds(variable, self.config.geometry.shared_memory);
                    (least, most, Some(0), false)
                }
                _ => (0, 0, None, false),
            };
            let Reach { base, lowest, highest, write, widest, odd } = reach;
            let (touch, fault) = match address {
                _ if is_input && write.writes => (write, Fault::WritesInput),
                _ if lowest.offset < least => (lowest, Fault::Outside),
                _ if highest.end() > most => (highest, Fault::Outside),
                Some(address) if !widest.is_aligned(address) => (widest, Fault::Misaligned),
                Some(address) if !odd.is_aligned(address) => (odd, Fault::Misaligned),
                _ => return None,
            };
            Some(Finding { base: *base, touch, fault })
        })
    }

    /// `name` tells the argument at an offset of the parameters.
    #[cold]
    pub fn describe(
        &self,
        finding: &Finding,
        ptx: &ptx::Kernel,
        name: impl Fn(usize) -> String,
    ) -> String {
        let Finding { base, touch, fault } = *finding;
        let name =
            |at: usize| match at - self.offsets[self.offsets.partition_point(|&it| it <= at) - 1] {
                0 => name(at),
                inside => format!("{}, at its byte {inside}", name(at)),
            };
        let (subject, source) = match base {
            Base::Slot(slot) | Base::EmptySlot(slot) => {
                let pointer = &self.pointers[usize::from(slot)];
                (name(pointer.offset), Some(pointer.source))
            }
            Base::Null(at) => (name(at.into()), None),
            _ => ("shared memory".into(), None),
        };
        let (element, dynamic) =
            (source.map_or(1, Source::element_size), self.config.geometry.shared_memory);
        let reason = match (fault, source, base) {
            (Fault::WritesInput, ..) => "it is an input".into(),
            (Fault::Misaligned, ..) => {
                format!("that is not aligned to the {} bytes of the access", touch.align)
            }
            (_, Some(source), _) if touch.offset <= -1 << 30 => {
                format!("the length is {}: has a 32-bit index wrapped?", source.bytes / element)
            }
            (_, Some(source), _) => format!("the length is {}", source.bytes / element),
            (.., Base::Shared(variable)) => {
                match ptx.program().as_ref().ok().and_then(|it| it.shared_size(variable)) {
                    Some(size) => format!("the variable has {size} bytes"),
                    None => format!("the launch has {dynamic} dynamic bytes"),
                }
            }
            _ => "the pointer is null".into(),
        };
        format!("{subject}: {}, but {reason}", touch.describe(source.map(|_| element), ptx))
    }
}

impl Touch {
    /// It counts in elements of the given size, or else in bytes.
    #[cold]
    pub fn describe(&self, element: Option<usize>, ptx: &ptx::Kernel) -> String {
        let sides = |sides: &[u32]| match sides {
            [x, 0, 0] => x.to_string(),
            _ => format!("{sides:?}"),
        };
        let (thread, block) = (sides(&self.thread[..3]), sides(&self.thread[3..]));
        let (unit, size) = element.map_or(("byte", 1), |size| ("element", size as i64));
        let what = match [self.offset, self.end() - 1].map(|byte| byte.div_euclid(size)) {
            [first, last] if first == last => format!("{unit} {first}"),
            [first, last] => format!("{unit}s {first} to {last}"),
        };
        let verb = if self.writes { "write" } else { "read" };
        let source = self.line.and_then(|line| ptx.source(line));
        let source = source.map(|it| format!(" at {it}")).unwrap_or_default();
        format!("thread {thread} of block {block} would {verb} {what}{source}")
    }
}

/// An address that is like the source's modulo `align`, if one can be had without the driver.
#[inline(always)]
fn address_of(source: &Source<'_>, align: u8) -> Option<u64> {
    match &source.place {
        _ if align.trailing_zeros() <= source.align_log2.into() => Some(0),
        Place::Ours(region) => Some(region.address),
        Place::Address { address, .. } => Some(*address),
        Place::Cudarc(slice) => slice.known_address(),
        // What gets its address at launch is aligned for any access.
        _ => Some(0),
    }
}
