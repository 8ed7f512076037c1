//! The state of a dry run, and what one step does to it.

use super::footprint::{Footprint, Reach, Touch};
use super::shape::Shape;
use super::value::{Base, Value, compute, on_low_bits};
use crate::ptx::body::Space;
use crate::ptx::compile::{Op, Program, Site, Step};

/// The most steps for one launch.
pub(super) const MOST_STEPS: usize = 200_000;

pub(super) struct Machine<'a> {
    pub program: &'a Program,
    pub shape: Shape<'a>,
    pub footprint: Footprint,
    pub registers: Vec<Value>,
}

impl Machine<'_> {
    pub fn is_spent(&self) -> bool {
        self.footprint.cost >= MOST_STEPS
    }

    #[inline]
    pub fn result(&self, step: &Step, from: [Value; 3]) -> Value {
        let result = match step.op {
            Op::Load => {
                let address = from[0].plus(from[1].bits(), 64);
                let loaded = self.shape.load(self.program, address, step.ty.bits / 8);
                loaded.map_or(Value::Unknown, |value| value.plus(0, step.width))
            }
            _ => compute(step, from),
        };
        if self.program.tests_alignment
            && result == Value::Unknown
            && let [Some(a), Some(b)] = [from[0], from[1]].map(|it| self.shape.low_bits(it))
        {
            return on_low_bits(step, from, [a, b]);
        }
        result
    }

    #[inline]
    pub fn access(&mut self, site: &Site, from: [Value; 3], thread: [u32; 6], ends: &mut Vec<i64>) {
        let Site { space, align, writes, line, .. } = *site;
        let (Value::Offset(base, offset), Some(true), Some(bytes @ 1..=16)) =
            (from[0], from[1].truth(), from[2].number())
        else {
            return;
        };
        let offset = offset.wrapping_add(site.offset);
        let (offset, align) = match (base, space) {
            (Base::Shared(_), Space::Global) | (Base::Bare(_) | Base::Param(_), _) => return,
            // Its addresses have 32 bits, and its variables may be more aligned than they say.
            (Base::Shared(variable), _) => {
                let stated = self.program.shared[usize::from(variable)].align.clamp(1, 16);
                ((offset as i32).into(), align.min(1 << stated.trailing_zeros()))
            }
            (_, Space::Shared) => return,
            // The rest of the sum may be the real address.
            (Base::Null(_), _) if !(0..1 << 20).contains(&offset) => return,
            _ => (offset, align),
        };
        let touch = Touch { offset, bytes: bytes as u8, align, writes, thread, line };
        let reaches = &mut self.footprint.reaches;
        let index = reaches.iter().position(|reach| reach.base == base).unwrap_or_else(|| {
            reaches.push(Reach::new(base, touch));
            reaches.len() - 1
        });
        reaches[index].add(touch);
        ends.resize(reaches.len(), i64::MIN);
        ends[index] = ends[index].max(touch.end());
    }
}
