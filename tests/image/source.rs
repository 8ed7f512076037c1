//! `Image::with_signatures`. The kernels are in `fixtures/members.cu`.

use std::sync::LazyLock;

use half::{bf16, f16};
use kernel_args::{In, InOut, TensorMap};

use crate::*;

include!("fixtures/members.signatures");

pub static SOURCE: LazyLock<Image> =
    LazyLock::new(|| image("members.ptx").with_signatures(signatures::ALL).unwrap());

#[derive(KernelArgs)]
struct Affine<'a, T> {
    n: usize,
    x: In<'a, T>,
    y: InOut<'a, T>,
    scale: f32,
}

#[test]
fn an_extern_c_kernel_gets_the_sources_types() {
    image("members.ptx").check::<Affine<bf16>>("affine").unwrap();
    SOURCE.check::<Affine<f16>>("affine").unwrap();
    let expected = "\
`Affine` does not match kernel `affine` (compute_80)

     field             Rust                               kernel
  0  n: usize          8 bytes at 0, u64                  8 bytes at 0, uint64_t n
  1  x: In<'a, T>      8 bytes at 8, a pointer to bf16    8 bytes at 8, const __half* x    <- first difference
  2  y: InOut<'a, T>   8 bytes at 16, a pointer to bf16   8 bytes at 16, __half* y
  3  scale: f32        4 bytes at 24                      4 bytes at 24, float scale

field `x` is `In<'a, T>` (a pointer to `bf16`), but the kernel's parameter `x` is `const __half*`";
    assert_eq!(SOURCE.check::<Affine<bf16>>("affine").unwrap_err().to_string(), expected);
}

#[test]
fn an_extern_c_kernel_gets_the_sources_names_and_constness() {
    #[derive(KernelArgs)]
    struct Swapped {
        n: usize,
        y: DeviceAddr<f16>,
        x: DeviceAddr<f16>,
        scale: f32,
    }
    mismatch(SOURCE.check::<Swapped>("affine"), "the kernel's `y` is at position 2");
    let both_inputs = check!(SOURCE, "affine", usize, In<'static, f16>, In<'static, f16>, f32);
    mismatch(both_inputs, "the kernel may write there");
}

#[test]
fn each_overload_gets_its_own_signature() {
    #[derive(KernelArgs)]
    struct Fill<T> {
        value: DeviceAddr<T>,
        out: T,
    }
    mismatch(SOURCE.check::<Fill<f32>>("fill(float*, float)"), "`value` is at position 1");
    mismatch(SOURCE.check::<Fill<i32>>("fill(int*, int)"), "`value` is at position 1");
}

#[test]
fn a_kernel_that_is_called_all_leaves_that_name_to_the_list() {
    assert_eq!(signatures::ALL_.name(), "all");
    assert_eq!(signatures::ALL.len(), SOURCE.signatures().len());
}

#[test]
fn signatures_serve_other_architectures_and_toolkits() {
    for (sm, align) in [(80, 64), (90, 64), (90, 128), (100, 128)] {
        let entry = format!(".entry tiled(.param .u32 n, .param .align {align} .b8 m[128]) {{}}");
        let image = Image::parse(format!(".version 8.0 .target sm_{sm} {entry}").as_bytes());
        let image = image.unwrap().with_signatures(signatures::ALL).unwrap();
        check!(image, "tiled", i32, TensorMap<'static>).unwrap();
        mismatch(check!(image, "tiled", u32, TensorMap<'static>), "`n` is `int32_t`");
    }
}

#[test]
fn a_kernel_that_only_one_side_has_is_left_alone() {
    let image = module(".entry all(.param .u32 n) {} .entry _ZN2ns4viewEj(.param .u32 n) {}");
    check!(image.unwrap().with_signatures(signatures::ALL).unwrap(), "ns::view", u32).unwrap();
}

#[track_caller]
fn stale(body: &str, expected: &str) {
    let outcome = module(body).unwrap().with_signatures(signatures::ALL);
    let error = refused(outcome, ErrorKind::Mismatch, expected);
    assert!(error.to_string().contains("is stale"), "{error}");
}

#[test]
fn signatures_that_contradict_the_image_are_stale() {
    stale(".entry all() {}", "`all` is stale: the number of parameters is 1 there, but 0 in");
    stale(
        ".entry all(.param .u64 n) {}",
        "parameter `n` is (`int32_t`, 4 bytes at 0, aligned to 4)",
    );
    stale(".entry all(.param .f32 n) {}", "but (`float`, 4 bytes at 0, aligned to 4) in the image");
    stale(".entry shape(.param .align 4 .b8 s[16]) {}", "parameter `shape`");
    stale(".entry nested(.param .align 32 .b8 p[24]) {}", "aligned to 32");
    stale(".entry tiled(.param .u32 n, .param .align 8 .b8 m[128]) {}", "128 bytes at 8");
    let affine = |n, scale| {
        format!(".entry affine(.param {n} n, .param .u64 x, .param .u64 y, .param {scale} s) {{}}")
    };
    stale(&affine(".u64 .ptr", ".f32"), "parameter `n`");
    stale(&affine(".u64", ".u32"), "parameter `scale`");
}

#[test]
fn signatures_are_stale_if_a_mangled_name_has_changed() {
    stale(
        ".entry all(.param .u32 n) {} .entry _Z4fillPdd(.param .u64 p, .param .f64 x) {}",
        "the image has `fill(double*, double)` in its place",
    );
}

#[test]
fn signatures_of_another_file_are_stale() {
    stale(".entry other() {}", "neither it nor any other kernel");
}
