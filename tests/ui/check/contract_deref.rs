use std::ops::Deref;

use kernel_args::{In, KernelArgs};

struct Shape {
    rows: u32,
}

#[derive(KernelArgs)]
struct Fickle<'a> {
    #[kernel_args(len = shape.rows)]
    x: In<'a, u8>,
    #[kernel_args(skip)]
    shape: &'a dyn Deref<Target = Shape>,
}

#[derive(KernelArgs)]
struct Indexed<'a> {
    #[kernel_args(len = sides[0])]
    x: In<'a, u8>,
    #[kernel_args(skip)]
    sides: Vec<u32>,
}

fn main() {}
