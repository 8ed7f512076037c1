//! The types of `kernels/echo.cu`, and random values of them.

use kernel_args::types::*;
use kernel_args::{DeviceAddr, Element, KernelEnum, KernelParam, KernelStruct};

/// Makes values, and records the bytes of their numbers in order: what an echo must return.
pub struct Tape {
    rng: fastrand::Rng,
    pub bytes: Vec<u8>,
}

impl Tape {
    pub fn new(seed: u64) -> Self {
        Self { rng: fastrand::Rng::with_seed(seed), bytes: Vec::new() }
    }

    pub fn draw<T: Draw>(&mut self) -> T {
        T::draw(self)
    }

    /// # Safety
    ///
    /// Any bytes must be a valid `T`.
    unsafe fn any_bits<T: Element>(&mut self) -> T {
        let start = self.bytes.len();
        // Never zero, which a byte that was not sent would also read as.
        self.bytes.extend((0..size_of::<T>()).map(|_| self.rng.u8(1..)));
        // SAFETY: There are `size_of::<T>()` bytes from `start`, and the caller allows any.
        unsafe { self.bytes[start..].as_ptr().cast::<T>().read_unaligned() }
    }
}

pub trait Draw: KernelParam + 'static {
    fn draw(tape: &mut Tape) -> Self;
}

macro_rules! any_bits {
    ($($ty:ty),*) => {$(
        impl Draw for $ty {
            fn draw(tape: &mut Tape) -> Self {
                // SAFETY: Each type listed below consists of numbers.
                unsafe { tape.any_bits() }
            }
        }
    )*};
}

any_bits!(i8, u8, i16, i32, u32, i64, i128, u128, isize, usize, f32, f64);
any_bits!(half::f16, half::bf16, Half2, BFloat162);
any_bits!(float8::F8E4M3, float8::F8E5M2, Fp8x2E4M3, Fp8x4E5M2);
any_bits!(Char1, UChar2, Char3, UChar4, Short1, UShort2, Short3, UShort4);
any_bits!(Int1, UInt2, Int3, UInt4, Long1, ULong2, LongLong3, ULongLong4_32a);
any_bits!(Float2, Float3, Float4, Double2, Double4_16a, Dim3);
any_bits!(TextureObject, SurfaceObject, DeviceAddr<f32>, DeviceAddr, Opaque<4, 4>, Opaque<8, 8>);

macro_rules! fixed {
    ($($ty:ty: $value:expr => $bytes:expr;)*) => {$(
        impl Draw for $ty {
            fn draw(tape: &mut Tape) -> Self {
                tape.bytes.extend_from_slice(&$bytes);
                $value
            }
        }
    )*};
}

#[derive(KernelEnum)]
#[repr(u8)]
pub enum Small {
    Only = 0xc3,
}

#[derive(KernelEnum)]
#[repr(i64)]
pub enum Wide {
    Only = -0x0102_0304_0506_0708,
}

fixed! {
    bool: true => [1];
    Empty: Empty => [];
    Small: Small::Only => [0xc3];
    Wide: Wide::Only => [0xf8, 0xf8, 0xf9, 0xfa, 0xfb, 0xfc, 0xfd, 0xfe];
}

impl<T: Draw, const N: usize> Draw for [T; N] {
    fn draw(tape: &mut Tape) -> Self {
        std::array::from_fn(|_| tape.draw())
    }
}

#[derive(KernelStruct)]
pub struct Bytes<const N: usize>([u8; N]);

impl<const N: usize> Draw for Bytes<N> {
    fn draw(tape: &mut Tape) -> Self {
        Self(tape.draw())
    }
}

macro_rules! structs {
    ($($(#[$repr:meta])? $name:ident($($member:ty),*);)*) => {$(
        #[derive(KernelStruct)]
        $(#[$repr])?
        pub struct $name($($member),*);

        impl Draw for $name {
            fn draw(tape: &mut Tape) -> Self {
                Self($(tape.draw::<$member>()),*)
            }
        }
    )*};
}

structs! {
    Tail(f64, i8);
    Nested(i8, [Tail; 2], i16);
    View(DeviceAddr<f32>, [i32; 3], bool);
    #[repr(C, packed)] Packed(i8, i32, f64);
    #[repr(C, packed(2))] Pack2(i8, f64, i8);
    #[repr(align(32))] Aligned32([u8; 32]);
    #[repr(align(64))] Aligned64([u8; 64]);
    #[repr(align(128))] Aligned128([u8; 128]);
    #[repr(align(256))] Aligned256([u8; 256]);
    HoldsAligned(i8, Aligned64, i8);
}
