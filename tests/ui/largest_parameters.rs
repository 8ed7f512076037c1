use kernel_args::{KernelArgs, KernelStruct};

#[derive(KernelStruct)]
struct Table<const N: usize>([u8; N]);

#[derive(KernelArgs)]
struct Lookup<const N: usize>(u32, Table<N>);

fn main() {
    assert_eq!(Lookup(0, Table([0; 32760])).pack().len(), 32764);
}
