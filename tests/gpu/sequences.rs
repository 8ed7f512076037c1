//! A sequence gives what the same launches give one by one.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use cudarc::driver::{CudaSlice, DevicePtr, DevicePtrMut, LaunchConfig, PushKernelArg};

use crate::scenarios::library::{Library, LibraryMix};
use crate::*;

const N: usize = 3000;

struct World {
    ours: [DeviceBuffer<u32>; 2],
    theirs: CudaSlice<u32>,
    host: Vec<u32>,
}

impl World {
    fn new(rig: &Rig) -> Self {
        let ours = [1, 2].map(|seed| rig.upload(&rig.stream, &words(N, seed)).unwrap());
        Self { ours, theirs: rig.stream.clone_htod(&words(N, 3)).unwrap(), host: words(N, 4) }
    }

    fn contents(&self, stream: &Stream) -> Vec<u32> {
        let [a, b] = self.ours.each_ref().map(|buffer| buffer.to_vec(stream).unwrap());
        [a, b, stream.clone_dtoh(&self.theirs).unwrap(), self.host.clone()].concat()
    }
}

enum Theirs<'a> {
    Plain(&'a mut CudaSlice<u32>),
    Held(DeviceViewMut<'a, u32>),
}

impl Theirs<'_> {
    fn argument(&mut self) -> InOut<'_, u32> {
        match self {
            Self::Plain(slice) => (&mut **slice).into(),
            Self::Held(view) => view.into(),
        }
    }
}

/// The kernels follow from `shape`, and their arguments and geometry from `values`.
fn random_launches(
    rig: &Rig,
    on: &Stream,
    [shape, values]: [u64; 2],
    [a, b]: &mut [DeviceBuffer<u32>; 2],
    theirs: &mut Theirs<'_>,
    host: &mut [u32],
) -> Result<()> {
    let [mut shape, mut values] = [shape, values].map(fastrand::Rng::with_seed);
    (0..shape.usize(1..60)).try_for_each(|_| {
        let (n, k) = (values.choice([N, N, 1, 700]).unwrap(), values.u32(..3));
        match shape.u32(..40) {
            0..8 => rig.mix(on, n, k, &*a, &mut *b),
            8..14 => rig.mix(on, n, k, &*b, a.slice_mut(N - n..)?),
            14..19 => rig.mix(on, n, k, theirs.argument(), &mut *a),
            19..24 => rig.mix(on, n, k, &*b, theirs.argument()),
            24..30 => rig.add(on, n, k, &mut *b),
            30..39 => rig.mix(on, n, k, &words(n, values.u32(..50)), &mut *a),
            _ => rig.mix(on, n, k, &*a, &mut *host),
        }
    })
}

#[test]
#[ignore = "needs a GPU"]
fn random_sequences_agree_with_plain_launches() {
    in_both_modes(|rig| {
        let other = &rig.new_stream();
        let (mut plain, mut replayed) = (World::new(rig), World::new(rig));
        let (mut sequence, mut random) = (Sequence::new(rig, other), fastrand::Rng::with_seed(1));
        for round in 0..600 {
            // Mostly a few shapes, and now and then one that does not repeat.
            let seeds = [random.u64(..if round % 4 == 0 { 100 } else { 3 }), random.u64(..4)];
            let World { ours, theirs, host } = &mut plain;
            random_launches(rig, &rig.stream, seeds, ours, &mut Theirs::Plain(theirs), host)
                .unwrap();
            let (World { ours, theirs, host }, hold) = (&mut replayed, round % 7 != 0);
            let run = sequence.scope(|run| {
                let mut theirs =
                    if hold { Theirs::Held(run.hold_mut(theirs)) } else { Theirs::Plain(theirs) };
                random_launches(rig, other, seeds, ours, &mut theirs, host)
            });
            run.unwrap();
            if round % 20 == 19 {
                assert_same(&replayed.contents(&rig.stream), &plain.contents(&rig.stream));
            }
        }
        let stats = sequence.stats();
        assert!(
            under_guard()
                || stats.nodes_updated > 1000
                    && stats.graphs_built > 3
                    && stats.plain_launches > 0
                    && stats.graphs_launched > 2 * stats.graphs_built,
            "{stats:?}"
        );
    });
}

