//! Instances of templates that the source does not ask for.

mod nvcc {
    use crate::project::{Project, assert_has, assert_refused};

    const SOURCE: &str = "
        template <class T> __global__ void scale(T* x, T a) { x[threadIdx.x] *= a; }
        namespace ns {
        template <int N> static __global__ void fill(int* out) { *out = N; }
        template <int N> static __global__ void fill(float* out) { *out = N; }
        }";

    #[test]
    #[ignore = "needs nvcc"]
    fn a_template_is_instantiated_in_the_sources_that_define_it() {
        let project = Project::new("instances");
        let mut build = project.source(SOURCE);
        build.instantiate("scale<float>").instantiate("ns::fill<(3 > 2) + 1>(int*)");
        build.compile().unwrap();
        let alone = project.read("src/kernels.rs");
        assert_has(
            &alone,
            &[
                "struct ScaleFloat<'a> { x: InOut<'a, f32>, a: f32, }",
                "struct Fill2<'a> { out: InOut<'a, i32>, }",
            ],
        );

        build
            .file(project.write("other.cu", "__global__ void other(int scale) {}"))
            .compile()
            .unwrap();
        assert_eq!(project.read("src/kernels.rs"), alone);
        project.prove(&["kernels.fatbin", "other.fatbin"], "");
        assert_refused(build.instantiate("scal<int>"), &["no source defines", "`scal<int>`"]);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn an_instance_that_cannot_be_made_is_refused_by_name() {
        let project = Project::new("bad-instances");
        let with = |instance: &str| project.source(SOURCE).instantiate(instance).clone();
        assert_refused(&with("scale<Missing>"), &["kernels.cu", "\"Missing\" is undefined"]);
        for instance in ["scale", "scale<int>; int x = a<b>", "scale<\nint>"] {
            assert_refused(&with(instance), &["is not an instance of a template"]);
        }
    }
}
