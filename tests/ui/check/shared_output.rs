use kernel_args::{KernelArgs, Out};

#[derive(KernelArgs)]
struct Args<'a> {
    y: Out<'a, f32>,
}

fn main() {
    let shared: &[f32] = &[1.0];
    let _ = Args { y: shared.into() };
}
