//! The argument structs of `kernels/saxpy.cu` and `kernels/basics.cu`.

#![allow(missing_docs, reason = "each mirrors the kernel of its name")]

use kernel_args::{DeviceAddr, In, InOut, KernelArgs, KernelStruct, Out, Scratch};

/// `kernels/saxpy.cu`, for every architecture.
pub const SAXPY: &[u8] = crate::prebuilt!("saxpy.fatbin");
/// `kernels/basics.cu`, for every architecture.
pub const BASICS: &[u8] = crate::prebuilt!("basics.fatbin");

#[derive(KernelArgs)]
pub struct Saxpy<'a> {
    pub n: i32,
    pub a: f32,
    pub x: In<'a, f32>,
    pub y: InOut<'a, f32>,
}

impl<'a> Saxpy<'a> {
    pub fn new(n: usize, a: f32, x: impl Into<In<'a, f32>>, y: impl Into<InOut<'a, f32>>) -> Self {
        Self { n: n.try_into().unwrap(), a, x: x.into(), y: y.into() }
    }
}

#[derive(KernelArgs)]
pub struct Pair {
    pub a: DeviceAddr<i32>,
    pub b: i16,
    pub c: DeviceAddr<i32>,
    pub d: i16,
}

#[derive(KernelArgs)]
pub struct Nothing;

#[derive(KernelArgs)]
pub struct Mix<'a> {
    pub n: usize,
    pub k: u32,
    pub x: Option<In<'a, u32>>,
    pub y: InOut<'a, u32>,
}

impl<'a> Mix<'a> {
    pub fn new(n: usize, k: u32, x: impl Into<In<'a, u32>>, y: impl Into<InOut<'a, u32>>) -> Self {
        Self { n, k, x: Some(x.into()), y: y.into() }
    }

    /// What the kernel does, on the CPU.
    pub fn model(k: u32, x: &[u32], y: &mut [u32]) {
        for (x, y) in x.iter().zip(y) {
            *y = y.wrapping_mul(3).wrapping_add(*x).wrapping_add(k);
        }
    }
}

#[derive(KernelArgs)]
pub struct SlowMix<'a> {
    pub n: usize,
    pub k: u32,
    pub micros: u32,
    pub x: Option<In<'a, u32>>,
    pub y: InOut<'a, u32>,
}

/// Fits `copy` and `reverse_in_shared`.
#[derive(KernelArgs)]
pub struct Transfer<'a> {
    pub n: usize,
    pub x: In<'a, u32>,
    pub y: Out<'a, u32>,
}

impl<'a> Transfer<'a> {
    pub fn new(n: usize, x: impl Into<In<'a, u32>>, y: impl Into<Out<'a, u32>>) -> Self {
        Self { n, x: x.into(), y: y.into() }
    }
}

#[derive(KernelArgs)]
pub struct ThroughScratch<'a> {
    pub n: usize,
    pub k: u32,
    pub s: Scratch<u32>,
    pub y: InOut<'a, u32>,
}

impl<'a> ThroughScratch<'a> {
    /// Adds `k` to each of `y`, provided that the scratch space is zeroed.
    pub fn new(n: usize, k: u32, y: impl Into<InOut<'a, u32>>) -> Self {
        Self { n, k, s: Scratch::zeroed(n), y: y.into() }
    }
}

#[derive(KernelStruct)]
pub struct Span<'a> {
    pub data: In<'a, u32>,
    pub len: u32,
}

#[derive(KernelArgs)]
pub struct SumSpan<'a> {
    pub span: Span<'a>,
    pub sum: Out<'a, u32>,
}

#[derive(KernelArgs)]
pub struct SumTable<'a> {
    pub table: In<'a, u32>,
    pub sums: InOut<'a, u32>,
}

/// Fits `shape`, `bounded`, `sized`, `rotate_cluster` and `rotate_pairs`.
#[derive(KernelArgs)]
pub struct Report<'a>(pub Out<'a, u32>);

/// Fits `gate`, `await_dependent` and `dependent`.
#[derive(KernelArgs)]
pub struct Flags(pub DeviceAddr<u32>);
