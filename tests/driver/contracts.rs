//! Each term of a contract, and that a breach never reaches the driver.

#![allow(clippy::undocumented_unsafe_blocks, reason = "the fake driver checks each access")]

use kernel_args::*;
use support::contracts::{SafeCopy, SafeMix};

use crate::harness::*;

/// The message of a breach, if there is one. A breach must queue nothing.
#[track_caller]
fn breach_of(action: impl FnOnce() -> Result<()>) -> Option<String> {
    let mut result = Ok(());
    let calls = fake::calls(|| result = action());
    let error = result.err()?;
    assert_eq!((error.kind(), calls.work()), (ErrorKind::Contract, vec![]), "{error}");
    Some(error.to_string())
}

/// Checks arguments that no kernel of the fake driver takes, by way of a library call.
#[track_caller]
fn check<A: KernelArgs>(rig: &Rig, args: A) -> Option<String> {
    let nothing = |_: &mut A| Ok::<(), Error>(());
    let message = breach_of(|| unsafe { rig.runtime.library_call(&rig.stream, args, nothing) })?;
    Some(message.split_once(": ").unwrap().1.to_owned())
}

#[track_caller]
fn assert_says(message: Option<String>, expected: &str) {
    assert_eq!(message.as_deref(), Some(expected));
}

#[test]
fn a_count_larger_than_its_buffer_is_refused_by_both_launches() {
    on_every_driver(|driver| {
        let (rig, x, mut y) = (driver.rig(), [0; 1024], [0; 4096]);
        let (mix, on) = (SafeMix::kernel(&rig.module), &rig.stream);
        let expected =
            "kernel `mix`: field `x`: it has 1024 elements, but `len = n` requires at least 4096";
        assert_says(breach_of(|| mix.launch(on, SafeMix::new(4096, 0, &x, &mut y))), expected);
        let args = SafeMix::new(4096, 0, &x, &mut y);
        assert_says(breach_of(|| launch(mix.kernel(), on, Launch::linear(4096), args)), expected);
        let args = SafeMix::new(4096, 0, &x, &mut y);
        assert_says(breach_of(|| mix.launch_async(on, args).map(drop)), expected);
    });
}

#[test]
fn a_warm_safe_launch_makes_the_calls_of_a_plain_one_and_no_allocation() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (copy, x, mut y) =
            (SafeCopy::kernel(&rig.module), rig.upload(&[1; 8]), rig.upload(&[0; 8]));
        let mut run = || copy.launch(&rig.stream, SafeCopy::new(8, &x, &mut y)).unwrap();
        let calls = fake::holding(&rig.stream, || {
            (0..100).for_each(|_| run());
            fake::calls(|| assert_eq!(heap_allocations(&mut run), 0))
        });
        assert_eq!(calls.0, ["cuCtxGetCurrent", "cuStreamIsCapturing", "cuLaunchKernel"]);
    });
}

#[test]
fn a_host_output_is_uploaded_only_if_it_is_longer_than_its_contract() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (copy, x) = (SafeCopy::kernel(&rig.module), rig.upload(&[1; 8]));
        let uploads = [8, 7].map(|n| {
            let run = || copy.launch(&rig.stream, SafeCopy::new(n, &x, &mut [0; 8])).unwrap();
            fake::calls(run).count("HtoD")
        });
        assert_eq!(uploads, [0, 1]);
    });
}

#[test]
fn a_slice_that_could_be_freed_under_the_kernel_is_refused() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (mix, mut y) = (SafeMix::kernel(&rig.module), rig.upload(&[0]));
        let x = rig.runtime.context().per_thread_stream().clone_htod(&[1]).unwrap();
        let refused = mix.launch(&rig.stream, SafeMix::new(1, 0, &x, &mut y));
        assert_error(refused, ErrorKind::InvalidValue, &["field `x`", "per-thread"]);

        let home = rig.new_stream();
        let x = home.clone_htod(&[1]).unwrap();
        crate::scenarios::rig::capture(&home, crate::scenarios::rig::CAPTURE_MODES[2], || {
            let refused = mix.launch(&rig.stream, SafeMix::new(1, 0, &x, &mut y));
            assert_error(refused, ErrorKind::Capture, &["field `x`", "own stream is capturing"]);
        });
        assert_eq!(rig.download(&y), [0]);
    });
}

