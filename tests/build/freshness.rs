//! No change leaves a stale kernel. `cargo.rs` has the same for build scripts.
#![cfg(unix)]

mod nvcc {
    use kernel_args_build::{Build, Format};

    use crate::project::{Project, assert_has, assert_refused};

    fn storing_value(project: &Project, head: &str) -> Build {
        let mut build =
            project.source(&format!("{head}\n__global__ void k(int* y) {{ *y = VALUE; }}"));
        build.format(Format::Ptx).clone()
    }

    #[track_caller]
    fn assert_stores(project: &Project, build: &Build, value: u32) {
        build.compile().unwrap();
        assert_has(&project.read("src/kernels.ptx"), &[&format!(", {value};")]);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_new_header_that_hides_another_is_seen() {
        let project = Project::new("hidden-header");
        project.write("near/other.h", "");
        project.write("far/config.h", "#define VALUE 1111");
        let mut build = storing_value(&project, "#include <config.h>");
        build.include(project.dir.join("near")).include(project.dir.join("far"));
        assert_stores(&project, &build, 1111);
        project.write("near/config.h", "#define VALUE 2222");
        assert_stores(&project, &build, 2222);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn an_edit_to_a_file_of_flags_is_seen() {
        let project = Project::new("flag-files");
        // nvcc splits the value at spaces.
        let folder = tempfile::tempdir().unwrap();
        let [own, ptxas] = ["own", "ptxas"].map(|name| folder.path().join(name));
        let write = |path, text: &str| std::fs::write(path, text).unwrap();
        let mut build = storing_value(&project, "");
        build.flag("--options-file").flag(&own);
        for value in [1111, 2222] {
            write(&own, &format!("-DVALUE={value} -Xptxas=-optf,{}", ptxas.display()));
            write(&ptxas, "-O3");
            assert_stores(&project, &build, value);
        }
        write(&ptxas, "--no-such-flag");
        assert_refused(&build, &["-no-such-flag"]);
        write(&own, "-x cu");
        assert_refused(&build, &["remove `-x cu` from", "own"]);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn another_host_compiler_at_the_same_path_is_seen() {
        let project = Project::new("host-compiler");
        let mut build = storing_value(&project, "");
        let compiler = project.script("bin/g++", r#"exec "$0.real" "$@""#);
        build.flag("-ccbin").flag(compiler);
        for value in [1111, 2222] {
            project.script("bin/g++.real", &format!(r#"exec g++ -DVALUE={value} "$@""#));
            assert_stores(&project, &build, value);
        }
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_relative_folder_in_a_flag_is_refused_and_not_passed_over() {
        let project = Project::new("relative-flag");
        let build = storing_value(&project, "");
        assert_refused(build.clone().flag("-Inear"), &["\"near\"", "make the path absolute"]);
        assert_refused(build.clone().flag("-isystem").flag("."), &["make the path absolute"]);
    }
}
