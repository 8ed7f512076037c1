use kernel_args::SafeKernel;

fn widen(kernel: SafeKernel<fn(&'static u8)>) -> SafeKernel<for<'a> fn(&'a u8)> {
    kernel
}

fn main() {}