#[test]
#[ignore = "needs a GPU"]
fn memory_that_is_dropped_in_the_closure_or_in_flight_lives_until_the_run_ends() {
    in_both_modes(|rig| {
        let (on, other) = (&rig.stream, &rig.new_stream());
        let (mut y, mut expected) = (rig.zeros(on, N).unwrap(), vec![0; N]);
        let (mut sequence, mut reused) = (Sequence::new(rig, on), Vec::new());
        let mut slices: Vec<_> =
            (0..3).map(|k| on.clone_htod(&words(N, k + 10)).unwrap()).collect();
        let gate = rig.gate(&[on]);
        for k in 0..3 {
            let run = sequence.scope(|_| {
                let theirs = slices.remove(0);
                rig.mix(&rig.stream, N, k, &theirs, &mut y)?;
                drop(theirs);
                reused.push(on.alloc_zeros::<u32>(N)?);
                rig.mix(&rig.stream, N, k, &rig.upload(other, &words(N, k))?, &mut y)?;
                rig.mix(&rig.stream, N, k, &words(N, k + 20), &mut y)?;
                rig.zeros::<u32>(other, N).map(drop)
            });
            run.unwrap();
            [k + 10, k, k + 20]
                .into_iter()
                .for_each(|seed| Mix::model(k, &words(N, seed), &mut expected));
        }
        assert_eq!(sequence.stats().direct_launches, 3);
        gate.open();
        drop(sequence);
        assert_same(&y.to_vec(other).unwrap(), &expected);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_held_slice_is_ordered_against_cudarc_on_other_streams() {
    let rig = Rig::new();
    let (on, other) = (&rig.stream, rig.new_stream());
    let (x, mut y) = (on.clone_htod(&words(N, 1)).unwrap(), on.alloc_zeros(N).unwrap());
    let (mut sequence, slow) = (Sequence::new(&rig, on), rig.kernel::<SlowMix>("slow_mix"));
    let run = sequence.scope(|run| {
        run.hold(&x);
        // Slow inside the graph, so that only an event behind the graph can cover the copy.
        let (x, y) = (Some((&x).into()), run.hold_mut(&mut y).into());
        unsafe { slow.launch(on, Launch::linear(N), SlowMix { n: N, k: 0, micros: 30_000, x, y }) }
    });
    run.unwrap();
    assert_same(&other.clone_dtoh(&y).unwrap(), &words(N, 1));
    assert_eq!((sequence.stats().graphs_launched, sequence.stats().direct_launches), (1, 0));
}

#[test]
#[ignore = "needs a GPU"]
fn an_error_or_a_panic_still_queues_the_steps_so_far_and_the_sequence_goes_on() {
    let rig = Rig::new();
    let (mut y, mut sequence) =
        (rig.zeros(&rig.stream, 1).unwrap(), Sequence::new(&rig, &rig.stream));
    let mut run = |end: fn() -> Result<()>| {
        sequence.scope(|run| {
            rig.add(&rig.stream, 1, 1, &mut y)?;
            run.flush()?;
            rig.mix(&rig.stream, 1, 0, &[100], &mut y).and_then(|()| end())
        })
    };
    run(|| Runtime::new(usize::MAX).map(drop)).unwrap_err();
    catch_unwind(AssertUnwindSafe(|| run(|| resume_unwind(Box::new(()))))).unwrap_err();
    run(|| Ok(())).unwrap();
    assert_eq!(y.to_vec(&rig.stream).unwrap(), [1339]);
}

#[test]
#[ignore = "needs a GPU"]
fn clusters_and_large_shared_memory_work_inside_the_graph() {
    let rig = Rig::new();
    let (rotate, reverse) =
        (rig.kernel::<Report>("rotate_cluster"), rig.kernel::<Transfer>("reverse_in_shared"));
    let [mut x, mut y] = [(); 2].map(|()| rig.zeros(&rig.stream, 8).unwrap());
    let mut sequence = Sequence::new(&rig, &rig.stream);
    for (n, cluster, shared, expected) in [
        (4, 2, 64, &[2, 3, 0, 1][..]),
        (6, 2, 100 << 10, &[4, 5, 2, 3, 0, 1]),
        (4, 4, 64, &[0, 3, 2, 1]),
        (4, 4, 64, &[0, 3, 2, 1]),
    ] {
        let run = sequence.scope(|_| unsafe {
            rotate.launch(
                &rig.stream,
                Launch::new([n], [1]).cluster([cluster]),
                Report((&mut x).into()),
            )?;
            reverse.launch(
                &rig.stream,
                Launch::new([1], [32]).shared_memory(shared),
                Transfer::new(n, &x, &mut y),
            )
        });
        run.unwrap();
        assert_eq!(y.slice(..n).unwrap().to_vec(&rig.stream).unwrap(), expected);
    }
    let counts = (sequence.stats().graphs_built, sequence.stats().direct_launches);
    assert_eq!(counts, if under_guard() { (0, 8) } else { (2, 0) });
}

#[test]
#[ignore = "needs a GPU"]
fn scratch_that_grows_a_lot_and_megabytes_of_inputs_stay_in_one_graph() {
    let rig = Rig::new();
    let (mut y, mut expected) = (rig.zeros(&rig.stream, 16 * MIB).unwrap(), vec![0; 16 * MIB]);
    let mut sequence = Sequence::new(&rig, &rig.stream);
    for n in [16, 16 * MIB, 16, 16 * MIB] {
        let run = sequence.scope(|_| {
            rig.add(&rig.stream, n, 1, &mut y)?;
            (0..30).try_for_each(|k| rig.mix(&rig.stream, 30_000, k, &words(30_000, k), &mut y))
        });
        run.unwrap();
        expected[..n].iter_mut().for_each(|word: &mut u32| *word = word.wrapping_add(1));
        (0..30).for_each(|k| Mix::model(k, &words(30_000, k), &mut expected));
    }
    assert_same(&y.to_vec(&rig.stream).unwrap(), &expected);
    assert_eq!((sequence.stats().graphs_launched, sequence.stats().direct_launches), (4, 0));
}

/// Driver 580 loses about one wait in fifty that is made beside a graph launch on the same stream.
#[test]
#[ignore = "needs a GPU"]
fn a_running_sequence_costs_another_thread_none_of_cudarcs_waits() {
    let rig = Rig::new();
    let (on, other, slow_mix) = (&rig.stream, rig.new_stream(), rig.kernel::<SlowMix>("slow_mix"));
    let (mut x, mut y) = (other.alloc_zeros::<u32>(1).unwrap(), rig.zeros(on, 1).unwrap());
    std::thread::scope(|threads| {
        let reader = threads.spawn(|| {
            (0..if under_sanitizer() { 50 } else { 3000 }).fold(vec![0], |before, k| {
                let args = SlowMix { n: 1, k, micros: 100, x: None, y: (&mut x).into() };
                unsafe { slow_mix.launch(&other, Launch::linear(1), args) }.unwrap();
                let seen = on.clone_dtoh(&x).unwrap();
                assert_eq!(seen, mixed(k, &[0], &before));
                seen
            })
        });
        let mut sequence = Sequence::new(&rig, on);
        while !reader.is_finished() {
            sequence.scope(|_| (0..2).try_for_each(|_| rig.add(on, 1, 1, &mut y))).unwrap();
            on.synchronize().unwrap();
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_cooperative_kernel_of_a_library_joins_the_graph() {
    let rig = &Rig::new();
    let (library, on, mut expected) = (Library::new(rig), &rig.stream, [0]);
    let (mut sequence, mut y) = (Sequence::new(rig, on), rig.zeros(on, 1).unwrap());
    let x = rig.zeros(on, 1).unwrap();
    for k in 0..6u32 {
        let queue = |LibraryMix { x, y, .. }: &mut LibraryMix| {
            let (x, y) = (x.device_ptr(on).0, y.device_ptr_mut(on).0);
            let mut builder = on.launch_builder(&library.mix);
            builder.arg(&1usize).arg(&k).arg(&x).arg(&y);
            unsafe { builder.launch_cooperative(LaunchConfig::for_num_elems(1)) }.map(drop)
        };
        sequence
            .scope(|_| unsafe { rig.library_call(on, LibraryMix::new(1, k, &x, &mut y), queue) })
            .unwrap();
        Mix::model(k, &[0], &mut expected);
    }
    assert_eq!(y.to_vec(on).unwrap(), expected);
    let SequenceStats { direct_library_calls, graphs_launched, .. } = sequence.stats();
    assert!(under_guard() || direct_library_calls == 0 && graphs_launched > 0);
}
