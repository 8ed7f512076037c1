//! What a scope sends to the driver.

use kernel_args::{DeviceBuffer, Error, ErrorKind, Launch, Result, Sequence};
use support::kernels::{BASICS, Mix, Nothing};

use crate::harness::*;
use crate::scenarios::library::{Library, LibraryMix};
use crate::scenarios::rig::both_kinds;

const UPDATE: &str = "cuGraphExecKernelNodeSetParams";
const GRAPH: &str = "graph";

fn parallel(rig: &Rig) -> Sequence {
    // SAFETY: the kernels touch only their arguments.
    unsafe { Sequence::new(&rig.runtime, &rig.stream).parallel() }
}

/// The calls of a run, after three like it. It may not allocate on the heap.
#[track_caller]
fn warm(sequence: &mut Sequence, mut body: impl FnMut() -> Result<()>) -> fake::Calls {
    let (mut run, mut allocations) = (|| sequence.scope(|_| body()).unwrap(), 0);
    (0..3).for_each(|_| run());
    let calls = fake::calls(|| allocations = heap_allocations(run));
    assert_eq!(allocations, 0);
    calls
}

#[test]
fn warm_temporaries_cost_no_call_keep_their_addresses_and_are_reused() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        for mut sequence in both_kinds(&rig.runtime, &rig.stream) {
            let mut y = rig.upload(&[1]);
            let mut run = |k| {
                let mut addresses = Vec::new();
                let mut body = || {
                    sequence.scope(|_| {
                        (0..50).try_for_each(|step| {
                            // SAFETY: it is never copied to the host.
                            let mut x = unsafe { rig.runtime.uninit(&rig.stream, MIB) }?;
                            addresses.push(format!("{x:?}"));
                            rig.mix(1, if step == 7 { k } else { 0 }, &y, &mut x)?;
                            rig.mix(1, 0, &x, &mut y)
                        })
                    })
                };
                (fake::calls(|| body().unwrap()).graph_work(), addresses)
            };
            let [.., (_, mut addresses)] = [0; 3].map(&mut run);
            assert_eq!(run(0), (vec![GRAPH], addresses.clone()));
            assert_eq!(run(1), (vec![UPDATE, GRAPH], addresses.clone()));
            addresses.sort();
            addresses.dedup();
            assert!(addresses.len() <= 8, "{} addresses", addresses.len());
        }
    });
}

#[test]
fn a_warm_library_call_that_is_cached_costs_no_call() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (library, x, mut y) = (Library::new(&rig.runtime), rig.upload(&[1]), rig.upload(&[0]));
        let calls = warm(&mut Sequence::new(&rig.runtime, &rig.stream), || {
            library.cached_mix(&rig.stream, LibraryMix::new(1, 0, &x, &mut y))?;
            rig.mix(1, 0, &x, &mut y)
        });
        assert_eq!(calls.graph_work(), [GRAPH]);
        assert!(matches!(fake::last_graph(), GraphShape { nodes: 2, depth: 2, .. }));
        assert_eq!(rig.download(&y), [3280]);
    });
}

#[test]
fn one_log_line_says_why_a_library_call_runs_by_itself() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (library, x, mut y) = (Library::new(&rig.runtime), rig.upload(&[1]), rig.upload(&[0]));
        let mut sequence = Sequence::new(&rig.runtime, &rig.stream);
        let mut lines = log_lines(|| {
            for k in 0..5 {
                let args = LibraryMix::new(1, k, &x, &mut y);
                sequence.scope(|_| library.mix_with_allocation(&rig.stream, args)).unwrap();
            }
        });
        lines.retain(|line| line.starts_with("WARN"));
        let says_why = |line: &str| line.contains("library.rs") && line.contains("allocat");
        assert!(matches!(&lines[..], [line] if says_why(line)), "{lines:?}");
    });
}

