//! Whole projects with a build script, under cargo.

mod nvcc {
    use std::fs;
    use std::path::Path;

    use crate::project::{Project, ROOT, assert_has, fail, succeed};

    fn build_script(calls: &str) -> String {
        format!(
            "fn main() -> Result<(), kernel_args_build::Error> {{
                kernel_args_build::Build::new(){calls}.signatures_only(true).compile()
            }}"
        )
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn editing_a_parameter_breaks_the_build_with_the_field_and_both_values() {
        let project = Project::new("edit");
        project.manifest(false);
        project.write("build.rs", build_script(r#".file("saxpy.cu").arch("sm_90")"#));
        project.write(
            "src/main.rs",
            r#"use kernel_args::{DeviceAddr, KernelArgs, assert_signature};
            mod saxpy { include!(concat!(env!("OUT_DIR"), "/saxpy.rs")); }
            #[derive(KernelArgs)]
            pub struct Saxpy { n: i32, a: f32, x: DeviceAddr<f32>, y: DeviceAddr<f32> }
            assert_signature!(Saxpy, saxpy::signatures::SAXPY);
            fn main() {}"#,
        );
        let build = |params: &str| {
            project.write(
                "saxpy.cu",
                format!("extern \"C\" __global__ void saxpy({params}) {{ int unused; }}"),
            );
            project.cargo("build")
        };
        let output = succeed(&mut build("int n, float a, const float* x, float* y"));
        assert_has(&output, &["warning #177-D: variable \"unused\""]);
        for (params, message) in [
            (
                "int n, double a, const float* x, float* y",
                "field `a` is 4 bytes, but the kernel's parameter `a` is 8 bytes",
            ),
            (
                "int n, float a, float* y, const float* x",
                "field `x` is at position 2, but the kernel's `x` is at position 3",
            ),
            (
                "int n, float a, const double* x, float* y",
                "field `x` is `DeviceAddr<f32>`, but the kernel's parameter `x` is `const double*`",
            ),
        ] {
            assert_has(
                &fail(&mut build(params)),
                &["`Saxpy` does not match kernel `saxpy`", message],
            );
        }
    }

    #[test]
    #[ignore = "needs nvcc"]
    #[cfg(unix)]
    fn a_file_is_compiled_again_exactly_when_one_of_its_inputs_changes() {
        use std::os::unix::fs::PermissionsExt;

        let project = Project::new("rebuild");
        project.manifest(false);
        // Notes the file of each run, and whether another run is under way.
        let logger = r#"#!/bin/sh
            here=$(dirname "$0")
            mkdir "$here/busy" 2>/dev/null || echo overlap >>"$here/log"
            case $1 in --version) echo version ;; *) basename "$(dirname "$PWD")" ;; esac >>"$here/log"
            "$REAL_NVCC" "$@"
            status=$?
            rmdir "$here/busy"
            exit $status"#;
        let nvcc = project.write("nvcc", logger);
        fs::set_permissions(&nvcc, fs::Permissions::from_mode(0o755)).unwrap();
        let calls = r#".files(["a.cu", "b.cu"]).include("my headers").archs(["sm_80", "sm_90"])"#;
        project.write("build.rs", build_script(calls));
        project.write("src/main.rs", "fn main() {}");
        project.write("a.cu", "#include <outer.h>\n__global__ void a(real) {}");
        project.write("b.cu", "__global__ void b(int) {}");
        project.write(
            "my headers/outer.h",
            "typedef float real;\n#if __CUDA_ARCH__ == 800\n#include \"ampere.h\"\n#endif",
        );
        project.write("my headers/ampere.h", "");
        let runs = |flags: &str| {
            project.write("log", "");
            let mut cargo = project.cargo("build");
            cargo
                .env("NVCC", &nvcc)
                .env("REAL_NVCC", support::tool("NVCC"))
                .env("NVCC_APPEND_FLAGS", flags);
            succeed(cargo.arg("--jobs=1"));
            let mut runs: Vec<_> = project.read("log").lines().map(String::from).collect();
            runs.dedup();
            runs.join(" ")
        };
        // An earlier run of this test may have left its output, and the flag tells the two apart.
        let flags = format!("-DRUN={}", std::process::id());
        assert_eq!(runs(&flags), "version a b");
        assert_eq!(runs(&flags), "");
        project.write("my headers/unrelated.h", "");
        project.write("src/main.rs", "fn main() { println!() }");
        assert_eq!(runs(&flags), "");
        project.write("b.cu", project.read("b.cu"));
        assert_eq!(runs(&flags), "version");
        project.write("my headers/ampere.h", "// edited");
        assert_eq!(runs(&flags), "version a");
        project.write("b.cu", "__global__ void b(float) {}");
        assert_eq!(runs(&flags), "version b");
        project.write("build.rs", build_script(&format!(r#"{calls}.rename("a", "first")"#)));
        assert_eq!(runs(&flags), "version");
        project.write("build.rs", build_script(&format!(r#"{calls}.define("X", "1")"#)));
        assert_eq!(runs(&flags), "version a b");
        assert_eq!(runs("-DOTHER"), "version a b");
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn the_example_builds_without_a_warning_and_fails_without_a_gpu() {
        let project = Project::new("example");
        project.manifest(true);
        for file in [
            "build.rs",
            "particles.cu",
            "filter.cu",
            "shade.cu",
            "ragged.cu",
            "src/bin/ragged.rs",
            "src/main.rs",
            "src/bin/filter.rs",
        ] {
            project.write(
                file,
                fs::read(Path::new(ROOT).join("examples/from-source").join(file)).unwrap(),
            );
        }
        succeed(&mut project.cargo("build"));
        assert_has(
            &fail(project.cargo("run").arg("--bin=filter").env("CUDA_VISIBLE_DEVICES", "")),
            &["Error: NoDriver"],
        );
    }
}
