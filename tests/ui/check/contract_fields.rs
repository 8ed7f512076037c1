use kernel_args::{DeviceAddr, KernelArgs, TensorMap};

#[derive(KernelArgs)]
struct NoBuffers<'a> {
    #[kernel_args(align = 16)]
    n: i32,
    #[kernel_args(len = n)]
    address: DeviceAddr<f32>,
    #[kernel_args(len = n)]
    map: TensorMap<'a>,
}

fn main() {}
