//! Guard mode finds what a kernel does outside its arguments, and changes nothing else.

use support::strays::*;

use super::*;

scenarios!(with_pools:
    a_write_outside_a_view_is_reported_and_reaches_no_neighbour,
    a_write_outside_any_kind_of_argument_is_reported,
    a_launch_from_a_builder_is_guarded_too,
    a_write_through_an_input_is_reported_wherever_it_lands,
    a_count_that_is_too_large_is_reported_in_a_sequence_and_when_asynchronous,
    a_host_output_must_be_written_in_full_and_one_on_the_device_need_not,
    an_output_of_bytes_raises_no_false_alarm_and_hides_no_gap,
    copies_keep_their_alignment_and_overlapping_ones_their_distance,
    copies_keep_the_alignment_that_a_contract_states,
    aliases_halves_and_scratch_give_the_same_results,
    an_argument_that_a_bare_address_points_into_stays_in_place,
    captures_and_library_calls_run_unguarded,
);

const ONE: Launch = Launch::new([1], [1]);
const FOUND: ErrorKind = ErrorKind::Guard;

/// A runtime with the guard on, and the kernels of `strays.cu`.
pub struct Guarded {
    pub rig: Rig,
    strays: Module,
}

impl Guarded {
    pub fn beside(rig: &Rig) -> Self {
        Self::on(rig.another(Runtime::builder().guard(true)))
    }

    pub fn on(rig: Rig) -> Self {
        Self { strays: rig.load(STRAYS).unwrap(), rig }
    }

    pub fn launch<A: KernelArgs>(&self, name: &str, args: A) -> Result<()> {
        unsafe { self.strays.kernel::<A>(name).unwrap().launch(&self.rig.stream, ONE, args) }
    }

    pub fn poke<'a>(&self, at: i64, words: impl Into<InOut<'a, u32>>) -> Result<()> {
        self.launch("poke", Poke { at, words: words.into() })
    }

    pub fn peek<'a>(&self, at: i64, words: impl Into<In<'a, u32>>) -> Result<u32> {
        let mut seen = [0];
        self.launch("peek", Peek { at, words: words.into(), seen: (&mut seen).into() })?;
        Ok(seen[0])
    }

    fn addresses<'a>(&self, a: impl Into<In<'a, u32>>, b: impl Into<In<'a, u32>>) -> [u64; 2] {
        let mut seen = [0; 2];
        let args = Addresses { a: a.into(), b: b.into(), seen: (&mut seen).into() };
        self.launch("addresses", args).unwrap();
        seen
    }
}

#[track_caller]
fn assert_found(result: Result<()>, message: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), &*error.to_string()), (FOUND, message));
}

fn a_write_outside_a_view_is_reported_and_reaches_no_neighbour(rig: &Rig) {
    let (guarded, on) = (Guarded::beside(rig), &rig.stream);
    let mut buffer = guarded.rig.upload(on, &words(3000, 1)).unwrap();
    for at in [1001, 1002, 1999, 250_000, -1, -999, -60_000] {
        let side = if at < 0 { "before the start" } else { "past the end" };
        assert_found(
            guarded.poke(at, buffer.slice_mut(999..2000).unwrap()),
            &format!(
                "kernel `poke`: it wrote {side} of field `words` (InOut, 1001 elements), at \
                 element {at}"
            ),
        );
    }
    assert_refused(guarded.poke(0, buffer.slice_mut(5..5).unwrap()), FOUND, &["0 elements"]);
    // The context lives on, and the first and the last element are in bounds.
    let mut expected = words(3000, 1);
    for at in [0, 1000] {
        guarded.poke(at, buffer.slice_mut(999..2000).unwrap()).unwrap();
        expected[999 + at as usize] = POKED;
    }
    assert_same(&buffer.to_vec(on).unwrap(), &expected);
}

fn a_write_outside_any_kind_of_argument_is_reported(rig: &Rig) {
    #[derive(KernelArgs)]
    struct PokeScratch(i64, Scratch<u32>);
    #[derive(KernelStruct)]
    struct Both<'a>(InOut<'a, u32>, InOut<'a, u32>);
    #[derive(KernelArgs)]
    struct PokeNested<'a> {
        at: i64,
        both: Both<'a>,
    }

    let (guarded, on) = (Guarded::beside(rig), &rig.stream);
    for n in [1, 100, 100_000] {
        let (at, mut host) = (n as i64, vec![1; n]);
        let mut pinned = rig.host_allocator().zeros(n).unwrap();
        let (mut pooled, mut theirs) = (rig.zeros(on, n).unwrap(), on.alloc_zeros(n).unwrap());
        for result in [
            guarded.poke(at, &mut host),
            guarded.poke(at, &mut pinned),
            guarded.poke(at, &mut pooled),
            guarded.poke(at, &mut theirs),
            guarded.launch("poke", PokeScratch(at, Scratch::new(n))),
        ] {
            assert_refused(result, FOUND, &["past the end", &format!("at element {n}")]);
        }
        let nested = PokeNested { at, both: Both((&mut pooled).into(), (&mut host).into()) };
        assert_refused(
            guarded.launch("poke_second", nested),
            FOUND,
            &["pointer 1 of field `both`"],
        );
    }
}

