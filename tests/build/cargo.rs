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
        let project = Project::new("rebuild");
        project.manifest(false);
        // Notes the file of each run, and whether another run is under way.
        let logger = r#"here=$(dirname "$0")
            mkdir "$here/busy" 2>/dev/null || echo overlap >>"$here/log"
            case " $* " in
                *' --version '*) echo version ;;
                *' --dryrun '* | *' -E '*) ;;
                *) echo "$*" | sed 's/.*orig_src_path_name,\([^.]*\).*/\1/' ;;
            esac >>"$here/log"
            "$REAL_NVCC" "$@"
            status=$?
            rmdir "$here/busy"
            exit $status"#;
        let nvcc = project.script("nvcc", logger);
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
        project.write("my headers/ampere.h", "typedef int edited;");
        assert_eq!(runs(&flags), "version a");
        project.write("my headers/ampere.h", "typedef int edited; // a comment");
        assert_eq!(runs(&flags), "version");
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
    #[cfg(unix)]
    fn cargo_sees_new_headers_files_of_flags_variables_and_switched_links() {
        let project = Project::new("watched");
        project.manifest(false);
        let tools = tempfile::tempdir().unwrap();
        let (options, toolkit) = (tools.path().join("options"), tools.path().join("cuda"));
        let calls = format!(
            r#".file("k.cu").include(".").include("far").arch("compute_90")
            .format(kernel_args_build::Format::Ptx).flag("--options-file").flag({options:?})"#
        );
        project.write("build.rs", build_script(&calls));
        let main =
            r#"fn main() { print!("{}", include_str!(concat!(env!("OUT_DIR"), "/k.ptx"))) }"#;
        project.write("src/main.rs", main);
        let source = r#"#include "config.h"
            #if __has_include(<deep/local.h>)
            #include <deep/local.h>
            #endif
            __global__ void k(int* y) { *y = A * 1000 + B * 100 + C * 10 + D; }"#;
        project.write("k.cu", source);
        project.write("far/config.h", "#define A 1");
        fs::write(&options, "-DB=1").unwrap();
        for version in [2, 1] {
            let script = format!(r#"exec {:?} "$@" -DC={version}"#, support::tool("NVCC"));
            project.script(&format!("cuda-{version}/bin/nvcc"), &script);
        }
        let switch = |to: &str| {
            _ = fs::remove_file(&toolkit);
            std::os::unix::fs::symlink(project.dir.join(to), &toolkit).unwrap();
        };
        let run = |includes: &str, value: u32| {
            let mut cargo = project.cargo("run");
            let output =
                succeed(cargo.env("NVCC", toolkit.join("bin/nvcc")).env("INCLUDES", includes));
            assert_has(&output, &[&format!(", {value};")]);
            output
        };
        switch("cuda-1");
        run("-DD=1", 1111);
        project.write("unrelated.h", "");
        assert!(!run("-DD=1", 1111).contains("Compiling"));
        project.write("config.h", "#define A 2");
        run("-DD=1", 2111);
        fs::write(&options, "-DB=2").unwrap();
        run("-DD=1", 2211);
        switch("cuda-2");
        run("-DD=1", 2221);
        run("-DD=2", 2222);
        project.write("far/deep/local.h", "#undef A\n#define A 3");
        run("-DD=2", 3222);
        assert!(!run("-DD=2", 3222).contains("Compiling"));
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn the_guides_build_script_for_docs_rs_needs_no_nvcc() {
        let project = Project::new("docs-rs");
        project.manifest(true);
        let guide = include_str!("../../kernel-args/guide/build-reference.md");
        let script = guide.split("```").find(|block| block.contains("var_os(\"DOCS_RS")).unwrap();
        project.write("build.rs", script.split_once('\n').unwrap().1);
        project.write("kernels/saxpy.cu", "__global__ void saxpy(int n) {}");
        let library = r#"pub mod saxpy { include!(concat!(env!("OUT_DIR"), "/saxpy.rs")); }
            pub fn load(it: &kernel_args::Runtime) -> bool { saxpy::Kernels::load(it).is_ok() }"#;
        project.write("src/lib.rs", library);
        succeed(project.cargo("build").env("PREBUILD", "1"));
        succeed(project.cargo("build").env("DOCS_RS", "1").env("NVCC", "no/such/nvcc"));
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
            "signal.cu",
            "src/bin/signal.rs",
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
