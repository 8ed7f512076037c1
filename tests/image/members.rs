//! The members of structs, which the source's signatures give. The kernels are in
//! `fixtures/members.cu`.

use half::{bf16, f16};
use kernel_args::types::{Empty, Float2, Float3, Float4, Half2, Int2, Opaque};
use kernel_args::{DeviceAddr as P, In, InOut, KernelEnum, KernelStruct, assert_signature};

use crate::source::{SOURCE, signatures};
use crate::*;

/// Declares structs that can be passed by value and kept in buffers.
macro_rules! structs {
    ($($name:ident { $($field:ident: $ty:ty),* })*) => {$(
        #[derive(Clone, Copy, KernelStruct)]
        #[repr(C)]
        struct $name { $($field: $ty),* }
    )*};
}

/// Passes both at compile time and at run time.
macro_rules! accepted {
    ($signature:ident, $($ty:ty),*) => {{
        #[derive(KernelArgs)]
        struct Args($($ty),*);
        assert_signature!(Args, signatures::$signature);
        SOURCE.check::<Args>(signatures::$signature.name()).unwrap();
    }};
}

/// Is refused, with these words, both by `assert_signature!` and at run time.
macro_rules! refused {
    ($signature:ident, { $($field:ident: $ty:ty),* }, $expected:expr) => {{
        #[derive(KernelArgs)]
        struct Args { $($field: $ty),* }
        mismatch(SOURCE.check::<Args>(signatures::$signature.name()), $expected);
        let panic = std::panic::catch_unwind(|| signatures::$signature.__assert(&Args::LAYOUT));
        let message = panic.unwrap_err().downcast::<String>().unwrap();
        assert!(message.contains($expected), "{message}");
    }};
}

structs! {
    Shape { rows: i32, cols: i32, scale: f32 }
    Record { id: i32, parent: i32, weight: f32, bias: f32 }
    Short { id: i32, parent: i32 }
}

#[test]
fn members_in_another_order_are_refused() {
    structs! { Reversed { scale: f32, cols: i32, rows: i32 } Unnamed { a: f32, b: i32, c: i32 } }
    accepted!(SHAPE, Shape);
    refused!(
        SHAPE,
        { shape: Reversed },
        "field `shape.scale` is at offset 0, but the kernel's `shape.scale` is at offset 8"
    );
    refused!(
        SHAPE,
        { s: Unnamed },
        "field `s.a` is `f32` at offset 0, but the kernel's `shape.rows` is `int32_t` at offset 0"
    );
    check!(image("members.ptx"), "shape", Reversed).unwrap();
}

#[test]
fn the_error_gives_the_path_to_a_nested_member() {
    structs! {
        Inner { rows: i32, cols: u32, scale: f32 }
        Params { tag: u8, inner: Inner, bias: f64 }
        Flat { tag: u8, cols: i32, rows: i32, scale: f32, bias: f64 }
    }
    refused!(NESTED, { params: Params }, "field `params.inner.cols` is `u32` at offset 8, but");
    refused!(NESTED, { p: Flat }, "`p.cols` is at offset 4, but the kernel's `params.inner.cols`");
}

#[test]
fn grouping_and_new_names_do_not_matter() {
    structs! {
        Array { extent: [i32; 2], factor: f32 }
        Size { rows: i32, cols: i32 }
        Grouped { size: Size, scale: [f32; 1] }
        Flat { tag: i8, rows: i32, cols: i32, scale: f32, bias: f64 }
        Padded { tag: u8, padding: [u8; 3], inner: Shape, bias: f64 }
        Filled { tag: u8, spare: i8, unused: u16, inner: Array, bias: f64 }
    }
    accepted!(SHAPE, Array);
    accepted!(SHAPE, Grouped);
    accepted!(NESTED, Flat);
    accepted!(NESTED, Padded);
    accepted!(NESTED, Filled);
}

#[test]
fn opaque_bytes_match_whole_scalars() {
    structs! {
        Partly { head: Opaque<8, 4>, scale: f32 }
        Blob { bytes: [u8; 12] }
        Split { head: Opaque<6, 2>, tail: Opaque<6, 2> }
    }
    accepted!(SHAPE, Opaque<12, 4>);
    accepted!(SHAPE, Partly);
    accepted!(SHAPE, Blob);
    refused!(SHAPE, { s: Split }, "the kernel's `shape.cols` is `int32_t` at offset 4");
}

#[test]
fn a_member_that_is_left_out_is_refused() {
    #[derive(KernelStruct)]
    struct View {
        records: P<Record>,
        out: P<f32>,
        flag: Empty,
    }
    refused!(VIEW, { v: View }, "`v.flag` has only padding where the kernel's `view.flag` is `bool`");
    structs! { Params { tag: i8, inner: Short, bias: f64 } }
    refused!(NESTED, { p: Params }, "`p` has only padding where the kernel's `params.inner.scale`");
}

#[test]
fn a_name_shows_that_the_border_between_two_arrays_has_moved() {
    structs! { Moved { first: [i32; 3], second: [i32; 2] } Joined { both: [i32; 5] } }
    accepted!(LISTS, Joined);
    refused!(LISTS, { l: Moved }, "`l.second` is at offset 12, but the kernel's `lists.second`");
}