fn a_launch_from_a_builder_is_guarded_too(rig: &Rig) {
    let (guarded, on) = (Guarded::beside(rig), &rig.stream);
    let poke = guarded.strays.function("poke").unwrap();
    let (mut ours, theirs) =
        (rig.zeros::<u32>(on, 10).unwrap(), on.alloc_zeros::<u32>(10).unwrap());
    let message =
        "kernel `poke`: it wrote past the end of argument 1 (InOut, 10 elements), at element 12";
    assert_found(unsafe { poke.builder(on).arg(&12i64).arg(&mut ours).launch(ONE) }, message);
    assert_found(unsafe { poke.builder(on).arg(&12i64).arg(&theirs).launch(ONE) }, message);
    unsafe { poke.builder(on).arg(&9i64).arg(&theirs).launch(ONE) }.unwrap();
    assert_eq!(read_slice(on, &theirs)[9], POKED);
}

fn a_write_through_an_input_is_reported_wherever_it_lands(rig: &Rig) {
    let (guarded, on) = (Guarded::beside(rig), &rig.stream);
    let buffer = guarded.rig.upload(on, &words(100_010, 1)).unwrap();
    let poke = |at, words| guarded.launch("poke_input", PokeInput { at, words });
    // The view starts and ends inside a piece of 16 bytes.
    let view = || buffer.slice(1..100_002).unwrap().into();
    for at in [0, 2, 3, 54_321, 99_998, 100_000] {
        assert_found(
            poke(at, view()),
            &format!(
                "kernel `poke_input`: it wrote through the read-only field `words` (In, 100001 \
                 elements), at element {at}"
            ),
        );
    }
    assert_refused(poke(-1, view()), FOUND, &["before the start", "element -1"]);
    assert_refused(poke(100_001, view()), FOUND, &["past the end", "element 100001"]);
    assert_refused(poke(1, (&[1, 2]).into()), FOUND, &["read-only", "element 1"]);
    assert_same(&buffer.to_vec(on).unwrap(), &words(100_010, 1));
}

fn a_count_that_is_too_large_is_reported_in_a_sequence_and_when_asynchronous(rig: &Rig) {
    let rig = &Guarded::beside(rig).rig;
    let (on, x) = (&rig.stream, rig.upload(&rig.stream, &words(4096, 1)).unwrap());
    let (mut y, mut sequence) = (rig.zeros(on, 1024).unwrap(), Sequence::new(rig, on));
    let parts = ["kernel `mix`", "field `y` (InOut, 1024 elements), at element 1024"];
    assert_refused(rig.mix(on, 4096, 1, &x, &mut y), FOUND, &parts);
    let args = Mix::new(4096, 1, &x, &mut y);
    assert_refused(unsafe { rig.mix.launch_async(on, Launch::linear(4096), args) }, FOUND, &parts);
    assert_refused(sequence.scope(|_| rig.mix(on, 4096, 1, &x, &mut y)), FOUND, &parts);
    assert_same(&y.to_vec(on).unwrap(), &[0; 1024]);

    let scope = sequence.scope(|_| {
        y.upload(on, &[1; 1024])?;
        rig.add(on, 1024, 4, &mut y)?;
        assert_refused(rig.mix(on, 4096, 1, &x, &mut y), FOUND, &parts);
        rig.add(on, 1024, 10, &mut y)
    });
    scope.unwrap();
    assert_same(&y.to_vec(on).unwrap(), &[15; 1024]);
}

