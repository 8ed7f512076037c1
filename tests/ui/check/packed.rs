use kernel_args::{KernelArgs, KernelStruct};

#[derive(KernelArgs)]
#[repr(C, packed)]
struct List(u8, u32);

#[derive(KernelStruct)]
struct NotCopy(u32);

#[derive(KernelStruct)]
#[repr(C, packed)]
struct Tight(u8, NotCopy);

fn main() {}
