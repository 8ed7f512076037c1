//! What it costs to allocate, use and drop device memory, in driver calls and in bytes held.

use kernel_args::Runtime;

use crate::harness::*;
use crate::scenarios::rig::eventually;

#[test]
fn warm_temporaries_on_one_stream_cost_only_their_launches_and_keep_their_addresses() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (x, mut y) = (rig.upload(&[1]), rig.upload(&[0]));
        let mut pattern = || {
            let [mut a, mut b] = [4096, 4096].map(|bytes| untouched(&rig, bytes).unwrap());
            rig.mix(1, 0, &x, &mut a).and(rig.mix(1, 0, &a, &mut b)).unwrap();
            let first = a.addr();
            drop(a);
            let [mut c, mut d] = [256, 4096].map(|bytes| untouched(&rig, bytes).unwrap());
            rig.mix(1, 0, &b, &mut c).and(rig.mix(1, 0, &c, &mut d)).unwrap();
            rig.mix(1, 0, &d, &mut y).unwrap();
            [first, b.addr(), c.addr(), d.addr()]
        };
        fake::holding(&rig.stream, || {
            pattern();
            let addresses = pattern();
            let calls = fake::calls(|| (0..10).for_each(|_| assert_eq!(pattern(), addresses)));
            assert_eq!(calls.work(), ["cuLaunchKernel"; 50]);
            assert_eq!(heap_allocations(|| _ = pattern()), 0);
        });
    });
}

#[test]
fn what_is_cached_counts_against_the_retention() {
    on_every_driver(|driver| {
        let rig = driver.rig_with(Runtime::builder().pool_retention(4 * MIB));
        // No size repeats, so none is reused.
        for extra in 0..40 {
            drop(untouched(&rig, MIB + 4096 * extra).unwrap());
            rig.stream.synchronize().unwrap();
            // Without a pool, a free is left to the background.
            let live = fake::live();
            assert!(driver != Driver::Current || live.device_bytes <= 8 * MIB, "{live:?}");
        }
        eventually("more than the retention is kept", || {
            rig.stream.synchronize().unwrap();
            rig.runtime.memory_stats().unwrap().device_reserved <= 4 * MIB
        });
    });
}

#[test]
fn what_is_cached_is_given_up_before_memory_runs_out() {
    on_every_driver(|driver| {
        let rig = driver.rig_with(Runtime::builder().pool_retention(DEVICE_MEMORY));
        drop(Vec::from_iter((0..200).map(|_| untouched(&rig, MIB).unwrap())));
        let other = rig.new_stream();
        // SAFETY: it is never read.
        let large = unsafe { rig.runtime.uninit::<u8>(&other, 250 * MIB) }.unwrap();
        assert_eq!(fake::live().device_bytes, large.len());
    });
}

#[test]
fn an_allocation_makes_no_more_calls_when_more_drops_are_pending() {
    on_current_driver(|driver| {
        let [few, many] = [10, 1000].map(|pending| {
            let rig = driver.rig();
            let (busy, x) = (rig.new_stream(), rig.upload(&[1]));
            let buffers: Vec<_> =
                (0..pending).map(|_| rig.runtime.zeros(&busy, 64).unwrap()).collect();
            fake::holding(&busy, || {
                buffers.into_iter().for_each(|mut y| rig.mix_on(&busy, 1, 0, &x, &mut y).unwrap());
                let mut kept = vec![untouched(&rig, 256).unwrap()];
                fake::calls(|| kept.extend((0..20).map(|_| untouched(&rig, 256).unwrap()))).0.len()
            })
        });
        assert!(many <= few + few / 2, "{few} calls, and then {many}");
    });
}

#[test]
fn blocks_that_crossed_to_another_stream_make_way_for_another_size() {
    on_every_driver(|driver| {
        let rig = driver.rig_with(Runtime::builder().pool_retention(DEVICE_MEMORY));
        let (other, x) = (rig.new_stream(), rig.upload(&[1]));
        let crossed = [(); 3].map(|()| untouched(&rig, 60 * MIB).unwrap());
        fake::holding(&other, || {
            crossed.into_iter().for_each(|mut y| rig.mix_on(&other, 1, 0, &x, &mut y).unwrap());
        });
        other.synchronize().unwrap();
        assert_eq!(untouched(&rig, MIB).unwrap().len(), MIB / 4);
    });
}
