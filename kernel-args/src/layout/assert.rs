//! `assert_layout!`.

use const_panic::concat_panic;

use super::table::Layout;

/// States the size, and optionally the alignment and some offsets, of a
/// [`KernelArgs`](trait@crate::KernelArgs) or [`KernelStruct`](trait@crate::KernelStruct) type.
/// The build fails, with both numbers, for each that differs.
///
/// ```
/// use kernel_args::{DeviceAddr, KernelArgs, KernelStruct, assert_layout};
///
/// #[derive(KernelArgs)]
/// struct Pair { a: DeviceAddr<i32>, b: i16, c: DeviceAddr<i32>, d: i16 }
/// assert_layout!(Pair, size = 26, offsets = { a: 0, b: 8, c: 16, d: 24 });
///
/// #[derive(KernelStruct)]
/// struct Tail<T>(T, u8);
/// assert_layout!(Tail<f64>, size = 16, align = 8, offsets = { 1: 8 });
/// ```
#[macro_export]
macro_rules! assert_layout {
    (
        $ty:ty, size = $size:expr $(, align = $align:expr)?
        $(, offsets = { $($field:tt: $offset:expr),* $(,)? })? $(,)?
    ) => {
        const _: () = {
            const __LAYOUT: &$crate::Layout = {
                #[allow(unused_imports)]
                use $crate::{KernelArgs as _, KernelStruct as _};
                &<$ty>::LAYOUT
            };
            const _: () = $crate::__private::assert_total(__LAYOUT, "size", __LAYOUT.size(), $size);
            $(const _: () =
                $crate::__private::assert_total(__LAYOUT, "alignment", __LAYOUT.align(), $align);)?
            $($(const _: () =
                $crate::__private::assert_offset(__LAYOUT, ::core::stringify!($field), $offset);)*)?
        };
    };
}

/// Compares the size or the alignment.
#[track_caller]
pub const fn assert_total(layout: &Layout, what: &str, actual: usize, stated: usize) {
    if actual != stated {
        concat_panic!({}: "the ", {}: what, {}: " of `", {}: layout.name(), {}: "` is ", actual,
            {}: ", not ", stated);
    }
}

/// Compares the offset of a field.
#[track_caller]
pub const fn assert_offset(layout: &Layout, field: &str, stated: usize) {
    let ([b'r', b'#', name @ ..] | name) = field.as_bytes();
    let mut rest = layout.params();
    while let [param, tail @ ..] = rest {
        if equal(param.name().as_bytes(), name) {
            if param.offset() != stated {
                concat_panic!({}: "the offset of `", {}: layout.name(), {}: ".", {}: field,
                    {}: "` is ", param.offset(), {}: ", not ", stated);
            }
            return;
        }
        rest = tail;
    }
    concat_panic!({}: "`", {}: layout.name(), {}: "` passes no field named `", {}: field, {}: "`");
}

// `==` on slices is not const.
const fn equal(mut a: &[u8], mut b: &[u8]) -> bool {
    while let ([x, a_tail @ ..], [y, b_tail @ ..]) = (a, b)
        && *x == *y
    {
        (a, b) = (a_tail, b_tail);
    }
    a.is_empty() && b.is_empty()
}
