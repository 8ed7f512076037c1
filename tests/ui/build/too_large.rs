use kernel_args::{KernelArgs, KernelStruct};

#[derive(KernelStruct)]
struct Table<const N: usize>([u8; N]);

#[derive(KernelArgs)]
struct Lookup<const N: usize>(u32, Table<N>);

fn main() {
    println!("{}", Lookup::<32761>::LAYOUT.size());
}
