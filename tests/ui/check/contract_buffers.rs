use kernel_args::{In, KernelArgs, Out};

#[derive(KernelArgs)]
#[kernel_args(threads = grid[0])]
struct Names<'a> {
    n: u32,
    #[kernel_args(in_place = z)]
    y: Out<'a, f32>,
}

#[derive(KernelArgs)]
struct Types<'a> {
    n: u32,
    #[kernel_args(len = n.len())]
    x: In<'a, f32>,
    #[kernel_args(in_place = n)]
    y: Out<'a, f32>,
}

fn main() {}
