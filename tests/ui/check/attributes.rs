use kernel_args::{KernelArgs, KernelEnum};

#[derive(KernelArgs)]
#[kernel_args(skip)]
struct OnTheItem;

#[derive(KernelArgs)]
#[kernel_args(crate = "kernel_args")]
struct Quoted;

#[derive(KernelArgs)]
#[kernel_args(crate = kernel_args, crate = kernel_args)]
struct Twice;

#[derive(KernelArgs)]
struct Misspelt(#[kernel_args(skipped)] String);

#[derive(KernelEnum)]
#[repr(u8)]
enum OnAVariant {
    #[kernel_args(skip)]
    A,
}

fn main() {}
