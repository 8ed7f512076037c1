use kernel_args::{KernelArgs, KernelStruct};

#[derive(KernelArgs)]
struct Markers<T> {
    marker: std::marker::PhantomData<T>,
    unit: (),
}

#[derive(KernelStruct)]
struct Flexible {
    len: u32,
    data: [f32; 0],
}

#[derive(KernelStruct)]
struct Tag;

#[derive(KernelArgs)]
struct Tagged(Tag);

fn main() {}
