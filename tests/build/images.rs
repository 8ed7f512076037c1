//! Bindings from an image that exists already, which need no nvcc.

use support::prebuilt;

use crate::project::{Project, assert_has, assert_refused, fail, succeed};

#[test]
fn each_kind_of_image_binds_as_far_as_it_can() {
    let project = Project::new("images");
    let files = [
        project.write("cubin.cubin", prebuilt!("saxpy.sm_90.cubin")),
        project.write("ptx.ptx", prebuilt!("saxpy.ptx")),
        project.write("echo.fatbin", prebuilt!("echo.fatbin")),
        project.write("echo_cubin.cubin", prebuilt!("echo.sm_90.cubin")),
        project.write("mangled.ptx", MANGLED),
    ];
    // Code to check in has no image, and signatures only where it needs them.
    project.write("src/checked_in.rs", project.build().file(&files[2]).bindings().unwrap());
    project.build().nvcc("no/such/nvcc").files(files).compile().unwrap();
    project.prove(
        &["cubin.cubin", "ptx.ptx", "echo.fatbin", "echo_cubin.cubin", "mangled.ptx"],
        "mod checked_in;",
    );

    assert_has(
        &project.read("src/cubin.rs"),
        &[
            "An image records no parameter names",
            "Unknown: its type and alignment",
            "arg1: types::Opaque<4, 4>, arg2: types::Opaque<8, 8>",
        ],
    );
    assert_has(&project.read("src/ptx.rs"), &["Unknown: its sign", "arg0: u32, arg1: f32,"]);
    assert_has(
        &project.read("src/mangled.rs"),
        &[
            "struct ScaleFloat<'a> { arg0: In<'a, f32>, arg1: InOut<'a, u8>, arg2: types::Float4, }",
            "Unknown: the layout of what it points to.",
        ],
    );
}

#[test]
fn signatures_alone_can_be_checked_in() {
    let project = Project::new("signatures-alone");
    let file = project.write("saxpy.ptx", prebuilt!("saxpy.ptx"));
    let code = project.build().file(file).signatures_only(true).bindings().unwrap();
    assert!(code.contains("mod signatures") && code.contains("const SAXPY"), "{code}");
    assert!(!code.contains("struct Saxpy"), "{code}");
}

#[test]
fn a_build_finds_a_kernel_by_every_name_that_an_image_does() {
    let project = Project::new("one-matcher");
    let ptx = ".version 8.0 .target sm_80 .entry _ZN1a2ns4fillEPi(.param .u64 p) {} \
               .entry _ZN1a2ns4fillEPf(.param .u64 p) {}";
    let image = kernel_args::Image::parse(ptx.as_bytes()).unwrap();
    let file = project.write("k.ptx", ptx);
    for name in ["fill(int*)", "ns::fill(int *)", "::a::ns::fill(int*)", "_ZN1a2ns4fillEPi"] {
        assert_eq!(image.find(name).unwrap()[0].symbol(), "_ZN1a2ns4fillEPi");
        let code = project.build().file(&file).kernel(name).bindings().unwrap();
        assert!(code.contains("fillEPi") && !code.contains("fillEPf"), "{name}:\n{code}");
    }
    assert_refused(project.build().file(&file).kernel("s::fill(int*)"), &["no kernel is named"]);
}

/// The check compares the name of each Rust type's C type with the one in the symbol.
#[test]
#[cfg(target_os = "linux")]
fn each_of_cudas_types_has_the_rust_type_of_its_name() {
    let project = Project::new("cuda-types");
    let entries = kernel_args::__build::CUDA_TYPES
        .iter()
        .map(|ty| format!(".entry _Z1kP{}{}(.param .u64 p) {{}}\n", ty.name.len(), ty.name));
    let ptx = format!(".version 8.0 .target sm_80 {}", entries.collect::<String>());
    project.build().file(project.write("k.ptx", ptx)).compile().unwrap();
    project.prove(&["k.ptx"], "");
    assert_has(&project.read("src/k.rs"), &["InOut<'a, types::ULongLong4_32a>"]);
}