#[test]
fn a_pointee_is_compared_by_size_and_by_members() {
    structs! { Swapped { id: i32, parent: i32, bias: f32, weight: f32 } }
    accepted!(RECORDS, In<'static, Record>);
    accepted!(RECORDS, Option<In<'static, [Record; 4]>>);
    accepted!(RECORDS, P<Opaque<16, 4>>);
    refused!(
        RECORDS,
        { records: In<'static, Short> },
        "field `records` points to elements of 8 bytes, but the kernel's `records` points to \
         elements of 16 bytes"
    );
    refused!(RECORDS, { r: Option<In<'static, Swapped>> }, "field `r.bias` is at offset 8");
    refused!(RECORDS, { r: P<Opaque<8, 4>> }, "elements of 8 bytes");
}

#[test]
fn a_buffer_of_scalars_matches_records_that_hold_nothing_else() {
    accepted!(POINTS, InOut<'static, f32>);
    accepted!(POINTS, P<[f32; 3]>);
    accepted!(POINTS, P<Float3>);
    accepted!(RECORDS, In<'static, u8>);
    accepted!(RECORDS, P);
    refused!(RECORDS, { r: P<i32> }, "`r[2]` is `i32` at offset 8, but the kernel's `records.weight`");
    refused!(POINTS, { p: P<Float4> }, "elements of 16 bytes");
    refused!(POINTS, { p: P<[f32; 2]> }, "elements of 8 bytes");
    refused!(POINTS, { p: P<f64> }, "elements of 8 bytes");
}

#[test]
fn pointers_in_structs_and_in_tables_are_followed() {
    #[derive(KernelStruct)]
    struct View<R, O> {
        records: R,
        out: O,
        flag: bool,
    }
    type Out = InOut<'static, f32>;
    structs! { Raw { records: u64, out: u64, flag: u8 } }
    accepted!(VIEW, View<In<'static, Record>, Out>);
    accepted!(VIEW, Raw);
    refused!(VIEW, { v: View<P<Short>, Out> }, "`v.records` points to elements of 8 bytes");
    refused!(VIEW, { v: View<P<Record>, P<f64>> }, "`v.out` is `O` (a pointer to `f64`) at");
    refused!(VIEW, { v: View<P<Record>, In<'static, f32>> }, "the kernel may write there");
    accepted!(TABLES, In<'static, P<Record>>);
    accepted!(TABLES, In<'static, u64>);
    refused!(TABLES, { t: In<'static, P<Short>> }, "elements of 8 bytes");
}

#[test]
fn a_struct_that_points_to_itself_is_compared() {
    structs! { Node { next: P<Node>, value: i32 } Wrong { next: P<Wrong>, value: f32 } }
    accepted!(LIST, P<Node>);
    refused!(LIST, { head: P<Wrong> }, "`head.value` is `f32` at offset 8");
}

#[test]
fn a_class_around_the_bits_of_a_half_matches_a_half() {
    accepted!(WRAPPED, f16, In<'static, f16>);
    accepted!(WRAPPED, u16, In<'static, u16>);
    refused!(WRAPPED, { a: f16, b: In<'static, f32> }, "elements of 4 bytes");
}

#[test]
fn cudas_types_match_their_components_and_no_other_type() {
    #[derive(KernelStruct)]
    #[repr(align(8))]
    struct Vectors<A, B, C, D>(A, B, C, D);
    structs! { Bits { bits: u16 } Quad { x: f32, y: f32, z: f32, w: f32 } }
    accepted!(VECTORS, Vectors<Float2, Half2, f16, u16>);
    accepted!(VECTORS, Vectors<[f32; 2], [f16; 2], Bits, u16>);
    refused!(VECTORS, { v: Vectors<Int2, Half2, f16, u16> }, "`vectors.at.x` is `float`");
    refused!(VECTORS, { v: Vectors<Float2, Half2, bf16, u16> }, "`v.2` is `C` (`bf16`) at offset 12");
    refused!(VECTORS, { v: Vectors<Float2, Half2, u16, u16> }, "`vectors.one` is `__half`");
    refused!(VECTORS, { v: Vectors<Float2, Half2, f16, f16> }, "`vectors.bits` is `uint16_t`");
    accepted!(QUADS, Quad, P<Quad>);
    refused!(QUADS, { a: Float4, b: P<Record> }, "`b.id` is `i32`");
}

#[test]
fn enums_match_integers_and_unions_match_any_variant() {
    #[derive(Clone, Copy, KernelEnum)]
    #[repr(i16)]
    enum Mode {
        Add,
    }
    #[derive(KernelStruct)]
    #[repr(align(8))]
    struct Tagged<M, S, W>(M, S, Opaque<4, 4>, W);
    accepted!(TAGGED, Tagged<Mode, [i8; 2], f64>, P<Mode>);
    accepted!(TAGGED, Tagged<u16, [i8; 2], f32>, P<i16>);
    refused!(TAGGED, { t: Tagged<f16, [i8; 2], f64>, m: P }, "`tagged.mode` is an enum of 2 bytes");
    refused!(TAGGED, { t: Tagged<Mode, [u8; 2], f64>, m: P }, "`tagged.signs[0]` is `int8_t`");
    #[derive(KernelStruct)]
    #[repr(align(16))]
    struct NoWord(Mode, [i8; 2]);
    refused!(TAGGED, { t: NoWord, m: P }, "padding where the kernel's `tagged.word` is 8 bytes");
    refused!(TAGGED, { t: Opaque<16, 8>, m: P<i32> }, "elements of 4 bytes");
}

#[test]
fn long_arrays_are_compared_at_compile_time_too() {
    structs! {
        Huge { points: [[f32; 3]; 1 << 20], colours: [Float4; 1 << 20] }
        Last { floats: [f32; (7 << 20) - 1], last: i32 }
    }
    accepted!(HUGE, P<Huge>);
    accepted!(HUGE, P<f32>);
    refused!(HUGE, { h: P<Last> }, "the kernel's `huge.colours[1048575].w` is `float`");
}

#[test]
fn a_pointer_to_an_empty_or_undefined_struct_takes_any_buffer() {
    accepted!(HANDLES, P<f32>, P<Record>);
}
