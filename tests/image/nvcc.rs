//! Files that are too large to commit, and nvcc as the judge of PTX and of mangled names.

use std::path::Path;
use std::process::Command;

use crate::*;

/// The output of nvcc, run in `dir`.
fn build(dir: &Path, output: &str, arguments: &str) -> Image {
    for source in ["plain.cu", "typed.cu"] {
        std::fs::write(dir.join(source), fixture(source)).unwrap();
    }
    let nvcc = support::tool("NVCC");
    // The toolkit from pip keeps its libraries where nvcc does not look.
    let libraries = nvcc.with_file_name("../lib");
    let mut command = Command::new(nvcc);
    command.current_dir(dir).args(["--extended-lambda", "-o", output, "-L"]).arg(libraries);
    let run = command.args(arguments.split(' ')).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    Image::parse(&std::fs::read(dir.join(output)).unwrap()).unwrap()
}

#[test]
#[ignore = "needs nvcc"]
fn objects_libraries_and_executables_are_read() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    std::fs::write(dir.join("main.cpp"), "int main() {}").unwrap();
    build(dir, "plain.o", "-c -arch=sm_90 -Xcompiler -fPIC plain.cu");
    build(dir, "typed.o", "-c -arch=sm_90 -Xcompiler -fPIC typed.cu");
    for (output, how) in [("lib.so", "-shared"), ("lib.a", "-lib"), ("program", "main.cpp")] {
        let image = build(dir, output, &format!("{how} -arch=sm_90 plain.o typed.o"));
        image.check::<Pair>("pair").unwrap();
        check!(image, "ns::scale<float>", DeviceAddr<f32>, DeviceAddr<f32>, f32).unwrap();
        assert_eq!(image.unread(), [], "{output}");
    }
}

#[test]
#[ignore = "needs nvcc"]
fn relocatable_debug_code_has_the_same_kernels() {
    let dir = tempfile::tempdir().unwrap();
    let relocatable = build(dir.path(), "typed.o", "-dc -G -arch=sm_100 typed.cu");
    let plain = image("typed.fatbin");
    assert_eq!(relocatable.signatures().len(), plain.signatures().len());
    for signature in plain.signatures() {
        assert_eq!(relocatable.find(&signature.declaration()).unwrap()[0].size(), signature.size());
    }
    mismatch(check!(relocatable, "hidden", i32), "is `uint32_t`");
}

#[test]
#[ignore = "needs nvcc"]
fn ptx_of_random_signatures_is_placed_as_ptxas_places_it() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("random.cu"), support::signatures::generate(7, 150).cuda)
        .unwrap();
    for sm in [80, 90, 100] {
        let image = build(dir.path(), "random.fatbin", &format!("-fatbin -arch=sm_{sm} random.cu"));
        assert_eq!(image.signatures().len(), 300);
        for [a, b] in image.signatures().as_chunks().0 {
            assert_ne!(a.arch().is_ptx(), b.arch().is_ptx());
            assert_eq!(row(a).replace("compute", "sm"), row(b).replace("compute", "sm"));
        }
    }
}

#[test]
#[ignore = "needs nvcc"]
fn handwritten_ptx_is_placed_as_ptxas_places_it() {
    let text = ".version 8.0\n.target sm_80\n.address_size 64
        .entry k(.param .u8 a, .param .align 16 .u32 b, .param .u8 c, .param .align 1 .b32 d,
                 .param .u8 e, .param .u64 .ptr.global.align 32 f, .param .b16 g[0x11],
                 .param .align 2 .b32 h[010]) { ret; }";
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("k.ptx"), text).unwrap();
    let cubin = build(dir.path(), "k.cubin", "-cubin -arch=sm_80 k.ptx");
    let ptx = Image::parse(text.as_bytes()).unwrap();
    assert_eq!(rows(&ptx, "k")[0].replace("compute", "sm"), rows(&cubin, "k")[0]);
}
