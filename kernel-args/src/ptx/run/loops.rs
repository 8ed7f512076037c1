//! Skips the trips of a loop that all take the same path.
//!
//! One trip is run on *progressions*: values that grow by a fixed stride with each later trip. Every
//! comparison limits the number of trips for which its outcome stands. If each value that the trip
//! started with has grown by just its stride at the end, then by induction that holds for all those
//! trips. A first pass guesses the strides. A value that breaks its guess is unknown in the next.

use super::machine::Machine;
use super::value::{Value, typed};
use crate::ptx::body::{Class, Register, Type};
use crate::ptx::compile::{Op, Step};

/// A skip that makes a value unknown must spare at least this many trips.
const WORTH_A_LOSS: u64 = 32;
const MOST_PASSES: usize = 6;

#[derive(Clone, Copy, PartialEq)]
struct Progression {
    first: Value,
    stride: u64,
    width: u8,
}

impl Progression {
    const UNKNOWN: Self = Self::fixed(Value::Unknown);

    const fn fixed(first: Value) -> Self {
        Self { first, stride: 0, width: 64 }
    }

    /// The one that goes from `first` to `second` in a trip.
    fn through(first: Value, second: Value, width: u8) -> Self {
        let stride = second.bits().wrapping_sub(first.bits());
        let stride = typed(stride, Type { class: Class::Signed, bits: width }) as u64;
        let it = Self { first, stride, width };
        if first != Value::Unknown && it.after(1) == second { it } else { Self::UNKNOWN }
    }

    fn after(self, trips: u64) -> Value {
        match self.stride {
            0 => self.first,
            stride => self.first.plus(stride.wrapping_mul(trips), self.width),
        }
    }

    /// Its ordinal and its stride in a type, and the number of trips before it wraps there.
    fn in_type(self, ty: Type) -> Option<(i128, i128, u64)> {
        let (ordinal, range) = self.first.ordinal(ty)?;
        let stride = typed(self.stride, Type { class: Class::Signed, ..ty });
        let room = if stride > 0 { range.end() - ordinal } else { ordinal - range.start() };
        let trips =
            room.checked_div(stride.abs()).map_or(u64::MAX, |it| (it as u64).saturating_add(1));
        // In a wider type than its own, it would wrap unseen.
        (stride == 0 || ty.bits <= self.width).then_some((ordinal, stride, trips))
    }
}

/// The state of a pass. It is kept only to spare allocations.
#[derive(Default)]
pub(super) struct Trip {
    /// By register: what it is taken to start as, and what it has been assigned.
    guesses: Vec<Option<Progression>>,
    values: Vec<Option<Progression>>,
    /// The registers that were read before they were assigned, and those that were assigned.
    read: Vec<Register>,
    assigned: Vec<Register>,
    /// By block: the last pass that came to it.
    visits: Vec<usize>,
    pass: usize,
    /// How many trips take the path of this one.
    trips: u64,
}

impl Trip {
    /// Moves a machine at the `start` of a loop on to the last trip that is like the next.
    pub fn skip(&mut self, machine: &mut Machine, start: usize) -> bool {
        self.guesses.resize(machine.registers.len(), None);
        self.values.resize(machine.registers.len(), None);
        self.visits.resize(machine.program.blocks.len(), 0);
        let skipped =
            self.settle(machine, start).filter(|&least| (least..u64::MAX).contains(&self.trips));
        if skipped.is_some() {
            for &register in &self.assigned {
                let value = self.values[register as usize].unwrap_or(Progression::UNKNOWN);
                machine.registers[register as usize] = value.after(self.trips - 2);
            }
        }
        self.read.drain(..).for_each(|register| self.guesses[register as usize] = None);
        skipped.is_some()
    }

    /// Finds guesses that a trip confirms, and returns the fewest trips that are worth skipping.
    fn settle(&mut self, machine: &mut Machine, start: usize) -> Option<u64> {
        let mut least = 2;
        for pass in 0..MOST_PASSES {
            self.pass(machine, start)?;
            let mut is_confirmed = true;
            for &register in &self.read {
                let guess = self.guesses[register as usize].as_mut()?;
                let end = self.values[register as usize].unwrap_or(Progression::fixed(guess.first));
                let holds = guess.after(1) == end.first && guess.stride == end.stride;
                if guess.first != Value::Unknown
                    && !(holds && (end.stride == 0 || end.width == guess.width))
                {
                    is_confirmed = false;
                    *guess = match pass {
                        0 if end.width > 1 => {
                            Progression::through(guess.first, end.first, end.width)
                        }
                        _ => Progression::UNKNOWN,
                    };
                    least = if guess.first == Value::Unknown { WORTH_A_LOSS } else { least };
                }
            }
            if is_confirmed {
                return Some(least);
            }
        }
        None
    }

