//! The user's choices of kernels, names, pointer kinds and types.

mod nvcc {
    use crate::project::{Project, assert_has, assert_refused, fail};

    const SOURCE: &str = r#"
        #include <cuda.h>
        namespace geo { struct Vec3 { float x, y, z; }; }
        struct Inputs { const float* bias[2]; geo::Vec3 origin; };
        extern "C" __global__ void blur(const float* in, const float* mask, float* out, int n) {}
        extern "C" __global__ void blur_rows(const float* mask, float* same, CUdeviceptr table) {}
        template <class T> __global__ void shift(T* points, Inputs inputs) {}
        template __global__ void shift<geo::Vec3>(geo::Vec3*, Inputs);
        __global__ void fill(int* out) {}
        __global__ void fill(float* out) {}"#;

    #[test]
    #[ignore = "needs nvcc"]
    fn choices_shape_the_structs_and_a_mapped_type_must_fit() {
        let project = Project::new("choices");
        let mut build = project.source(SOURCE);
        build.nullable("blur*", "mask").nullable("Inputs", "bias").address("blur_rows", "same");
        build.output("blur", "out").nullable("blur", "out").output("fill(int *)", "out");
        build.rename("shift", "move_points").map_type("Vec3", "crate::Point");
        build.map_type("CUdeviceptr", "::kernel_args::In<'a, u32>").compile().unwrap();
        let point = "#[derive(Clone, Copy, Debug, kernel_args::KernelStruct)] #[repr(C)] pub struct Point([f32; 3]);";
        project.prove(&["kernels.fatbin"], point);
        assert_has(
            &project.read("src/kernels.rs"),
            &[
                "r#in: In<'a, f32>, mask: Option<In<'a, f32>>, out: Option<Out<'a, f32>>, n: i32,",
                "struct BlurRows<'a> { mask: Option<In<'a, f32>>, same: DeviceAddr<f32>, table: In<'a, u32>, }",
                "struct MovePoints<'a> { points: InOut<'a, crate::Point>, inputs: Inputs<'a>, }",
                "struct Inputs<'a> { bias: [Option<In<'a, f32>>; 2], origin: crate::Point, }",
                "struct FillIntPtr<'a> { out: Out<'a, i32>, }",
                "struct FillFloatPtr<'a> { out: InOut<'a, f32>, }",
            ],
        );

        project.write("src/main.rs", project.read("src/main.rs").replace("[f32; 3]", "[f32; 4]"));
        assert_has(&fail(&mut project.cargo("build")), &["the size of `MappedVec3` is 16, not 12"]);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_pointer_can_be_marked_as_only_read_and_be_given_an_element() {
        let project = Project::new("pointers");
        let mut build = project.case("pointers.cu");
        build.input("legacy", "src_never_written").input("Params", "q").nullable("Params", "*");
        build.element("dequant", "blocks", "[u16; 2]").element("Params", "q", "f32");
        build.element("Params", "out", "f64").address("Params", "out").compile().unwrap();
        project.prove(&["pointers.fatbin"], "");
        assert_has(
            &project.read("src/pointers.rs"),
            &[
                "src_never_written: In<'a, f32>,",
                "blocks: In<'a, [u16; 2]>,",
                "q: Option<In<'a, f32>>, out: DeviceAddr<f64>,",
            ],
        );

        let new = || build.clone();
        assert_refused(
            new().element("dequant", "out", "u8"),
            &["`out` of `dequant` is not a `void*`"],
        );
        assert_refused(
            new().element("dequant", "blocks", "u8"),
            &["`blocks` of `dequant` is given two"],
        );
        assert_refused(new().element("dequant", "blocks", "u8>, x"), &["is not a Rust type"]);
        assert_refused(new().output("legacy", "*"), &["`src_never_written` of `legacy` is both"]);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn an_array_of_pointers_can_be_marked_as_only_read() {
        let project = Project::new("input-array");
        let mut build = project.source(
            "struct Cell { float* p; };
            struct Rows { float* read[2][3]; Cell* cells[2]; float* written[2]; };
            __global__ void k(Rows rows) {}",
        );
        build.input("Rows", "read").input("Rows", "cells").nullable("Rows", "cells");
        build.compile().unwrap();
        project.prove(&["kernels.fatbin"], "");
        assert_has(
            &project.read("src/kernels.rs"),
            &[
                "read: [[In<'a, f32>; 3]; 2], cells: [Option<In<'a, CellRaw>>; 2],",
                "written: [InOut<'a, f32>; 2],",
            ],
        );
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn only_selected_kernels_are_bound_and_a_choice_that_names_nothing_is_an_error() {
        let project = Project::new("misspelt");
        let build = project.source(SOURCE);
        build.clone().kernel("blur*").compile().unwrap();
        let module = project.read("src/kernels.rs");
        assert_has(
            &module,
            &[
                "struct Kernels { blur: Kernel<Blur<'static>>, blur_rows: Kernel<BlurRows<'static>>, }",
            ],
        );
        assert!(!module.contains("Vec3"));

        let new = || build.clone();
        assert_refused(
            new().kernel("blurr"),
            &["no kernel is named `blurr`; the nearest are `blur`,"],
        );
        assert_refused(
            new().rename("shfit", "x"),
            &["`shfit`; the nearest are `shift<geo::Vec3>`,"],
        );
        assert_refused(new().nullable("Input", "bias"), &["`Input`; the nearest are `Inputs`,"]);
        assert_refused(
            new().nullable("blur", "maks"),
            &["no parameter or member named `maks`; the nearest are `mask`,"],
        );
        assert_refused(new().nullable("blur", "n"), &["`n` of `blur` is not a pointer"]);
        assert_refused(new().output("blur", "in"), &["`in` of `blur` points to const"]);
        assert_refused(new().map_type("Vec4", "u8"), &["`Vec4`; the nearest are `geo::Vec3`,"]);
    }
}
