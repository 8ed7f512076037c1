//! Random work from several threads, on every kind of stream, against a model on the CPU.
//!
//! Each buffer shares a lock with the words that it should hold. So the threads may interleave in
//! any way, and the model still sees the calls on one buffer in the order that they were made.

mod actor;
mod indirect;
mod sequences;
mod world;

use std::thread;

use actor::Actor;
use world::{Outcome, Tracking, World};

use super::*;

scenarios!(random_work_agrees_with_the_model, random_work_on_bare_addresses_does_not);

const THREADS: u64 = 3;

/// Threads end between rounds, and leave work on their per-thread streams. Every other round has
/// one thread, whose sequences no other interrupts.
fn run(world: &World<'_>, seed: u64, rounds: u64, steps: usize) -> Outcome {
    for round in 0..rounds {
        let act = |thread| {
            let mut actor = Actor::new(world, (seed * rounds + round) * THREADS + thread);
            actor.act(steps).map_err(|wrong| format!("seed {seed}, round {round}: {wrong}"))
        };
        let outcomes: Vec<_> = thread::scope(|scope| {
            let count = if round % 2 == 0 { THREADS } else { 1 };
            let threads: Vec<_> = (0..count).map(|n| scope.spawn(move || act(n))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        outcomes.into_iter().collect::<Outcome>()?;
    }
    world.check_all()
}

/// `KERNEL_ARGS_TEST_SEEDS` asks for a longer search. A real driver has races of its own, which
/// show in about one seed of thirty.
fn seeds() -> std::ops::Range<u64> {
    let is_quick = env!("CARGO_CRATE_NAME") == "gpu" && !under_sanitizer() && !under_guard();
    let usual = if is_quick { 50 } else { 3 };
    0..std::env::var("KERNEL_ARGS_TEST_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

fn random_work_agrees_with_the_model(rig: &Rig) {
    let mut reached = [0; 4];
    for seed in seeds() {
        let world = World::new(rig, 48, Tracking::On);
        run(&world, seed, 4, 40).unwrap();
        for stats in &*world.stats.lock().unwrap() {
            let SequenceStats {
                graphs_launched,
                nodes_updated,
                library_captures,
                plain_launches,
                ..
            } = *stats;
            let counts = [graphs_launched, nodes_updated, library_captures, plain_launches];
            reached.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        }
    }
    assert!(under_guard() || !reached.contains(&0), "the sequences missed a path: {reached:?}");
    // Host arguments of this size take the route for large ones.
    run(&World::new(rig, 70_000, Tracking::On), 0, 1, 4).unwrap();
}

fn random_work_on_bare_addresses_does_not(rig: &Rig) {
    let fails = |seed| run(&World::new(rig, 48, Tracking::Off), seed, 2, 60).is_err();
    assert!(seeds().any(fails), "the model does not notice missing waits");
}
