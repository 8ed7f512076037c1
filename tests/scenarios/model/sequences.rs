//! A thread's sequence, whose runs come between its other steps.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use fastrand::Rng;

use super::actor::Actor;
use super::world::Outcome;
use crate::scenarios::*;

/// What the steps in a scope need to know of it.
#[derive(Clone)]
pub struct Scope {
    pub stream: Stream,
    /// Whether no other thread uses the stream, so that a library call can be captured on it.
    pub may_capture: bool,
}

pub struct Loop {
    pub sequence: Sequence,
    scope: Scope,
    /// Seeds of the lists of steps that it repeats.
    programs: [u64; 2],
}

/// What a scope panics with on purpose.
struct Planned;

impl Loop {
    pub fn new(actor: &mut Actor<'_>) -> Self {
        let (rig, may_capture) = (actor.world.rig, actor.plan.u8(..4) > 0);
        let stream = if may_capture { rig.new_stream() } else { actor.stream() };
        let mut sequence = Sequence::new(rig, &stream);
        if actor.plan.bool() {
            sequence = in_parallel(sequence);
        }
        let programs = [(); 2].map(|()| actor.plan.u64(..));
        Self { sequence, scope: Scope { stream, may_capture }, programs }
    }

    pub fn run(&mut self, actor: &mut Actor<'_>) -> Outcome {
        let program = self.programs[actor.plan.usize(..2)];
        (0..actor.plan.u8(1..4)).try_for_each(|_| self.scope(actor, program))
    }

    /// Runs a program with new values. Some runs end early, in an error or in a panic. The steps up
    /// to there count, as they would one by one.
    fn scope(&mut self, outer: &mut Actor<'_>, program: u64) -> Outcome {
        let (world, values, scope) = (outer.world, outer.values.fork(), Some(self.scope.clone()));
        let mut actor = Actor { world, plan: Rng::with_seed(program), values, scope };
        // A long run is cut into several graphs.
        let long = world.len < 1000 && actor.plan.u8(..8) == 0;
        let steps = if long { 140 } else { actor.plan.usize(1..12) };
        let (end, panics) = (outer.plan.usize(..6 * steps), outer.plan.bool());
        let mut outcome = Ok(());
        let mut slice = world.slice.try_lock().ok();
        let slice = slice.as_deref_mut();
        let body = || {
            self.sequence.scope(|run| {
                let mut held = slice.map(|it| (run.hold_mut(&mut it.buffer), &mut it.expected));
                for step in 0..steps {
                    match step == end {
                        true if panics => resume_unwind(Box::new(Planned)),
                        true => {
                            return world
                                .rig
                                .zeros::<u32>(&self.scope.stream, usize::MAX)
                                .map(drop);
                        }
                        false if long && step % 8 > 0 => actor.launch(),
                        false => {
                            let stepped = match held.as_mut().filter(|_| step % 4 == 3) {
                                Some((view, expected)) => actor.held(view, expected),
                                None => actor.step(),
                            };
                            outcome = outcome.clone().and(stepped);
                        }
                    }
                }
                Ok(())
            })
        };
        match catch_unwind(AssertUnwindSafe(body)) {
            Ok(result) if end < steps => assert_refused(result, ErrorKind::InvalidValue, &[]),
            Ok(result) => result.unwrap(),
            Err(panic) if panic.is::<Planned>() => {}
            Err(panic) => resume_unwind(panic),
        }
        outcome.map_err(|wrong| format!("in a scope: {wrong}"))
    }
}
