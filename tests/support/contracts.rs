//! Kernels of `kernels/basics.cu`, with complete contracts.

#![allow(missing_docs, reason = "each mirrors the kernel of its name")]

use kernel_args::{In, InOut, KernelArgs, Module, Out, SafeKernel};

#[derive(KernelArgs)]
#[kernel_args(threads = n)]
pub struct SafeMix<'a> {
    pub n: usize,
    pub k: u32,
    #[kernel_args(len = n)]
    pub x: Option<In<'a, u32>>,
    #[kernel_args(len = n)]
    pub y: InOut<'a, u32>,
}

impl<'a> SafeMix<'a> {
    pub fn new(n: usize, k: u32, x: impl Into<In<'a, u32>>, y: impl Into<InOut<'a, u32>>) -> Self {
        Self { n, k, x: Some(x.into()), y: y.into() }
    }

    pub fn kernel(module: &Module) -> SafeKernel<SafeMix<'static>> {
        // SAFETY: `mix` touches the first `n` elements, and tests `x` for null.
        unsafe { module.kernel::<Self>("mix").unwrap().trust() }
    }
}

/// It asks for more alignment than the kernel needs.
#[derive(KernelArgs)]
#[kernel_args(threads = n)]
pub struct SafeCopy<'a> {
    pub n: usize,
    #[kernel_args(len = n, align = 16)]
    pub x: In<'a, u32>,
    #[kernel_args(len = n)]
    pub y: Out<'a, u32>,
}

impl<'a> SafeCopy<'a> {
    pub fn new(n: usize, x: impl Into<In<'a, u32>>, y: impl Into<Out<'a, u32>>) -> Self {
        Self { n, x: x.into(), y: y.into() }
    }

    pub fn kernel(module: &Module) -> SafeKernel<SafeCopy<'static>> {
        // SAFETY: `copy` reads the first `n` elements of `x`, and writes those of `y`.
        unsafe { module.kernel::<Self>("copy").unwrap().trust() }
    }
}
