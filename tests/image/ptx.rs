//! PTX as other compilers, editors and people write it.

use crate::*;

#[test]
fn ptx_reads_the_same_however_it_was_saved() {
    let text = String::from_utf8(fixture("cuda13.ptx")).unwrap();
    let variants = [
        text.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{text}").into_bytes(),
        format!("{text}\0").into_bytes(),
        format!("\u{feff}\n\n{text}\0\0\0").into_bytes(),
        text.replace(".param", "/* .entry x() { */ .param // ) }\n").into_bytes(),
        text.replace("ret;", "{ ret; } // }\n /* } */ .pragma \"}\";").into_bytes(),
        [b"// caf\xe9\n", text.as_bytes()].concat(),
        format!("{text}\n.file 1 \"C:\\{{a}} // b\\\"\n.section .debug_str {{ .b8 0 }}")
            .into_bytes(),
    ];
    for bytes in variants {
        let read = Image::parse(&bytes).unwrap();
        assert_eq!(read.signatures(), image("cuda13.ptx").signatures(), "{}", bytes.escape_ascii());
    }
}

#[test]
fn a_ptr_attribute_marks_a_pointer_and_does_not_move_it() {
    for attribute in [".ptr", ".ptr .align 1", ".ptr .global .align 64", ".ptr.shared.align 32"] {
        let image =
            module(&format!(".entry k(.param .u8 a, .param .u64 {attribute} p) {{}}")).unwrap();
        assert_eq!(rows(&image, "k"), ["compute_80 16 0:1,8:8"]);
        check!(image, "k", u8, DeviceAddr<f32>).unwrap();
        mismatch(check!(image, "k", u8, u64), "is `pointer`");
    }
}

#[test]
fn only_defined_entries_are_kernels() {
    let image = module(
        ".extern .func (.param .b32 r) vprintf(.param .b64 a);
         .global .align 4 .b8 table[2] = {1, 2};
         .func helper(.param .b32 a) { ret; }
         .extern .entry elsewhere(.param .u32 a);
         .weak .entry bare { ret; }
         .entry tuned(.param .s32 n) .maxntid 256, 1, 1 .pragma \"nounroll\"; { ret; }",
    );
    let image = image.unwrap();
    let found: Vec<_> = image.signatures().iter().map(|s| (s.symbol(), s.size())).collect();
    assert_eq!(found, [("bare", 0), ("tuned", 4)]);
}

#[test]
fn untyped_bits_match_floats_and_integers() {
    let image = module(".entry k(.param .b32 a, .param .b64 b) {}").unwrap();
    check!(image, "k", f32, i64).unwrap();
    check!(image, "k", u32, f64).unwrap();
}

#[test]
fn a_parameter_of_unknown_form_hides_only_its_own_kernel() {
    let image = module(".entry odd(.param .texref t) {} .entry k(.param .u32 n) {}").unwrap();
    refused(image.find("odd"), ErrorKind::Unverifiable, "`odd` (compute_80): parameter 0");
    check!(image, "k", u32).unwrap();
}

#[test]
fn text_after_a_nul_is_refused() {
    refused(module("\0.entry k() {}"), ErrorKind::InvalidImage, "NUL at byte 44");
}

#[test]
fn an_alignment_after_the_type_does_not_move_a_parameter() {
    let image = module(".entry k(.param .u8 z, .param .b8 .align 8 a[12], .param .u32 n) {}");
    assert_eq!(rows(&image.unwrap(), "k"), ["compute_80 20 0:1,1:12,16:4"]);
}

#[test]
fn a_pointer_to_a_texture_a_surface_or_a_sampler_is_a_handle() {
    for kind in ["texref", "surfref", "samplerref"] {
        let image = module(&format!(".entry k(.param .u64 .ptr .{kind} h, .param .u32 n) {{}}"));
        let image = image.unwrap();
        assert_eq!(rows(&image, "k"), ["compute_80 12 0:8,8:4"]);
        check!(image, "k", kernel_args::types::SurfaceObject, u32).unwrap();
    }
}

#[test]
fn only_eight_bytes_may_be_a_pointer() {
    let image = module(".entry k(.param .u32 n, .param .u64 p) {}").unwrap();
    let names: Vec<_> = image.signatures()[0].params().iter().flat_map(|p| p.type_name()).collect();
    assert_eq!(names, ["integer", "integer or pointer"]);
}

#[test]
fn numbas_kernels_go_by_their_names_and_take_pointers() {
    let kernel = |types: &str| {
        let params = ".param .u64 x, .param .f32 a, .param .u32 n";
        module(&format!(".entry _ZN8__main__5scaleB2v1B4cw51E{types}fi({params}) {{}}")).unwrap()
    };
    let image = kernel("10float32_2a");
    for name in ["scale", "__main__::scale", &image.signatures()[0].declaration()] {
        check!(image, name, kernel_args::InOut<'static, f32>, f32, i32).unwrap();
    }
    check!(image, "scale", kernel_args::In<'static, f32>, f32, i32).unwrap();
    mismatch(check!(image, "scale", DeviceAddr<f64>, f32, i32), "is `float*`");
    mismatch(check!(image, "scale", u64, f32, i32), "is `float*`");
    mismatch(check!(image, "scale", DeviceAddr<f32>, f32, u32), "is `int32_t`");
    for other in ["12complex64_2a", "6RecordILi7EE"] {
        check!(kernel(other), "scale", DeviceAddr<[f32; 2]>, f32, i32).unwrap();
    }
}

#[test]
fn too_few_fields_for_a_triton_kernel_mention_its_scratch_pointers() {
    let kernel = |directive: &str| {
        let pointer = ".param .u64 .ptr .global .align 1";
        let params = format!("{pointer} x, .param .u32 n, {pointer} g, {pointer} p");
        module(&format!(".entry k({params}) {directive} {{}}")).unwrap()
    };
    let (triton, plain) = (kernel(".reqntid 128"), kernel(""));
    mismatch(check!(triton, "k", DeviceAddr, u32), "Triton made this kernel: it appends hidden");
    mismatch(check!(triton, "k", DeviceAddr, u32, DeviceAddr), "Triton");
    check!(triton, "k", DeviceAddr, u32, DeviceAddr, DeviceAddr).unwrap();
    for outcome in [check!(plain, "k", DeviceAddr, u32), check!(triton, "k", DeviceAddr)] {
        assert!(!outcome.unwrap_err().to_string().contains("Triton"));
    }
}
