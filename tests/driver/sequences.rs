//! What a sequence sends to the driver.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use kernel_args::{ErrorKind, Launch, Result, Sequence};
use support::kernels::{Mix, Nothing, ThroughScratch};

use crate::harness::*;

#[test]
fn a_warm_run_allocates_nothing_and_updates_only_the_nodes_that_changed() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let mut sequence = Sequence::new(&rig.runtime, &rig.stream);
        let (x, mut y, mut expected) = (rig.upload(&[1]), rig.upload(&[0]), vec![0]);
        let mut run = |ks: [u32; 5], threads| {
            let mut allocations = 0;
            let calls = fake::calls(|| {
                allocations = heap_allocations(|| {
                    let config = Launch::linear(threads);
                    let each = sequence.scope(|_| {
                        ks.iter().try_for_each(|&k| {
                            launch(&rig.mix, &rig.stream, config, Mix::new(1, k, &x, &mut y))
                        })
                    });
                    each.unwrap()
                })
            });
            ks.iter().for_each(|&k| Mix::model(k, &[1], &mut expected));
            (allocations, calls.graph_work())
        };
        let (update, graph) = ("cuGraphExecKernelNodeSetParams", "graph");
        run([1, 2, 3, 4, 5], 1);
        assert_eq!(run([1, 2, 3, 4, 5], 1), (0, vec![graph]));
        assert_eq!(run([1, 9, 3, 9, 5], 1), (0, vec![update, update, graph]));
        // With no PTX the kernel may count its clusters, which takes more than an update.
        let enable = "cuGraphNodeSetEnabled";
        let each = if driver == Driver::Old { vec![update] } else { vec![enable, update, enable] };
        assert_eq!(run([1, 9, 3, 9, 5], 1000), (0, [each.repeat(5), vec![graph]].concat()));
        assert_eq!(rig.download(&y), expected);
        let stats = sequence.stats();
        assert_eq!((stats.graphs_built, stats.graphs_launched, stats.nodes_updated), (1, 4, 7));
    });
}

#[test]
fn once_the_device_updates_a_graph_the_host_sets_one_node_for_128_changes() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let mut sequence = Sequence::new(&rig.runtime, &rig.stream);
        let (x, mut y, mut expected) = (rig.upload(&[1]), rig.upload(&[0]), vec![0]);
        let module = rig.runtime.load(support::prebuilt!("basics.ptx")).unwrap();
        let mix = module.kernel::<Mix>("mix").unwrap();
        mix.skip_footprint_check();
        let mut run = |k, launch: Launch| {
            let mut work = || {
                let each = |_| self::launch(&mix, &rig.stream, launch, Mix::new(1, k, &x, &mut y));
                sequence.scope(|_| (0..100).try_for_each(each)).unwrap()
            };
            let mut allocations = 0;
            let calls = fake::calls(|| allocations = heap_allocations(&mut work));
            (0..100).for_each(|_| Mix::model(k, &[1], &mut expected));
            (calls.count("SetParams"), calls.count("Upload"), allocations == 0)
        };
        let shape = |blocks: u32, threads| Launch::new([blocks as usize], [threads]);
        let counts = Vec::from_iter((0..41).map(|k| run(k, shape(1, 1))));
        assert_eq!(counts[38..], [(100, 0, true), (100, 1, false), (1, 0, true)]);
        assert_eq!(run(40, shape(1, 1)), (0, 0, true));
        // Only the host can change a block.
        assert_eq!(run(41, shape(1, 2)), (101, 1, true));
        // The first 28 grids find room. The others come to cost the host as much as another build.
        let counts = Vec::from_iter((0..140).map(|k| run(k, shape(2 + k % 2, 2))));
        assert_eq!((counts[0], counts[139]), ((73, 1, true), (2, 0, true)));
        assert_eq!((rig.download(&y), sequence.stats().graphs_built), (expected, 3));
    });
}

/// The sequence may move to another thread, whose launches its graph would not be known to outlive.
#[test]
fn on_a_per_thread_stream_the_host_goes_on_updating() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (x, mut y) = (rig.upload(&[1]), rig.upload(&[0]));
        let on = rig.runtime.context().per_thread_stream();
        let mut sequence = Sequence::new(&rig.runtime, &on);
        let calls = fake::calls(|| {
            for k in 0..50 {
                let each = |_| launch(&rig.mix, &on, Launch::linear(1), Mix::new(1, k, &x, &mut y));
                sequence.scope(|_| (0..100).try_for_each(each)).unwrap();
            }
        });
        assert_eq!((calls.count("SetParams"), sequence.stats().graphs_built), (4900, 1));
    });
}

#[test]
fn a_refused_update_of_any_kind_changes_no_result() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let x = rig.upload(&[1]);
        for (call, skip) in [
            ("cuGraphKernelNodeSetAttribute", 7),
            ("cuGraphNodeSetEnabled", 0),
            ("cuGraphNodeSetEnabled", 1),
            ("cuGraphExecKernelNodeSetParams", 3905),
        ] {
            let mut sequence = Sequence::new(&rig.runtime, &rig.stream);
            let (mut y, mut expected) = (rig.upload(&[0]), vec![0]);
            let failure = fake::Failure { skip, times: 1, ..fake::Failure::of(call, 1) };
            let ((), failed) = failure.during(|| {
                for k in 0..50 {
                    let each = |step| {
                        let blocks = if step == 0 { 1 + k as usize % 2 } else { 1 };
                        let args = Mix::new(1, k, &x, &mut y);
                        launch(&rig.mix, &rig.stream, Launch::new([blocks], [1]), args)
                    };
                    sequence.scope(|_| (0..100).try_for_each(each)).unwrap();
                    (0..100).for_each(|_| Mix::model(k, &[1], &mut expected));
                }
            });
            assert_eq!((rig.download(&y), failed), (expected, Some(call)));
        }
    });
}

