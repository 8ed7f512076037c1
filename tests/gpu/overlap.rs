//! Kernels of one sequence that run at the same time.
//!
//! `await_dependent` waits a while for a flag that `dependent` sets, and reports whether it came.

use crate::*;

/// The kernels write the flags too. Calling them inputs is what lets the two overlap.
#[derive(KernelArgs)]
struct Shared<'a>(In<'a, u32>);

fn overlaps(rig: &Rig, mut sequence: Sequence, second: Launch) -> bool {
    let [waits, sets] = ["await_dependent", "dependent"].map(|name| rig.kernel::<Shared>(name));
    let (on, flags) = (&rig.stream, rig.zeros(&rig.stream, 2).unwrap());
    let both = sequence.scope(|_| unsafe {
        waits.launch(on, Launch::new([1], [1]), Shared((&flags).into()))?;
        sets.launch(on, second, Shared((&flags).into()))
    });
    both.unwrap();
    assert_eq!((sequence.stats().graphs_launched, sequence.stats().direct_launches), (1, 0));
    let flags = flags.to_vec(on).unwrap();
    assert_eq!(flags[0], 1);
    flags[1] == 1
}

#[test]
#[ignore = "needs a GPU"]
fn independent_launches_overlap_only_in_a_parallel_sequence() {
    let rig = Rig::new();
    let (ordered, one) = (|| Sequence::new(&rig, &rig.stream), Launch::new([1], [1]));
    assert!(!overlaps(&rig, ordered(), one));
    // The sanitizer may run one kernel at a time.
    assert!(overlaps(&rig, in_parallel(ordered()), one) || under_sanitizer());
}

#[test]
#[ignore = "needs a GPU"]
fn a_programmatic_launch_overlaps_the_node_before_it() {
    let rig = Rig::new();
    let early = Launch::new([1], [1]).programmatic_dependency();
    assert!(overlaps(&rig, Sequence::new(&rig, &rig.stream), early) || under_sanitizer());
}
