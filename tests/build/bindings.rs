//! Bindings from source compile, are clean, and match the image that nvcc built.

use std::path::Path;

use kernel_args_build::Build;

use crate::project::{Project, ROOT, assert_has};

fn build(project: &Project, nvcc: &str, files: &[&str]) -> Build {
    let mut build = project.build();
    build.files(files.iter().map(|file| Path::new(ROOT).join("tests").join(file)));
    build
        .nvcc(support::tool(nvcc))
        .archs(["sm_80", "sm_90", "compute_90"])
        .flag("--extended-lambda");
    build
}

fn names_and_types(project: &Project, nvcc: &str) {
    build(project, nvcc, &["build/sources/names.cu", "build/sources/types.cu"]).compile().unwrap();
    let values = "
        const _: types::Flags = types::Flags(types::Flags::Read.0 | 64);
        const _: fn(types::Flags, types::Flags) -> types::Flags = |a, b| a | b;";
    project.prove(&["names.fatbin", "types.fatbin"], values);
    assert_has(&project.read("src/names.rs"), NAMES);
    assert_has(&project.read("src/types.rs"), TYPES);
}

const NAMES: &[&str] = &[
    "/// __global__ void saxpy(int n, float a, const float *x, float *y)",
    "struct Saxpy<'a> { n: i32, a: f32, x: In<'a, f32>, y: InOut<'a, f32>, }",
    "Saxpy, size = 24, offsets = { n: 0, a: 4, x: 8, y: 16 }",
    "saxpy: Kernel<Saxpy<'static>>",
    "struct NoParams {}",
    "struct MatMul317a05 { N: i32, n: i32, rowStride: usize, }",
    "struct MatMul861386 { n: i32, }",
    "struct FirstStep { p: FirstPoint, }",
    "struct SecondPoint { x: f64, }",
    "struct Inside<'a> { p: In<'a, FirstPoint>, }",
    "struct Anonymous { h: Hidden, }",
    "struct Internal { c: i8, }",
    "struct FillIntPtrInt<'a> { out: InOut<'a, i32>, value: i32, }",
    "struct ScaleFloat4<'a> { data: InOut<'a, f32>, factor: f32, }",
    "struct ScaleDoubleNeg1<'a>",
    "struct PackIntFloat { rest0: i32, rest1: f32, }",
    "struct Match { r#type: i32, self__: i32, self_: i32, r#gen: i32, __: i32, crate_: OptionType, }",
    "{ arg0_: i32, arg1: f32, arg0: i32, }",
    "struct Params { p: ParamsType, }",
    "struct Maps<'a> { unused: TensorMap<'a>, used: TensorMap<'a>, out: InOut<'a, DeviceAddr>, }",
    "struct Lambda1 { captured: i32, }",
];

const TYPES: &[&str] = &[
    "struct Mode(i8);",
    "const Back: Self = Self(-1);",
    "const High: Self = Self(2147483648);",
    "const Max: Self = Self(18446744073709551615);",
    "modes: InOut<'a, Mode>, bytes: InOut<'a, u8>",
    "view: View<'a>, many: In<'a, ViewRaw>, list: InOut<'a, NodeRaw>, handle: DeviceAddr,",
    "struct View<'a> { data: In<'a, f32>, rows: [InOut<'a, f32>; 2], len: i32, }",
    "struct NodeRaw { next: DeviceAddr<NodeRaw>, view: ViewRaw, }",
    "r#in: In<'a, u8>, out: InOut<'a, u8>, table: In<'a, DeviceAddr<f32>>, rows: In<'a, [f32; 4]>",
    "/// `const float (*rows)[4]`",
    "Inner, size = 16, align = 16, offsets = { x: 0 }",
    "Anonymous, size = 24, align = 8, offsets = { c: 0, anonymous: 4, a: 8, b: 10, named: 16 }",
    "struct Extends { d: f64, i0: i32, padding0: [u8; 4], i1: i32, }",
    "`Word`, as opaque bytes: it is a union.",
    "type Word = types::Opaque<4, 4>;",
    "`Bits`, as opaque bytes: it has bit-fields.",
    "`ReusesTail`, as opaque bytes: it reuses the tail padding of a base.",
    "type ReusesTail = types::Opaque<16, 8>;",
    "type PackedVector = types::Opaque<9, 1>;",
    "struct PackedPointer { c: i8, p: DeviceAddr<f32>, }",
    "address: DeviceAddr, distance: isize",
    "h: F16, h2: In<'a, Half2>, b: InOut<'a, Bf16>",
    "hopper_only: Option<Kernel<HopperOnly<'static>>>",
];