#[test]
fn foreign_memory_is_checked_like_any_other() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (mix, on, mut y) =
            (SafeMix::kernel(&rig.module), &rig.stream, rig.upload(&[1, 2, 3, 4]));
        let start = y.addr();
        let mut run = |n, len| {
            let x = unsafe { In::from_raw_parts(on, start, len) };
            breach_of(|| mix.launch(on, SafeMix::new(n, 0, x, y.slice_mut(2..).unwrap())))
        };
        assert!(run(2, 1).unwrap().contains("field `x`: it has 1 elements"));
        assert!(run(2, 3).unwrap().contains("fields `x` and `y` share 4 bytes"));
        assert_eq!(run(2, 2), None);
        assert_eq!(rig.download(&y), [1, 2, 10, 14]);
    });
}

/// Fits `shape`.
#[derive(KernelArgs)]
#[kernel_args(threads = 1)]
struct Bytes<'a>(#[kernel_args(len = 8)] InOut<'a, u8>);

#[test]
fn untyped_buffers_count_bytes_and_hide_no_pointer_list() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (kernel, mut y) =
            (unsafe { rig.kernel::<Bytes>("shape").trust() }, rig.upload(&[0; 2]));
        let run = |bytes: InOut<u8>| breach_of(|| kernel.launch(&rig.stream, Bytes(bytes)));
        assert_eq!(run(InOut::untyped::<u32>(&mut y)), None);
        assert!(
            run(InOut::untyped::<u32>(y.slice_mut(1..).unwrap())).unwrap().contains("4 elements")
        );
        let list = PointerList::from_iter([In::from(&y)]);
        assert_says(
            run(InOut::untyped::<DeviceAddr<u32>>(&list)),
            "kernel `shape`: field `0`: a safe launch cannot take this kind of memory",
        );
    });
}

const TILE: usize = 8;

#[derive(KernelArgs)]
#[kernel_args(requires = k % TILE == 0, requires = !strided || stride != 0 && stride >= -4)]
struct Rows<'a> {
    m: i32,
    k: i64,
    strided: bool,
    stride: i8,
    #[kernel_args(len = m * k)]
    a: In<'a, u8>,
    #[kernel_args(len = (m - 2) / stride.max(0))]
    optional: Option<Scratch<u32>>,
}

#[test]
fn an_expression_without_a_value_is_a_breach() {
    on_current_driver(|driver| {
        let (rig, a) = (driver.rig(), [0; 64]);
        let rows = |m, k| Rows { m, k, strided: false, stride: 0, a: (&a).into(), optional: None };
        let optional = |m, stride| Rows { stride, optional: Some(Scratch::new(2)), ..rows(m, 8) };
        let strided = |stride| Rows { strided: true, stride, ..rows(1, 8) };
        for args in [rows(8, 8), rows(0, 1 << 62), rows(1, 0), optional(6, 2), strided(-4)] {
            assert_eq!(check(&rig, args), None);
        }
        let (len, short) = ("field `a`: `len = m * k` has no value", "(m - 2) / stride.max(0)`");
        let condition = "`requires = !strided || stride != 0 && stride >= -4` does not hold";
        for (args, expected) in [
            (rows(9, 8), "field `a`: it has 64 elements, but `len = m * k` requires at least 72"),
            (rows(-1, -8), &format!("{len}: `m` is -1, but must not be negative")),
            (rows(0, -8), &format!("{len}: `k` is -8, but must not be negative")),
            (rows(4, 1 << 62), &format!("{len}: it overflows")),
            (rows(1, 12), "`requires = k % TILE == 0` does not hold: it compares 4 with 0"),
            (strided(0), &format!("{condition}: it compares 0 with 0")),
            (strided(-5), &format!("{condition}: it compares -5 with -4")),
            (
                optional(1, 1),
                &format!("{short} has no value: `m - 2` is -1, but must not be negative"),
            ),
            (optional(2, 0), &format!("{short} has no value: it divides by zero")),
            (optional(8, 2), &format!("{short} requires at least 3")),
        ] {
            let message = check(&rig, args).unwrap();
            assert!(message.ends_with(expected), "{message}");
        }
    });
}

#[derive(KernelStruct)]
#[kernel_args(requires = len > 0)]
struct Span<'a, T, N> {
    #[kernel_args(len = len)]
    data: In<'a, T>,
    len: N,
}

