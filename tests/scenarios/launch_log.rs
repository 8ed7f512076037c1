//! The launch log tells each call, and what its buffers hold.

use std::fmt::Debug;

use cudarc::driver::DeviceRepr;
use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};
use kernel_args::types::Float2;

use super::*;

scenarios!(
    a_line_has_the_place_the_name_the_geometry_the_arguments_and_the_stream,
    values_are_shown_before_and_after_and_the_first_nan_is_marked,
);
scenarios!(with_pools:
    a_line_shows_each_kind_of_argument,
    a_line_tells_whether_a_call_joined_a_graph,
    a_pattern_selects_kernels_library_calls_and_launchers,
    values_of_each_type_are_summed_up_on_the_device,
    each_small_float_is_shown_as_what_it_is,
    each_member_of_a_list_has_its_values,
    by_its_ptx_what_a_builders_output_held_is_no_input,
    an_infinity_and_a_nan_are_marked_apart_and_stale_ones_are_not,
);

fn logging(rig: &Rig, setting: &str) -> Rig {
    rig.another(Runtime::builder().log_launches(setting))
}

fn logged(action: impl FnOnce() -> Result<()>) -> Vec<String> {
    let lines = log_lines(|| action().unwrap());
    let is_ours = |line: &&str| line.starts_with("tests/") || line.starts_with("values of");
    lines
        .iter()
        .filter_map(|it| it.strip_prefix("INFO: "))
        .filter(is_ours)
        .map(Into::into)
        .collect()
}

/// The lines of values, without their headings.
fn values(action: impl FnOnce() -> Result<()>) -> Vec<String> {
    logged(action).iter().flat_map(|it| it.lines().skip(1)).map(|it| it.trim().into()).collect()
}

fn call_with<A: KernelArgs>(rig: &Rig, args: A) -> Result<()> {
    unsafe { rig.library_call(&rig.stream, args, |_| Result::<()>::Ok(())) }
}

fn saxpy(rig: &Rig) -> Kernel<Saxpy<'static>> {
    rig.load(SAXPY).unwrap().kernel::<Saxpy>("saxpy").unwrap()
}

fn a_line_has_the_place_the_name_the_geometry_the_arguments_and_the_stream(rig: &Rig) {
    let rig = logging(rig, "1");
    let (on, saxpy, x) = (&rig.stream, saxpy(&rig), [1.0; 300]);
    let mut y = rig.zeros(on, 300).unwrap();
    let (launch, line) = (Launch::new([3], [128]), line!() + 1);
    let lines = logged(|| unsafe { saxpy.launch(on, launch, Saxpy::new(300, 0.5, &x, &mut y)) });
    let rest = format!(
        "kernel `saxpy` [grid 3, block 128] (n: 300, a: 0.5, x: host f32[300], y: f32[300]) on \
         stream {:p}, in no graph",
        on.cu_stream()
    );
    assert_eq!(lines.len(), 1);
    assert!(lines[0].starts_with("tests/") && lines[0].contains(&format!("launch_log.rs:{line}:")));
    assert_eq!(lines[0].split_once(": ").unwrap().1, rest);
    let args = Saxpy::new(300, 0.5, &x, &mut y);
    let lines = logged(|| unsafe { saxpy.launch_async(on, launch, args) }?.wait());
    assert!(lines[0].ends_with(&rest), "{lines:?}");
    assert_eq!(y.to_vec(on).unwrap(), [1.0; 300]);
}

