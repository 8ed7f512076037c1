//! `assert_signature!`, which calls `__assert` in a constant. `tests/ui` has its compile error.

use kernel_args::__private::Kind;
use kernel_args::__v1::Known;
use kernel_args::types::Opaque;
use kernel_args::{ConstSignature, Slot, assert_signature};

use crate::*;

const COPY: ConstSignature = ConstSignature::__new(
    "copy",
    90,
    &[
        Slot::__new(Some("dst"), 0, 8, Some(8), Known::POINTER),
        Slot::__new(Some("src"), 8, 8, Some(8), Known::POINTER),
        Slot::__new(Some("scale"), 16, 4, Some(4), Known::Is(Kind::Float { bytes: 4 })),
    ],
);

/// The message of the compile error for a struct with these fields.
macro_rules! failure {
    ($($field:ident: $ty:ty),*) => {{
        #[derive(KernelArgs)]
        struct Args { $($field: $ty),* }
        let panic = std::panic::catch_unwind(|| COPY.__assert(&Args::LAYOUT)).unwrap_err();
        let message = panic.downcast::<String>().unwrap();
        message.strip_prefix("`Args` does not match kernel `copy`: ").unwrap().to_owned()
    }};
}

#[derive(KernelArgs)]
struct Renamed {
    to: DeviceAddr<f32>,
    src: DeviceAddr<f32>,
    factor: f32,
}
assert_signature!(Renamed, COPY);

#[derive(KernelArgs)]
struct Shifted(Opaque<32, 32>);
assert_signature!(
    Shifted,
    ConstSignature::__new("k", 90, &[Slot::__new(None, 16, 32, None, Known::Nothing)])
);

#[test]
fn swapped_names_are_an_error() {
    assert_eq!(
        failure!(src: DeviceAddr<f32>, dst: DeviceAddr<f32>, scale: f32),
        "field `src` is at position 0, but the kernel's `src` is at position 1"
    );
}

#[test]
fn the_error_names_the_field_and_both_values() {
    assert_eq!(
        failure!(dst: DeviceAddr<f32>, src: DeviceAddr<f32>, scale: f64),
        "field `scale` is 8 bytes, but the kernel's parameter `scale` is 4 bytes"
    );
    assert_eq!(
        failure!(dst: DeviceAddr<f32>, src: DeviceAddr<f32>, scale: i32),
        "field `scale` is `i32`, but the kernel's parameter `scale` is `float`"
    );
    assert_eq!(
        failure!(dst: DeviceAddr<f32>, src: DeviceAddr<f32>),
        "the struct has 2 fields, but the kernel has 3 parameters; parameter `scale` has no field"
    );
}
