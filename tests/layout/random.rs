//! Generated signatures, with nvcc as the oracle.

mod nvcc {
    use support::signatures::{Signatures, builtin_types, generate};

    use crate::scratch::Scratch;

    /// Checks each kernel against the fatbin, and prints our layout of each struct as C++
    /// assertions for nvcc to judge.
    const HARNESS: &str = r#"
        fn assertions<T: KernelStruct>() {
            let (name, size, align) = (T::LAYOUT.name(), T::LAYOUT.size(), T::LAYOUT.align());
            println!("static_assert(sizeof({name}) == {size} && alignof({name}) == {align});");
            for member in T::LAYOUT.params() {
                let (member, offset) = (member.name(), member.offset());
                println!("static_assert(offsetof({name}, {member}) == {offset});");
            }
        }

        fn main() {
            let image = kernel_args::Image::parse(&std::fs::read("kernels.fatbin").unwrap()).unwrap();
    "#;

    fn agree(name: &'static str, Signatures { cuda, rust, kernels, structs }: Signatures) {
        let mut main = rust + HARNESS;
        for kernel in &kernels {
            main += &format!("image.check::<{}>({kernel:?}).unwrap();\n", kernel.to_uppercase());
        }
        main.extend(structs.iter().map(|name| format!("assertions::<{name}>();\n")));

        let scratch = Scratch::new(name);
        scratch.fatbin("kernels", &cuda);
        let assertions = scratch.run("kernel-args", &(main + "}"));
        assert_eq!(assertions.matches("sizeof").count(), structs.len());
        scratch.assert_compiles("members", &(cuda + &assertions));
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn three_hundred_random_signatures_agree_with_nvcc() {
        agree("random", generate(1, 300));
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn every_builtin_type_has_the_size_alignment_and_name_that_nvcc_gives_it() {
        let mut all = generate(0, 0);
        for (i, (cuda, rust)) in builtin_types().into_iter().enumerate() {
            all.cuda += &format!("struct S{i} {{ char m0; {cuda} m1; }};\n");
            all.cuda += &format!("__global__ void k{i}(char, {cuda}, {cuda}*) {{}}\n");
            all.rust += &format!("#[derive(KernelStruct)] struct S{i} {{ m0: i8, m1: {rust} }}\n");
            all.rust +=
                &format!("#[derive(KernelArgs)] struct K{i}(i8, {rust}, DeviceAddr<{rust}>);\n");
            all.kernels.push(format!("k{i}"));
            all.structs.push(format!("S{i}"));
        }
        agree("builtin", all);
    }
}
