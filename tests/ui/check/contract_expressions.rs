use kernel_args::{In, KernelArgs};

#[derive(KernelArgs)]
#[kernel_args(threads = threads + 1, requires = n + 1)]
struct Syntax<'a> {
    n: i32,
    #[kernel_args(skip)]
    sides: [i32; 2],
    #[kernel_args(len = n * rows)]
    misspelt: In<'a, u8>,
    #[kernel_args(len = n as usize)]
    cast: In<'a, u8>,
    #[kernel_args(len = n.pow(2))]
    method: In<'a, u8>,
    #[kernel_args(len = n & 7)]
    operator: In<'a, u8>,
    #[kernel_args(len = "n")]
    quoted: In<'a, u8>,
    #[kernel_args(len = n +)]
    cut: In<'a, u8>,
    #[kernel_args(len = sides[n])]
    index: In<'a, u8>,
}

#[derive(KernelArgs)]
#[kernel_args(threads = threads)]
struct Ambiguous<'a> {
    threads: i32,
    #[kernel_args(len = threads)]
    x: In<'a, u8>,
}

fn main() {}
