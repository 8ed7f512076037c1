use kernel_args::{KernelArgs, KernelStruct, assert_signature};

include!("../../image/fixtures/members.signatures");

#[derive(KernelStruct)]
struct Shape {
    cols: i32,
    rows: i32,
    scale: f32,
}

#[derive(KernelStruct)]
struct Params {
    tag: i8,
    inner: Shape,
    bias: f64,
}

#[derive(KernelArgs)]
struct Nested {
    params: Params,
}

assert_signature!(Nested, signatures::NESTED);

fn main() {}
