use kernel_args::KernelEnum;

#[derive(KernelEnum)]
enum NoRepr {
    A,
}

#[derive(KernelEnum)]
#[repr(u8)]
enum WithFields {
    A,
    B(f32),
}

#[derive(KernelEnum)]
#[repr(u8, align(4))]
enum Aligned {
    A,
}

fn main() {}
