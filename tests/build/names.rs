//! Generated names keep their meaning, and find their kernels in other builds.

use std::collections::HashMap;

use crate::project::{Project, assert_has};

/// The symbol behind each field of `Kernels`, or behind the method that replaces a deprecated one.
fn fields(code: &str) -> HashMap<String, String> {
    let lines: Vec<_> = code.lines().map(str::trim).collect();
    let method = |field: &str| {
        let body = format!("&self.{field}");
        let head = lines.windows(2).find(|pair| pair[1] == body)?[0];
        head.strip_prefix("pub fn ")?.split('(').next()
    };
    let calls = lines.iter().filter_map(|line| line.split_once(": module.kernel::<"));
    let calls = calls.map(|(field, call)| (method(field).unwrap_or(field), call));
    calls.map(|(name, call)| (name.into(), call.split('"').nth(1).unwrap().into())).collect()
}

#[test]
fn more_kernels_never_give_a_name_to_another_kernel() {
    let project = Project::new("stable");
    let long = "TraitsWithANameThatIsTooLongToBeSpeltOutInTheNameOfAnyKernelAtAll";
    let mut symbols = ["k", "K", "_Z1kPi", "_ZN2ns1kEPi", "k_int_ptr"].map(String::from).to_vec();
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
    use crate::project::{ROOT, fail, succeed};

    #[test]
    #[ignore = "needs nvcc"]
    fn instances_with_long_arguments_are_named_after_those_that_differ() {
        let project = Project::new("numbered-kernels");
        let mut build = project.case("numbered_kernels.cu");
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
    fn the_numbered_names_of_the_first_release_compile_with_a_warning() {
        let project = Project::new("former-names");
        let more = "struct View { float* p; }; enum Mode { Fast };
            __global__ void view(View v, View* many) {} __global__ void mode(Mode m) {}";
        let mut build = project.case("numbered_types.cu");
        build.file(Path::new(ROOT).join("tests/build/sources/numbered_kernels.cu"));
        build.file(project.write("more.cu", more)).compile().unwrap();
        assert_has(
            &project.read("src/numbered_types.rs"),
            &["struct GemmParams { a: IterParams, d: EpilogueParams, }"],
        );
        let caller = "#[allow(dead_code, deprecated)]
            fn released(kernels: &numbered_kernels::Kernels, o: kernel_args::InOut<f32>) {
                use {more::*, numbered_kernels::*, numbered_types::{Params, Params2, Params3}};
                let _ = Params2 { a: Params3 { stride: 1 }, d: Params { alpha: 1.0 } };
                let _: &kernel_args::Kernel<Attention2> = &kernels.attention_2;
                let _: &kernel_args::Kernel<Attention2> = kernels.attention_false_true_false_false();
                let _ = (Attention { o }, numbered_kernels::signatures::ATTENTION_2);
                let _ = (Mode2(0) == Mode2::Fast, View2Raw { p: Default::default() });
            }";
        project.prove(&["numbered_types.fatbin", "numbered_kernels.fatbin", "more.fatbin"], caller);
        project.write("src/main.rs", project.read("src/main.rs").replace(", deprecated", ""));
        assert_has(
            &fail(&mut project.cargo("build")),
            &["use `attention_false_true_false_false()`", "use `GemmParams`"],
        );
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
