use kernel_args::{Element, KernelEnum, KernelStruct};

#[derive(Clone, Copy, KernelStruct)]
struct Particle(f32, u8);

#[derive(Clone, Copy, KernelEnum)]
#[repr(u8)]
enum Level {
    Low = 1,
}

fn store(_: impl Element) {}

fn main() {
    store(Particle(0.0, 0));
    store(Level::Low);
}
