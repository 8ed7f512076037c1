//! How the types are read from nvcc, and what that costs.
#![cfg(unix)]

mod nvcc {
    use crate::project::{Project, assert_has, assert_refused};

    #[test]
    #[ignore = "needs nvcc"]
    fn the_members_of_a_base_are_fields() {
        let project = Project::new("bases");
        assert_has(
            &project.case("bases.cu").bindings().unwrap(),
            &["struct P2<'a> { a: f64, out: InOut<'a, f32>, k: i32, }"],
        );
        let source = "struct Empty {}; struct A { int a; }; struct B : Empty, A { int b; };
            struct C { double c; }; struct D : B, C { char d; }; struct V : virtual A { int v; };
            __global__ void k(D d, V* v) {}";
        assert_has(
            &project.source(source).bindings().unwrap(),
            &[
                "offsets = { a: 0, b: 4, c: 8, d: 16 }",
                "`V`, as opaque bytes: it has a virtual table",
            ],
        );
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_lambda_has_its_captures_as_fields_or_the_reason_why_not() {
        let project = Project::new("lambdas");
        project.case("lambdas.cu").flag("--extended-lambda").compile().unwrap();
        project.prove(&["lambdas.fatbin"], "");
        assert_has(
            &project.read("src/lambdas.rs"),
            &[
                "{ y: InOut<'a, f32>, a: f32, x: In<'a, f32>, }",
                "as opaque bytes: it is a `__host__ __device__` lambda",
            ],
        );
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn what_only_the_body_of_a_kernel_shows_is_not_lost() {
        let project = Project::new("bodies");
        let apply = "template <class F> __global__ void apply(F f) { f(); }";
        for (source, expected) in [
            (
                "struct Point { float x; };
                void run(Point* p) { apply<<<1, 1>>>([=] __device__() { p->x = 1; }); }",
                "struct Point { x: f32, }",
            ),
            (
                "struct Big { int v[64]; };
                void run(Big big, int* o) { apply<<<1, 1>>>([=] __device__() { *o = big.v[*o]; }); }",
                "struct Big { v: [i32; 64], }",
            ),
        ] {
            let mut build = project.source(&format!("{apply}\n{source}"));
            assert_has(&build.flag("--extended-lambda").bindings().unwrap(), &[expected]);
        }
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn what_depends_on_the_body_of_a_function_is_not_lost() {
        let project = Project::new("library-bodies");
        let source = "#include <algorithm>
            #include <array>
            #include <cuda_fp16.h>
            __device__ auto half_of() { return __float2half(1); }
            constexpr __device__ int count() { if (true) { return std::max(2, 3); } return 1; }
            struct S { decltype(half_of()) h; int v[count()]; std::array<short, 2> a; };
            __global__ void k(S s) {}";
        let nvcc = project.watched_nvcc(r#"[ $1 = unit.cu ] || cp unit.cup "$(dirname "$0")""#);
        let mut build = project.source(source);
        let code = build.nvcc(nvcc).flag("--expt-relaxed-constexpr").bindings().unwrap();
        assert_has(&code, &["offsets = { h: 0, v: 4, a: 16 }", "v: [i32; 3]"]);
        assert_eq!(project.read("runs"), "unit.cu\nunit.cup\n");
        assert!(!project.read("unit.cup").contains("cvt.rn.f16.f32"), "the headers are whole");

        // Only a function of `std` leads to this kernel's instance.
        let source = "#include <algorithm>
            template <class T> __global__ void k(T value) {}
            struct Launch { template <class T> void operator()(T v) { k<<<1, 1>>>(v); } };
            void run(short* v) { std::for_each(v, v + 2, Launch()); }";
        assert_has(&project.source(source).bindings().unwrap(), &["{ value: i16, }"]);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn one_small_debug_build_reads_all_the_types() {
        let project = Project::new("one-round");
        for file in
            ["slow_probe.cu", "names.cu", "types.cu", "lambdas.cu", "../../corpus/layouts.cu"]
        {
            let nvcc = project.watched_nvcc(r#"[ $1 = unit.cu ] || cp unit.ptx "$(dirname "$0")""#);
            project.case(file).nvcc(nvcc).flag("--extended-lambda").bindings().unwrap();
            assert_eq!(project.read("runs"), "unit.cu\nunit.cup\n", "{file}");
            assert!(!project.read("unit.ptx").contains("Unroll"), "a kernel's body is compiled");
        }
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_launched_kernel_needs_no_second_debug_build() {
        let project = Project::new("no-second-round");
        let nvcc = project.watched_nvcc(r#"[ $1 != unit.cup ] || cp unit.ptx "$(dirname "$0")""#);
        let code = project.case("launches.cu").nvcc(nvcc).flag("-rdc=true").bindings().unwrap();
        assert_has(&code, &["struct ChildPoint<'a> { out: InOut<'a, Point>, }"]);
        assert_eq!(project.read("runs").matches("unit.cup").count(), 1);
        assert!(!project.read("unit.ptx").contains("Unroll"), "a kernel's body is compiled");
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn structs_that_cannot_be_foreseen_take_further_rounds() {
        let project = Project::new("rounds");
        let source = "struct alignas(8) C { int c; }; struct B { C* c; }; struct A { B* b; };
            namespace other { struct A { int i; }; }
            template <class T> struct Endless { Endless<T*>* next; };
            __global__ void k(A* a, Endless<int>* endless) {}";
        assert_has(&project.source(source).bindings().unwrap(), &["C, size = 8, align = 8,"]);
        let code = project.case("chain.cu").bindings().unwrap();
        assert_has(&code, &["LeafRaw, size = 32, align = 32,"]);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn debug_information_that_is_not_understood_is_never_padding() {
        let project = Project::new("future-nvcc");
        // Changes the first entry of the abbreviations that has this tag to one of a vendor's.
        let with_unknown = |tag: &str| {
            let edit = format!(
                r"[ $1 = unit.cu ] || sed -i '/\.debug_abbrev$/,$ {{
                    /^\.b8 {tag}\b/ {{ x; /done/ {{ x; b }}; s/.*/done/; x; s/.*/.b8 128,129,1/ }} }}' unit.ptx"
            );
            let source = "struct S { double a; volatile int b; }; __global__ void k(S s) {}";
            project.source(source).nvcc(project.watched_nvcc(&edit)).clone()
        };
        let (member, volatile) = ("13", "53");
        let code = with_unknown(member).bindings().unwrap();
        assert!(!code.contains("padding"), "{code}");
        assert_has(
            &code,
            &["`S`, as opaque bytes: nvcc describes part of it in a way that is not known"],
        );
        assert_refused(&with_unknown(volatile), &["kernel `k(S)`", "parameter `s`", "not known"]);

        let edit = r"[ $1 = unit.cu ] || sed -i 's/^\.b8 13\b/.uleb128 13/' unit.ptx";
        let mut build = project.case("bases.cu");
        assert_refused(build.nvcc(project.watched_nvcc(edit)), &["bases.cu", "`.uleb128 13`"]);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_gap_is_padding_only_under_a_known_release_of_nvcc() {
        let project = Project::new("gap");
        let mut build = project.source(
            "struct Tag {}; template <int> struct T : Tag {};
            struct S : T<0>, T<1>, T<2>, T<3>, T<4> { char c; }; __global__ void k(S s) {}",
        );
        assert_has(&build.bindings().unwrap(), &["struct S { c: i8, padding0: [u8; 4], }"]);
        let edit = "[ $1 = unit.cu ] || sed -i 's/, release /, release 9/' unit.ptx";
        let code = build.nvcc(project.watched_nvcc(edit)).bindings().unwrap();
        assert_has(&code, &["`S`, as opaque bytes: nvcc's debug information does not account"]);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_choice_runs_no_compiler_and_a_change_or_a_damaged_entry_does() {
        let project = Project::new("cache");
        project.write("real.h", "typedef float real;");
        let mut build = project.source("#include \"real.h\"\n__global__ void k(real* x) {}");
        build.nvcc(project.watched_nvcc("")).cache_dir(project.dir.join("cache"));
        build.flag("-Xcompiler=-g");
        let runs = || project.read("runs").lines().count();
        assert_has(&build.bindings().unwrap(), &["x: InOut<'a, f32>"]);
        assert_has(&build.nullable("k", "x").bindings().unwrap(), &["x: Option<InOut<'a, f32>>"]);
        assert_eq!(runs(), 2);
        project.write("real.h", "typedef double real;");
        let code = build.bindings().unwrap();
        assert_has(&code, &["InOut<'a, f64>"]);
        assert_eq!(runs(), 4);

        let entry = project.dir.join("cache").read_dir().unwrap().next().unwrap().unwrap().path();
        let bytes = std::fs::read(&entry).unwrap();
        std::fs::write(&entry, &bytes[..bytes.len() / 2]).unwrap();
        assert_eq!((build.bindings().unwrap(), runs()), (code, 6));

        // A build script shares the entry.
        build.compile().unwrap();
        assert_eq!(runs(), 6);
        assert_has(&project.read("src/kernels.rs"), &["InOut<'a, f64>"]);
    }
}
