//! A thread's sequence, whose runs come between its other steps.

use super::actor::Actor;
use super::world::{Outcome, Slot};
use crate::scenarios::*;

pub struct Loop {
    sequence: Sequence,
}

impl Loop {
    pub fn new(actor: &mut Actor<'_>) -> Self {
        Self { sequence: Sequence::new(actor.world.rig, &actor.stream()) }
    }

    /// `run` queues its launches only as it ends, so the buffers stay locked until then.
    pub fn run(&mut self, actor: &mut Actor<'_>) -> Outcome {
        let (world, launches) = (actor.world, actor.plan.usize(1..4));
        let (x, mut y) = world.lock(actor.pair());
        let (Slot { buffer, expected }, host) = (&mut *y, words(world.len, actor.values.u32(..)));
        let all = self.sequence.run(|run| {
            for _ in 0..launches {
                Mix::model(
                    actor.mix(run, world.len, &x.buffer, &mut *buffer),
                    &x.expected,
                    expected,
                );
                Mix::model(actor.mix(run, world.len, &host, &mut *buffer), &host, expected);
            }
            expected.iter_mut().for_each(|y| *y = y.wrapping_add(5));
            world.rig.add(run, world.len, 5, &mut *buffer)
        });
        all.unwrap();
        Ok(())
    }
}
