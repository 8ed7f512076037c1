//! The `__constant__` and `__device__` variables of an image.

use crate::*;

fn listed(image: &Image) -> Vec<String> {
    let variables = image.variables().iter();
    let mut rows: Vec<_> =
        variables.map(|v| format!("{} {} {}", v.space(), v.name(), v.size())).collect();
    rows.sort();
    rows
}

#[test]
fn only_the_variables_that_ptx_defines_are_listed() {
    let image = module(
        ".visible .const .align 4 .b8 _ZN6filter4tapsE[12] = {0, 0, 128, 63};
        .global .v4 .f32 grid[2][3];
        .global .attribute(.managed) .align 4 .u32 shared_with_host = 7;
        .extern .global .u32 elsewhere;
        .global .align 1 .b8 $str[3] = {104, 105};
        .global .texref texture;
        .shared .u32 tile[4];
        .func f(.param .u64 .ptr .global .align 4 p) { .const .u32 inside; }",
    );
    let expected =
        ["__constant__ filter::taps 12", "__device__ grid 96", "__managed__ shared_with_host 4"];
    assert_eq!(listed(&image.unwrap()), expected);
}

#[test]
fn a_variable_is_found_as_a_kernel_is() {
    let image = module(".const .u32 _ZN1a4tapsE; .const .u64 _ZN1b4tapsE; .entry k() {}").unwrap();
    for name in ["b::taps", "_ZN1b4tapsE"] {
        assert_eq!(image.find_variable(name).unwrap()[0].size(), 8);
    }
    let unknown = ErrorKind::UnknownVariable;
    refused(image.find_variable("taps"), unknown, "names 2 variables; choose one:\n  a::taps");
    refused(image.find_variable("k"), unknown, "no variable is named `k`");
    refused(image.find("a::taps"), ErrorKind::UnknownKernel, "no kernel is named");
}

mod nvcc {
    use super::*;

    const SOURCE: &str = r#"
        #include <cassert>
        #include <cstdio>
        namespace filter { __constant__ float taps[3]; }
        __device__ unsigned done = 3;
        static __device__ short hidden;
        __managed__ double managed;
        template <class T> __device__ T each[5];
        __shared__ int tile[4];
        __global__ void k(float* y, int i) {
            static int calls;
            tile[i] = calls++;
            *y = filter::taps[i] + done++ + hidden++ + managed + each<char>[i] + tile[0] + sinf(*y);
            printf("%d", i);
            assert(i);
        }"#;

    #[test]
    #[ignore = "needs nvcc"]
    fn cubins_and_ptx_list_what_the_source_declares() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("v.cu"), SOURCE).unwrap();
        for flags in ["-ptx", "-cubin -arch=sm_80", "-cubin -arch=sm_100 -rdc=true", "-cubin -G"] {
            let image = crate::nvcc::build(dir.path(), "v", &format!("{flags} v.cu"));
            let expected = [
                "__constant__ filter::taps 12",
                "__device__ done 4",
                "__device__ each<char> 5",
                "__device__ hidden 2",
                "__managed__ managed 8",
            ];
            assert_eq!(listed(&image), expected, "{flags}");
        }
    }
}
