//! `Sequence::scope` gives the results of the same calls made one by one.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread;

use super::*;

scenarios!(
    launches_on_its_stream_from_its_thread_join_the_graph,
    every_other_use_of_a_buffer_is_ordered_with_no_flush,
    uploads_zeroing_and_copies_join_the_graph,
    a_copy_moves_its_bytes_and_no_others_at_any_alignment,
    scratch_space_and_reused_temporaries_get_their_edges,
    a_failure_or_a_panic_loses_no_memory_and_no_launch,
);
scenarios!(with_pools: a_chain_of_temporaries_stays_within_four_times_its_plain_peak);

const N: usize = 1000;

fn launches_on_its_stream_from_its_thread_join_the_graph(rig: &Rig) {
    let (on, other) = (&rig.stream, rig.new_stream());
    let [mut inside, mut beside, mut elsewhere] = [(); 3].map(|()| rig.zeros(on, N).unwrap());
    let mut sequence = Sequence::new(rig, on);
    let all = sequence.scope(|_| {
        (0..5).try_for_each(|_| rig.add(on, N, 1, &mut inside))?;
        rig.add(&other, N, 2, &mut beside)?;
        thread::scope(|scope| scope.spawn(|| rig.add(on, N, 3, &mut elsewhere)).join().unwrap())?;
        // Neither has waited for the scope to end.
        assert_same(&beside.to_vec(&other)?, &[2; N]);
        assert_same(&elsewhere.to_vec(&other)?, &[3; N]);
        rig.add(on, N, 1, &mut inside)
    });
    all.unwrap();
    let stats = sequence.stats();
    assert_eq!((stats.graphs_launched, stats.direct_launches, stats.plain_launches), (1, 0, 0));
    assert_same(&inside.to_vec(&other).unwrap(), &[6; N]);
}

fn every_other_use_of_a_buffer_is_ordered_with_no_flush(rig: &Rig) {
    type Transfer<'a> = &'a (dyn Fn(&Stream, &DeviceBuffer<u32>, &mut DeviceBuffer<u32>) + Sync);
    let copies: [Transfer<'_>; 5] = [
        &|on, x, y| on.memcpy_dtod(x, y).unwrap(),
        &|on, x, y| y.upload(on, &x.to_vec(on).unwrap()).unwrap(),
        &|on, x, y| y.copy_from(on, x.slice(..).unwrap()).unwrap(),
        &|on, x, y| rig.copy(on, N, x, y).unwrap(),
        &|on, x, y| {
            let mut pinned = rig.host_allocator().zeros(N).unwrap();
            on.memcpy_dtoh(x, &mut pinned).and(on.memcpy_htod(&pinned, y)).unwrap();
        },
    ];
    let (on, other) = (&rig.stream, &rig.new_stream());
    for mut sequence in both_kinds(rig, &rig.stream) {
        for (index, copy) in copies.iter().enumerate() {
            for (stream, threaded) in [(on, false), (other, false), (on, true), (other, true)] {
                let [mut x, mut y] = [1, 2].map(|value| rig.upload(on, &[value; N]).unwrap());
                let mut z = rig.zeros(on, N).unwrap();
                // The copy reads what a waiting launch writes, and writes what one reads.
                let all = sequence.scope(|_| {
                    rig.add(on, N, 10, &mut x).and(rig.copy(on, N, &y, &mut z))?;
                    let mut copy = || copy(stream, &x, &mut y);
                    if threaded {
                        thread::scope(|s| s.spawn(copy).join().unwrap())
                    } else {
                        copy()
                    }
                    rig.add(on, N, 100, &mut x).and(rig.add(on, N, 1000, &mut y))
                });
                all.unwrap();
                let seen = [x, y, z].map(|buffer| buffer.to_vec(on).unwrap()[N - 1]);
                assert_eq!(seen, [111, 1011, 2], "copy {index}, on another thread: {threaded}");
            }
        }
    }
}

fn uploads_zeroing_and_copies_join_the_graph(rig: &Rig) {
    let on = &rig.stream;
    for mut sequence in both_kinds(rig, &rig.stream) {
        let [mut x, mut y] = [(); 2].map(|()| rig.zeros(on, N).unwrap());
        for run in 0..5 {
            let all = sequence.scope(|_| {
                x.upload(on, &words(N, run))?;
                rig.add(on, N, 1, &mut x)?;
                y.copy_from(on, x.slice(..)?)?;
                x.slice_mut(1..)?.zero(on)?;
                rig.mix(on, N, 0, &x, &mut y)?;
                rig.mix(on, N, 0, &rig.upload(on, &[run; N])?, &mut y)?;
                rig.mix(on, N, 0, &rig.zeros(on, N)?, &mut y)
            });
            all.unwrap();
            let copied: Vec<_> = words(N, run).iter().map(|word| word.wrapping_add(1)).collect();
            let zeroed = [&copied[..1], &[0; N - 1]].concat();
            let expected = mixed(0, &[0; N], &mixed(0, &[run; N], &mixed(0, &zeroed, &copied)));
            assert_same(&y.to_vec(on).unwrap(), &expected);
        }
        assert_eq!((sequence.stats().graphs_launched, sequence.stats().direct_launches), (5, 0));
    }
}

