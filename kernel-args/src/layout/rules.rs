//! The mistakes that only constant evaluation can see.
//!
//! The derives call a check once per field, and `#[track_caller]` puts the error there.

use const_panic::concat_panic;

use super::kind::Kind;
use super::table::Layout;

/// The most bytes of parameters that a kernel can have.
const MAX_SIZE: usize = 32_764;

/// Checks a field of a by-value struct.
#[track_caller]
pub const fn check_member(layout: &Layout, index: usize) {
    let member = &layout.params()[index];
    if member.size() == 0 {
        concat_panic!({}: "`", {}: member.name(), {}: "` is zero-sized, and no C type is: mark it \
            `#[kernel_args(skip)]`, or use `kernel_args::types::Empty` for an empty C++ struct");
    }
    let mut kind = &member.__type().kind;
    while let Kind::Array(element) = kind {
        kind = element;
    }
    if matches!(kind, Kind::Opaque) && !member.__type().dense {
        concat_panic!({}: "the size of the `Opaque` in `", {}: member.name(),
            {}: "` is not a multiple of its alignment: use C's `sizeof`");
    }
}

/// Checks a field of a parameter list.
#[track_caller]
pub const fn check_param(layout: &Layout, index: usize) {
    check_member(layout, index);
    let param = &layout.params()[index];
    if let Kind::Array(_) = param.__type().kind {
        concat_panic!({}: "`", {}: param.name(), {}: "` is an array, which C passes as a pointer: \
            use `In` or `DeviceAddr`, or wrap it in a `KernelStruct` to pass it by value");
    }
    if layout.size() > MAX_SIZE && index == layout.largest.1 {
        concat_panic!({}: "the parameters of `", {}: layout.name(), {}: "` take ", layout.size(),
            {}: " bytes, and CUDA's limit is ", MAX_SIZE, {}: ": pass `", {}: param.name(),
            {}: "` (", param.size(), {}: " bytes) through a pointer, such as `In`");
    }
}

/// The packed size, if the values alone decide the bytes that every GPU expects.
#[track_caller]
pub(super) const fn check_packable(layout: &Layout) -> usize {
    let mut rest = layout.params();
    while let [param, tail @ ..] = rest {
        if param.__type().pointers > 0 {
            concat_panic!({}: "`", {}: layout.name(), {}: "` cannot be packed, because `",
                {}: param.name(), {}: "` only gets its address at launch: use `DeviceAddr` \
                there, or `Kernel::launch`");
        }
        if layout.is_over_aligned() && param.align() == layout.align() {
            concat_panic!({}: "`", {}: layout.name(), {}: "` cannot be packed by itself, because `",
                {}: param.name(), {}: "` is aligned to ", param.align(), {}: ", and above 16 \
                offsets depend on the GPU: use `Signature::pack`");
        }
        rest = tail;
    }
    layout.size()
}