#[test]
fn edges_come_from_the_range_and_the_direction_of_each_pointer() {
    type Buffers = [DeviceBuffer<u32>; 4];
    type Step = fn(&Rig, &mut Buffers, usize) -> Result<()>;
    // Twelve steps of each kind, and the longest path through them. There are eight branches.
    let kinds: [(Step, usize); 5] = [
        (|rig, [x, ys @ ..], step| rig.mix(1, 0, &*x, &mut ys[step % 3]), 4),
        (|rig, [x, y, ..], step| rig.mix(1, 0, &*x, y.slice_mut(step..step + 1)?), 2),
        (|rig, [x, y, ..], step| rig.mix(2, 0, &*x, y.slice_mut(step..step + 2)?), 12),
        (|rig, [x, y, ..], _| rig.mix(1, 0, &*x, y), 12),
        // Each overwrites what the one before it read.
        (
            |rig, [x, ..], step| {
                let (mut front, back) = x.split_at_mut(step + 1)?;
                rig.mix(1, 0, back.slice(..1)?, front.slice_mut(step..)?)
            },
            12,
        ),
    ];
    on_every_driver(|driver| {
        let rig = driver.rig();
        for (kind, (step, depth)) in kinds.into_iter().enumerate() {
            let [plain, ordered, overlapped] =
                [None, Some(Sequence::new(&rig.runtime, &rig.stream)), Some(parallel(&rig))].map(
                    |sequence| {
                        let mut buffers = [1, 2, 3, 4].map(|seed| rig.upload(&words(16, seed)));
                        let mut body =
                            || (0..12).try_for_each(|index| step(&rig, &mut buffers, index));
                        match sequence {
                            Some(mut sequence) => sequence.scope(|_| body()).unwrap(),
                            None => body().unwrap(),
                        }
                        (fake::last_graph().depth, buffers.map(|buffer| rig.download(&buffer)))
                    },
                );
            assert_eq!(ordered, (12, plain.1.clone()), "kind {kind}");
            assert_eq!(overlapped, (depth, plain.1), "kind {kind}");
        }
    });
}

#[test]
fn the_first_part_of_a_long_run_is_launched_while_the_rest_is_recorded() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (x, mut y) = (rig.upload(&[1]), rig.upload(&[0]));
        let (mut sequence, mut early) = (Sequence::new(&rig.runtime, &rig.stream), Vec::new());
        for _ in 0..4 {
            let mut launches = |count| (0..count).for_each(|_| rig.mix(1, 0, &x, &mut y).unwrap());
            let all = sequence.scope(|_| -> Result<()> {
                early = fake::calls(|| launches(20)).graph_work();
                launches(380);
                Ok(())
            });
            all.unwrap();
        }
        assert_eq!(early, [GRAPH]);
        assert_eq!(rig.download(&y), (0..1600).fold(vec![0], |y, _| mixed(0, &[1], &y)));
    });
}

#[test]
fn a_programmatic_launch_becomes_a_programmatic_edge() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        for mut sequence in both_kinds(&rig.runtime, &rig.stream) {
            let (x, mut y) = (rig.upload(&[1]), rig.upload(&[0]));
            let config = Launch::linear(1).programmatic_dependency();
            let calls = warm(&mut sequence, || {
                (0..3).try_for_each(|_| {
                    launch(&rig.mix, &rig.stream, config, Mix::new(1, 0, &x, &mut y))
                })?;
                // Such an edge can only come from a kernel.
                y.zero(&rig.stream)?;
                launch(&rig.mix, &rig.stream, config, Mix::new(1, 4, &x, &mut y))
            });
            assert_eq!(calls.graph_work(), [GRAPH]);
            assert!(matches!(
                fake::last_graph(),
                GraphShape { depth: 5, programmatic_edges: 2, .. }
            ));
            assert_eq!(rig.download(&y), [5]);
        }
    });
}