fn a_copy_moves_its_bytes_and_no_others_at_any_alignment(rig: &Rig) {
    const BYTES: usize = 5000;
    let (on, mut random) = (&rig.stream, fastrand::Rng::with_seed(3));
    let (source, mut expected) =
        (Vec::from_iter((0..BYTES).map(|_| random.u8(1..))), vec![0; BYTES]);
    let (x, mut y) = (rig.upload(on, &source).unwrap(), rig.zeros(on, BYTES).unwrap());
    let mut sequence = Sequence::new(rig, on);
    for len in [1, 15, 16, 17, 32, 2047, 2048, 2049, 4100].repeat(8) {
        let [to, from] =
            [(); 2].map(|()| 16 * random.usize(..50) + random.choice([0, 0, 1, 8]).unwrap());
        let (to, from) = (to..to + len, from..from + len);
        expected[to.clone()].copy_from_slice(&source[from.clone()]);
        sequence.scope(|_| y.slice_mut(to)?.copy_from(on, x.slice(from)?)).unwrap();
        assert_eq!(y.to_vec(on).unwrap(), expected);
    }
    assert!(under_guard() || sequence.stats().graphs_launched == 72);
}

fn scratch_space_and_reused_temporaries_get_their_edges(rig: &Rig) {
    let (on, slow_mix) = (&rig.stream, rig.kernel::<SlowMix>("slow_mix"));
    let mut sequence = in_parallel(Sequence::new(rig, on));
    let xs: Vec<_> = (0..40).map(|index| rig.upload(on, &words(N, index)).unwrap()).collect();
    let mut ys: Vec<_> = (0..40).map(|_| rig.zeros(on, N).unwrap()).collect();
    for _ in 0..4 {
        // Only the memory that they share ties these steps to each other.
        let all = sequence.scope(|_| {
            (0..).zip(xs.iter().zip(&mut ys)).try_for_each(|(k, (x, y))| {
                let mut temporary = unsafe { rig.uninit(on, N) }?;
                rig.copy(on, N, x, &mut temporary)?;
                let args =
                    SlowMix { n: N, k: 0, micros: 50, x: Some((&temporary).into()), y: y.into() };
                unsafe { slow_mix.launch(on, Launch::linear(N), args) }?;
                rig.add(on, N, k, y)
            })
        });
        all.unwrap();
    }
    for (k, y) in (0..).zip(ys) {
        let expected = (0..4).fold(vec![0; N], |y, _| mixed(k, &words(N, k), &y));
        assert_same(&y.to_vec(on).unwrap(), &expected);
    }
}

fn a_chain_of_temporaries_stays_within_four_times_its_plain_peak(rig: &Rig) {
    let (on, bytes) = (&rig.stream, (rig.context().mem_get_info().unwrap().1 / 256).min(64 * MIB));
    for mut sequence in both_kinds(rig, &rig.stream) {
        let mut y = rig.zeros(on, N).unwrap();
        rig.trim().unwrap();
        let (before, mut peak) = (rig.stats().device_reserved, 0);
        for _ in 0..4 {
            let all = sequence.scope(|_| {
                let mut x = unsafe { rig.uninit(on, bytes / 4) }?;
                rig.copy(on, N, &y, &mut x)?;
                for _ in 0..200 {
                    let mut next = unsafe { rig.uninit(on, bytes / 4) }?;
                    rig.copy(on, N, &x, &mut next)?;
                    x = next;
                    peak = peak.max(rig.stats().device_reserved.saturating_sub(before));
                }
                rig.mix(on, N, 1, &x, &mut y)
            });
            all.unwrap();
        }
        // Launch by launch, two are live at once.
        assert!(peak <= 4 * 2 * bytes, "{peak} bytes for temporaries of {bytes}");
        assert_same(&y.to_vec(on).unwrap(), &[85; N]);
    }
}

fn a_failure_or_a_panic_loses_no_memory_and_no_launch(rig: &Rig) {
    let on = &rig.stream;
    for mut sequence in both_kinds(rig, &rig.stream) {
        let (mut y, mut expected) = (rig.zeros(on, N).unwrap(), vec![0; N]);
        for run in 0..9 {
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                sequence.scope(|_| {
                    let temporary = rig.upload(on, &words(N, run))?;
                    rig.mix(on, N, 0, &temporary, &mut y)?;
                    match run % 3 {
                        0 => rig.mix(on, usize::MAX, 0, &temporary, &mut y),
                        1 => resume_unwind(Box::new(())),
                        _ => Ok(()),
                    }
                })
            }));
            assert_eq!(
                outcome.ok().map(|r| r.is_ok()),
                [Some(false), None, Some(true)][run as usize % 3]
            );
            // A launch outside the scope is a plain one again.
            rig.mix(on, N, 1, &[0; N], &mut y).unwrap();
            expected = mixed(1, &[0; N], &mixed(0, &words(N, run), &expected));
            assert_same(&y.to_vec(on).unwrap(), &expected);
        }
    }
    rig.trim().unwrap();
    assert_eq!(rig.stats().device_used, 0);
}