    /// Runs one trip, with no effect on the machine. `None` if it leaves the loop.
    fn pass(&mut self, machine: &mut Machine, start: usize) -> Option<()> {
        self.assigned.drain(..).for_each(|register| self.values[register as usize] = None);
        (self.pass, self.trips) = (self.pass + 1, u64::MAX);
        let (program, mut at) = (machine.program, start);
        loop {
            let block = program.blocks.get(at).filter(|_| at >= start && !machine.is_spent())?;
            machine.footprint.cost += 2 * (1 + block.steps.len());
            for step in &program.steps[block.steps.clone()] {
                if !matches!(step.op, Op::Access(_)) {
                    let from = step.from.map(|register| self.get(machine, register));
                    let result = self.result(machine, step, from).unwrap_or(Progression::UNKNOWN);
                    self.set(step.to, result);
                }
            }
            // An inner loop is left as if its branch were unknown.
            let is_new = std::mem::replace(&mut self.visits[at], self.pass) != self.pass;
            let predicate = self.get(machine, block.predicate);
            at = match predicate.first.truth().filter(|_| is_new && predicate.stride == 0) {
                Some(truth) => block.next[usize::from(truth)],
                None => {
                    block.forgotten.iter().for_each(|&it| self.set(it, Progression::UNKNOWN));
                    machine.footprint.cost += block.forgotten.len() / 4;
                    block.join
                }
            };
            if at == start {
                return Some(());
            }
        }
    }

    fn get(&mut self, machine: &Machine, register: Register) -> Progression {
        self.values[register as usize].unwrap_or_else(|| {
            *self.guesses[register as usize].get_or_insert_with(|| {
                self.read.push(register);
                Progression::fixed(machine.registers[register as usize])
            })
        })
    }

    fn set(&mut self, register: Register, value: Progression) {
        if self.values[register as usize].replace(value).is_none() {
            self.assigned.push(register);
        }
    }

    fn result(
        &mut self,
        machine: &Machine,
        step: &Step,
        from: [Progression; 3],
    ) -> Option<Progression> {
        let (first, [a, b, c]) = (machine.result(step, from.map(|it| it.first)), from);
        if first == Value::Unknown || from.iter().all(|it| it.stride == 0) {
            return Some(Progression { first, stride: 0, width: step.width });
        }
        from.iter().all(|it| it.stride == 0 || it.width >= step.ty.bits).then_some(())?;
        // Whether `a` never changes in as many low bits as the number `b` calls for.
        let keeps = |bits: fn(u64) -> u64| {
            let number = b.first.number().filter(|_| b.stride == 0);
            number.is_some_and(|it| u64::from(a.stride.trailing_zeros()) >= bits(it))
        };
        let widens = step.width > step.ty.bits;
        let must_not_wrap = match step.op {
            Op::Compare(relation) if a.first.is_like(b.first) => {
                let ((x, dx, x_trips), (y, dy, y_trips)) =
                    (a.in_type(step.ty)?, b.in_type(step.ty)?);
                let (gap, closing) = (x - y, dx - dy);
                // The outcome can change only where the gap is about zero.
                let near = gap.checked_div(-closing).into_iter().flat_map(|trip| trip..trip + 2);
                let mut changes = near.filter(|&trip| trip > 0);
                let change = changes
                    .find(|trip| relation.holds(gap + trip * closing) != relation.holds(gap));
                let trips = change.and_then(|trip| trip.try_into().ok()).unwrap_or(u64::MAX);
                self.trips = self.trips.min(trips).min(x_trips).min(y_trips);
                return Some(Progression { first, stride: 0, width: 1 });
            }
            Op::Add | Op::Subtract | Op::Window => false,
            Op::Select if c.stride == 0 => false,
            Op::ShiftLeft if b.stride == 0 => false,
            Op::Convert => widens,
            Op::Multiply if a.stride == 0 || b.stride == 0 => widens,
            Op::ShiftRight if keeps(|shift| shift) => true,
            Op::And | Op::Or | Op::Xor if keeps(|mask| (64 - mask.leading_zeros()).into()) => false,
            _ => return None,
        };
        if must_not_wrap {
            self.trips = self.trips.min(a.in_type(step.ty)?.2).min(b.in_type(step.ty)?.2);
        }
        Some(Progression::through(
            first,
            machine.result(step, from.map(|it| it.after(1))),
            step.width,
        ))
    }
}