#[derive(Clone, Copy, KernelStruct)]
#[repr(C, packed)]
#[kernel_args(requires = sides[1] <= sides[0])]
struct Shape {
    tag: u8,
    sides: [u16; 2],
}

#[derive(KernelStruct)]
struct Batch<'a, const WIDTH: usize> {
    shape: Shape,
    spans: [Span<'a, u32, i32>; 2],
    #[kernel_args(len = shape.sides[0] * WIDTH)]
    planes: [Option<In<'a, u32>>; 2],
}

/// It has no attribute of its own.
#[derive(KernelArgs)]
struct Nested<'a>(u8, Batch<'a, 2>);

#[test]
fn a_breach_inside_a_struct_names_the_way_to_it() {
    on_current_driver(|driver| {
        let (rig, data) = (driver.rig(), [0; 4]);
        let nested = |sides, lens: [i32; 2]| {
            let spans = lens.map(|len| Span { data: (&data).into(), len });
            let (shape, planes) = (Shape { tag: 0, sides }, [None, Some((&data).into())]);
            check(&rig, Nested(0, Batch { shape, spans, planes }))
        };
        assert_eq!(nested([2, 2], [4, 1]), None);
        assert_says(
            nested([2, 2], [4, 5]),
            "field `1.spans[1].data`: it has 4 elements, but `len = len` requires at least 5",
        );
        assert_says(
            nested([2, 2], [0, 1]),
            "field `1.spans[0]`: `requires = len > 0` does not hold: it compares 0 with 0",
        );
        assert_says(
            nested([1, 2], [1, 1]),
            "field `1.shape`: `requires = sides[1] <= sides[0]` does not hold: it compares 2 with 1",
        );
        assert_says(
            nested([3, 2], [1, 1]),
            "field `1.planes[1]`: it has 4 elements, but `len = shape.sides[0] * WIDTH` requires at \
             least 6",
        );
    });
}

#[test]
fn a_macros_expression_keeps_its_precedence() {
    macro_rules! doubled {
        ($name:ident, $len:expr) => {
            #[derive(KernelArgs)]
            struct $name(u8, #[kernel_args(len = $len * self.0)] Scratch<u8>);
        };
    }
    doubled!(Doubled, 1 + 2);
    on_current_driver(|driver| {
        assert_says(
            check(&driver.rig(), Doubled(2, Scratch::new(5))),
            "field `1`: it has 5 elements, but `len = (1 + 2) * self.0` requires at least 6",
        );
    });
}

#[derive(KernelArgs)]
struct Aligned<'a>(u32, #[kernel_args(align = self.0)] In<'a, u8>);

#[test]
fn host_data_has_the_alignment_of_device_memory() {
    on_current_driver(|driver| {
        let (rig, bytes) = (driver.rig(), [0; 9]);
        let aligned = |align| check(&rig, Aligned(align, bytes[1..].into()));
        assert_eq!(aligned(256), None);
        assert!(aligned(512).unwrap().contains("aligned to 256 bytes, but"));
        for align in [0, 24] {
            assert!(aligned(align).unwrap().ends_with("but must be a power of two"));
        }
    });
}

#[derive(KernelArgs)]
struct Restricted<'a> {
    #[kernel_args(restrict)]
    a: In<'a, u32>,
    b: In<'a, u32>,
    c: InOut<'a, u32>,
}

#[test]
fn a_restricted_pointer_overlaps_only_what_is_not_written() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (x, mut y) = (rig.upload(&[0; 4]), rig.upload(&[0; 4]));
        let both_read = Restricted { a: (&x).into(), b: (&x).into(), c: (&mut y).into() };
        assert_eq!(check(&rig, both_read), None);
        let (b, c) = InOut::from(&mut y).alias().unwrap();
        assert_eq!(check(&rig, Restricted { a: (&x).into(), b: b.into(), c }), None);
        let (a, c) = InOut::from(&mut y).alias().unwrap();
        assert_says(
            check(&rig, Restricted { a: a.into(), b: (&x).into(), c }),
            "fields `a` and `c` share 16 bytes and one is written, but the kernel declares one \
             `__restrict__`",
        );
    });
}

