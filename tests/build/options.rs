//! Formats, include paths, defines and flags.

use kernel_args_build::{Build, Format};

use crate::project::{Project, assert_refused};

#[test]
fn options_that_cannot_work_are_refused_before_nvcc_runs() {
    let project = Project::new("bad-options");
    let file = project.write("k.cu", "");
    let build = || project.build().nvcc("no/such/nvcc").file(&file).clone();
    assert_refused(&project.build(), &["no file is given"]);
    assert_refused(project.build().file("missing.cu"), &["missing.cu: "]);
    assert_refused(project.build().file(&project.dir), &["is not a file"]);
    assert_refused(&build(), &["no architecture is given"]);
    for arch in ["90", "sm_", "sm_9x", "native", "sm_90;true"] {
        assert_refused(build().arch(arch), &[arch, "is not an architecture"]);
    }
    assert_refused(
        build().archs(["sm_80", "sm_90"]).format(Format::Cubin),
        &["holds 1 architecture, but 2"],
    );
    assert_refused(build().arch("compute_90").format(Format::Cubin), &["write `sm_90`"]);
    assert_refused(build().file(project.write("other/K.cu", "")), &["would both become"]);
    assert_refused(build().map_type("Vec3", "u8; fn f() {}"), &["is not a Rust type"]);
    assert_refused(build().arch("sm_90"), &["cannot run nvcc", "pip install"]);
}

#[test]
fn bindings_to_check_in_are_for_one_file() {
    let project = Project::new("two-files");
    let files = ["a.ptx", "b.ptx"].map(|file| project.write(file, ""));
    let error = Build::new().files(files).bindings().unwrap_err();
    assert_eq!(error.to_string(), "`bindings` takes 1 file, but 2 are given");
}

mod nvcc {
    use kernel_args::Image;

    use super::*;
    use crate::project::assert_has;

    #[test]
    #[ignore = "needs nvcc"]
    fn each_format_holds_the_architectures_that_were_asked_for() {
        let project = Project::new("formats");
        let archs = |build: &mut Build, file: &str| {
            build.compile().unwrap();
            let image = Image::parse(&std::fs::read(project.dir.join(file)).unwrap()).unwrap();
            let mut archs: Vec<_> =
                image.signatures().iter().map(|kernel| kernel.arch().to_string()).collect();
            archs.sort();
            archs
        };
        let build = || project.source("__global__ void k(int) {}");
        assert_eq!(archs(build().format(Format::Cubin), "src/kernels.cubin"), ["sm_90"]);
        assert_eq!(archs(build().format(Format::Ptx), "src/kernels.ptx"), ["compute_90"]);
        let mut build = build();
        build.archs(["sm_90a", "compute_80"]);
        let with_ptx = ["compute_80", "compute_90", "compute_90a", "sm_90", "sm_90a"];
        assert_eq!(archs(&mut build, "src/kernels.fatbin"), with_ptx);
        build.format(Format::FatbinWithoutPtx);
        assert_eq!(archs(&mut build, "src/kernels.fatbin"), ["compute_80", "sm_90", "sm_90a"]);
    }

    #[test]
    #[ignore = "needs nvcc"]
    #[cfg(unix)]
    fn paths_and_defines_arrive_as_they_are_whatever_their_characters() {
        let project = Project::new("special");
        let odd = "a b,c'd$HOME`e`;f\\g#é";
        project.write(&format!("{odd}/include/real.h"), "typedef double real;");
        let source = r#"
            #include <real.h>
            template <class A, class B> struct Pair { A a; B b; };
            constexpr bool same(const char* a, const char* b) { return *a == *b && (!*a || same(a + 1, b + 1)); }
            static_assert(same(TEXT, "a  b, 'c' $HOME `e` \\ \"") && TWICE(2) == 4 && __cplusplus > 202000);
            __global__ void k(real r, PAIR p) {}"#;
        let mut build = project.build();
        build
            .nvcc(support::tool("NVCC"))
            .arch("sm_90")
            .flag("-std=c++20")
            .out_dir(project.dir.join("out, it's $x"));
        build
            .file(project.write(&format!("{odd}/{odd}.cu"), source))
            .include(project.dir.join(odd).join("include"));
        build.define("PAIR", "Pair<int, float>").define("TWICE(x)", "(2 * x)");
        build.define("TEXT", r#""a  b, 'c' $HOME `e` \\ \"""#).compile().unwrap();
        assert_has(
            &project.read(&format!("out, it's $x/{odd}.rs")),
            &["struct K { r: f64, p: PairIntFloat, }"],
        );

        assert_refused(build.clone().define("A", "1\n2"), &["must fit on one line"]);
        assert_refused(build.clone().define("A B", "1"), &["is not the name of a macro"]);
        assert_refused(build.clone().include("missing"), &["missing is not a folder"]);
        assert_refused(
            build.clone().file(project.write("a\nb.cu", "")),
            &["no double quote or control character"],
        );
        assert_refused(
            build.out_dir(project.dir.join("a`b")),
            &["would hand the \"`\" to a shell"],
        );
    }
}
