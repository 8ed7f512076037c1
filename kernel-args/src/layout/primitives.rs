//! Numbers, `bool` and arrays as parameters.

use super::kind::Kind;
use super::param::{Parts, Type};
use super::traits::Checker;
use super::traits::{Element, Found, KernelParam};

macro_rules! scalar {
    ($ty:ty, $kind:expr, |$value:ident| $bits:expr) => {
        // SAFETY: it has this layout on the device, and reports only what it holds.
        #[diagnostic::do_not_recommend]
        unsafe impl KernelParam for $ty {
            const __KIND: Kind = $kind;
            const __TYPE: Type = Type::plain::<Self>(Self::__KIND);

            #[inline]
            fn __write(&self, out: &mut [u8]) {
                let $value = *self;
                out[..size_of::<Self>()].copy_from_slice(&$bits.to_le_bytes());
            }
        }

        // SAFETY: CUDA gives scalars the host's size and alignment, and zero is a value of each.
        #[diagnostic::do_not_recommend]
        unsafe impl Element for $ty {}
    };
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        scalar!($ty, Kind::Int { signed: <$ty>::MIN != 0, bytes: size_of::<$ty>() as u8 }, |n| n);
    )*};
}

integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
scalar!(f32, Kind::Float { bytes: 4 }, |x| x);
scalar!(f64, Kind::Float { bytes: 8 }, |x| x);
scalar!(bool, Kind::Bool, |flag| u8::from(flag));
#[cfg(feature = "half")]
scalar!(half::f16, Kind::Named("__half"), |x| x);
#[cfg(feature = "half")]
scalar!(half::bf16, Kind::Named("__nv_bfloat16"), |x| x);
#[cfg(feature = "float8")]
scalar!(float8::F8E4M3, Kind::Named("__nv_fp8_e4m3"), |x| x.to_bits());
#[cfg(feature = "float8")]
scalar!(float8::F8E5M2, Kind::Named("__nv_fp8_e5m2"), |x| x.to_bits());

// SAFETY: it has this layout on the device, and reports only what it holds.
#[diagnostic::do_not_recommend]
unsafe impl<T: KernelParam, const N: usize> KernelParam for [T; N] {
    const __KIND: Kind = Kind::Array(&T::__KIND);
    const __TYPE: Type = Type {
        size: T::__TYPE.size * N,
        kind: Self::__KIND,
        pointers: T::__TYPE.pointers * N,
        parts: Parts::Items(&T::__TYPE),
        ..T::__TYPE
    };
    const __DEEP: Type = Self::__TYPE.with(Parts::Items(&T::__DEEP));
    const __POINTEE: Type = Self::__TYPE.with(Parts::Items(&T::__POINTEE));

    #[inline]
    fn __write(&self, out: &mut [u8]) {
        let slots = out[..Self::__TYPE.size].chunks_exact_mut(T::__TYPE.size);
        for (item, slot) in self.iter().zip(slots) {
            item.__write(slot);
        }
    }

    #[inline]
    fn __pointers<'s>(&'s mut self, at: usize, found: &mut Found<'_, 's>) {
        if T::__TYPE.pointers > 0 {
            for (index, item) in self.iter_mut().enumerate() {
                item.__pointers(at + index * T::__TYPE.size, found);
            }
        }
    }

    #[inline]
    fn __contract<C: Checker>(&mut self, at: usize, checker: &mut C) {
        if const { !T::__TYPE.terms.is_empty() } {
            for (index, item) in self.iter_mut().enumerate() {
                item.__contract(at + index * T::__TYPE.size, checker);
            }
        }
    }
}

// SAFETY: Rust and C both put the elements of an array side by side, and add nothing.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element, const N: usize> Element for [T; N] {}
