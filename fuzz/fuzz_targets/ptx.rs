//! Any bytes as the body of a kernel: the parser, the analyses, and a dry run.
#![no_main]

use kernel_args::{Image, In, KernelArgs, Launch, Scratch};

#[derive(KernelArgs)]
struct Args<'a>(u32, In<'a, u64>, Scratch<f32>);

const HEADER: &[u8] =
    b".version 8.0 .target sm_80 .address_size 64 .global .b8 g[8]; .extern .shared .b8 s[];
.entry k(.param .u32 n, .param .u64 x, .param .u64 y) {
.reg .pred %p<99>; .reg .b16 %rs<99>; .reg .b32 %r<999>, %f<99>; .reg .b64 %rd<999>;
ld.param.u32 %r1, [n]; ld.param.u64 %rd1, [x]; ld.param.u64 %rd2, [y];
";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // As a whole module, and as statements, which may also end the kernel and go on with functions.
    for text in [bytes, &[HEADER, bytes, b"\n}"].concat()] {
        let Ok(image) = Image::parse(text) else { continue };
        image.signatures().iter().for_each(|signature| _ = signature.__behaviour());
        let args = Args(1000, (&[3, 5, 5, 1]).into(), Scratch::new(15));
        _ = image.check_launch("k", Launch::new([5, 2], [33, 2]).shared_memory(64), args);
    }
});
