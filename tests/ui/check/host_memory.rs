#[derive(kernel_args::KernelArgs)]
struct Args<'a> {
    shared: &'a [f32],
    exclusive: &'a mut f32,
    vector: Vec<f32>,
    pointer: *const f32,
}

#[derive(kernel_args::KernelStruct)]
#[repr(C)]
struct View {
    data: *mut f32,
    len: usize,
}

#[derive(kernel_args::KernelArgs)]
struct Generic<T> {
    values: Vec<T>,
    view: View,
}

fn main() {}
