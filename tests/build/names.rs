//! Generated names keep their meaning, and find their kernels in other builds.

use std::collections::HashMap;

use crate::project::{Project, assert_has};

/// The symbol behind each field of `Kernels`.
fn fields(code: &str) -> HashMap<String, String> {
    let calls = code.lines().filter_map(|line| line.trim().split_once(": module.kernel::<"));
    calls.map(|(name, call)| (name.into(), call.split('"').nth(1).unwrap().into())).collect()
}

#[test]
fn more_kernels_never_give_a_name_to_another_kernel() {
    let project = Project::new("stable");
    let long = "TraitsWithANameThatIsTooLongToBeSpeltOutInTheNameOfAnyKernelAtAll";
    let mut symbols =
        ["k", "K", "matMul", "mat_mul", "MatMul", "_Z1kPi", "_ZN2ns1kEPi", "k_int_ptr"]
            .map(String::from)
            .to_vec();
    for n in 0..8 {
        let (tile, a, b) = (64 << (n & 1), n >> 1 & 1, n >> 2);
        symbols.push(format!("_Z1kI{}{long}ILi{tile}EfELb{a}ELb{b}EEvPi", long.len()));
    }
    let mut random = fastrand::Rng::with_seed(16);
    for _ in 0..30 {
        random.shuffle(&mut symbols);
        let (mut ptx, mut meanings) = (".version 8.0 .target sm_80".to_owned(), HashMap::new());
        for (index, symbol) in symbols.iter().enumerate() {
            ptx += &format!(" .entry {symbol}(.param .u64 p) {{}}");
            let fields =
                fields(&project.build().file(project.write("k.ptx", &ptx)).bindings().unwrap());
            assert_eq!(fields.len(), index + 1);
            for (name, symbol) in fields {
                assert_eq!(
                    *meanings.entry(name.clone()).or_insert(symbol.clone()),
                    symbol,
                    "{name}"
                );
            }
        }
    }
}

mod nvcc {
    use std::path::Path;
    use std::process::Command;

    use kernel_args::Image;

    use super::*;
    use crate::project::{ROOT, succeed};

    #[test]
    #[ignore = "needs nvcc"]
    fn instances_with_long_arguments_are_named_after_those_that_differ() {
        let project = Project::new("long-kernels");
        let mut build = project.case("long_kernels.cu");
        let two = fields(&build.bindings().unwrap());
        let three = fields(&build.define("MORE", "1").bindings().unwrap());
        for fields in [&two, &three] {
            assert!(fields["attention_false_true_false_false"].contains("Lb0ELb1ELb0ELb0E"));
        }
        let renamed = fields(&build.rename("attention", "attend").bindings().unwrap());
        assert!(renamed["attend_false_false_true_false"].contains("Lb0ELb0ELb1ELb0E"));
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_name_that_sets_rivals_apart_is_a_field_and_a_method() {
        let project = Project::new("long-names");
        let more = "struct View { float* p; }; enum Mode { Fast };
            __global__ void view(View v, View* many) {} __global__ void mode(Mode m) {}";
        let mut build = project.case("long_types.cu");
        build.file(Path::new(ROOT).join("tests/build/sources/long_kernels.cu"));
        build.file(project.write("more.cu", more)).compile().unwrap();
        assert_has(
            &project.read("src/long_types.rs"),
            &["struct GemmParams { a: IterParams, d: EpilogueParams, }"],
        );
        let caller = "#[allow(dead_code)]
            fn names(kernels: &long_kernels::Kernels, o: kernel_args::InOut<f32>) {
                use {more::*, long_kernels::*, long_types::*};
                type Args<'a> = AttentionFalseTrueFalseFalse<'a>;
                let _ = GemmParams { a: IterParams { stride: 1 }, d: EpilogueParams { alpha: 1.0 } };
                let _: &kernel_args::Kernel<Args> = &kernels.attention_false_true_false_false;
                let _: &kernel_args::Kernel<Args> = kernels.attention_false_true_false_false();
                let _ = (Args { o }, long_kernels::signatures::ATTENTION_FALSE_TRUE_FALSE_FALSE);
                let _ = (ModeType(0) == ModeType::Fast, ViewTypeRaw { p: Default::default() });
            }";
        project.prove(&["long_types.fatbin", "long_kernels.fatbin", "more.fatbin"], caller);
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn bindings_find_their_kernels_in_an_image_that_the_user_compiles() {
        let project = Project::new("other-build");
        let case = Path::new(ROOT).join("tests/build/sources/static_argument.cu");
        let source = format!(
            "#include <cub/util_device.cuh>\n#include {case:?}\n__global__ void tagged(cub::NullType) {{}}"
        );
        let mut build = project.source(&source);
        let checked_in = build.rename("zip<plus>", "add").bindings().unwrap();
        assert!(!checked_in.contains("_INTERNAL_") && !checked_in.contains("_SM_"), "{checked_in}");
        build.compile().unwrap();

        let mut nvcc = Command::new(support::tool("NVCC"));
        nvcc.current_dir(&project.dir).arg("-fatbin").arg(project.write("mine.cu", source));
        succeed(nvcc.args([80, 90].map(|sm| format!("-gencode=arch=compute_{sm},code=sm_{sm}"))));
        let image = Image::parse(&std::fs::read(project.dir.join("mine.fatbin")).unwrap()).unwrap();
        for fields in [checked_in, project.read("src/kernels.rs")].map(|code| fields(&code)) {
            fields.values().for_each(|key| _ = image.find(key).unwrap());
            let symbol = |field: &str| image.find(&fields[field]).unwrap()[0].symbol();
            assert!(symbol("add").contains("mine_cu") && symbol("tagged").contains("_800_900"));
        }
    }
}
