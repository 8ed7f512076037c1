//! Whether a contract covers all that a launch hands to the kernel.
//!
//! Whatever gets its bytes at launch needs a `len`, which only a `Buffer` can have. So a kind of
//! argument that contracts know nothing of leaves them incomplete.

use const_panic::concat_panic;

use super::terms::Terms;
use crate::layout::kind::Kind;
use crate::layout::param::{Param, Parts, Type};
use crate::layout::table::Layout;
use crate::layout::traits::KernelArgs;

/// A parameter list that says how many threads its kernel needs and how long each buffer must be.
/// Launches check this *contract*. Once you vouch for the kernel with `Kernel::trust`, they need no
/// `unsafe`.
///
/// ```
/// # #[cfg(feature = "runtime")] {
/// use kernel_args::{Contract, KernelArgs, Out};
///
/// #[derive(KernelArgs)]
/// #[kernel_args(threads = n)]
/// struct Fill<'a> {
///     n: i32,
///     #[kernel_args(len = n)]
///     out: Out<'a, f32>,
/// }
///
/// fn can_be_trusted<A: Contract>() {}
/// can_be_trusted::<Fill>();
/// # }
/// ```
///
/// [The derive](macro@crate::KernelArgs) implements it for a struct that states its geometry and
/// the `len` of every buffer, and holds no other pointer. For a struct with type or const
/// parameters, the fields are judged only when a call of `trust` is built.
#[diagnostic::on_unimplemented(
    message = "the contract of `{Self}` does not state the geometry",
    note = "add `#[kernel_args(threads = ..)]` to the struct, or `grid = [..], block = [..]`"
)]
pub trait Contract: KernelArgs {}

/// `Covers<{ covers(..) }>: Covered` is the bound by which `cargo check` finds a gap.
#[derive(Debug)]
pub struct Covers<const FIELD: bool>;

/// See [`Covers`].
#[diagnostic::on_unimplemented(
    message = "the contract does not cover every field",
    label = "this needs a complete contract",
    note = "each buffer needs `#[kernel_args(len = ..)]`, also inside a `KernelStruct`",
    note = "no contract covers a `DeviceAddr`, a buffer of them, or an argument that cannot have a \
            `len`, such as a `TensorMap`: use `Kernel::launch`"
)]
pub trait Covered {}

#[diagnostic::do_not_recommend]
impl Covered for Covers<true> {}

/// Whether the contract covers field `index`.
pub const fn covers(layout: &Layout, index: usize) -> bool {
    gap(&layout.params()[index]).is_none()
}

/// Fails the build unless the contract is complete.
#[track_caller]
pub const fn assert_complete(layout: &Layout) {
    assert!(layout.terms().has(Terms::GEOMETRY), "the contract does not state the geometry");
    if let Some((field, reason)) = first_gap(layout.params()) {
        concat_panic!({}: "the contract of `", {}: layout.name(), {}: "` is not complete: `",
            {}: field, {}: "` ", {}: reason);
    }
}

/// A field's name, and what is wrong with it.
type Gap = Option<(&'static str, &'static str)>;

const fn first_gap(mut fields: &[Param]) -> Gap {
    while let [field, rest @ ..] = fields {
        if let Some(gap) = gap(field) {
            return Some(gap);
        }
        fields = rest;
    }
    None
}

const fn gap(field: &Param) -> Gap {
    let ty = field.__type().item();
    let reason = match ty.parts {
        Parts::Members(_, members) if matches!(ty.kind, Kind::Struct) => return first_gap(members),
        _ if ty.pointers == 0 && is_address(ty) => "is a bare address, whose extent is not known",
        _ if ty.pointers == 0 => return None,
        Parts::Pointee(element) if holds_address(element) => "is a buffer of bare addresses",
        _ if field.__type().terms.has(Terms::LEN) => return None,
        _ => "has no `len`",
    };
    Some((field.name(), reason))
}

const fn is_address(ty: &Type) -> bool {
    matches!(ty.kind, Kind::Pointer { .. })
}

const fn holds_address(ty: &Type) -> bool {
    let ty = ty.item();
    let Parts::Members(_, mut members) = ty.parts else { return is_address(ty) };
    while let [member, rest @ ..] = members {
        if holds_address(member.__type()) {
            return true;
        }
        members = rest;
    }
    false
}
