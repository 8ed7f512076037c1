use kernel_args::KernelArgs;
use kernel_args::types::Double4_32a;

#[derive(KernelArgs)]
struct Args {
    n: i32,
    origin: Double4_32a,
}

fn main() {
    Args { n: 1, origin: Double4_32a::default() }.pack();
}
