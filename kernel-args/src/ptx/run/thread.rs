//! Runs a program for one thread at a time.

use super::footprint::{Footprint, Reach, Touch};
use super::loops::Trip;
use super::shape::Shape;
use super::value::{Base, Value, compute, on_low_bits};
use crate::ptx::body::Space;
use crate::ptx::compile::{Op, Program, STOP, Seed, Site, Step};

/// The most steps for one launch, and for one of its threads.
const MOST_STEPS: usize = 200_000;
const MOST_THREAD_STEPS: usize = 40_000;

/// How many trips a loop runs before later ones are skipped.
const FIRST_TRIPS: u32 = 4;

pub(super) struct Run<'a> {
    pub program: &'a Program,
    pub shape: Shape<'a>,
    pub footprint: Footprint,
    pub registers: Vec<Value>,
    /// What each thread starts with, but for its special registers.
    seeds: Vec<Value>,
    specials: Vec<(usize, u8)>,
    /// By the block that starts a loop: its trips since it was entered.
    trips: Vec<u32>,
    trip: Trip,
}

impl<'a> Run<'a> {
    pub fn new(program: &'a Program, shape: Shape<'a>) -> Self {
        let mut specials = Vec::new();
        let seeds = program.seeds.iter().enumerate().map(|(register, seed)| match *seed {
            Seed::Unknown => Value::Unknown,
            Seed::Number(number) => Value::Number(number),
            Seed::Input(input) => shape.input(&input).unwrap_or(Value::Unknown),
            Seed::Shared(variable) => Value::Offset(Base::Shared(variable), 0),
            Seed::Param(param) => Value::Offset(Base::Param(param), 0),
            Seed::Special(special) => {
                specials.push((register, special));
                Value::Unknown
            }
        });
        let seeds: Vec<_> = seeds.collect();
        let (registers, trips) = (seeds.clone(), vec![0; program.blocks.len()]);
        let (footprint, trip) = (Footprint::default(), Trip::default());
        Self { program, shape, footprint, registers, seeds, specials, trips, trip }
    }

    pub fn is_spent(&self) -> bool {
        self.footprint.cost >= MOST_STEPS
    }

    /// Returns the end of its highest access, for each of the footprint's reaches so far.
    pub fn thread(&mut self, thread: [u32; 6]) -> Vec<i64> {
        self.start(thread);
        let (program, mut ends) = (self.program, Vec::new());
        let limit = MOST_STEPS.min(self.footprint.cost + MOST_THREAD_STEPS);
        let mut at = program.start;
        while let Some(block) = program.blocks.get(at).filter(|_| self.footprint.cost < limit) {
            for step in &program.steps[block.steps.clone()] {
                let from = step.from.map(|register| self.registers[register as usize]);
                match step.op {
                    Op::Access(site) => {
                        self.access(&program.sites[site as usize], from, thread, &mut ends)
                    }
                    _ => self.registers[step.to as usize] = self.result(step, from),
                }
            }
            self.footprint.cost += 1 + block.steps.len();
            let next = match self.registers[block.predicate as usize].truth() {
                Some(truth) => block.next[usize::from(truth)],
                None => {
                    block
                        .forgotten
                        .iter()
                        .for_each(|&it| self.registers[it as usize] = Value::Unknown);
                    self.footprint.cost += block.forgotten.len() / 8;
                    block.join
                }
            };
            if next <= at {
                self.repeat(next);
            } else if next != STOP {
                self.trips[next] = 0;
            }
            at = next;
        }
        ends
    }

    fn start(&mut self, thread: [u32; 6]) {
        let Shape { grid, block, shared_memory, .. } = self.shape;
        let row = thread[2].wrapping_mul(block[1]).wrapping_add(thread[1]);
        let lane = row.wrapping_mul(block[0]).wrapping_add(thread[0]) % 32;
        self.registers.copy_from_slice(&self.seeds);
        for &(register, special) in &self.specials {
            let value = match usize::from(special) {
                index @ ..6 => thread[index],
                index @ 6..9 => block[index - 6],
                index @ 9..12 => grid[index - 9],
                12 => lane,
                _ => shared_memory,
            };
            self.registers[register] = Value::Number(value.into());
        }
        self.trips.fill(0);
        self.footprint.cost += 8 + self.seeds.len() / 8;
    }

    /// Counts a trip of the loop that starts at a block. Each failure to skip doubles the wait.
    fn repeat(&mut self, start: usize) {
        self.trips[start] += 1;
        if self.trips[start] >= FIRST_TRIPS && self.trips[start].is_power_of_two() {
            let mut trip = std::mem::take(&mut self.trip);
            if trip.skip(self, start) {
                self.trips[start] = FIRST_TRIPS / 2;
            }
            self.trip = trip;
        }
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
    fn access(&mut self, site: &Site, from: [Value; 3], thread: [u32; 6], ends: &mut Vec<i64>) {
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