/// On a stream, the first kernel has ended before the third starts.
#[test]
fn a_programmatic_launch_overlaps_no_kernel_but_the_one_before_it() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let [x, mut y, mut z, mut other] = [1, 0, 0, 0].map(|it| rig.upload(&[it]));
        let [_, mut sequence] = both_kinds(&rig.runtime, &rig.stream);
        let config = Launch::linear(1).programmatic_dependency();
        let all = sequence.scope(|_| {
            rig.mix(1, 0, &x, &mut y)?;
            rig.mix(1, 0, &x, &mut other)?;
            launch(&rig.mix, &rig.stream, config, Mix::new(1, 0, &y, &mut z))
        });
        all.unwrap();
        assert_eq!(fake::last_graph(), GraphShape { nodes: 3, depth: 2, programmatic_edges: 0 });
    });
}

#[test]
fn a_small_copy_is_a_kernel_node_and_a_large_one_is_not() {
    on_current_driver(|driver| {
        let (rig, mut start) = (driver.rig(), 0);
        let (x, mut y) = (rig.upload(&vec![1; 300_000]), rig.upload(&vec![0; 300_000]));
        let calls = warm(&mut Sequence::new(&rig.runtime, &rig.stream), || {
            start += 1;
            [10, 270_000].into_iter().try_for_each(|len| {
                y.slice_mut(..len)?.copy_from(&rig.stream, x.slice(start..start + len)?)
            })
        });
        let updates = ["cuGraphExecKernelNodeSetParams", "cuGraphExecMemcpyNodeSetParams"];
        assert_eq!(updates.map(|it| calls.count(it)), [1, 1]);
    });
}

#[test]
fn parts_with_the_same_kernels_keep_a_graph_each() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (x, mut y) = (rig.upload(&[1]), rig.upload(&[0]));
        let mut sequence = Sequence::new(&rig.runtime, &rig.stream);
        let mut run = || {
            let parts = sequence.scope(|run| {
                (0..40).try_for_each(|k| rig.mix(1, k, &x, &mut y).and_then(|()| run.flush()))
            });
            parts.unwrap();
        };
        (0..3).for_each(|_| run());
        assert_eq!(fake::calls(run).graph_work(), [GRAPH; 40]);
    });
}

#[test]
fn short_lists_that_keep_changing_are_seldom_recorded_until_they_settle_or_grow() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let load = |_| rig.runtime.load(BASICS).unwrap().kernel::<Nothing>("nothing").unwrap();
        let kernels = Vec::from_iter((0..7).map(load));
        let mut sequence = Sequence::new(&rig.runtime, &rig.stream);
        // Whether the launches were still to come when the closure ended, and the stats.
        let mut run = |kernel: usize, launches| {
            let each =
                |_| launch(&kernels[kernel], &rig.stream, Launch::linear(1), Nothing).unwrap();
            let calls =
                sequence.scope(|_| Ok::<_, Error>(fake::calls(|| (0..launches).for_each(each))));
            (calls.unwrap().graph_work().is_empty(), sequence.stats())
        };
        assert_eq!((0..288).filter(|at| run(at % 7, 1).0).count(), 96);
        let (is_recorded, stats) = run(0, 20);
        assert_eq!((is_recorded, stats.graphs_launched + stats.plain_launches), (false, 308));
        assert!(run(0, 20).0);

        (0..40).for_each(|at| _ = run(at % 7, 1));
        let before = (0..100).map(|_| run(0, 1).1).last().unwrap();
        assert!((0..200).all(|_| run(0, 1).0));
        assert_eq!(run(0, 1).1.graphs_launched, before.graphs_launched + 201);
    });
}

