use kernel_args::{Contract, DeviceAddr, In, Kernel, KernelArgs};

#[derive(KernelArgs)]
#[kernel_args(threads = 1)]
struct Generic<'a, T> {
    x: In<'a, T>,
}

#[derive(KernelArgs)]
#[kernel_args(threads = 1)]
struct Value<T> {
    value: T,
}

#[derive(KernelArgs)]
struct ByHand;

impl Contract for ByHand {}

fn main() {
    std::hint::black_box(Kernel::<Generic<f32>>::trust as unsafe fn(_) -> _);
    std::hint::black_box(Kernel::<Value<DeviceAddr>>::trust as unsafe fn(_) -> _);
    std::hint::black_box(Kernel::<ByHand>::trust as unsafe fn(_) -> _);
}
