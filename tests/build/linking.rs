//! Relocatable device code.

mod nvcc {
    use std::process::Command;

    use kernel_args_build::Format;

    use crate::project::{Project, assert_has, assert_refused, succeed, symbols};

    const CALLER: &str = "extern __device__ float twice(float);
        __global__ void apply(float* x) { x[threadIdx.x] = twice(x[threadIdx.x]); }";
    const CALLEE: &str = "__device__ float twice(float x) { return 2 * x; }";

    /// The machine code must be an executable with `function` in it, as cuobjdump sees it.
    #[track_caller]
    fn assert_linked(project: &Project, image: &str, function: &str) {
        let mut cuobjdump = Command::new(support::tool("CUOBJDUMP"));
        let dump = succeed(cuobjdump.arg("-elf").arg(project.dir.join("src").join(image)));
        assert!(dump.contains("type=ET_EXEC") && !dump.contains("type=ET_REL"), "{dump}");
        assert!(dump.contains(&format!(".text.{function}")), "{dump}");
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_linked_source_gives_its_functions_and_its_kernels() {
        let project = Project::new("link-source");
        let callee =
            format!("{CALLEE} struct S {{ int i; }}; static __global__ void own(S s) {{}}");
        let mut build = project.source(CALLER);
        build.link(project.write("callee.cu", callee)).arch("sm_80").compile().unwrap();
        assert_linked(&project, "kernels.fatbin", "_Z5twicef");
        project.prove(&["kernels.fatbin"], "");
        assert_has(
            &project.read("src/kernels.rs"),
            &["apply: Kernel<Apply<'static>>,", "struct Own { s: S, }"],
        );
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn an_object_is_linked_and_a_change_to_it_is_noticed() {
        let project = Project::new("link-object");
        let object = |source: &str| {
            let mut nvcc = Command::new(support::tool("NVCC"));
            succeed(
                nvcc.current_dir(&project.dir)
                    .args(["-dc", "-arch=sm_90"])
                    .arg(project.write("callee.cu", source)),
            );
            project.dir.join("callee.o")
        };
        let mut build = project.source(CALLER);
        build.link(object(CALLEE)).format(Format::Cubin).compile().unwrap();
        assert_linked(&project, "kernels.cubin", "_Z5twicef");
        object(&CALLEE.replace("twice", "thrice"));
        assert_refused(&build, &["kernels.cu", "no linked file defines `twice(float)`"]);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn with_the_rdc_flag_a_file_gets_what_it_lacks_from_the_others() {
        let project = Project::new("link-flag");
        let mut build = project.source(CALLER);
        assert_refused(build.flag("-rdc=true"), &["kernels.cu", "`twice(float)`", "`--link`"]);
        for flag in ["-dc", "--device-c"] {
            assert_refused(project.source(CALLER).flag(flag), &["no linked file defines `twice"]);
        }
        // It is not needed, so its variable is not copied.
        build.file(project.write("apart.cu", "__device__ int n; __global__ void count() { n++; }"));
        build.file(project.write("callee.cu", CALLEE)).compile().unwrap();
        assert_linked(&project, "kernels.fatbin", "_Z5twicef");
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_variable_that_would_be_in_two_images_is_refused_unless_it_is_const() {
        let project = Project::new("link-variable");
        let user = "extern __device__ float gain; __global__ void b(float* y) { *y = gain; }";
        let owner = project.write("owner.cu", "__device__ float gain; __global__ void a() {}");
        let parts = ["`gain` is one variable", "kernels.cu", "owner.cu", "`link`"];
        assert_refused(project.source(user).file(&owner).flag("-rdc=true"), &parts);
        project.source(user).link(&owner).compile().unwrap();

        let mut build = project.source(CALLER);
        build.file(project.write("second.cu", CALLER)).link(project.dir.join("callee.cu"));
        let callee =
            "__device__ float twice(float x) { static float by[] = {2, 3}; return by[x > 9] * x; }";
        project.write("callee.cu", callee.replace("return", "return ++*by +"));
        assert_refused(&build, &["by` is one variable"]);
        project.write("callee.cu", callee.replace("static", "static const"));
        build.compile().unwrap();
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn linked_sources_keep_their_private_names_apart() {
        let project = Project::new("link-private");
        let source = |members: &str| {
            format!(
                "namespace {{ struct P {{ {members} }}; __device__ int calls;
                __global__ void run(P p) {{ calls = p.n; }} }}"
            )
        };
        let mut build = project.source(&source("int n; float s;"));
        build.link(project.write("other.cu", source("int n; float s;"))).compile().unwrap();
        project.prove(&["kernels.fatbin"], "");
        let module = project.read("src/kernels.rs");
        assert_has(&module, &["It is the one in `kernels.cu`", "It is the one in `other.cu`"]);
        assert_eq!(module.matches("pub fn calls_").count(), 2);
        assert_has(&build.bindings().unwrap_err().to_string(), &["several sources have a private"]);
        project.write("other.cu", source("float s; int n;"));
        assert_refused(&build, &["P` differs between the linked files"]);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_launch_from_a_kernel_gets_the_device_runtime() {
        let project = Project::new("link-runtime");
        // Only the body of `parent` instantiates `child`.
        let source = "template <class T> __global__ void child(T* x) { *x = 7; }
            __global__ void parent(int* x) { child<<<1, 32>>>(x); }";
        project.source(source).flag("-rdc").flag("true").compile().unwrap();
        assert_linked(&project, "kernels.fatbin", "__cudaCDP2LaunchDeviceV2");
        assert!(symbols(&project.dir.join("src/kernels.fatbin")).len() > 2);
        assert_has(
            &project.read("src/kernels.rs"),
            &[
                "struct Kernels { child_int: Kernel<ChildInt<'static>>, parent: Kernel<Parent<'static>>, }",
            ],
        );
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn ptx_that_needs_a_link_is_kept_but_cannot_be_loaded_as_it_is() {
        let project = Project::new("link-ptx");
        let prints = "#include <cstdio>\n__global__ void k(int i) { printf(\"%p\", malloc(i)); }";
        for flag in ["-rdc=true", "-rdc=false"] {
            project.source(prints).format(Format::Ptx).flag(flag).compile().unwrap();
            assert_has(&project.read("src/kernels.ptx"), &[".entry _Z1ki("]);
            assert!(!project.read("src/kernels.rs").contains("cannot be loaded"));
            project.source(CALLER).format(Format::Ptx).flag(flag).compile().unwrap();
            assert_has(&project.read("src/kernels.ptx"), &[".extern .func", "_Z5twicef"]);
            assert_has(
                &project.read("src/kernels.rs"),
                &["cannot be loaded: it needs `twice(float)`"],
            );
        }
        assert_refused(&project.source(CALLER), &["kernels.cu", "Unresolved extern", "_Z5twicef"]);
        let mut build = project.source(CALLER);
        build.link(project.write("callee.cu", CALLEE));
        assert_refused(build.arch("compute_90"), &["PTX cannot be linked"]);
    }
}
