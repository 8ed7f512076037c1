use kernel_args::{In, KernelArgs};

#[derive(KernelArgs)]
struct Args<'a> {
    n: i32,
    x: Option<In<'a, f32>>,
}

fn main() {
    Args { n: 0, x: None }.pack();
}
