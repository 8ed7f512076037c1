//! How the derives pass pointer arguments on to the runtime.

use kernel_args::{In, InOut, KernelArgs, KernelStruct, Out, Scratch, TensorMap};
use static_assertions::assert_not_impl_any;

use crate::places;

// This keeps them out of packed structs, whose fields the runtime cannot borrow.
assert_not_impl_any!(In<f32>: Copy);
assert_not_impl_any!(Out<f32>: Copy);
assert_not_impl_any!(InOut<f32>: Copy);
assert_not_impl_any!(Scratch<f32>: Copy);
assert_not_impl_any!(TensorMap: Copy);

#[derive(KernelStruct)]
struct View<'a, T> {
    len: u32,
    data: In<'a, T>,
}

#[test]
fn pointer_arguments_are_reported_with_their_offsets_at_any_depth() {
    #[derive(KernelStruct)]
    struct Batch<'a>(u8, [View<'a, f32>; 2]);
    #[derive(KernelArgs)]
    struct Args<'a>(u8, Batch<'a>, In<'a, f32>);

    let data = [1.0f32].as_slice();
    let view = |len| View { len, data: data.into() };
    let mut args = Args(1, Batch(2, [view(3), view(4)]), data.into());
    let mut offsets = Vec::new();
    args.__pointers(&mut |offset, _| offsets.push(offset));
    assert_eq!(offsets, [24, 40, 48]);
}

#[test]
fn generic_pointer_arguments_need_no_bound() {
    #[derive(KernelArgs)]
    struct Args<'a, 'b, T>(T, In<'a, T>, In<'b, T>, Option<Out<'b, T>>, Scratch<T>, View<'a, T>);
    let expected = [(0, 2), (8, 8), (16, 8), (24, 8), (32, 8), (40, 16)];
    assert_eq!(places(Args::<u16>::LAYOUT), expected);
}

#[test]
fn generic_pointer_arguments_may_have_a_bound() {
    #[derive(KernelArgs)]
    struct Args<'a, T: kernel_args::Element, U>(T, InOut<'a, T>, In<'a, U>)
    where
        U: kernel_args::Element;
    assert_eq!(places(Args::<u16, f32>::LAYOUT), [(0, 2), (8, 8), (16, 8)]);
}
