use kernel_args::{KernelArgs, KernelStruct};

#[derive(KernelStruct)]
struct Table([u8; 32760]);

#[derive(KernelArgs)]
struct Lookup {
    n: u32,
    table: Table,
    flag: bool,
}

fn main() {}
