//! `Default` gives what C++ gives, or is not there.

mod nvcc {
    use crate::project::{Project, assert_has, fail};

    /// Adds a use of each type's `Default` to a project that is proven, and expects an error for each.
    fn assert_no_default(project: &Project, types: &[&str]) {
        let uses = types.iter().map(|ty| format!("let _ = <kernels::{ty} as Default>::default();"));
        let uses = format!("fn _uses() {{ {} }}", uses.collect::<String>());
        project.write("src/main.rs", project.read("src/main.rs") + &uses);
        let errors = fail(&mut project.cargo("build"));
        assert_has(&errors, &[&format!("due to {} previous errors", types.len())]);
        assert_has(&errors, types);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_struct_has_a_default_if_all_of_its_fields_have() {
        let project = Project::new("defaults");
        let source = "#include <cuda_fp8.h>
            union Word { int i; }; enum Mode { Fast = 1 }; struct Yes { int i; }; struct No { int i; };
            struct Inner { short table[2][40]; Word word; Mode mode; __half h; __nv_fp8_e4m3 e; };
            struct Params { void* q; float* rows[33]; Inner inner; Yes yes; bool causal; };
            struct Needs { float* p; }; struct Holds { No no; };
            __global__ void k(Params p, int n) {} __global__ void others(Needs a, Holds b) {}";
        let mut build = project.source(source);
        build.nullable("Params", "*").map_type("Yes", "i32").map_type("No", "crate::No");
        build.compile().unwrap();
        let items = "#[derive(Clone, Copy, Debug, kernel_args::KernelStruct)] pub struct No(i32);";
        let zeros = "let k = kernels::K { n: 1, ..Default::default() };
            assert!(k.p.q.is_none() && k.p.rows[32].is_none() && k.p.inner.table == [[0; 40]; 2]);";
        project.prove_with(&["kernels.fatbin"], items, zeros);
        assert_no_default(&project, &["Needs", "Holds"]);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn default_never_contradicts_an_initialiser_or_a_default_argument() {
        let project = Project::new("initialisers");
        let source = "enum Mode { Slow, Fast }; __device__ int target; int seed();
            struct Member { int n; float by = 1.5f; };
            struct Derived : Member { int m; }; struct Holder { Member members[2]; };
            struct Built { int n; Built() : n(seed()) {} };
            struct Argument { float by; constexpr Argument(float by = 2) : by(by) {} };
            struct Chosen { Mode mode = Fast; }; struct Flat { dim3 grid{1, 1, 0}; };
            union Word { float f = 1; int i; }; struct Other { Member member{0, 0}; };
            struct Odd { float zero = -0.f; double far = __builtin_inf(); short s[3] = {-1, 0, 2}; bool b = true; };
            struct Aimed { int* at = &target; };
            struct Zeros { int n = 0; bool on{}; Mode mode = Slow; float* p = nullptr; };
            struct Shape { char c; dim3 grids[2]; Zeros zeros; union { int i; float f; }; };
            struct Either { union { int i; float f = 1; }; };
            struct Mine { int n; };
            __global__ void every(Derived, Holder, Built, Argument*, Chosen, Flat, Word, Odd, Word*, Other, Aimed, Either) {}
            __global__ void outer(Built built) {}
            __global__ void scale(int n, float by = 1.5f);
            __global__ void scale(int n, float by) {}
            template <class T> __global__ void __launch_bounds__(32) fill(T value = 7) {}
            template __global__ void fill<int>(int);
            __global__ void made(dim3 grid = 0) {}
            __global__ void plain(Shape shape, Mine mine, size_t n = 0, float f = 0.0f, int* p = nullptr) {}";
        let mut build = project.source(source);
        build
            .nullable("Zeros", "p")
            .nullable("plain", "p")
            .nullable("Aimed", "at")
            .no_default("Mine")
            .compile()
            .unwrap();
        let mine = "impl Default for kernels::Mine { fn default() -> Self { Self { n: 3 } } }";
        let values = "let plain = kernels::Plain::default();
            assert_eq!((plain.shape.grids[1].z, plain.shape.zeros.n, plain.mine.n), (1, 0, 3));
            use kernels::*;
            assert_eq!([Derived::default().by, Holder::default().members[1].by], [1.5; 2]);
            assert_eq!((Argument::default().by, Chosen::default().mode), (2.0, Mode::Fast));
            let Odd { zero, far, s, b } = Odd::default();
            assert!(zero.is_sign_negative() && far == f64::INFINITY && s == [-1, 0, 2] && b);";
        project.prove_with(&["kernels.fatbin"], mine, values);
        let types = "Built Flat Word Other Aimed Either Outer Scale FillInt Made";
        assert_no_default(&project, &Vec::from_iter(types.split(' ')));
    }
}
