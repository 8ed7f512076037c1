//! Calls of a library inside a sequence.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::*;

scenarios!(
    a_cached_call_joins_the_graph_and_is_captured_again_only_when_its_arguments_change,
    a_call_on_a_plain_stream_is_ordered_like_a_launch,
    a_call_whose_work_changes_shape_with_its_arguments_still_runs_right,
    a_call_that_fails_or_panics_leaves_the_stream_and_the_sequence_usable,
);
scenarios!(with_pools: a_call_that_allocates_runs_in_order_by_itself);

const N: usize = 1000;

/// Two buffers and what they should hold, for runs of a launch, a library call and a launch.
struct Chain<'a> {
    rig: &'a Rig,
    sequence: Sequence,
    buffers: [DeviceBuffer<u32>; 2],
    expected: [Vec<u32>; 2],
}

impl<'a> Chain<'a> {
    fn new(rig: &'a Rig) -> Self {
        let expected = [words(N, 1), words(N, 2)];
        let buffers = expected.each_ref().map(|words| rig.upload(&rig.stream, words).unwrap());
        Self { rig, sequence: Sequence::new(rig, &rig.stream), buffers, expected }
    }

    /// `call` must mix with `k`.
    fn run(&mut self, k: u32, call: impl FnOnce(LibraryMix<'_>) -> Result<()>) -> SequenceStats {
        let (rig, [x, y], [expected_x, expected_y]) =
            (self.rig, &mut self.buffers, &mut self.expected);
        let all = self.sequence.scope(|_| {
            rig.mix(&rig.stream, N, 1, &*y, &mut *x)?;
            call(LibraryMix::new(N, k, &*x, &mut *y))?;
            rig.mix(&rig.stream, N, 2, &*y, &mut *x)
        });
        all.unwrap();
        Mix::model(1, expected_y, expected_x);
        Mix::model(k, expected_x, expected_y);
        Mix::model(2, expected_y, expected_x);
        assert_same(&x.to_vec(&rig.stream).unwrap(), expected_x);
        self.sequence.stats()
    }
}

fn a_cached_call_joins_the_graph_and_is_captured_again_only_when_its_arguments_change(rig: &Rig) {
    let (library, mut chain) = (Library::new(rig), Chain::new(rig));
    let mut run = |k| chain.run(k, |args| library.cached_mix(&rig.stream, args));
    let [.., warm, same, changed, again] = [5, 5, 5, 5, 6, 6].map(&mut run);
    assert_eq!(same.library_captures, warm.library_captures);
    assert_eq!(
        (same.nodes_updated, same.graphs_launched),
        (warm.nodes_updated, warm.graphs_launched + 1)
    );
    assert_eq!(changed.library_captures, warm.library_captures + 1);
    assert_eq!(again.library_captures, changed.library_captures);
    assert_eq!((again.graphs_built, again.direct_library_calls), (warm.graphs_built, 0));
}

fn a_call_on_a_plain_stream_is_ordered_like_a_launch(rig: &Rig) {
    let (library, [a, b, c]) = (Library::new(rig), [(); 3].map(|()| rig.new_stream()));
    let (mut x, mut y) = (rig.zeros(&a, N).unwrap(), rig.zeros(&a, N).unwrap());
    let seen = rig.gate(&[&a]).open_during(|| {
        x.upload(&a, &words(N, 1)).unwrap();
        library.mix(&b, LibraryMix::new(N, 4, &x, &mut y)).unwrap();
        x.zero(&c).unwrap();
        y.to_vec(&c).unwrap()
    });
    assert_same(&seen, &mixed(4, &words(N, 1), &[0; N]));
}

fn a_call_whose_work_changes_shape_with_its_arguments_still_runs_right(rig: &Rig) {
    #[derive(KernelArgs)]
    struct Repeat<'a>(u32, In<'a, u32>, InOut<'a, u32>);
    let (library, on) = (Library::new(rig), &rig.stream);
    let (x, mut y) = (rig.upload(on, &words(N, 1)).unwrap(), rig.zeros(on, N).unwrap());
    let (mut sequence, mut expected) = (Sequence::new(rig, on), vec![0; N]);
    for times in [1, 1, 1, 3, 3, 0, 0, 1, 2] {
        let all = sequence.scope(|_| unsafe {
            rig.library_call(
                on,
                Repeat(times, (&x).into(), (&mut y).into()),
                |Repeat(times, x, y)| (0..*times).try_for_each(|_| library.queue(on, N, 0, x, y)),
            )?;
            rig.add(on, N, 1, &mut y)
        });
        all.unwrap();
        (0..times).for_each(|_| Mix::model(0, &words(N, 1), &mut expected));
        expected.iter_mut().for_each(|y| *y = y.wrapping_add(1));
        assert_same(&y.to_vec(on).unwrap(), &expected);
    }
}

fn a_call_that_fails_or_panics_leaves_the_stream_and_the_sequence_usable(rig: &Rig) {
    let (library, mut chain, on) = (Library::new(rig), Chain::new(rig), &rig.stream);
    for panics in [false, true, false] {
        let [x, y] = &mut chain.buffers;
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            chain.sequence.scope(|_| unsafe {
                rig.library_call(on, LibraryMix::new(N, 0, &*x, y), |_| match panics {
                    true => resume_unwind(Box::new(())),
                    false => Err("the library says no"),
                })
            })
        }));
        assert_eq!(outcome.is_err(), panics);
        if let Ok(result) = outcome {
            assert_refused(result, ErrorKind::Library, &["the library says no"]);
        }
        // This fails if the stream still captures.
        on.synchronize().unwrap();
        chain.run(3, |args| library.mix(on, args));
    }
}

fn a_call_that_allocates_runs_in_order_by_itself(rig: &Rig) {
    let (library, mut chain) = (Library::new(rig), Chain::new(rig));
    let mut run = |k| chain.run(k, |args| library.mix_with_allocation(&rig.stream, args));
    let [.., warm, last] = [5; 5].map(&mut run);
    assert_eq!(last.direct_library_calls, if under_guard() { 5 } else { 4 });
    assert_eq!(last.library_captures, warm.library_captures, "it is captured in vain each time");
}