/// Fits `shape`, `bounded` and `sized`.
#[derive(KernelArgs)]
#[kernel_args(threads = n)]
struct PerThread<'a> {
    #[kernel_args(len = threads)]
    out: InOut<'a, u32>,
    #[kernel_args(skip)]
    n: i32,
}

#[test]
fn threads_counts_what_is_launched_and_not_what_is_asked_for() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let mut out = rig.upload(&[0; 512]);
        for (name, threads) in [("shape", 512), ("bounded", 384), ("sized", 384)] {
            let kernel = unsafe { rig.kernel::<PerThread>(name).trust() };
            let mut run = |n, len| {
                let args = PerThread { out: out.slice_mut(..len).unwrap().into(), n };
                breach_of(|| kernel.launch(&rig.stream, args))
            };
            assert_eq!(run(300, threads), None);
            assert_eq!(run(0, 0), None);
            assert!(run(300, threads - 1).unwrap().ends_with(&format!("at least {threads}")));
            assert!(run(-1, threads).unwrap().contains("`threads = n` has no value: `n` is -1"));
        }
    });
}

#[derive(KernelArgs)]
#[kernel_args(grid = [width.div_ceil(16), 3], block = [16, 2], shared_memory = width << 2)]
struct Tiles<'a> {
    #[kernel_args(len = 2)]
    out: InOut<'a, u32>,
    #[kernel_args(skip)]
    width: u32,
}

#[test]
fn a_safe_launch_has_the_contracts_geometry_and_a_plain_one_must_match_it() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (kernel, mut out) = (rig.kernel::<Tiles>("shape"), rig.upload(&[0; 1024]));
        let safe = unsafe { kernel.clone().trust() };
        safe.launch(&rig.stream, Tiles { out: (&mut out).into(), width: 17 }).unwrap();
        let expected = Geometry { grid: [2, 3, 1], block: [16, 2, 1], shared_memory: 68 };
        assert_eq!(fake::last_launch().geometry, expected);

        let mut tiles = |config| {
            let args = Tiles { out: (&mut out).into(), width: 17 };
            breach_of(|| launch(&kernel, &rig.stream, config, args)).map(|it| it[16..].to_owned())
        };
        let right = Launch::new([2, 3], [16, 2]);
        assert_eq!(tiles(right.shared_memory(100).priority(0)), None);
        assert_says(
            tiles(right.shared_memory(67)),
            "dynamic shared memory is 67 bytes, but `shared_memory = width << 2` requires at least 68",
        );
        assert_says(
            tiles(Launch::new([3, 3], [16, 2])),
            "the grid is [3, 3, 1], but `grid = [width.div_ceil(16), 3]` requires [2, 3, 1]",
        );
        assert_says(
            tiles(Launch::new([2, 3], [32])),
            "the block is [32, 1, 1], but `block = [16, 2]` requires [16, 2, 1]",
        );

        let kernel = rig.kernel::<PerThread>("shape");
        let mut linear = |config| {
            let args = PerThread { out: (&mut out).into(), n: 100 };
            breach_of(|| launch(&kernel, &rig.stream, config, args)).map(|it| it[16..].to_owned())
        };
        assert_eq!(linear(Launch::linear(100).block_size(1024)), None);
        for (config, threads) in [(Launch::new([3], [33]), 99), (Launch::linear(0), 0)] {
            let expected = format!(
                "the launch has {threads} threads, but `threads = n` requires at least 100"
            );
            assert_says(linear(config), &expected);
        }
        assert!(linear(Launch::new([1, 2], [100])).unwrap().ends_with("along x alone"));
    });
}

#[test]
fn threads_along_x_refuse_a_kernel_that_requires_a_square_block() {
    const PTX: &[u8] = b".version 8.0\n.target sm_75\n.address_size 64
        .visible .entry shape(.param .u64 n) .reqntid 16, 16 { ret; }";
    #[derive(KernelArgs)]
    #[kernel_args(threads = n)]
    struct Line {
        n: u64,
    }
    on_current_driver(|driver| {
        let rig = driver.rig();
        let kernel =
            unsafe { rig.runtime.load(PTX).unwrap().kernel::<Line>("shape").unwrap().trust() };
        let breach = breach_of(|| kernel.launch(&rig.stream, Line { n: 32 })).unwrap();
        assert!(breach.ends_with("`threads = n` requires 32 along x alone"), "{breach}");
    });
}