fn a_host_output_must_be_written_in_full_and_one_on_the_device_need_not(rig: &Rig) {
    let rig = &Guarded::beside(rig).rig;
    let (on, x) = (&rig.stream, words(100_000, 1));
    for n in [100, 100_000] {
        let mut y = vec![5; n];
        assert_found(
            rig.copy(on, n - 10, &x, &mut y),
            &format!(
                "kernel `copy`: it did not write elements {} to {} of field `y` (Out, {n} \
                 elements), which is on the host",
                n - 10,
                n - 1
            ),
        );
        let last = format!("did not write element {} of", n - 1);
        assert_refused(rig.copy(on, n - 1, &x, &mut y), FOUND, &[&last]);
        assert_same(&y, &vec![5; n]);
        let mut pinned = rig.host_allocator().zeros(n).unwrap();
        assert_refused(rig.copy(on, n - 1, &x, &mut pinned), FOUND, &[&last]);
    }
    let mut y = rig.upload(on, &[5; 3]).unwrap();
    rig.copy(on, 2, &[1, 2], &mut y).unwrap();
    assert_eq!(y.to_vec(on).unwrap(), [1, 2, 5]);
}

fn an_output_of_bytes_raises_no_false_alarm_and_hides_no_gap(rig: &Rig) {
    #[derive(KernelArgs)]
    struct Number<'a>(usize, usize, Out<'a, u8>, InOut<'a, u32>);
    #[derive(KernelArgs)]
    struct NumberAndCountElsewhere<'a>(usize, usize, Out<'a, u8>, DeviceAddr<u32>);
    const N: usize = 2048;

    // The kernel writes every value, so nearly every launch writes some byte's poison.
    let (guarded, mut bytes, mut runs) = (Guarded::beside(rig), [0; N], [0]);
    let counter = guarded.rig.zeros(&guarded.rig.stream, 1).unwrap();
    for _ in 0..20 {
        let args = Number(N, N, (&mut bytes).into(), (&mut runs).into());
        guarded.launch("number_bytes", args).unwrap();
        assert_eq!(bytes, std::array::from_fn(|at| at as u8));
        let args = NumberAndCountElsewhere(N, N, (&mut bytes).into(), counter.addr());
        guarded.launch("number_bytes", args).unwrap();
    }
    assert_eq!((runs[0], counter.to_vec(&guarded.rig.stream).unwrap()[0]), (20, 20));

    let args = Number(N, 777, (&mut bytes).into(), (&mut runs).into());
    assert_refused(guarded.launch("number_bytes", args), FOUND, &["not write element 777 of"]);
}

fn copies_keep_their_alignment_and_overlapping_ones_their_distance(rig: &Rig) {
    let plain = Guarded::on(rig.another(Runtime::builder().guard(false)));
    let (guarded, buffer) = (Guarded::beside(rig), rig.zeros(&rig.stream, 1000).unwrap());
    for (a, b, overlap) in [(0..1000, 3..7, true), (1..500, 499..999, true), (4..9, 9..11, false)] {
        let [there, moved] = [&plain, &guarded].map(|it| {
            it.addresses(buffer.slice(a.clone()).unwrap(), buffer.slice(b.clone()).unwrap())
        });
        assert!(there[0] != moved[0] && there[1] != moved[1]);
        assert_eq!(moved.map(|address| address % 256), there.map(|address| address % 256));
        assert_eq!(moved[1].wrapping_sub(moved[0]) == there[1] - there[0], overlap);
    }
    assert_eq!(
        guarded.addresses(&[1; 3], &[0; 0]).map(|it| (it % 256, it == 0)),
        [(0, false), (0, true)]
    );
}

fn copies_keep_the_alignment_that_a_contract_states(rig: &Rig) {
    #[derive(KernelArgs)]
    struct Aligned<'a> {
        #[kernel_args(align = 1024)]
        a: In<'a, u32>,
        b: In<'a, u32>,
        seen: Out<'a, u64>,
    }
    let (guarded, buffer) = (Guarded::beside(rig), rig.zeros(&rig.stream, 1000).unwrap());
    let plain = Guarded::on(rig.another(Runtime::builder().guard(false)));
    let start = plain.addresses(&buffer, &buffer)[0].wrapping_neg() as usize % 1024 / 4;
    let (view, mut seen) = (buffer.slice(start..start + 64).unwrap(), [1; 2]);
    let args = Aligned { a: view.into(), b: (&[0]).into(), seen: (&mut seen).into() };
    guarded.launch("addresses", args).unwrap();
    assert_eq!(seen[0] % 1024, 0);
}

fn aliases_halves_and_scratch_give_the_same_results(rig: &Rig) {
    let results = [false, true].map(|guard| {
        let rig = rig.another(Runtime::builder().guard(guard));
        let (on, mut host) = (&rig.stream, words(333, 2));
        let mut buffer = rig.upload(on, &words(1001, 1)).unwrap();
        let (read, written) = InOut::from(buffer.slice_mut(3..).unwrap()).alias().unwrap();
        rig.mix(on, 998, 1, read, written).unwrap();
        let (front, back) = buffer.split_at_mut(501).unwrap();
        rig.mix(on, 500, 2, &front, back).unwrap();
        (0..2).for_each(|k| rig.add(on, 1001, k + 3, &mut buffer).unwrap());
        rig.mix(on, 333, 5, buffer.slice(600..).unwrap(), &mut host).unwrap();
        [buffer.to_vec(on).unwrap(), host].concat()
    });
    assert_same(&results[1], &results[0]);
}