fn a_line_shows_each_kind_of_argument(rig: &Rig) {
    #[derive(KernelStruct)]
    struct Layer<'a> {
        rows: [i16; 2],
        weights: In<'a, Float2>,
        bias: Option<In<'a, f32>>,
    }
    #[derive(KernelArgs)]
    struct All<'a>(bool, f16, f64, Layer<'a>, DeviceAddr<u8>, Scratch<u32>);

    let rig = &logging(rig, "values");
    let weights = rig.upload(&rig.stream, &[Float2 { x: -1.0, y: 2.0 }; 3]).unwrap();
    let layer = Layer { rows: [-1, 2], weights: (&weights).into(), bias: None };
    let all = All(true, f16::from_f32(1.5), 0.1, layer, DeviceAddr::new(0x100), Scratch::zeroed(5));
    let lines = logged(|| call_with(rig, all));
    let expected = "library call `All` (0: true, 1: 1.5, 2: 0.1, 3: {rows: [-1, 2], weights: \
                    f32x2[3], bias: null}, 4: 0x100, 5: scratch u32[5]) on";
    assert!(lines[0].contains(expected), "{lines:?}");
    assert_eq!(lines[1], "values of library call `All`:\n    3.weights: -1.0 to 2.0, unchanged");

    let (function, mut y) = (rig.load(SAXPY).unwrap().function("saxpy").unwrap(), [0f32; 4]);
    let mut builder = function.builder(&rig.stream);
    builder.arg(&-1).arg(&2f32).arg(&weights).arg(InOut::from(&mut y));
    let lines = logged(|| unsafe { builder.launch(Launch::new([1, 2], [1]).shared_memory(64)) });
    let expected = "[grid 1x2, block 1, 64 bytes shared] (#0: -1, #1: 2.0, #2: f32x2[3], #3: host \
                    f32[4]) on";
    assert!(lines[0].contains(expected), "{lines:?}");
}

fn a_line_tells_whether_a_call_joined_a_graph(rig: &Rig) {
    let routes = |setting| {
        let rig = logging(rig, setting);
        let (on, mut y) = (&rig.stream, rig.zeros(&rig.stream, 8).unwrap());
        let lines = logged(|| {
            drop(capture(on, CAPTURE_MODES[0], || rig.add(on, 8, 1, &mut y).unwrap()));
            Sequence::new(&rig, on).scope(|_| {
                rig.add(on, 8, 1, &mut y)?;
                rig.copy(on, 8, &y, &mut [0; 8])
            })
        });
        let routes = lines.iter().filter_map(|it| it.split_once(" on stream ")?.1.split_once(", "));
        Vec::from_iter(routes.map(|(_, route)| route.to_owned()))
    };
    let on_host = "outside the graph: it has a host output, a `PinnedBuffer` or a large host input";
    assert_eq!(routes("1"), ["in a capture", "in a graph", on_host]);
    let waits = "outside the graph: the log waits for its values";
    assert_eq!(routes("values"), ["in a capture", waits, waits]);
}

fn a_pattern_selects_kernels_library_calls_and_launchers(rig: &Rig) {
    let subjects = |setting| {
        let rig = logging(rig, setting);
        let (on, library, mut y) = (&rig.stream, Library::new(&rig), [0; 8]);
        let lines = logged(|| {
            rig.mix(on, 8, 1, &[1; 8], &mut y)?;
            library.mix(on, LibraryMix::new(8, 1, &[1; 8], &mut y))?;
            launchers::copy(&rig, true, LibraryMix::new(8, 1, &[1; 8], &mut y))
        });
        Vec::from_iter(lines.iter().map(|it| it.split('`').nth(1).unwrap().to_owned()))
    };
    assert_eq!(subjects("1"), ["mix", "LibraryMix", "fill"]);
    assert_eq!(subjects("1:L*Mix,fill"), ["LibraryMix", "fill"]);
    assert_eq!(subjects("values:mix"), ["mix", "mix"]);
}

fn values_are_shown_before_and_after_and_the_first_nan_is_marked(rig: &Rig) {
    let rig = logging(rig, "values");
    let (on, saxpy) = (&rig.stream, saxpy(&rig));
    let (x, mut y) = (rig.upload(on, &[0.0, -2.0, 3.0]).unwrap(), [1.0; 3]);
    let mut launch =
        |a| values(|| unsafe { saxpy.launch(on, Launch::linear(3), Saxpy::new(3, a, &x, &mut y)) });
    assert_eq!(launch(2.0), ["x: -2.0 to 3.0, unchanged", "y: 1.0 to 1.0 -> -3.0 to 7.0"]);
    let marks = "  <- the first output that is not finite  <- the first NaN";
    assert_eq!(launch(f32::INFINITY)[1], format!("y: -3.0 to 7.0 -> -inf to inf and 1 NaN{marks}"));
    assert_eq!(launch(f32::NAN)[1], "y: -inf to inf and 1 NaN -> all 3 NaN");
}

