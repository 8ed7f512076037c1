use kernel_args::{In, KernelArgs};

#[derive(KernelArgs)]
struct Args<'a> {
    x: In<'a, f32>,
}

fn main() {
    let doubles: &[f64] = &[1.0];
    let _ = Args { x: doubles.into() };
}
