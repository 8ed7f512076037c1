//! A struct that C++ host code fills, as kernel-args/guide/host-code.md describes.

mod nvcc {
    use std::process::Command;

    use crate::project::{Project, succeed};

    const HEADER: &str = "#include <cuda.h>
        struct Load { CUtensorMap map; const float* bias; };
        struct Gemm { struct Params { int m; Load load; void* d; }; };
        template <class G> __global__ void entry(const __grid_constant__ typename G::Params params) {}";

    const HOST: &str = r#"#include "kernels.cu"
        extern "C" void gemm_params(Gemm::Params* out, int m, const float* bias, void* d) {
            *out = {m, {{{7}}, bias}, d};
        }"#;

    const CALLER: &str = r#"
        unsafe extern "C" { fn gemm_params(out: *mut u8, m: i32, bias: u64, d: u64); }
        const _: fn(&kernels::Params) -> kernels::Params = |params| *params;
        fn main() {
            let mut params = kernels::Params::default();
            unsafe { gemm_params((&raw mut params).cast(), 3, 0x1000, 0x2000) };
            let image = kernel_args::Image::parse(kernels::IMAGE).unwrap();
            let bytes = image.signatures()[0].pack(&kernels::Entry { params }).unwrap();
            let words = bytes.chunks(8).map(|word| u64::from_le_bytes(word.try_into().unwrap()));
            assert_eq!(words.filter(|&word| word != 0).collect::<Vec<_>>(), [3, 7, 0x1000, 0x2000]);
        }"#;

    #[test]
    #[ignore = "needs nvcc"]
    #[cfg(unix)]
    fn what_the_host_code_writes_is_what_is_packed() {
        let project = Project::new("host-code");
        let mut build = project.source(HEADER);
        build.instantiate("entry<Gemm>").rename("entry", "entry").address("*", "*");
        build.map_type("CUtensorMap_st", "kernel_args::types::Opaque<128, 128>").compile().unwrap();

        // As plain C++, so that it needs no CUDA library.
        project.write("host.cpp", format!("#define __global__\n#define __grid_constant__\n{HOST}"));
        let mut nvcc = Command::new(support::tool("NVCC"));
        succeed(nvcc.current_dir(&project.dir).args(["-c", "-Xcompiler=-fPIC", "host.cpp"]));
        let link = format!("cargo::rustc-link-arg={}", project.dir.join("host.o").display());
        project.write("build.rs", format!("fn main() {{ println!({link:?}); }}"));
        project.write("src/main.rs", format!("mod kernels;{CALLER}"));
        project.manifest(true);
        succeed(&mut project.cargo("run"));
    }
}
