//! The arguments that only get their bytes at a launch.

use kernel_args::{In, InOut, KernelStruct, Out, Scratch, TensorMap};

use crate::*;

type Input<T> = In<'static, T>;
type Output<T> = Out<'static, T>;

#[test]
fn an_input_needs_a_const_pointer_and_an_output_a_plain_one() {
    let image = image("typed.fatbin");
    check!(image, "scale<float>", Output<f32>, Input<f32>, f32).unwrap();
    check!(image, "scale<float>", InOut<'static, f32>, Option<Input<f32>>, f32).unwrap();
    check!(image, "scale<float>", Scratch<f32>, Scratch<f32>, f32).unwrap();
    mismatch(check!(image, "scale<float>", Input<f32>, Input<f32>, f32), "may write there");
    mismatch(check!(image, "scale<float>", Output<f32>, Output<f32>, f32), "only reads there");
    mismatch(check!(image, "loose", Input<u8>, Input<u8>, Output<u8>, u64, u64), "is `void*`");
}

#[test]
fn an_input_that_is_marked_read_only_fits_a_plain_pointer_of_its_element() {
    #[derive(KernelArgs)]
    struct Reads(#[kernel_args(read_only)] Option<Input<f32>>);
    let image = image("typed.fatbin");
    image.check::<Reads>("fill(float*)").unwrap();
    mismatch(image.check::<Reads>("fill(int*)"), "is `int32_t*`");
}

#[test]
fn a_typedef_that_may_hide_a_const_takes_either() {
    let image = image("typed.fatbin");
    check!(image, "dependent", i32, Input<f32>, Input<i16>).unwrap();
    check!(image, "dependent", i32, Output<f32>, Input<i16>).unwrap();
}

#[test]
fn a_buffer_of_the_wrong_element_is_caught_only_by_a_mangled_name() {
    mismatch(check!(image("typed.fatbin"), "fill(float*)", Output<f64>), "is `float*`");
    check!(image("cuda13-zstd.fatbin"), "fill", Output<f64>, f32).unwrap();
}

#[test]
fn a_buffer_is_no_integer() {
    let result =
        check!(image("typed.fatbin"), "loose", Output<u8>, Input<u8>, Output<u8>, Input<u8>, u64);
    mismatch(result, "parameter 3 is `uint64_t`");
}

#[test]
fn a_tensor_map_matches_both_toolkits() {
    for file in PLAIN {
        check!(image(file), "tma", i32, TensorMap<'static>, i32).unwrap();
    }
}

#[test]
fn a_tensor_map_in_a_struct_matches_only_cuda_13() {
    #[derive(KernelStruct)]
    struct HoldsMap(i32, TensorMap<'static>);
    for file in PLAIN {
        let result = check!(image(file), "holds_map", HoldsMap);
        if file.starts_with("cuda12") {
            mismatch(result, "is 256 bytes, but the kernel's parameter 0 is 192 bytes");
        } else {
            result.unwrap();
        }
    }
}

#[test]
fn pack_refuses_a_field_that_has_no_address_yet() {
    #[derive(KernelArgs)]
    struct Fill<'a> {
        p: Out<'a, f32>,
        x: f32,
    }
    let (image, mut values) = (image("cuda13.cubin"), vec![0.0; 4]);
    let packed = image.find("fill").unwrap()[0].pack(&Fill { p: (&mut values).into(), x: 1.0 });
    refused(packed, ErrorKind::InvalidValue, "`p: Out<");
}
