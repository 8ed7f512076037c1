//! Random work from several threads, on every kind of stream, against a model on the CPU.
//!
//! Each buffer shares a lock with the words that it should hold. So the threads may interleave in
//! any way, and the model still sees the calls on one buffer in the order that they were made.

mod actor;
mod sequences;
mod world;

use std::thread;

use actor::Actor;
use world::{Outcome, Tracking, World};

use super::*;

scenarios!(random_work_agrees_with_the_model, random_work_on_bare_addresses_does_not);

const THREADS: u64 = 3;

/// Threads end between rounds, and leave work on their per-thread streams.
fn run(world: &World<'_>, seed: u64, rounds: u64, steps: usize) -> Outcome {
    for round in 0..rounds {
        let act = |thread| {
            let mut actor = Actor::new(world, (seed * rounds + round) * THREADS + thread);
            actor.act(steps).map_err(|wrong| format!("seed {seed}, round {round}: {wrong}"))
        };
        let outcomes: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = (0..THREADS).map(|n| scope.spawn(move || act(n))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        outcomes.into_iter().collect::<Outcome>()?;
    }
    world.check_all()
}

/// `KERNEL_ARGS_TEST_SEEDS` asks for a longer search.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("KERNEL_ARGS_TEST_SEEDS").map_or(3, |count| count.parse().unwrap())
}

fn random_work_agrees_with_the_model(rig: &Rig) {
    for seed in seeds() {
        run(&World::new(rig, 48, Tracking::On), seed, 2, 100).unwrap();
    }
    // Host arguments of this size take the route for large ones.
    run(&World::new(rig, 70_000, Tracking::On), 0, 1, 12).unwrap();
}

fn random_work_on_bare_addresses_does_not(rig: &Rig) {
    let fails = |seed| run(&World::new(rig, 48, Tracking::Off), seed, 2, 100).is_err();
    assert!(seeds().any(fails), "the model does not notice missing waits");
}
