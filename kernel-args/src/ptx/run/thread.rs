//! Runs a program for one thread at a time.

use super::footprint::Footprint;
use super::loops::Trip;
use super::machine::{MOST_STEPS, Machine};
use super::shape::Shape;
use super::value::{Base, Value};
use crate::ptx::compile::{Op, Program, STOP, Seed};

/// The most steps for one thread.
const MOST_THREAD_STEPS: usize = 40_000;

/// How many trips a loop runs before later ones are skipped.
const FIRST_TRIPS: u32 = 4;

pub(super) struct Run<'a> {
    pub machine: Machine<'a>,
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
        let machine = Machine { program, shape, footprint: Footprint::default(), registers };
        Self { machine, seeds, specials, trips, trip: Trip::default() }
    }

    /// Returns the end of its highest access, for each of the footprint's reaches so far.
    pub fn thread(&mut self, thread: [u32; 6]) -> Vec<i64> {
        self.start(thread);
        let (program, mut ends) = (self.machine.program, Vec::new());
        let limit = MOST_STEPS.min(self.machine.footprint.cost + MOST_THREAD_STEPS);
        let mut at = program.start;
        while let Some(block) =
            program.blocks.get(at).filter(|_| self.machine.footprint.cost < limit)
        {
            for step in &program.steps[block.steps.clone()] {
                let from = step.from.map(|register| self.machine.registers[register as usize]);
                match step.op {
                    Op::Access(site) => {
                        self.machine.access(&program.sites[site as usize], from, thread, &mut ends)
                    }
                    _ => self.machine.registers[step.to as usize] = self.machine.result(step, from),
                }
            }
            self.machine.footprint.cost += 1 + block.steps.len();
            let next = match self.machine.registers[block.predicate as usize].truth() {
                Some(truth) => block.next[usize::from(truth)],
                None => {
                    block
                        .forgotten
                        .iter()
                        .for_each(|&it| self.machine.registers[it as usize] = Value::Unknown);
                    self.machine.footprint.cost += block.forgotten.len() / 8;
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
        let Shape { grid, block, shared_memory, .. } = self.machine.shape;
        let row = thread[2].wrapping_mul(block[1]).wrapping_add(thread[1]);
        let lane = row.wrapping_mul(block[0]).wrapping_add(thread[0]) % 32;
        self.machine.registers.copy_from_slice(&self.seeds);
        for &(register, special) in &self.specials {
            let value = match usize::from(special) {
                index @ ..6 => thread[index],
                index @ 6..9 => block[index - 6],
                index @ 9..12 => grid[index - 9],
                12 => lane,
                _ => shared_memory,
            };
            self.machine.registers[register] = Value::Number(value.into());
        }
        self.trips.fill(0);
        self.machine.footprint.cost += 8 + self.seeds.len() / 8;
    }

    /// Counts a trip of the loop that starts at a block. Each failure to skip doubles the wait.
    fn repeat(&mut self, start: usize) {
        self.trips[start] += 1;
        let is_due = self.trips[start] >= FIRST_TRIPS && self.trips[start].is_power_of_two();
        if is_due && self.trip.skip(&mut self.machine, start) {
            self.trips[start] = FIRST_TRIPS / 2;
        }
    }
}