mod nvcc {
    use super::*;

    #[test]
    #[ignore = "needs nvcc"]
    fn awkward_names_and_types_bind() {
        names_and_types(&Project::new("awkward"), "NVCC");
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn each_variable_gets_a_typed_handle() {
        let project = Project::new("globals");
        let source = "#include <cuda_fp16.h>
            #include <cuda/std/utility>
            namespace filter { __constant__ float taps[3]; struct Params { bool on; float* p; }; }
            struct Params { int n; };
            __constant__ filter::Params settings[2];
            static __device__ const unsigned type = 1;
            namespace { __managed__ double total; }
            template <class T> __device__ T each;
            __device__ __half narrow[2];
            __global__ void k(Params p, const void** out) { out[0] = &type; out[1] = &each<short>; }";
        project.source(source).compile().unwrap();
        let types =
            "#[allow(dead_code)] fn types(r: &kernel_args::Runtime) -> kernel_args::Result<()> {
            use kernel_args::{ConstGlobal, Global};
            let (kernels::Kernels { k: _k }, g) = kernels::Kernels::load_with_globals(r)?;
            let _: Global<[f32; 3]> = g.taps()?;
            let _: Global<[kernels::FilterParamsRaw; 2]> = g.settings()?;
            let _: (ConstGlobal<u32>, Global<f64>) = (g.r#type()?, g.total()?);
            let _: (Global<i16>, Global<[u8; 4]>) = (g.each_short()?, g.narrow()?);
            Ok(())
        }";
        project.prove(&["kernels.fatbin"], types);
        let module = project.read("src/kernels.rs");
        assert_has(&module, &["struct K<'a> { p: Params,"]);
        let image = kernel_args::Image::parse(
            &std::fs::read(project.dir.join("src/kernels.fatbin")).unwrap(),
        )
        .unwrap();
        let names =
            module.split("self.0.global(\"").skip(1).map(|call| call.split('"').next().unwrap());
        assert_eq!(names.filter(|name| image.find_variable(name).is_ok()).count(), 6);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_const_variable_can_only_be_read() {
        let project = Project::new("const");
        let source = "typedef const float Gain; typedef Gain Gains[2]; struct Count { mutable int n; };
            __constant__ const float a[2] = {3, 5}; __constant__ Gains b = {1, 2};
            namespace ns { __device__ constexpr int c = 1; } __device__ float* const d = nullptr;
            __constant__ float w; __device__ const float* x; __device__ const Count y = {1};
            __device__ int (*z)(const int);
            __global__ void k(const void** o) { o[0] = a; o[1] = b; o[2] = &ns::c; o[3] = &d; o[4] = &y; }";
        project.source(source).compile().unwrap();
        let module = project.read("src/kernels.rs");
        for (names, handle) in [("abcd", "ConstGlobal"), ("wxyz", "Global")] {
            for name in names.chars() {
                assert_has(&module, &[&format!("fn {name}(&self) -> Result<{handle}<")]);
            }
        }
        let check = "for variable in image.variables() {
            assert_eq!(variable.is_const(), variable.name().as_str() < \"w\", \"{variable:?}\");
        }";
        project.prove_with(&["kernels.fatbin"], "", check);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_union_that_only_adds_names_gives_its_first_ones() {
        let project = Project::new("synonyms");
        let source = "struct Point { union { float x, red; }; union { float y, green; }; };
            struct Vector { union { struct { int x, y; }; struct { int r, g; }; int v[2]; }; char c; };
            struct Longer { union { short one; short two[2]; }; };
            struct Mixed { union { int whole; unsigned bits; }; };
            __global__ void k(Point p, Vector* v, Longer l, Mixed m) {}";
        project.source(source).compile().unwrap();
        project.prove(&["kernels.fatbin"], "");
        assert_has(
            &project.read("src/kernels.rs"),
            &[
                "struct Point { x: f32, y: f32, }",
                "struct Vector { x: i32, y: i32, c: i8, }",
                "struct Longer { anonymous:",
                "struct Mixed { anonymous:",
            ],
        );
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_variable_whose_type_clashes_costs_no_other_its_type() {
        let project = Project::new("clash");
        let other = "struct S { double d; }; struct Fine { int i; };
            __device__ S a_clash; __device__ Fine b_later; __device__ float c_later;";
        let mut build = project.source("struct S { int i; }; __global__ void k(S s) {}");
        assert_has(
            &build.link(project.write("other.cu", other)).bindings().unwrap(),
            &[
                "fn a_clash(&self) -> Result<Global<[u8; 8]>>",
                "fn b_later(&self) -> Result<Global<Fine>>",
                "fn c_later(&self) -> Result<Global<f32>>",
            ],
        );
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn the_whole_corpus_binds() {
        let project = Project::new("corpus");
        build(&project, "NVCC", &["corpus/layouts.cu"])
            .archs(["sm_100", "sm_120"])
            .compile()
            .unwrap();
        project.prove(&["layouts.fatbin"], "");
        let module = project.read("src/layouts.rs");
        assert!(!module.contains("no details"), "{module}");
        assert_has(
            &module,
            &[
                "TrailingShort, size = 26,",
                "NestedType, size = 32, align = 8, offsets = { c: 0, t: 8, s: 24 }",
                "struct EmptyOnly { a: types::Empty, }",
                "#[repr(C, packed(2))]",
                "struct Align256Later { a: i8, b: Aligned256, c: i8, }",
            ],
        );
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn two_builds_in_different_folders_give_the_same_bytes() {
        let source = "namespace { struct S { int i; }; template <class T> __global__ void k(T) {} \
                      template __global__ void k<S>(S); }";
        let [first, second] = ["same-1", "same-2"].map(|name| {
            let project = Project::new(name);
            project.source(source).compile().unwrap();
            (
                project.read("src/kernels.rs"),
                std::fs::read(project.dir.join("src/kernels.fatbin")).unwrap(),
            )
        });
        assert!(first == second);
    }
}

/// Tests with nvcc that take tens of seconds.
mod slow {
    use super::*;

    #[test]
    #[ignore = "needs nvcc"]
    fn three_hundred_random_signatures_bind_with_their_names() {
        let project = Project::new("random");
        let signatures = support::signatures::generate(6, 300);
        project.source(&signatures.cuda).arch("compute_90").compile().unwrap();
        project.prove(&["kernels.fatbin"], "");
        let module = project.read("src/kernels.rs");
        for gap in ["no details", "cannot be asked", "pub arg"] {
            assert!(!module.contains(gap), "{gap:?} in:\n{module}");
        }
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn kernels_that_cub_instantiates_bind() {
        let project = Project::new("cub");
        build(&project, "NVCC", &["build/sources/cub.cu"]).compile().unwrap();
        project.prove(&["cub.fatbin"], "");
        assert_has(
            &project.read("src/cub.rs"),
            &[
                "struct DeviceReduceKernel<'a> { d_in: In<'a, f32>, d_out: InOut<'a, f32>,",
                "even_share: GridEvenShareUnsignedInt",
            ],
        );
    }
}

mod nvcc_12 {
    use super::*;

    #[test]
    #[ignore = "needs nvcc 12"]
    fn awkward_names_and_types_bind() {
        names_and_types(&Project::new("awkward-12"), "NVCC_12");
    }
}
