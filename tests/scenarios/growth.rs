//! How much the pool holds when sizes do not repeat.

use super::*;

scenarios!(with_pools:
    growing_or_random_sizes_hold_at_most_twice_their_peak_and_64_mib,
    a_parallel_sequence_holds_few_large_temporaries,
);

fn growing_or_random_sizes_hold_at_most_twice_their_peak_and_64_mib(rig: &Rig) {
    let (on, mut y) = (&rig.stream, rig.zeros::<u32>(&rig.stream, 1).unwrap());
    let largest = (rig.context().mem_get_info().unwrap().1 / 64).min(256 * MIB);
    type Size = fn(usize, &mut fastrand::Rng, usize) -> usize;
    let sizes: [Size; 2] =
        [|step, _, most| most * step / 400, |_, random, most| random.usize(4..most)];
    for size in sizes {
        for mut sequence in [None].into_iter().chain(both_kinds(rig, on).map(Some)) {
            rig.trim().unwrap();
            let (mut live, mut random) = ([None, None, None], fastrand::Rng::with_seed(3));
            let (mut peak, mut held) = (0, 0);
            for run in 0..20 {
                let mut body = || -> Result<()> {
                    for step in 1 + 20 * run..=20 * (run + 1) {
                        let mut x =
                            unsafe { rig.uninit::<u32>(on, size(step, &mut random, largest) / 4) }?;
                        rig.copy(on, 1, &y, &mut x).and(rig.mix(on, 1, 1, &x, &mut y))?;
                        let lengths = live.iter().flatten().chain([&x]).map(DeviceBuffer::len);
                        peak = peak.max(4 * lengths.sum::<usize>());
                        held = held.max(rig.stats().device_used);
                        live[step % 3] = Some(x);
                    }
                    Ok(())
                };
                match &mut sequence {
                    Some(sequence) => sequence.scope(|_| body()),
                    None => body(),
                }
                .unwrap();
            }
            assert!(held <= 2 * peak + 64 * MIB, "{held} bytes were held for {peak}");
        }
    }
}

fn a_parallel_sequence_holds_few_large_temporaries(rig: &Rig) {
    let (on, bytes) = (&rig.stream, rig.context().mem_get_info().unwrap().1 / 32);
    let (mut sequence, mut y) = (in_parallel(Sequence::new(rig, on)), rig.zeros(on, 1).unwrap());
    for _ in 0..3 {
        let all = sequence.scope(|_| {
            (0..10).try_for_each(|_| {
                let mut x = unsafe { rig.uninit(on, bytes / 4) }?;
                rig.copy(on, 1, &y, &mut x).and(rig.mix(on, 1, 1, &x, &mut y))
            })
        });
        all.unwrap();
        assert!(rig.stats().device_reserved <= 2 * bytes + 64 * MIB, "{:?}", rig.stats());
    }
}