#[test]
fn host_inputs_scratch_and_held_slices_join_the_graph_and_allocate_nothing() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let scratch = rig.kernel::<ThroughScratch>("through_scratch");
        let mut sequence = Sequence::new(&rig.runtime, &rig.stream);
        let (slice, mut y, mut expected) =
            (rig.stream.clone_htod(&[4]).unwrap(), rig.upload(&[0]), vec![0]);
        for step in 0..4 {
            let allocations = heap_allocations(|| {
                let all = sequence.scope(|run| {
                    run.hold(&slice);
                    rig.mix(1, 0, &[step], &mut y)?;
                    launch(
                        &scratch,
                        &rig.stream,
                        Launch::linear(1),
                        ThroughScratch::new(1, 7, &mut y),
                    )?;
                    rig.mix(1, 0, &slice, &mut y)
                });
                all.unwrap()
            });
            assert!(step == 0 || allocations == 0, "{allocations} in run {step}");
            expected = mixed(0, &[4], &[mixed(0, &[step], &expected)[0] + 7]);
        }
        assert_eq!(rig.download(&y), expected);
        let stats = sequence.stats();
        assert_eq!((stats.graphs_built, stats.graphs_launched, stats.direct_launches), (1, 4, 0));
    });
}

#[test]
fn a_buffer_that_is_dropped_inside_a_run_outlives_the_graph() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (mut y, other) = (rig.upload(&[1]), rig.new_stream());
        let run = Sequence::new(&rig.runtime, &other).scope(|_| {
            rig.mix_on(&other, 1, 0, &rig.upload(&[5]), &mut y)?;
            rig.runtime.trim()
        });
        run.unwrap();
        kernel_args::release_dropped();
        assert_eq!(rig.download(&y), [8]);
    });
}

#[test]
fn the_cache_of_graphs_is_bounded_and_keeps_the_recent_ones() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (nothing, mut sequence) =
            (rig.kernel::<Nothing>("nothing"), Sequence::new(&rig.runtime, &rig.stream));
        let mut run = |launches| {
            let all = sequence.scope(|_| {
                (0..launches)
                    .try_for_each(|_| launch(&nothing, &rig.stream, Launch::linear(1), Nothing))
            });
            all.unwrap();
            sequence.stats().graphs_built
        };
        // Each list runs often enough to pay for its graph.
        let built = (1..=80).flat_map(|launches| [launches; 60]).map(&mut run).last();
        assert_eq!((built, run(79)), (Some(80), 80));
        kernel_args::release_dropped();
        // Each has its source graph.
        assert!(fake::live().graphs <= 2 * 34, "{:?}", fake::live());
    });
}

#[test]
fn a_run_of_many_parts_keeps_graphs_that_come_back_much_later() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (nothing, mut sequence) =
            (rig.kernel::<Nothing>("nothing"), Sequence::new(&rig.runtime, &rig.stream));
        let mut run = |last| {
            let all = sequence.scope(|_| {
                [&nothing; 479]
                    .into_iter()
                    .chain([last])
                    .try_for_each(|kernel| launch(kernel, &rig.stream, Launch::linear(1), Nothing))
            });
            all.unwrap();
            sequence.stats().graphs_built
        };
        // The run ends with 40 kernels in turn, over 160 runs.
        let load = |_| rig.runtime.load(support::kernels::BASICS)?.kernel::<Nothing>("nothing");
        let lasts = (0..40).map(load).collect::<Result<Vec<_>>>().unwrap();
        let mut lap = || lasts.iter().flat_map(|last| [last; 4]).map(&mut run).last();
        let built = lap();
        assert!(built > Some(40), "{built:?}");
        assert_eq!(lap(), built);
    });
}

#[test]
fn an_error_or_a_panic_still_queues_the_launches_so_far() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (mut sequence, mut y) = (Sequence::new(&rig.runtime, &rig.stream), rig.upload(&[0]));
        let failed = sequence.scope(|run| {
            rig.mix(1, 0, &[1], &mut y)?;
            run.flush()?;
            rig.mix(1, 0, &[50], &mut y)?;
            rig.mix(usize::MAX, 0, &[1], &mut y)
        });
        assert_error(failed, ErrorKind::InvalidLaunch, &["grid x"]);
        let panicked = catch_unwind(AssertUnwindSafe(|| {
            sequence.scope(|_| -> Result<()> {
                rig.mix(1, 0, &[60], &mut y)?;
                resume_unwind(Box::new(()))
            })
        }));
        assert!(panicked.is_err());
        sequence.scope(|_| rig.mix(1, 0, &[60], &mut y)).unwrap();
        assert_eq!(rig.download(&y), [717]);
    });
}
