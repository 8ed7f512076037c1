//! What sizes and PTX catch, and how it is shown.

use crate::*;

type Floats = DeviceAddr<f32>;

fn saxpy(file: &[u8]) -> Image {
    Image::parse(file).unwrap()
}

#[test]
fn a_mismatch_shows_both_sides_and_names_the_field() {
    #[derive(KernelArgs)]
    struct Saxpy {
        n: i32,
        a: f64,
        x: DeviceAddr<f32>,
        y: DeviceAddr<f32>,
    }
    let error = saxpy(support::prebuilt!("saxpy.sm_90.cubin")).check::<Saxpy>("saxpy").unwrap_err();
    let expected = "\
`Saxpy` does not match kernel `saxpy` (sm_90)

     field                Rust            kernel
  0  n: i32               4 bytes at 0    4 bytes at 0
  1  a: f64               8 bytes at 8    4 bytes at 4     <- first difference
  2  x: DeviceAddr<f32>   8 bytes at 16   8 bytes at 8
  3  y: DeviceAddr<f32>   8 bytes at 24   8 bytes at 16

field `a` is 8 bytes, but the kernel's parameter 1 is 4 bytes";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn an_f64_for_a_last_float_is_refused_by_every_source() {
    #[derive(KernelArgs)]
    struct Fill {
        p: Floats,
        x: f64,
    }
    for file in PLAIN {
        mismatch(
            image(file).check::<Fill>("fill"),
            "`x` is 8 bytes, but the kernel's parameter 1 is 4",
        );
    }
}

#[test]
fn too_few_and_too_many_fields_give_both_counts() {
    let image = image("cuda13.cubin");
    let few = "has 3 fields, but the kernel has 4 parameters; parameter 3 has no field";
    mismatch(check!(image, "pair", Floats, i16, Floats), few);
    let many = "has 5 fields, but the kernel has 4 parameters; field `4` has no parameter";
    mismatch(check!(image, "pair", Floats, i16, Floats, i16, i16), many);
    mismatch(check!(image, "none", u8), "1 field, but the kernel has 0 parameters");
}

#[test]
fn a_pointer_swapped_with_an_integer_is_refused_by_size() {
    mismatch(check!(image("cuda13.cubin"), "pair", i16, Floats, Floats, i16), "`0` is 2 bytes");
}

#[test]
fn an_integer_for_a_float_passes_a_cubin_but_not_ptx() {
    check!(saxpy(support::prebuilt!("saxpy.sm_90.cubin")), "saxpy", f32, i32, Floats, Floats)
        .unwrap();
    for file in [support::prebuilt!("saxpy.ptx"), support::prebuilt!("saxpy.fatbin")] {
        mismatch(check!(saxpy(file), "saxpy", i32, i32, Floats, Floats), "parameter 1 is `float`");
        mismatch(check!(saxpy(file), "saxpy", f32, f32, Floats, Floats), "is `integer`");
    }
}

#[test]
fn an_integer_for_a_pointer_is_refused_where_a_cubin_flags_pointers() {
    mismatch(check!(image("cuda13-zstd.fatbin"), "fill", u64, f32), "(sm_100)");
}

#[test]
fn a_long_list_is_shown_around_the_difference() {
    let params = vec![".param .u8 p"; 1000].join(",");
    let image = module(&format!(".entry k({params}) {{}}")).unwrap();
    let error = refused(check!(image, "k", u8), ErrorKind::Mismatch, "1000 parameters");
    assert!(error.to_string().lines().count() < 40, "{error}");
}
