//! The argument structs of `kernels/strays.cu`.

#![allow(missing_docs, reason = "each mirrors the kernel of its name")]

use kernel_args::{In, InOut, KernelArgs, Out};

/// `kernels/strays.cu`, for every architecture.
pub const STRAYS: &[u8] = crate::prebuilt!("strays.fatbin");

#[derive(KernelArgs)]
pub struct Poke<'a> {
    pub at: i64,
    pub words: InOut<'a, u32>,
}

#[derive(KernelArgs)]
pub struct PokeInput<'a> {
    pub at: i64,
    pub words: In<'a, u32>,
}

/// The word that both of them write.
pub const POKED: u32 = 7;

#[derive(KernelArgs)]
pub struct Peek<'a> {
    pub at: i64,
    pub words: In<'a, u32>,
    pub seen: InOut<'a, u32>,
}

#[derive(KernelArgs)]
pub struct Addresses<'a> {
    pub a: In<'a, u32>,
    pub b: In<'a, u32>,
    pub seen: Out<'a, u64>,
}