#[test]
fn a_list_that_keeps_changing_is_launched_plainly_until_it_repeats() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let nothing = rig.kernel::<Nothing>("nothing");
        let mut sequence = Sequence::new(&rig.runtime, &rig.stream);
        let mut run = |launches| {
            let each = |_| launch(&nothing, &rig.stream, Launch::linear(1), Nothing);
            fake::calls(|| sequence.scope(|_| (0..launches).try_for_each(each)).unwrap())
                .graph_work()
        };
        run(1);
        for launches in 2..15 {
            assert_eq!(run(launches), vec!["cuLaunchKernel"; launches]);
        }
        run(14);
        assert_eq!(run(14), [GRAPH]);
        assert_eq!(sequence.stats().graphs_built, 2);
    });
}

#[test]
fn ten_thousand_warm_launches_take_a_few_calls_and_no_allocation() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (x, mut y) = (rig.upload(&[1]), rig.upload(&[0]));
        let calls = warm(&mut Sequence::new(&rig.runtime, &rig.stream), || {
            (0..10_000).try_for_each(|k| rig.mix(1, k, &x, &mut y))
        });
        assert!(
            calls.graph_work().len() <= 48 && calls.count("SetParams") == 0,
            "{:?}",
            calls.graph_work()
        );
        let ks = (0..4).flat_map(|_| 0..10_000);
        assert_eq!(rig.download(&y), ks.fold(vec![0], |y, k| mixed(k, &[1], &y)));
    });
}

#[test]
fn a_new_buffer_holds_valid_values_though_its_graph_cannot_be_launched() {
    on_current_driver(|driver| {
        let (rig, mut flags) = (driver.rig(), Vec::new());
        let on = &rig.stream;
        drop([(); 2].map(|()| rig.upload(&[0xaaaa_aaaa])));
        let (result, _) = fake::Failure::of("cuGraphLaunch", 1).during(|| {
            Sequence::new(&rig.runtime, on).scope(|_| {
                flags.extend([rig.runtime.zeros(on, 4)?, rig.runtime.upload(on, &[true; 4])?]);
                Ok(())
            })
        });
        assert_error::<()>(result, ErrorKind::Driver, &["cuGraphLaunch"]);
        flags.iter().for_each(|it| assert_eq!(it.to_vec(on).unwrap(), [false; 4]));
    });
}

#[test]
fn sizes_that_grow_with_each_run_build_no_graph_and_seldom_allocate() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        for mut sequence in both_kinds(&rig.runtime, &rig.stream) {
            let (on, mut cache) = (&rig.stream, rig.upload(&[1; 1000]));
            let mut run = || {
                let grow = |_: &kernel_args::Run| -> Result<()> {
                    let (len, mut longer) = (cache.len(), rig.runtime.zeros(on, cache.len() + 1)?);
                    longer.slice_mut(..len)?.copy_from(on, &cache)?;
                    rig.mix(1, 0, &cache, longer.slice_mut(len..)?)?;
                    cache = longer;
                    Ok(())
                };
                sequence.scope(grow).unwrap();
            };
            (0..20).for_each(|_| run());
            let calls = fake::calls(|| (0..100).for_each(|_| run()));
            assert_eq!([calls.count("Instantiate"), calls.count("cuMemAlloc")], [0, 0]);
            assert_eq!(rig.download(&cache), [1; 1120]);
        }
    });
}

#[test]
fn the_captures_of_plain_library_calls_do_not_pile_up() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (library, x, mut y) = (Library::new(&rig.runtime), rig.upload(&[1]), rig.upload(&[0]));
        let mut sequence = Sequence::new(&rig.runtime, &rig.stream);
        for k in 0..100 {
            let args = LibraryMix::new(1, k, &x, &mut y);
            sequence.scope(|_| library.mix(&rig.stream, args)).unwrap();
            assert!(fake::live().graphs < 12, "{:?}", fake::live());
        }
        assert_eq!(rig.download(&y), (0..100).fold(vec![0], |y, k| mixed(k, &[1], &y)));
        assert_eq!((sequence.stats().graphs_built, sequence.stats().library_captures), (1, 99));
    });
}
