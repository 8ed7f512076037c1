//! Geometry, shared memory and attributes, with kernels that could not pass without them.

use crate::*;

#[derive(KernelArgs)]
struct RotateGrid<'a>(Scratch<u32>, Out<'a, u32>);

fn report(rig: &Rig, name: &str, launch: Launch, len: usize) -> Result<Vec<u32>> {
    let mut out = vec![u32::MAX; len];
    unsafe { rig.kernel::<Report>(name).launch(&rig.stream, launch, Report((&mut out).into())) }
        .map(|()| out)
}

#[test]
#[ignore = "needs a GPU"]
fn a_linear_launch_covers_its_count_or_fails() {
    let rig = Rig::new();
    let shape = |name, launch| report(&rig, name, launch, 2);
    assert_eq!(shape("shape", Launch::linear(0)).unwrap(), [u32::MAX; 2]);
    assert_eq!(shape("shape", Launch::linear(257)).unwrap(), [2, 256]);
    assert_eq!(shape("bounded", Launch::linear(257)).unwrap(), [3, 128]);
    assert_eq!(
        shape("shape", Launch::linear((1 << 32) + 1).block_size(1024)).unwrap(),
        [(1 << 22) + 1, 1024]
    );
    let invalid = ErrorKind::InvalidLaunch;
    assert_refused(
        shape("shape", Launch::linear(usize::MAX)),
        invalid,
        &["`shape`", "grid x", "2147483647"],
    );
    assert_refused(
        shape("shape", Launch::new([1, 65536], [1])),
        invalid,
        &["grid y is 65536", "65535"],
    );
    assert_refused(shape("bounded", Launch::new([1], [256])), invalid, &["256 threads", "128"]);

    let best = rig.kernel::<Report>("bounded").best_block_size(0).unwrap();
    assert!((32..=128).contains(&best));
    assert_eq!(
        shape("bounded", Launch::linear(1).block_size(best).priority(-1)).unwrap(),
        [1, best as u32]
    );
}

#[test]
#[ignore = "needs a GPU"]
fn a_required_block_size_is_used_and_enforced() {
    let rig = Rig::new();
    assert_eq!(report(&rig, "sized", Launch::linear(64 * 5), 2).unwrap(), [6, 64]);
    assert_refused(
        report(&rig, "sized", Launch::new([2], [32]), 2),
        ErrorKind::InvalidLaunch,
        &["[32, 1, 1]", "[64, 1, 1]"],
    );
}

#[test]
#[ignore = "needs a GPU"]
fn a_block_gets_100_kib_of_shared_memory_without_being_asked_twice() {
    let rig = Rig::new();
    let (reverse, n) = (rig.kernel::<Transfer>("reverse_in_shared"), 100 * 256);
    let (x, mut y) = (words(n, 1), vec![0; n]);
    let mut launch = |bytes| unsafe {
        reverse.launch(
            &rig.stream,
            Launch::new([1], [256]).shared_memory(bytes),
            Transfer::new(n, &x, &mut y),
        )
    };
    launch(4 * n).unwrap();
    assert_refused(launch(MIB), ErrorKind::InvalidLaunch, &["shared memory is 1048576"]);
    y.reverse();
    assert_same(&y, &x);
}

#[test]
#[ignore = "needs a GPU"]
fn a_block_reads_the_shared_memory_of_its_neighbour_in_the_cluster() {
    let rig = Rig::new();
    let blocks = Launch::new([8], [1]);
    assert_eq!(
        report(&rig, "rotate_cluster", blocks.cluster([4]), 8).unwrap(),
        [1, 2, 3, 0, 5, 6, 7, 4]
    );
    for launch in [blocks, blocks.cluster([2])] {
        assert_eq!(report(&rig, "rotate_pairs", launch, 8).unwrap(), [1, 0, 3, 2, 5, 4, 7, 6]);
    }
    let invalid = ErrorKind::InvalidLaunch;
    assert_refused(
        report(&rig, "rotate_cluster", blocks.cluster([3]), 8),
        invalid,
        &["grid x is 8", "3"],
    );
    assert_refused(
        report(&rig, "rotate_pairs", blocks.cluster([4]), 8),
        invalid,
        &["requires [2, 1, 1]"],
    );
    assert_refused(
        report(&rig, "rotate_pairs", Launch::new([3], [1]), 8),
        invalid,
        &["grid x is 3"],
    );
}

#[test]
#[ignore = "needs a GPU"]
fn a_cooperative_grid_synchronises_also_when_captured() {
    let rig = Rig::new();
    let rotate = rig.kernel::<RotateGrid>("rotate_grid");
    let most = rotate.resident_blocks(64, 0).unwrap();
    let mut out = rig.zeros(&rig.stream, most + 1).unwrap();
    let launch = |blocks, out: &mut DeviceBuffer<u32>| {
        let args = RotateGrid(Scratch::new(blocks), out.into());
        unsafe { rotate.launch(&rig.stream, Launch::new([blocks], [64]).cooperative(), args) }
    };
    launch(most, &mut out).unwrap();
    assert_same(
        &out.to_vec(&rig.stream).unwrap(),
        &(1..most as u32).chain([0, 0]).collect::<Vec<_>>(),
    );
    assert_refused(
        launch(most + 1, &mut out),
        ErrorKind::InvalidLaunch,
        &[&format!("only {most}")],
    );

    let graph = capture(&rig.stream, CAPTURE_MODES[0], || launch(3, &mut out).unwrap());
    graph.launch().unwrap();
    assert_eq!(out.slice(..3).unwrap().to_vec(&rig.stream).unwrap(), [1, 2, 0]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_programmatic_dependent_overlaps_the_kernel_before_it() {
    let rig = Rig::new();
    let [first, second] = ["await_dependent", "dependent"].map(|name| rig.kernel::<Flags>(name));
    let one = Launch::new([1], [1]);
    // The sanitizer lets no two kernels of a stream overlap.
    let overlaps = u32::from(!under_sanitizer());
    for (launch, overlapped) in [(one, 0), (one.programmatic_dependency(), overlaps)] {
        let flags = rig.zeros(&rig.stream, 2).unwrap();
        unsafe { first.launch(&rig.stream, one, Flags(flags.addr())) }.unwrap();
        unsafe { second.launch(&rig.stream, launch, Flags(flags.addr())) }.unwrap();
        assert_eq!(flags.to_vec(&rig.stream).unwrap(), [1, overlapped]);
    }
}
