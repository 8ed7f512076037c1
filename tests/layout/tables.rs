use std::marker::PhantomData;

use kernel_args::types::Float4;
use kernel_args::{DeviceAddr, KernelArgs, KernelStruct, assert_layout};

use crate::places;

#[derive(KernelArgs)]
struct Pair {
    a: DeviceAddr<i32>,
    b: i16,
    c: DeviceAddr<i32>,
    r#type: i16,
}

#[derive(KernelStruct)]
struct Tail(f64, u8);

assert_layout!(Pair, size = 26);
assert_layout!(Pair, size = 24 + 2, offsets = { a: 0, b: 8, c: 16, r#type: 24 });
assert_layout!(Tail, size = 16, align = 8, offsets = { 1: 8, },);

#[test]
fn a_layout_lists_each_parameter_and_ends_with_the_last() {
    let rows = Pair::LAYOUT.params().iter();
    let rows = rows.map(|p| (p.name(), p.type_name(), p.offset(), p.size(), p.align()));
    let expected = [
        ("a", "DeviceAddr<i32>", 0, 8, 8),
        ("b", "i16", 8, 2, 2),
        ("c", "DeviceAddr<i32>", 16, 8, 8),
        ("type", "i16", 24, 2, 2),
    ];
    assert_eq!(rows.collect::<Vec<_>>(), expected);
    assert_eq!((Pair::LAYOUT.name(), Pair::LAYOUT.size(), Pair::LAYOUT.align()), ("Pair", 26, 8));
}

#[test]
fn a_struct_in_last_place_keeps_its_tail_padding() {
    #[derive(KernelArgs)]
    struct Last(u8, Tail);
    assert_eq!(Last::LAYOUT.size(), 24);
}

#[test]
fn a_unit_struct_has_no_parameters() {
    #[derive(KernelArgs)]
    struct Nothing;
    assert_eq!(places(Nothing::LAYOUT), []);
    assert_eq!(Nothing.pack(), []);
}

#[test]
fn skipped_fields_take_no_place_and_tuple_fields_keep_their_index() {
    #[derive(KernelArgs)]
    struct Skips(#[kernel_args(skip)] String, u8, #[kernel_args(skip)] PhantomData<f64>, u16);
    let args = Skips("label".into(), 1, PhantomData, 2);
    assert_eq!((args.0.as_str(), args.pack()), ("label", vec![1, 0, 2, 0]));
    assert_eq!(Skips::LAYOUT.params().iter().map(|p| p.name()).collect::<Vec<_>>(), ["1", "3"]);
}

#[test]
fn type_names_read_as_they_were_written() {
    #[derive(KernelStruct)]
    struct Spelt([[u8; 2]; 3], ::std::primitive::u8, <Vec<u8> as IntoIterator>::Item);
    let names: Vec<_> = Spelt::LAYOUT.params().iter().map(|p| p.type_name()).collect();
    assert_eq!(names, ["[[u8; 2]; 3]", "::std::primitive::u8", "<Vec<u8> as IntoIterator>::Item"]);
}

#[test]
fn only_alignment_above_16_counts_as_over_aligned() {
    #[derive(KernelStruct)]
    #[repr(align(32))]
    struct Line(u8);
    #[derive(KernelStruct)]
    struct Holder([Line; 2]);
    #[derive(KernelArgs)]
    struct One<T>(T);
    assert!(!One::<Float4>::LAYOUT.is_over_aligned());
    assert!(One::<Holder>::LAYOUT.is_over_aligned());
}