fn an_argument_that_a_bare_address_points_into_stays_in_place(rig: &Rig) {
    #[derive(KernelArgs)]
    struct FromTo<'a>(In<'a, u32>, DeviceAddr<u32>, Out<'a, u64>);
    let (guarded, mut seen) = (Guarded::beside(rig), [0; 2]);
    let buffer = rig.zeros(&rig.stream, 100).unwrap();
    let end = buffer.slice(100..).unwrap().addr();
    guarded.launch("addresses", FromTo((&buffer).into(), end, (&mut seen).into())).unwrap();
    assert_eq!(seen[1].wrapping_sub(seen[0]), 400);
}

fn captures_and_library_calls_run_unguarded(rig: &Rig) {
    let rig = &Guarded::beside(rig).rig;
    let (on, library) = (&rig.stream, Library::new(rig));
    let (x, mut y) = (rig.upload(on, &[1; 10]).unwrap(), rig.zeros(on, 10).unwrap());
    let graph = capture(on, CAPTURE_MODES[0], || rig.add(on, 10, 2, &mut y).unwrap());
    graph.launch().and(graph.launch()).unwrap();
    Sequence::new(rig, on)
        .scope(|_| library.mix(on, LibraryMix::new(10, 100, &x, &mut y)))
        .unwrap();
    assert_same(&y.to_vec(on).unwrap(), &[113; 10]);
}

/// What faults the context, and so needs a process of its own on a GPU.
pub mod faults {
    use super::*;

    #[derive(KernelArgs)]
    struct PokeAddress(i64, DeviceAddr<u32>);

    const WILD: PokeAddress = PokeAddress(0, DeviceAddr::new(8));
    const OWN: &str = "faulted, and the CUDA context is lost: CUDA_ERROR_ILLEGAL_ADDRESS (700)";

    #[track_caller]
    fn assert_earlier<T: std::fmt::Debug>(result: Result<T>) {
        let error = result.unwrap_err();
        let message = error.to_string();
        assert_eq!(error.kind(), ErrorKind::Fault, "{message}");
        assert!(message.starts_with("an earlier launch faulted"), "{message}");
        assert!(message.contains("KERNEL_ARGS_GUARD=1"), "{message}");
    }

    pub fn a_read_past_a_view(rig: &Rig) {
        let guarded = Guarded::beside(rig);
        let buffer = guarded.rig.upload(&rig.stream, &words(4096, 1)).unwrap();
        assert_eq!(
            guarded.peek(1023, buffer.slice(..1024).unwrap()).unwrap(),
            words(4096, 1)[1023]
        );
        assert_refused(
            guarded.peek(1024, buffer.slice(..1024).unwrap()),
            ErrorKind::Fault,
            &[
                &format!("kernel `peek` {OWN}"),
                "field `words` (In, 1024 elements)",
                "field `seen` (InOut, 1 element)",
            ],
        );
        assert_earlier(guarded.rig.mix(&guarded.rig.stream, 1, 0, &[1], &mut [1]));
    }

    /// The environment asks for `tight`.
    pub fn a_read_just_past_an_odd_length(rig: &Rig) {
        let guarded = Guarded::on(rig.another(Runtime::builder()));
        assert_eq!(guarded.peek(999, &[3; 1000]).unwrap(), 3);
        assert_refused(guarded.peek(1000, &[3; 1000]), ErrorKind::Fault, &["`peek`", OWN]);
    }

    pub fn a_wild_address(rig: &Rig) {
        let guarded = Guarded::beside(rig);
        assert_refused(guarded.launch("poke", WILD), ErrorKind::Fault, &["`poke`", OWN]);
    }

    /// A kernel of a runtime without the guard faults, and one of this runtime notices.
    pub fn noticed_by(rig: &Rig) {
        let plain = Guarded::on(rig.another(Runtime::builder().guard(false)));
        let poke = plain.strays.kernel::<PokeAddress>("poke").unwrap();
        unsafe { poke.launch(&rig.stream, ONE, WILD) }.unwrap();
        (0..2).for_each(|_| assert_earlier(rig.mix(&rig.stream, 1, 0, &[1], &mut [1])));
    }
}
