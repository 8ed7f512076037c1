//! The accesses that a launch must make, of which only the telling ones are kept.

use super::value::Base;
use crate::ptx::body::{Line, Symbol};
use crate::ptx::compile::Program;

/// One access of one thread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Touch {
    /// In bytes from its base.
    pub offset: i64,
    pub bytes: u8,
    /// The hardware faults unless its address is a multiple of this power of two.
    pub align: u8,
    pub writes: bool,
    /// `threadIdx`, and then `blockIdx`.
    pub thread: [u32; 6],
    pub line: Option<Line>,
}

impl Touch {
    #[inline]
    pub fn end(&self) -> i64 {
        self.offset.saturating_add(self.bytes.into())
    }

    /// `base` is the address that it is an offset from.
    #[inline]
    pub fn is_aligned(&self, base: u64) -> bool {
        base.wrapping_add(self.offset as u64) & (u64::from(self.align) - 1) == 0
    }
}

/// The accesses from one base.
#[derive(Clone, Debug)]
pub(crate) struct Reach {
    pub base: Base,
    pub lowest: Touch,
    pub highest: Touch,
    /// A write, if there is any.
    pub write: Touch,
    /// One that needs the most alignment.
    pub widest: Touch,
    /// One that is misaligned wherever the widest is aligned, if there is any.
    pub odd: Touch,
}

impl Reach {
    pub(super) fn new(base: Base, touch: Touch) -> Self {
        Self { base, lowest: touch, highest: touch, write: touch, widest: touch, odd: touch }
    }

    #[inline]
    pub(super) fn add(&mut self, touch: Touch) {
        if touch.offset < self.lowest.offset {
            self.lowest = touch;
        }
        if touch.end() > self.highest.end() {
            self.highest = touch;
        }
        if touch.writes && !self.write.writes {
            self.write = touch;
        }
        let is_wider = touch.align > self.widest.align;
        let other = if is_wider { std::mem::replace(&mut self.widest, touch) } else { touch };
        if !other.is_aligned(self.widest.offset.wrapping_neg() as u64) {
            self.odd = other;
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Footprint {
    pub reaches: Vec<Reach>,
    /// How many steps it took to find.
    pub cost: usize,
}

impl Program {
    /// The bytes of a shared variable, unless it is dynamic.
    pub fn shared_size(&self, variable: u16) -> Option<u64> {
        self.shared[usize::from(variable)].size
    }

    /// The least offset and the greatest end that an access from a shared variable can have, if it is
    /// inside the block's shared memory. Where a static variable lies in that is not known, but the
    /// `dynamic` bytes come last.
    pub fn shared_bounds(&self, variable: u16, dynamic: u32) -> (i64, i64) {
        let own = self.shared[usize::from(variable)];
        let size = |it: &Symbol| it.size.unwrap_or(0).min(u32::MAX.into()) as i64;
        let padded = self.shared.iter().map(|it| size(it) + it.align as i64 - 1).sum::<i64>();
        let others = padded - size(&own) - (own.align as i64 - 1);
        match own.size {
            Some(_) => (-others, size(&own) + others + i64::from(dynamic)),
            None => (-others, dynamic.into()),
        }
    }
}
