//! Which derived types may go into buffers. Each refusal prevents undefined behaviour.

use std::marker::PhantomData;

use kernel_args::types::{Empty, Float4, Opaque};
use kernel_args::{DeviceAddr, Element, KernelEnum, KernelStruct};
use static_assertions::{assert_impl_all, assert_not_impl_any};

#[derive(Clone, Copy, KernelStruct)]
#[repr(C)]
struct Holder<T>(u8, T);

#[derive(Clone, Copy, KernelEnum)]
#[repr(i8)]
enum WithZero {
    _Below = -1,
    _Zero,
}

#[derive(Clone, Copy, KernelEnum)]
#[repr(u8)]
enum WithoutZero {
    _One = 1,
}

#[derive(Clone, Copy, KernelStruct)]
struct Reordered(u8, u32, u8);

#[derive(KernelStruct)]
#[repr(C)]
struct NotCopy(u8);

#[derive(Clone, Copy, KernelStruct)]
#[repr(C)]
struct Skips(u8, #[kernel_args(skip)] PhantomData<u8>);

#[derive(Clone, Copy, KernelStruct)]
#[repr(C)]
struct HoldsEmpty(Empty, u8);

assert_impl_all!(WithZero: Element);
assert_not_impl_any!(WithoutZero: Element);
assert_not_impl_any!(Holder<WithoutZero>: Element);
assert_not_impl_any!(Reordered: Element);
assert_not_impl_any!(Holder<[Reordered; 2]>: Element);
assert_not_impl_any!(NotCopy: Element);
assert_not_impl_any!(Skips: Element);
assert_not_impl_any!(HoldsEmpty: Element);

#[test]
fn an_element_is_laid_out_on_the_host_as_on_the_device() {
    fn same<T: Element + KernelStruct>() {
        assert_eq!((size_of::<T>(), align_of::<T>()), (T::LAYOUT.size(), T::LAYOUT.align()));
    }
    #[derive(Clone, Copy, KernelStruct)]
    #[repr(C, packed(2))]
    struct Packed(u8, f64, u8);
    #[derive(Clone, Copy, KernelStruct)]
    #[repr(C, align(64))]
    struct Aligned(u8);
    #[derive(Clone, Copy, KernelStruct)]
    #[repr(transparent)]
    struct Metres(f32);

    same::<Metres>();
    same::<Holder<Packed>>();
    same::<Holder<[Aligned; 2]>>();
    same::<Holder<Float4>>();
    same::<Holder<u128>>();
    same::<Holder<WithZero>>();
    same::<Holder<Opaque<64, 32>>>();
    same::<Holder<DeviceAddr<Reordered>>>();
}