fn an_infinity_and_a_nan_are_marked_apart_and_stale_ones_are_not(rig: &Rig) {
    #[derive(KernelArgs)]
    struct Floats<'a>(usize, In<'a, f32>, Out<'a, f32>);
    let rig = logging(rig, "values");
    let (on, saxpy, copy) = (&rig.stream, saxpy(&rig), rig.kernel::<Floats>("copy"));
    let mut padded = rig.upload(on, &[f32::NAN; 2]).unwrap();
    let mut copy = |n, x: f32| {
        let x = [x];
        let args = Floats(n, (&x).into(), (&mut padded).into());
        values(|| unsafe { copy.launch(on, Launch::linear(1), args) }).remove(1)
    };
    assert_eq!(copy(0, 1.0), "2: all 2 NaN -> all 2 NaN");
    let marks = "  <- perhaps the first output that is not finite  <- perhaps the first NaN";
    assert_eq!(copy(1, 1.0), format!("2: all 2 NaN -> 1.0 to 1.0 and 1 NaN{marks}"));
    assert_eq!(copy(1, f32::NAN), "2: 1.0 to 1.0 and 1 NaN -> all 2 NaN");

    let launch = |a, x: f32| {
        let (x, mut y) = ([x], [0.0]);
        let args = Saxpy::new(1, a, &x, &mut y);
        values(|| unsafe { saxpy.launch(on, Launch::linear(1), args) }).remove(1)
    };
    let infinite = "y: 0.0 to 0.0 -> inf to inf";
    assert_eq!(
        launch(2.0, f32::MAX),
        format!("{infinite}  <- the first output that is not finite")
    );
    assert_eq!(launch(2.0, f32::MAX), infinite);
    assert_eq!(launch(0.0, f32::INFINITY), "y: 0.0 to 0.0 -> all 1 NaN  <- the first NaN");
}

fn each_member_of_a_list_has_its_values(rig: &Rig) {
    #[derive(KernelArgs)]
    struct Rows<'a>(In<'a, DeviceAddr<i8>>);
    let rig = &logging(rig, "values");
    let buffers = [[-1, 2], [3, 4]].map(|it| rig.upload(&rig.stream, &it).unwrap());
    let rows: PointerList<In<'_, i8>> = buffers.iter().map(In::from).collect();
    let lines = logged(|| call_with(rig, Rows((&rows).into())));
    assert!(lines[0].contains("(0: list of 2)"), "{lines:?}");
    assert!(lines[1].ends_with(":\n    0[0]: -1 to 2, unchanged\n    0[1]: 3 to 4, unchanged"));
}

fn by_its_ptx_what_a_builders_output_held_is_no_input(rig: &Rig) {
    let rig = logging(rig, "values");
    let copy = rig.load(support::prebuilt!("basics.ptx")).unwrap().function("copy").unwrap();
    let (x, mut y) = ([u32::MAX; 2], rig.upload(&rig.stream, &[f32::NAN, 0.0]).unwrap());
    let mut builder = copy.builder(&rig.stream);
    builder.arg(&2usize).arg(In::from(&x)).arg(&mut y);
    let lines = values(|| unsafe { builder.launch(Launch::linear(2)) });
    assert!(
        lines[1]
            .ends_with("-> all 2 NaN  <- the first output that is not finite  <- the first NaN")
    );
}

/// What the log says of these elements. A struct and a builder learn their type in different ways.
fn summary<T: Element + DeviceRepr>(rig: &Rig, elements: &[T]) -> String {
    #[derive(KernelArgs)]
    struct One<'a, T: Element>(In<'a, T>);
    let slice = rig.stream.clone_htod(elements).unwrap();
    let function = rig.module.function("copy").unwrap();
    let lines = values(|| {
        call_with(rig, One((&slice).into()))?;
        let mut builder = function.builder(&rig.stream);
        unsafe { builder.arg(&0usize).arg(&slice).arg(&0usize).launch(Launch::linear(1)) }
    });
    let [first, second] = [0, 1].map(|it| lines[it].split_once(": ").unwrap().1);
    let first = first.strip_suffix(", unchanged").unwrap();
    assert!(second.starts_with(first), "{lines:?}");
    first.into()
}

