use kernel_args::KernelArgs;
use kernel_args::types::Opaque;

#[derive(KernelArgs)]
struct OddSize {
    word: Opaque<9, 8>,
}

#[derive(KernelArgs)]
struct OddAlignment {
    word: Opaque<6, 3>,
}

fn main() {}
