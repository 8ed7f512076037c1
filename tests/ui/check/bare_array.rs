use kernel_args::KernelArgs;

#[derive(KernelArgs)]
struct Direct<T> {
    shape: [T; 3],
}

type Strides = [i64; 4];

#[derive(KernelArgs)]
struct Aliased {
    rank: i32,
    input: Strides,
    output: Strides,
}

fn main() {}
