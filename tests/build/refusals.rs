//! Sources that have no right bindings get an error, and never a guess.

mod nvcc {
    use crate::project::{Project, assert_refused};

    #[test]
    #[ignore = "needs nvcc"]
    fn an_error_of_nvcc_keeps_its_file_line_and_layout() {
        let project = Project::new("syntax");
        let error = project
            .source("\n__global__ void k() { missing(); } // \x1b[2J\n")
            .compile()
            .unwrap_err();
        let shown = format!("{error:?}");
        assert!(
            shown.contains("kernels.cu(2): error: identifier \"missing\" is undefined\n"),
            "{shown}"
        );
        assert!(!shown.contains('\x1b'), "{shown}");
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_header_in_utf_16_gets_one_line() {
        let project = Project::new("wide-header");
        let text = "\u{feff}typedef float real;\n".encode_utf16().flat_map(u16::to_le_bytes);
        project.write("real.h", Vec::from_iter(text));
        let build = project.source("#include \"real.h\"\n__global__ void k(real) {}");
        let error = build.compile().unwrap_err().to_string();
        assert!(error.contains("real.h: it is text in UTF-16") && !error.contains('\n'), "{error}");
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn types_that_nvcc_and_rust_cannot_agree_on_are_refused_by_name() {
        let project = Project::new("long-double");
        let build = project.source(
            "struct S { char c; long double d; };
            union U { long double d; };
            typedef struct { int i; } Odd __attribute__((aligned(16)));
            __global__ void plain(long double x) {}
            __global__ void member(S s) {}
            __global__ void pointee(U* u) {}
            __global__ void odd(Odd o) {}
            __global__ void fine(double x) {}",
        );
        for (kernel, param) in [("plain", "`x`"), ("member", "`s`"), ("pointee", "`u`")] {
            assert_refused(build.clone().kernel(kernel), &[kernel, param, "uses `long double`"]);
        }
        assert_refused(build.clone().kernel("odd"), &["`o` has size 4 and alignment 16"]);
        build.clone().kernel("fine").compile().unwrap();
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_signature_that_depends_on_the_architecture_is_refused() {
        let project = Project::new("per-arch");
        let mut build = project.source(
            r#"#if __CUDA_ARCH__ >= 900
            typedef float real;
            #define MORE , int more
            #else
            typedef int real;
            #define MORE
            #endif
            struct S { real r; };
            extern "C" __global__ void same_size(real x) {}
            extern "C" __global__ void count(int x MORE) {}
            extern "C" __global__ void inside(S* s) {}"#,
        );
        build.arch("sm_80").arch("compute_80").arch("compute_90");
        let depends = "its signature depends on the architecture";
        assert_refused(
            build.clone().kernel("same_size"),
            &[depends, "`x`", "(int, 4 bytes) on sm_80", "(float, 4 bytes) on sm_90"],
        );
        assert_refused(build.clone().kernel("count"), &[depends, "1 on sm_80 and 2 on sm_90"]);
        assert_refused(build.clone().kernel("inside"), &[depends, "`S`, which parameter `s` uses"]);

        project.write("kernels.cu", project.read("kernels.cu") + "\n__global__ void fine() {}");
        build.kernel("fine").compile().unwrap();
        let image = project
            .write("built.fatbin", std::fs::read(project.dir.join("src/kernels.fatbin")).unwrap());
        assert_refused(
            project.build().file(image).kernel("same_size"),
            &[depends, "compute_80", "compute_90"],
        );
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_flag_that_strips_the_debug_information_is_refused() {
        let project = Project::new("stripped");
        let mut build = project.source("__global__ void k(int) {}");
        assert_refused(build.flag("-dopt=on"), &["nvcc recorded no types", "`-dopt`"]);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_template_with_no_instance_gets_advice() {
        let project = Project::new("no-instance");
        let build = project.source("template <class T> __global__ void k(T) {}");
        assert_refused(
            &build,
            &["it has no kernels", "a template needs an instance", "--instantiate"],
        );
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_flag_that_adds_an_architecture_gets_advice() {
        let project = Project::new("gencode");
        let build = project.source("__global__ void k(int) {}");
        for flags in [&["-gencode", "arch=compute_80,code=sm_80"][..], &["-arch=sm_80"]] {
            let mut build = build.clone();
            flags.iter().fold(&mut build, |build, flag| build.flag(flag));
            assert_refused(&build, &["kernels.cu", "`-gencode`", "use `--arch`"]);
        }
    }
}
