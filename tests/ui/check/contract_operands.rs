use kernel_args::{In, KernelArgs};

#[derive(KernelArgs)]
#[kernel_args(requires = n)]
struct Types<'a> {
    n: i32,
    scale: f32,
    #[kernel_args(len = scale)]
    float: In<'a, u8>,
    #[kernel_args(len = TILE)]
    constant: In<'a, u8>,
}

fn main() {}
