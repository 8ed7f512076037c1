//! Files that are too large to commit, and nvcc as the judge of PTX and of mangled names.

use std::path::Path;
use std::process::Command;

use crate::*;

/// The output of nvcc, run in `dir`.
pub fn build(dir: &Path, output: &str, arguments: &str) -> Image {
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
                 .param .align 2 .b32 h[010], .param .u8 i, .param .b8 .align 8 j[12],
                 .param .u32 .align 16 l, .param .align 16 .align 4 .b8 m[3],
                 .align 8 .param .b8 n[3], .param .u64 .ptr .surfref o) { ret; }";
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("k.ptx"), text).unwrap();
    let cubin = build(dir.path(), "k.cubin", "-cubin -arch=sm_80 k.ptx");
    let ptx = Image::parse(text.as_bytes()).unwrap();
    assert_eq!(rows(&ptx, "k")[0].replace("compute", "sm"), rows(&cubin, "k")[0]);
}

#[test]
#[ignore = "needs nvcc"]
fn a_cubin_tells_handles_and_references_from_pointers() {
    let text = ".version 8.0\n.target sm_80\n.address_size 64
        .entry k(.param .u64 .ptr .surfref s, .param .u64 .ptr .texref t,
                 .param .u64 .ptr .global g, .param .u64 .ptr any) { ret; }
        .entry old(.param .texref reference, .param .u32 n) { ret; }";
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("k.ptx"), text).unwrap();
    for sm in [80, 100] {
        let cubin = build(dir.path(), "k.cubin", &format!("-cubin -arch=sm_{sm} k.ptx"));
        let types: Vec<_> =
            cubin.find("k").unwrap()[0].params().iter().map(|p| p.type_name()).collect();
        assert_eq!(types, [None, None, Some("pointer".into()), Some("pointer".into())]);
        refused(cubin.find("old"), ErrorKind::Unverifiable, "a texture, surface or sampler");
    }
}

/// nvcc says which instance each spelling means, by the symbol that it puts into a pointer.
#[test]
#[ignore = "needs nvcc"]
fn every_usual_spelling_finds_the_instance_that_nvcc_takes_it_for() {
    let types =
        "unsigned; signed; signed int; int unsigned; long int; long unsigned int; short int;
        unsigned short int; signed long long int; unsigned long long; char; signed char;
        char unsigned; long double; int8_t; uint8_t; int16_t; std::uint16_t; ::int32_t; uint32_t;
        int64_t; ::std::uint64_t; size_t; std::ptrdiff_t; uintptr_t; uint; __uint128_t; half;
        nv_bfloat16; const float; const unsigned *; volatile const int *const; struct Box<uint>;
        const Box<const size_t> *; Box<Box<unsigned> >; own::size_t; float (*)(const int, uint)";
    let values =
        "4u; 0x10; 010; 0b11; 1'000UL; -1; +7; 5ll; true; 'a'; '\\n'; '\\x41'; (char)66; ','";
    let mut source = "#include <cstddef>\n#include <cstdint>\n#include <cuda_bf16.h>
        #include <cuda_fp16.h>\n#include <sys/types.h>
        template <class> struct Box {}; namespace own { struct size_t {}; }
        template <class T> __global__ void k(T*) {} template <long N> __global__ void n() {}\n"
        .to_owned();
    let names = (types.split(';').map(|ty| format!("k<{}>", ty.trim())))
        .chain(values.split(';').map(|value| format!("n<{}>", value.trim())));
    let names: Vec<_> = names.collect();
    for (index, name) in names.iter().enumerate() {
        source += &format!("__device__ void* which{index}_ = (void*){name};\n");
    }
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("k.cu"), source).unwrap();
    let image = build(dir.path(), "k.ptx", "-ptx -rdc=true -arch=compute_80 k.cu");
    let ptx = std::fs::read_to_string(dir.path().join("k.ptx")).unwrap();
    for (index, name) in names.iter().enumerate() {
        let symbol = image.find(name).unwrap()[0].symbol();
        assert!(ptx.contains(&format!("which{index}_ = {symbol};")), "{name} gave {symbol}");
    }
}
