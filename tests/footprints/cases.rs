//! Right and wrong launches of the kernels in `kernels/footprints.cu`.

use kernel_args::types::Float4;
use kernel_args::*;

use crate::{PTX, assert_refused, image};

#[derive(KernelArgs)]
struct One<A>(A);
#[derive(KernelArgs)]
struct Two<A, B>(A, B);
#[derive(KernelArgs)]
struct Three<A, B, C>(A, B, C);
#[derive(KernelArgs)]
struct Four<A, B, C, D>(A, B, C, D);

/// A buffer that takes no memory.
fn of<T: Element>(len: usize) -> Scratch<T> {
    Scratch::new(len)
}

fn floats(len: usize) -> Scratch<f32> {
    of(len)
}

#[track_caller]
fn assert_found(outcome: Result<()>, ending: &str) {
    assert_refused(outcome, ErrorKind::Footprint, ending);
}

fn strided(image: &Image, len: usize) -> Result<()> {
    let args = Three(1_000_003, floats(1_000_003), floats(len));
    image.check_launch("strided", Launch::new([8], [128]), args)
}

#[test]
fn the_last_element_of_a_grid_stride_loop_is_found() {
    strided(&image(), 1_000_003).unwrap();
    let expected = "kernel `strided` (compute_75): field `2`: thread 66 of block 4 would write \
                    element 1000002, but the length is 1000002";
    assert_found(strided(&image(), 1_000_002), expected);
}

#[test]
fn line_endings_and_a_byte_order_mark_make_no_difference() {
    let text = format!("\u{feff}{}", str::from_utf8(PTX).unwrap().replace('\n', "\r\n"));
    let [plain, saved] = [PTX, text.as_bytes()].map(|it| strided(&Image::parse(it).unwrap(), 9));
    assert_eq!(saved.unwrap_err().to_string(), plain.unwrap_err().to_string());
}

#[test]
fn a_kernel_that_takes_rows_in_pairs_is_refused_an_odd_number() {
    let launch = |rows: usize| {
        let args = Four(rows as i32, 777, floats(rows * 777), floats(rows));
        image().check_launch("two_rows", Launch::new([rows.div_ceil(2)], [64]), args)
    };
    launch(100).unwrap();
    assert_found(launch(101), "would read element 79253, but the length is 78477");
}

#[test]
fn strides_are_read_from_a_host_table() {
    #[derive(KernelArgs)]
    struct Permuted<'a>(usize, usize, In<'a, usize>, Scratch<f32>, Scratch<f32>);
    let launch = |layout: &[usize]| {
        let args = Permuted(6000, 2, layout.into(), floats(6000), floats(6000));
        image().check_launch("permuted", Launch::linear(6000), args)
    };
    launch(&[60, 100, 1, 60]).unwrap();
    assert_found(launch(&[60, 100, 1, 64]), "would read element 6395, but the length is 6000");
    assert_found(launch(&[60, 100, 1]), "would read element 3, but the length is 3");
}

#[test]
fn shared_memory_must_hold_the_block() {
    let halo = |bytes| {
        let launch = Launch::linear(1024).shared_memory(bytes);
        image().check_launch("halo", launch, Three(1024, floats(1024), floats(1024)))
    };
    halo(1032).unwrap();
    assert_found(halo(1024), "read bytes 1028 to 1031, but the launch has 1024 dynamic bytes");

    let flip = |block| image().check_launch("flip", Launch::new([2], [block]), One(floats(999)));
    flip(64).unwrap();
    assert_found(flip(128), "would read bytes -256 to -253, but the variable has 256 bytes");
}

#[test]
fn an_index_that_wraps_is_found() {
    let launch = |index: i32| {
        let args = Four(index, 1 << 20, of::<u8>(2049 << 20), of::<u8>(1 << 20));
        image().check_launch("plane", Launch::linear(1 << 20), args)
    };
    launch(2047).unwrap();
    let expected = "element -2147483648, but the length is 2148532224: has a 32-bit index wrapped?";
    assert_found(launch(2048), expected);
}

#[test]
fn a_vector_must_be_aligned() {
    let launch = |first: i32, block| {
        let args = Three(first, floats(999), of::<Float4>(999));
        image().check_launch("by_fours", Launch::new([1], [block]), args)
    };
    launch(4, 32).unwrap();
    let expected = "elements 2 to 5, but that is not aligned to the 16 bytes of the access";
    assert_found(launch(2, 32), expected);
    assert_refused(launch(4, 256), ErrorKind::InvalidLaunch, "allow 1 to 128");
}

