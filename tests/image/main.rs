//! Reading images and checking structs against them, with no GPU.
// Most structs here are only checked, never made.
#![allow(dead_code)]

mod alignment;
mod constants;
mod damage;
mod formats;
mod limits;
mod members;
mod mismatches;
mod names;
mod nvcc;
mod pointers;
mod ptx;
mod source;
mod types;
mod variables;

use kernel_args::{DeviceAddr, Error, ErrorKind, Image, KernelArgs, Result, Signature};

/// A file that `fixtures/build.sh` made.
fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/image/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn image(name: &str) -> Image {
    Image::parse(&fixture(name)).unwrap()
}

/// Every build of `plain.cu` that can be read in full.
const PLAIN: [&str; 8] = [
    "cuda12.cubin",
    "cuda13.cubin",
    "cuda12.ptx",
    "cuda13.ptx",
    "cuda12-lz4.fatbin",
    "cuda13-zstd.fatbin",
    "concat.fatbin",
    "host.o",
];

#[derive(KernelArgs)]
struct Pair {
    a: DeviceAddr<i32>,
    b: i16,
    c: DeviceAddr<i32>,
    d: i16,
}

/// A parameter list of these types, named `Args`, held against a kernel.
macro_rules! check {
    ($image:expr, $kernel:expr, $($ty:ty),*) => {{
        #[derive(kernel_args::KernelArgs)]
        struct Args($($ty),*);
        $image.check::<Args>($kernel)
    }};
}
use check;

#[track_caller]
fn refused<T>(result: Result<T>, kind: ErrorKind, expected: &str) -> Error {
    let Err(error) = result else { panic!("expected {kind:?} with {expected:?}") };
    assert!(error.kind() == kind && error.to_string().contains(expected), "{error:?}");
    error
}

#[track_caller]
fn mismatch(result: Result<()>, expected: &str) {
    refused(result, ErrorKind::Mismatch, expected);
}

/// The architecture, total and parameters, as in `tests/corpus/layouts.tsv`.
fn row(signature: &Signature) -> String {
    let params = signature.params().iter().map(|p| format!("{}:{}", p.offset(), p.size()));
    format!("{} {} {}", signature.arch(), signature.size(), params.collect::<Vec<_>>().join(","))
}

fn rows(image: &Image, kernel: &str) -> Vec<String> {
    image.find(kernel).unwrap().iter().map(row).collect()
}

/// A PTX module around `body`.
fn module(body: &str) -> Result<Image> {
    Image::parse(format!(".version 8.0\n.target sm_80\n.address_size 64\n{body}").as_bytes())
}

/// A fatbin entry for sm_90, whose payload is LZ4 if `unpacked` gives a size.
fn entry(kind: u16, payload: &[u8], unpacked: Option<u64>) -> Vec<u8> {
    let mut bytes = vec![0; 64];
    let mut put = |at: usize, value: &[u8]| bytes[at..][..value.len()].copy_from_slice(value);
    put(0, &kind.to_le_bytes());
    put(4, &[64]);
    put(8, &payload.len().to_le_bytes());
    put(28, &[90]);
    if let Some(size) = unpacked {
        put(16, &(payload.len() as u32).to_le_bytes());
        put(40, &0x2000_u64.to_le_bytes());
        put(56, &size.to_le_bytes());
    }
    [&bytes, payload].concat()
}

fn fatbin(entries: &[Vec<u8>]) -> Vec<u8> {
    let entries = entries.concat();
    [&[0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0], &entries.len().to_le_bytes()[..], &entries].concat()
}

fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bytes = b"!<arch>\n".to_vec();
    for (name, data) in members {
        let (name, size) = (format!("{name}/"), data.len());
        bytes.extend(format!("{name:16}{0:<12}{0:<6}{0:<6}{0:<8}{size:<10}`\n", 0).bytes());
        bytes.extend(*data);
        bytes.resize(bytes.len().next_multiple_of(2), b'\n');
    }
    bytes
}
