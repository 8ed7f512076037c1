//! The types in a mangled name. The kernels are in `fixtures/typed.cu`.

use std::ffi::c_void;
use std::sync::LazyLock;

use half::f16;
use kernel_args::types::{Float4, Int4, Opaque, TextureObject};
use kernel_args::{DeviceAddr as P, KernelEnum, KernelStruct};

use crate::*;

static TYPED: LazyLock<Image> = LazyLock::new(|| image("typed.fatbin"));

#[derive(Clone, Copy, KernelStruct)]
#[repr(C)]
struct Particle {
    x: f32,
    y: f32,
}

#[derive(Clone, Copy, KernelEnum)]
#[repr(i32)]
enum Mode {
    Add,
}

fn type_names(kernel: &str) -> String {
    let params = TYPED.find(kernel).unwrap()[0].params().iter();
    params.map(|param| param.type_name().unwrap_or("?".into())).collect::<Vec<_>>().join(", ")
}

#[test]
fn substitutions_template_parameters_and_packs_are_resolved() {
    let repeats = "user type, user type*, const int32_t*, float*, const int32_t*, user type*, \
                   float**, const float*";
    assert_eq!(type_names("repeats"), repeats);
    assert_eq!(type_names("scale<double>"), "double*, const double*, double");
    assert_eq!(type_names("pack<>"), "int32_t");
    assert_eq!(type_names("pack<float, int const*>"), "int32_t, float, const int32_t*");
    assert_eq!(type_names("pattern"), "const float*, const int32_t*");
    assert_eq!(type_names("each"), "?, float*, const float*");
    assert_eq!(type_names("reference"), "const float*, int32_t*");
}

#[test]
fn what_a_name_does_not_spell_out_proves_nothing() {
    assert_eq!(type_names("dependent"), "?, pointer, const int16_t*");
    check!(TYPED, "dependent", i32, P<f32>, P<i16>).unwrap();
    assert_eq!(type_names("expression"), "float, ?, ?");
    check!(TYPED, "expression", f32, Opaque<8, 4>, f32).unwrap();
}

#[test]
fn a_name_that_contradicts_the_parameters_is_not_believed() {
    let image = module(".entry _Z1kfd(.param .b32 a, .param .b32 b) {}").unwrap();
    check!(image, "k", i32, i32).unwrap();
}

#[test]
fn scalars_are_compared_by_class_and_sign() {
    check!(TYPED, "scalars", bool, i8, u16, i32, usize, Mode, f32).unwrap();
    check!(TYPED, "scalars", bool, u8, u16, Mode, u64, u32, Opaque<4, 4>).unwrap();
    mismatch(check!(TYPED, "scalars", u8, i8, u16, i32, usize, Mode, f32), "is `bool`");
    mismatch(check!(TYPED, "scalars", bool, bool, u16, i32, usize, Mode, f32), "is `char`");
    mismatch(check!(TYPED, "scalars", bool, i8, i16, i32, usize, Mode, f32), "is `uint16_t`");
    mismatch(check!(TYPED, "scalars", bool, i8, f16, i32, usize, Mode, f32), "is `uint16_t`");
    mismatch(check!(TYPED, "scalars", bool, i8, u16, f32, usize, Mode, f32), "is `int32_t`");
    mismatch(check!(TYPED, "scalars", bool, i8, u16, i32, usize, f32, f32), "is `user type`");
    mismatch(check!(TYPED, "scalars", bool, i8, u16, i32, usize, Mode, i32), "is `float`");
}

#[test]
fn pointees_are_compared() {
    check!(TYPED, "scale<float>", P<f32>, P<f32>, f32).unwrap();
    check!(TYPED, "scale<float>", P<c_void>, P<[f32; 4]>, f32).unwrap();
    mismatch(check!(TYPED, "scale<float>", P<f32>, P<f64>, f32), "is `const float*`");
    mismatch(check!(TYPED, "fill(int*)", P<u32>), "is `int32_t*`");
    mismatch(check!(TYPED, "fill(int*)", P<i64>), "is `int32_t*`");
    mismatch(check!(TYPED, "fill(int*)", u64), "is `int32_t*`");
}

#[test]
fn void_char_and_handles_take_what_c_would() {
    check!(TYPED, "loose", P<f32>, P<Particle>, P<u8>, P<f32>, TextureObject).unwrap();
    check!(TYPED, "loose", P<c_void>, P<c_void>, P<i8>, u64, u64).unwrap();
    mismatch(check!(TYPED, "loose", P<u8>, P<u8>, P<i32>, u64, u64), "is `char*`");
}

#[test]
fn cuda_structs_are_compared_by_name() {
    check!(TYPED, "structs", Particle, P<Particle>, Float4, P<f16>).unwrap();
    mismatch(check!(TYPED, "structs", Particle, P<Particle>, Int4, P<f16>), "is `float4`");
    mismatch(
        check!(TYPED, "structs", Particle, P<Particle>, Float4, P<half::bf16>),
        "`const __half*`",
    );
    mismatch(check!(TYPED, "structs", P<Particle>, Particle, Float4, P<f16>), "is `user type`");
}

#[test]
fn pointers_to_pointers_arrays_and_functions_are_followed() {
    check!(TYPED, "indirect", P<P<f32>>, P<[f32; 4]>, P<bool>, P<c_void>).unwrap();
    check!(TYPED, "indirect", P<u64>, P<f32>, P<u8>, u64).unwrap();
    mismatch(check!(TYPED, "indirect", P<P<i32>>, P<f32>, P<u8>, u64), "is `float**`");
    mismatch(check!(TYPED, "indirect", P<f32>, P<f32>, P<u8>, u64), "is `float**`");
}