#[test]
fn a_pointer_may_be_null_only_if_the_kernel_asks() {
    let launch = |bias: Option<usize>, x: Option<usize>| {
        let args = Three(bias.map(floats), x.map(floats), floats(64));
        image().check_launch("optional", Launch::new([2], [32]), args)
    };
    launch(None, Some(64)).unwrap();
    launch(Some(32), Some(64)).unwrap();
    // An empty buffer may well be null.
    launch(Some(0), Some(64)).unwrap();
    assert_found(launch(Some(31), Some(64)), "element 31, but the length is 31");
    let expected =
        "field `1`: thread 31 of block 1 would read bytes 252 to 255, but the pointer is null";
    assert_found(launch(None, None), expected);
}

#[test]
fn a_bare_address_is_not_judged_and_spoils_nothing() {
    let launch = |len| {
        let address = DeviceAddr::<f32>::new(0x7f00_0000_0000);
        image().check_launch(
            "optional",
            Launch::new([2], [32]),
            Three(address, address, floats(len)),
        )
    };
    launch(64).unwrap();
    assert_found(launch(63), "element 63, but the length is 63");
}

#[test]
fn an_input_must_not_be_written() {
    let args = Three(4, floats(4), In::from(&[0f32; 4]));
    let outcome = image().check_launch("strided", Launch::linear(4), args);
    assert_found(outcome, "thread 0 of block 0 would write element 0, but it is an input");
}

#[test]
fn arrays_in_a_struct_are_indexed() {
    #[derive(KernelStruct)]
    struct Ragged([i32; 4], [Scratch<f32>; 4]);
    let launch = |lens: [usize; 4]| {
        let args = One(Ragged([5, 600, 70, 0], lens.map(floats)));
        image().check_launch("ragged", Launch::new([4], [32]), args)
    };
    launch([5, 600, 70, 0]).unwrap();
    let expected =
        "at its byte 24: thread 23 of block 1 would write element 599, but the length is 599";
    assert_found(launch([5, 599, 70, 0]), expected);
}

fn assert_data_may_prevent_an_access(image: &Image) {
    let block = Launch::linear(256);
    image.check_launch("masked", block, Two(of::<u8>(256), floats(10))).unwrap();
    let args = Three(of::<i32>(8), of::<i32>(8), 4096);
    image.check_launch("until_zero", Launch::new([1], [1]), args).unwrap();
    image.check_launch("by_float", block, Two(0.5f32, floats(128))).unwrap();
    for kernel in ["leaves_in_a_callee", "asserted"] {
        image.check_launch(kernel, block, Two(10, floats(10))).unwrap();
        let outcome = image.check_launch(kernel, block, Two(10, floats(9)));
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Footprint);
    }
}

#[test]
fn an_access_that_may_not_happen_does_not_count() {
    assert_data_may_prevent_an_access(&image());
}

#[test]
#[ignore = "needs nvcc"]
fn a_debug_build_is_checked_too_and_gives_the_line() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/footprints.cu");
    let text = std::fs::read_to_string(source).unwrap();
    let line = 1 + text.lines().position(|line| line.contains("y[i] = x[i];")).unwrap();
    for flag in ["-G", "-lineinfo"] {
        let mut nvcc = std::process::Command::new(support::tool("NVCC_NEWEST"));
        let ptx = nvcc.args(["-ptx", "-arch=sm_100", flag, source, "-o", "-"]).output().unwrap();
        let image = Image::parse(&ptx.stdout).unwrap();
        assert_data_may_prevent_an_access(&image);
        strided(&image, 1_000_003).unwrap();
        let expected = format!("element 1000002 at {source}:{line}, but the length is 1000002");
        assert_found(strided(&image, 1_000_002), &expected);
    }
}

#[test]
#[ignore = "needs nvcc"]
fn a_cubin_is_checked_only_by_the_ptx_that_it_was_compiled_from() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/saxpy.cu");
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("saxpy.fatbin");
    let mut nvcc = std::process::Command::new(support::tool("NVCC"));
    let codes = ["75,code=[sm_80,compute_75]", "80,code=sm_90", "90,code=compute_90"];
    nvcc.args(codes.map(|it| format!("-gencode=arch=compute_{it}")));
    assert!(nvcc.args(["-fatbin", source, "-o"]).arg(&file).status().unwrap().success());
    let image = Image::parse(&std::fs::read(file).unwrap()).unwrap();
    let unchecked = image.signatures().iter().filter(|it| !it.__behaviour().1.is_empty());
    assert_eq!(Vec::from_iter(unchecked.map(|it| it.arch().to_string())), ["sm_90"]);
}
