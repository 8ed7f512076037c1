use kernel_args::{In, KernelArgs, KernelEnum, KernelStruct};

#[derive(KernelArgs)]
#[kernel_args(threads = 1, grid = [1])]
struct TwoGrids;

#[derive(KernelArgs)]
#[kernel_args(threads = 1, block = [8, 8])]
struct ThreadsInSquares;

#[derive(KernelArgs)]
#[kernel_args(grid = 4)]
#[kernel_args(block = [1, 2, 3, 4])]
struct Sides;

#[derive(KernelArgs)]
struct Twice<'a>(#[kernel_args(len = 1, len = 2)] In<'a, u8>);

#[derive(KernelArgs)]
struct OddAlignment<'a>(#[kernel_args(align = 24)] In<'a, u8>);

#[derive(KernelArgs)]
struct Skipped<'a>(#[kernel_args(skip, len = 1)] In<'a, u8>);

#[derive(KernelStruct)]
#[kernel_args(threads = 1)]
#[kernel_args(len = 1)]
struct ByValue(u8);

#[derive(KernelEnum)]
#[kernel_args(requires = 1 == 1)]
#[repr(u8)]
enum OnAnEnum {
    A,
}

fn main() {}
