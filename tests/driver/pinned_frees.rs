//! Freeing pinned memory stalls the whole context, so only calls that are known to stall do it.

use std::thread;
use std::time::Duration;

use crate::harness::*;

#[test]
fn dropped_pinned_memory_is_freed_only_in_calls_that_are_known_to_stall() {
    let calls: [fn(&Rig); 3] = [
        |rig| drop(rig.runtime.host_allocator().zeros::<u8>(2 * MIB).unwrap()),
        |rig| rig.runtime.trim().unwrap(),
        |_| kernel_args::release_dropped(),
    ];
    on_current_driver(|driver| {
        for stalling_call in calls {
            kernel_args::release_dropped();
            let (rig, other) = (driver.rig(), driver.rig());
            rig.assert_works();
            other.assert_works();
            // More than the allocator keeps for reuse.
            let large = rig.runtime.host_allocator().zeros::<u8>(65 * MIB).unwrap();
            let vector = rig.runtime.pin(&mut vec![1u8; 4096]).unwrap();

            let before = fake::stalls();
            drop((large, vector, other));
            // Time for a background thread to act.
            thread::sleep(Duration::from_millis(300));
            rig.assert_works();
            rig.download(&rig.runtime.zeros(&rig.stream, 1000).unwrap());
            assert_eq!(fake::stalls(), before);

            stalling_call(&rig);
            // The first of the calls leaves its own buffer.
            assert!([0, 2 * MIB].contains(&fake::live().registered_bytes), "{:?}", fake::live());
            assert!(fake::live().pinned_bytes < 8 * MIB, "{:?}", fake::live());
            assert_eq!(fake::stalls().on_other_threads, 0);
        }
    });
}
