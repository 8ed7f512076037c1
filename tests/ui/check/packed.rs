use kernel_args::{In, KernelArgs, KernelStruct};

#[derive(KernelArgs)]
#[repr(C, packed)]
struct List(u8, u32);

#[derive(KernelStruct)]
struct NotCopy(u32);

#[derive(KernelStruct)]
#[repr(C, packed)]
struct Tight(u8, NotCopy);

#[derive(KernelStruct)]
#[repr(C, packed)]
struct WithPointer<'a>(u8, In<'a, f32>);

fn main() {}