/// `scale<float>(const float*, Point*, float4)`
const MANGLED: &str = ".version 8.0\n.target sm_80\n.entry _Z5scaleIfEvPKT_P5Point6float4(
    .param .u64 a, .param .u64 b, .param .align 16 .b8 c[16]) { ret; }";

#[test]
fn a_hand_written_struct_is_held_against_an_image_at_compile_time() {
    let project = Project::new("held");
    project
        .build()
        .file(project.write("saxpy.ptx", prebuilt!("saxpy.ptx")))
        .signatures_only(true)
        .compile()
        .unwrap();
    project.manifest(false);
    let main = "
        use kernel_args::{DeviceAddr, KernelArgs, assert_signature};
        mod saxpy;
        #[derive(KernelArgs)]
        pub struct Mine { n: i32, a: f32, x: DeviceAddr<f32>, y: DeviceAddr<f32> }
        assert_signature!(Mine, saxpy::signatures::SAXPY);
        fn main() {}";
    project.write("src/main.rs", main);
    succeed(&mut project.cargo("build"));
    project.write("src/main.rs", main.replace("a: f32", "a: i32"));
    assert_has(
        &fail(&mut project.cargo("build")),
        &["field `a` is `i32`, but the kernel's parameter 1 is `float`"],
    );
}

#[test]
fn a_half_type_without_its_feature_says_what_to_turn_on() {
    let project = Project::new("feature");
    let ptx = ".version 8.0\n.target sm_80\n.entry _Z1k6__half(.param .align 2 .b8 a[2]) { ret; }";
    project.build().file(project.write("k.ptx", ptx)).compile().unwrap();
    project.manifest(false);
    project.write("src/main.rs", "mod k; fn main() {}");
    assert_has(
        &fail(&mut project.cargo("build")),
        &["turn on the `half` feature of `kernel-args`"],
    );
}

#[test]
fn a_file_name_stays_text_in_the_module() {
    let project = Project::new("file-name");
    let file = project.write("a`b \u{202e}{c}.ptx", prebuilt!("saxpy.ptx"));
    project.build().file(file).compile().unwrap();
    let module = project.read("src/a`b \u{202e}{c}.rs");
    assert!(module.is_ascii());
    assert_has(&module, &[r#"include_bytes!("a`b \u{202e}{c}.ptx")"#]);
}

#[test]
fn a_cut_or_empty_image_is_refused_by_name() {
    let project = Project::new("cut");
    let cut = project.write("cut.fatbin", &prebuilt!("saxpy.fatbin")[..100]);
    assert_refused(project.build().file(cut), &["cut.fatbin: "]);
    let empty = project.write("empty.ptx", ".version 8.0\n.target sm_80\n");
    assert_refused(project.build().file(empty), &["empty.ptx: it has no kernels"]);
}

#[test]
fn a_file_is_known_by_its_content() {
    let project = Project::new("content");
    let cubin = project.write("Kernels.Bin", prebuilt!("saxpy.sm_90.cubin"));
    let fatbin = project.write("other.ptx", prebuilt!("saxpy.fatbin"));
    project.build().files([cubin, fatbin]).compile().unwrap();
    assert_has(&project.read("src/Kernels.rs"), &["include_bytes!(\"Kernels.cubin\")"]);
    assert_has(&project.read("src/other.rs"), &["include_bytes!(\"other.fatbin\")"]);
    let host = project.write("host.cu", include_bytes!("../image/fixtures/host.o"));
    assert_refused(project.build().file(host), &["host.cu is a host file"]);

    for text in ["\u{feff}// k", "// k"] {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let file =
                project.write("wide.cu", Vec::from_iter(text.encode_utf16().flat_map(order)));
            assert_refused(project.build().file(file), &["wide.cu: it is text in UTF-16"]);
        }
    }
}
