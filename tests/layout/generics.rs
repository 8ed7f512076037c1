use std::marker::PhantomData;

use kernel_args::{DeviceAddr, Element, KernelArgs, KernelStruct};
use static_assertions::assert_type_eq_all;

use crate::places;

#[derive(KernelStruct)]
struct Borrowed<'a, T>(T, #[kernel_args(skip)] PhantomData<&'a mut T>);

#[test]
fn type_and_const_parameters_decide_the_layout() {
    #[derive(KernelStruct)]
    struct Row<T = f32, const N: usize = 3>([T; N]);
    #[derive(KernelArgs)]
    struct Args<T: Element, const N: usize>(u8, Row<T, N>, DeviceAddr<T>, Row);
    assert_eq!(places(Args::<u8, 2>::LAYOUT), [(0, 1), (1, 2), (8, 8), (16, 12)]);
    assert_eq!(places(Args::<f64, 3>::LAYOUT), [(0, 1), (8, 24), (32, 8), (40, 12)]);
}

#[test]
fn where_clauses_and_associated_types_are_kept() {
    trait Precision {
        type Sum;
    }
    struct Mixed;
    impl Precision for Mixed {
        type Sum = f32;
    }
    impl Precision for u8 {
        type Sum = u16;
    }
    #[derive(KernelArgs)]
    struct Sums<T: Element + Precision>(T::Sum, <T as Precision>::Sum);
    assert_eq!(Sums::<u8>(1, 2).pack(), [1, 0, 2, 0]);
    #[derive(KernelArgs)]
    struct Args<P>(u8, P::Sum)
    where
        P: Precision;
    assert_eq!(Args::<Mixed>(1, 2.0).pack(), [1, 0, 0, 0, 0, 0, 0, 0x40]);
}

#[test]
fn fields_may_differ_only_in_lifetime() {
    #[derive(KernelArgs)]
    struct Args<'a, 'b: 'a, T: 'b>(Borrowed<'a, T>, Borrowed<'b, T>, Borrowed<'static, u8>);
    assert_eq!(places(Args::<u16>::LAYOUT), [(0, 2), (2, 2), (4, 1)]);
}

#[test]
fn the_static_form_has_static_lifetimes_and_is_its_own() {
    #[derive(KernelArgs)]
    struct Args<'a, T>(Borrowed<'a, T>);
    fn key<'a>(_: &'a u8) -> PhantomData<<Args<'a, u8> as KernelArgs>::Static> {
        PhantomData::<Args<'static, u8>>
    }
    assert_type_eq_all!(<Args<'static, u8> as KernelArgs>::Static, Args<'static, u8>);
    assert_eq!(key(&0), PhantomData);
}

#[test]
fn a_type_argument_may_borrow() {
    #[derive(KernelArgs)]
    struct Args<'a, E>(Borrowed<'a, u8>, E);
    fn pack<'a>(value: &'a u8) -> Vec<u8> {
        let borrowed = || Borrowed(*value, PhantomData);
        Args::<'a, Borrowed<'a, u8>>(borrowed(), borrowed()).pack()
    }
    assert_eq!(pack(&7), [7, 7]);
}

#[test]
fn a_skipped_field_puts_no_bound_on_its_type() {
    #[derive(KernelArgs)]
    struct Args<T>(u8, #[kernel_args(skip)] PhantomData<T>);
    assert_eq!(Args::<String>(1, PhantomData).pack(), [1]);
}

#[test]
fn structs_may_point_to_themselves_and_each_other() {
    #[derive(Clone, Copy, KernelStruct)]
    #[repr(C)]
    struct Node<T>(T, DeviceAddr<Node<T>>, [DeviceAddr<Self>; 2]);
    #[derive(KernelStruct)]
    struct Even<T: Element>(DeviceAddr<Odd<T>>);
    #[derive(KernelStruct)]
    struct Odd<T: Element>(Even<T>, T);
    static_assertions::assert_impl_all!(Node<u8>: Element);
    assert_eq!(places(Node::<u8>::LAYOUT), [(0, 1), (8, 8), (16, 16)]);
    assert_eq!(places(Odd::<u8>::LAYOUT), [(0, 8), (8, 1)]);
}
