use kernel_args::{KernelArgs, KernelEnum, KernelStruct};

#[derive(KernelArgs)]
enum NotAList {}

#[derive(KernelStruct)]
enum NotAStruct {}

#[derive(KernelEnum)]
struct NotAnEnum(u8);

#[derive(KernelStruct)]
union Word {
    float: f32,
    bits: u32,
}

#[derive(KernelArgs)]
struct Uses(NotAStruct, NotAnEnum, Word);

fn main() {}