/// `ordered` rises. Each pair of them hides among copies of one that lies between.
fn check_type<T, S>(rig: &Rig, ordered: &[T], nans: &[T], shown: impl Fn(T) -> S)
where
    T: Element + DeviceRepr + Copy,
    S: Debug,
{
    let mut random = fastrand::Rng::with_seed(1);
    // The last has more elements than the reduction has threads.
    let lengths = [8, 33, 257, 1000].into_iter().cycle().take(ordered.len() - 3).chain([300_001]);
    for (three, len) in ordered.windows(3).zip(lengths) {
        let (mut elements, count) = (vec![three[1]; len], nans.len() * (len / 8));
        elements.iter_mut().zip(nans.iter().cycle().take(count)).for_each(|(to, nan)| *to = *nan);
        elements[len - 2] = three[0];
        elements[..len - 1].rotate_right(random.usize(..len - 1));
        elements[len - 1] = three[2];
        let nans = if count > 0 { format!(" and {count} NaN") } else { String::new() };
        let expected = format!("{:?} to {:?}{nans}", shown(three[0]), shown(three[2]));
        assert_eq!(summary(rig, &elements), expected, "{}", std::any::type_name::<T>());
    }
}

fn values_of_each_type_are_summed_up_on_the_device(rig: &Rig) {
    let rig = &logging(rig, "values");
    macro_rules! integers {
        ($($ty:ty)*) => {$(
            let mut ordered = [<$ty>::MIN, <$ty>::MIN + 1, !0, 0, 1, <$ty>::MAX / 2 + 1, <$ty>::MAX];
            ordered.sort_unstable();
            check_type(rig, &ordered, &[], |it| it);
        )*};
    }
    integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
    check_type(rig, &[false, false, true, true], &[], u8::from);
    macro_rules! floats {
        ($($ty:ty: $least_nan:literal, $shown:expr;)*) => {$(
            let positive = [0, 1, $least_nan / 2, $least_nan - 2, $least_nan - 1];
            let with_sign = |bits| <$ty>::from_bits(bits | 1 << (8 * size_of::<$ty>() - 1));
            let negative = positive.into_iter().rev().map(with_sign);
            let ordered = Vec::from_iter(negative.chain(positive.map(<$ty>::from_bits)));
            check_type(rig, &ordered, &[], $shown);
            check_type(rig, &ordered, &[<$ty>::from_bits($least_nan), with_sign(!0)], $shown);
        )*};
    }
    floats! {
        f64: 0x7ff0_0000_0000_0001_u64, |it| it;
        f32: 0x7f80_0001_u32, |it| it;
        bf16: 0x7f81_u16, bf16::to_f32;
        f16: 0x7c01_u16, f16::to_f32;
        F8E5M2: 0x7d_u8, e5m2;
        F8E4M3: 0x7f_u8, |it| it.to_f32();
    }
}

/// It is the upper half of an `f16`.
fn e5m2(float: F8E5M2) -> f32 {
    f16::from_bits(u16::from(float.to_bits()) << 8).to_f32()
}

fn each_small_float_is_shown_as_what_it_is(rig: &Rig) {
    let rig = &logging(rig, "values");
    let alone =
        |it: f32| if it.is_nan() { "all 1 NaN".into() } else { format!("{it:?} to {it:?}") };
    for bits in 0..=u8::MAX {
        let (narrow, wide) = (F8E4M3::from_bits(bits), F8E5M2::from_bits(bits));
        assert_eq!(summary(rig, &[narrow]), alone(narrow.to_f32()));
        assert_eq!(summary(rig, &[wide]), alone(e5m2(wide)));
    }
}
