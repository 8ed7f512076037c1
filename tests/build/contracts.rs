//! Contracts on generated structs.

use kernel_args_build::Build;

use crate::project::{Project, ROOT, assert_has, assert_refused};

fn saxpy(project: &Project) -> Build {
    let mut build = project.build();
    build.file(format!("{ROOT}/kernels/prebuilt/saxpy.ptx"));
    build
}

#[test]
fn text_that_is_not_a_list_of_terms_is_refused() {
    let project = Project::new("contract-text");
    let escapes = ["len = 1)] pub x: u8, #[kernel_args(len = 1", "len = 1 // ", "len = 1 /* */"];
    for terms in ["", "skip", "len = 1, threads = 1", "len = (1", "len = \"1\"", "len =\n1"]
        .into_iter()
        .chain(escapes)
    {
        let parts = ["the contract of `arg2` of `saxpy`", "`len`, `align`, `restrict`"];
        assert_refused(saxpy(&project).pointer_contract("saxpy", "arg2", terms), &parts);
    }
    for terms in ["len = 1", "crate = other", "threads = 1) (2"] {
        let parts = ["the contract of `saxpy`", "`threads`, `grid`"];
        assert_refused(saxpy(&project).contract("saxpy", terms), &parts);
    }
}

#[test]
fn a_contract_that_cannot_be_attached_is_refused() {
    let project = Project::new("contract-owner");
    let parts = ["no kernel or by-value struct is named `saxby`", "`saxpy`"];
    assert_refused(saxpy(&project).contract("saxby", "threads = arg0"), &parts);
    let parts = ["`arg0` of `saxpy` is not a pointer"];
    assert_refused(saxpy(&project).pointer_contract("saxpy", "arg0", "len = 1"), &parts);
    assert_refused(saxpy(&project).check_restrict(true), &["`__restrict__` in `saxpy`"]);
}

mod nvcc {
    use super::*;

    const SOURCE: &str = r#"
        struct Span { const float* data; unsigned len; };
        struct Stored { int count; };
        typedef float* __restrict__ Exclusive;
        extern "C" __global__ void rows(int m, int k, const float* a, float* sums, Span bias) {}
        extern "C" __global__ void aliases(
            const float* __restrict__ x, float* const __restrict y, Exclusive z, float* plain,
            float* __restrict__* inner, float (*__restrict__ tiles)[4], float* __restrict__ bare,
            Stored* stored) {}"#;

    #[test]
    #[ignore = "needs nvcc"]
    fn a_term_for_one_pointer_overrides_that_for_all() {
        let project = Project::new("contract-override");
        let mut build = project.source(SOURCE);
        build.pointer_contract("rows", "sums", "len = a.len().min(grid[0]), in_place = a");
        build.pointer_contract("rows", "*", "len = m, align = 16").compile().unwrap();
        let expected = [
            "#[kernel_args(len = m, align = 16)] a:",
            "#[kernel_args(len = a.len().min(grid[0]), in_place = a, align = 16)] sums:",
        ];
        assert_has(&project.read("src/kernels.rs"), &expected);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_generated_struct_can_be_trusted_and_marks_restrict_only_on_request() {
        let project = Project::new("contracts");
        let mut build = project.source(SOURCE);
        build.contract("rows", "threads=m").contract("rows", "requires = k % 4 == 0");
        build.pointer_contract("rows", "a", "len = m * k, align=16").nullable("rows", "a");
        build.pointer_contract("rows", "sums", "len = m").contract("Span", "requires = len > 0");
        build.pointer_contract("Span", "*", "len = len").address("aliases", "bare");
        build.input("aliases", "z").pointer_contract("aliases", "z", "len = 1,");
        build.compile().unwrap();
        assert!(!project.read("src/kernels.rs").contains("restrict)]"));

        build.check_restrict(true).compile().unwrap();
        let trusts = "#[allow(dead_code)] const TRUST: unsafe fn(kernel_args::Kernel<kernels::Rows<'static>>) \
            -> kernel_args::SafeKernel<kernels::Rows<'static>> = kernel_args::Kernel::trust;";
        project.prove(&["kernels.fatbin"], trusts);
        assert_has(
            &project.read("src/kernels.rs"),
            &[
                "#[kernel_args(threads=m)] #[kernel_args(requires = k % 4 == 0)] struct Rows<'a>",
                "#[kernel_args(len = m * k, align=16)] a: Option<In<'a, f32>>,",
                "#[kernel_args(requires = len > 0)] struct Span<'a> { #[kernel_args(len = len)] data:",
                "#[kernel_args(restrict)] x: In<'a, f32>, #[kernel_args(restrict)] y: InOut<'a, f32>, \
                 #[kernel_args(read_only, len = 1, restrict)] z: In<'a, f32>, plain: InOut<'a, f32>, \
                 inner: InOut<'a, DeviceAddr<f32>>, #[kernel_args(restrict)] tiles: InOut<'a, [f32; 4]>, \
                 bare: DeviceAddr<f32>,",
            ],
        );

        let parts = ["`bare` of `aliases` is a bare address"];
        assert_refused(build.clone().pointer_contract("aliases", "bare", "len = 1"), &parts);
        let parts = ["no kernel or by-value struct is named `Stored`"];
        assert_refused(build.contract("Stored", "requires = count > 0"), &parts);
    }
}
