//! The bytes that a kernel gets from a builder.

use cudarc::nvrtc::Ptx;
use support::prebuilt;

use crate::*;

const ONE: Launch = Launch::new([1], [1]);

#[test]
#[ignore = "needs a GPU"]
fn an_over_aligned_parameter_arrives_wherever_the_image_has_it() {
    let rig = Rig::new();
    let (on, sent) = (&rig.stream, words(32, 5));
    let buffer = rig.zeros::<f32>(on, 4).unwrap();
    let bytes: [u8; 128] = std::array::from_fn(|i| sent[i / 4].to_ne_bytes()[i % 4]);
    for image in
        [prebuilt!("tma.cuda12.cubin") as &[u8], prebuilt!("tma.fatbin"), prebuilt!("tma.ptx")]
    {
        let echo = rig.load(image).unwrap().function("echo_map").unwrap();
        for as_map in [false, true] {
            let (mut builder, mut out) = (echo.builder(on), [0u32; 34]);
            builder.arg(&7u32);
            match as_map {
                true => builder.arg(TensorMap::from_raw(&buffer, bytes).unwrap()),
                false => builder.arg(&bytes),
            };
            unsafe { builder.arg(&9u32).arg(Out::from(&mut out)).launch(ONE) }.unwrap();
            assert_same(&out, &[&sent[..], &[7, 9]].concat());
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_function_from_cudarc_gets_the_drivers_offsets() {
    let rig = Rig::new();
    let module = rig.context().load_module(Ptx::from_binary(prebuilt!("tma.fatbin").to_vec()));
    let echo = rig.function(&module.unwrap().load_function("echo_map").unwrap()).unwrap();
    let (mut builder, out) = (echo.builder(&rig.stream), rig.stream.alloc_zeros(34).unwrap());
    builder.arg(&7u32).arg(&[5u32; 32]).arg(&9u32);
    assert_refused(unsafe { builder.launch(ONE) }, ErrorKind::Mismatch, &["has 3 arguments"]);
    unsafe { builder.arg(&out).launch_cooperative(ONE) }.unwrap();
    assert_same(&read_slice(&rig.stream, &out), &[&[5; 32][..], &[7, 9]].concat());
}
