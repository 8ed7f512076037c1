//! Launchers: bound, linked and called, as kernel-args/guide/host-code.md describes.
#![cfg(target_os = "linux")]

mod nvcc {
    use std::path::Path;
    use std::process::Command;

    use crate::project::{Project, ROOT, assert_has, assert_refused, succeed};

    /// The CUDA runtime does not start on the fake driver, so its last error is taken to be none.
    const BUILD: &str = r#"fn main() -> Result<(), kernel_args_build::Error> {
        println!("cargo::rustc-link-arg=-Wl,--wrap=cudaGetLastError");
        kernel_args_build::Build::new().file("launchers.cu").file("helper.cu").out_dir("src").arch("sm_90")
            .flag("-w").flag("-rdc=true").kernel("entry").launcher("*").rename("count", "elements")
            .host("gemm_params", "out").address("gemm_params", "*").address("Params", "*").address("Load", "*")
            .map_type("CUtensorMap_st", "kernel_args::types::Opaque<128, 128>")
            .stream("echo_integer", "stream").element("echo_*", "arg0", "f32")
            .host("count", "*").nullable("count", "rank").returns_value("count")
            .compile()
    }"#;

    const MAIN: &str = r#"
        mod launchers;
        mod helper;
        use kernel_args::{DeviceAddr, Image, Runtime, __v1::f16, types::Float4};
        use launchers::*;

        #[unsafe(no_mangle)]
        extern "C" fn __wrap_cudaGetLastError() -> i32 { 0 }

        fn main() -> Result<(), Box<dyn std::error::Error>> { unsafe {
            let runtime = &Runtime::new(0)?;
            let on = &runtime.context().new_stream()?;

            let (mut params, bias, d) = ([Params::default()], DeviceAddr::new(0x1000), DeviceAddr::new(0x2000));
            GemmParams { out: &mut params, m: 3, bias, d }.call(runtime, on)?;
            let bytes = Image::parse(IMAGE)?.signatures()[0].pack(&Entry { params: params[0] })?;
            let words = bytes.chunks(8).map(|word| u64::from_le_bytes(word.try_into().unwrap()));
            assert_eq!(words.filter(|&word| word != 0).collect::<Vec<_>>(), [3, 7, 0x1000, 0x2000]);

            let view = |rows| View { data: (&[0.0]).into(), rows };
            let sum = ByValue {
                a: Small { scale: 2.0, shift: 4, bias: 8.0 }, b: f16::from_f32(16.0),
                c: Float4::new(32.0, 0.0, 0.0, 64.0), d: Mode::Down, e: true, f: view([0, 128]),
                g: Large { views: [view([0, 0]), view([0, 0]), view([256, 0])] },
            };
            assert_eq!(sum.call(runtime, on)?, 511.0);

            let stream = on.cu_stream() as isize;
            assert_eq!(EchoTyped { arg0: (&mut [0.0]).into() }.call(runtime, on)?, stream);
            assert_eq!(EchoInteger { arg0: (&mut [0.0]).into() }.call(runtime, on)?, stream);
            let mut rank = [0];
            assert_eq!(Elements { shape: &[3, 5], rank: Some(&mut rank) }.call(runtime, on)?, 15);
            assert_eq!((Elements { shape: &[2, 2], rank: None }.call(runtime, on)?, rank), (4, [2]));

            Status { code: &[0] }.call(runtime, on)?;
            println!("{}", Status { code: &[-5] }.call(runtime, on).unwrap_err());
            println!("{}", Returned { r#type: 1 }.call(runtime, on).unwrap_err());
            println!("value {}", helper::Value {}.call(runtime, on)?);
            Ok(())
        } }"#;

    #[test]
    #[ignore = "needs nvcc"]
    fn launchers_get_their_arguments_and_are_never_stale() {
        let project = Project::new("host-code");
        let source = std::fs::read(Path::new(ROOT).join("tests/build/sources/launchers.cu"));
        project.write("launchers.cu", source.unwrap());
        // Only the host pass reads the header.
        let helper = "#ifndef __CUDA_ARCH__\n#include \"value.h\"\nextern \"C\" long value() { return VALUE; }\n#endif";
        project.write("helper.cu", helper);
        project.write("build.rs", BUILD);
        project.write("src/main.rs", MAIN);
        project.manifest(true);
        let driver = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fake-driver/Current");
        support::build_fake_driver(&driver, false);
        for value in [1111, 2222] {
            project.write("value.h", format!("#define VALUE {value}"));
            let output = succeed(project.cargo("run").env("LD_LIBRARY_PATH", &driver));
            let returned = "launcher `returned`: it returned error 1 (invalid argument)";
            assert_has(&output, &["launcher `status`: it returned error -5", returned]);
            assert_has(&output, &[&format!("value {value}")]);
        }
        let code = project.read("src/launchers.rs");
        assert_eq!(code.matches("pub unsafe fn call(").count(), 7, "{code}");
        let file = project.dir.join("src/launchers.rs");
        succeed(Command::new("rustfmt").args(["--check", "--edition=2024"]).arg(file));
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn what_is_not_understood_is_an_error_that_names_the_function() {
        let project = Project::new("launcher-refusals");
        let build = project.source(
            r#"struct Owner { int* data; ~Owner(); };
            struct Copied { int x; Copied(const Copied&); };
            struct Holder { Copied inner; };
            union Word { int i; float f; };
            struct Pair { int a, b; };
            __device__ int counter;
            __global__ void bump() { counter++; }
            struct Boxed { int4 all; };
            struct Raised { alignas(16) long first; long second; };
            using Hidden = const struct Unseen&;
            extern "C" {
            void boxed(Boxed boxed) {}
            void raised(Raised raised) {}
            void hidden(Hidden it) {}
            void indirect(const cudaStream_t& stream) {}
            void owner(Owner owner) {}
            void holder(Holder holder) {}
            void word(Word word) {}
            void wide(long double x) {}
            void any(int count, ...) {}
            void unseen(const struct Unseen& it) {}
            Pair pair() { return {}; }
            void streams(cudaStream_t a, cudaStream_t b, int n, const float* x) {}
            }"#,
        );
        let with = |name: &str| build.clone().launcher(name).clone();
        for (name, why) in [
            ("owner", "`owner` is a `Owner` by value, but C++ passes it by a hidden reference"),
            ("holder", "`holder` is a `Holder` by value, but C++ passes it by a hidden reference"),
            ("word", "`word` is a `Word` by value, but it is not certain in which registers"),
            ("wide", "`x` has the type `long double`"),
            ("any", "it takes any number of arguments"),
            ("unseen", "`it` is a `const Unseen&`, and the compiler recorded no definition"),
            ("hidden", "`it` is a `Hidden`, and the compiler recorded no definition"),
            ("boxed", "`boxed` is a `Boxed` by value, but its member that is aligned to 16"),
            ("raised", "`raised` is a `Raised` by value, but its member that is aligned to 16"),
            ("indirect", "`stream` points or refers to a stream: take the stream by value"),
            ("pair", "it returns `Pair`"),
            ("streams", "both `a` and `b` are streams"),
        ] {
            assert_refused(&with(name), &[&format!("launcher `{name}`: {why}")]);
        }
        assert_refused(&with("stream"), &["no launcher is named `stream`", "are `streams`"]);
        let chosen = || with("streams").stream("streams", "b").clone();
        assert_refused(chosen().stream("*", "n"), &["`n` of `streams` is not a launcher's"]);
        assert_refused(chosen().stream("*", "x"), &["`x` of `streams` is not a launcher's"]);
        assert_refused(chosen().host("*", "n"), &["`n` of `streams` is not a launcher's pointer"]);
        assert_refused(
            chosen().host("*", "x").output("*", "x"),
            &["`x` of `streams` is on the host"],
        );
        assert_refused(chosen().kernel("bump"), &["`counter` is one variable in C++"]);
    }
}
