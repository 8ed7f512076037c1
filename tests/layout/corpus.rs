//! The kernels of `tests/corpus/layouts.cu`, as derived structs.

use std::collections::BTreeSet;

use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};
use kernel_args::types::*;
use kernel_args::{DeviceAddr, Image, KernelArgs, KernelEnum, KernelStruct, Layout};

/// nvcc's layouts, as `cuobjdump -elf` reports them.
const TABLE: &str = include_str!("../corpus/layouts.tsv");

macro_rules! enums {
    ($($name:ident: $repr:ident;)*) => {$(
        #[derive(KernelEnum)]
        #[repr($repr)]
        enum $name { _A, _B }
    )*};
}

macro_rules! structs {
    ($($(#[$repr:meta])? $name:ident($($member:ty),*);)*) => {$(
        #[derive(KernelStruct)]
        $(#[$repr])?
        struct $name($($member),*);
    )*};
}

enums! {
    Plain: u32;
    Small: u8;
    Wide: i64;
}

structs! {
    Tail(f64, i8);
    Nested(i8, Tail, i16);
    Arrays([i16; 3], [[f32; 3]; 2], [i8; 5]);
    View(DeviceAddr<f32>, [i32; 3], bool);
    Derived(i32);
    HoldsEmpty(Empty, i32);
    #[repr(C, packed)] Packed(i8, i32, f64);
    #[repr(C, packed(2))] Pack2(i8, f64, i8);
    #[repr(align(16))] AlignedInt(i32);
    MemberAligned(i8, AlignedInt);
    HoldsMap(i32, Map);
    #[repr(align(16))] Aligned16(i8);
    #[repr(align(32))] Aligned32(i8);
    #[repr(align(64))] Aligned64(i8);
    #[repr(align(128))] Aligned128(i8);
    #[repr(align(256))] Aligned256(i8);
}

#[derive(KernelStruct)]
struct Bytes<const N: usize>([i8; N]);

type Map = kernel_args::TensorMap<'static>;

struct Case {
    kernel: &'static str,
    layout: Layout,
    check: fn(&Image, &str) -> kernel_args::Result<()>,
}

macro_rules! kernels {
    ($($kernel:ident($($param:ty),*);)*) => {
        const CASES: &[Case] = &[$({
            #[derive(KernelArgs)]
            struct Args($($param),*);
            Case { kernel: stringify!($kernel), layout: Args::LAYOUT, check: Image::check::<Args> }
        }),*];
    };
}

kernels! {
    no_params();
    one_byte(i8);
    trailing_short(DeviceAddr<i32>, i16, DeviceAddr<i32>, i16);
    saxpy(i32, DeviceAddr<f32>, DeviceAddr<f32>, f32);
    ints_ascending(i8, i16, i32, i64);
    ints_descending(u64, u32, u16, u8);
    floats(i8, f32, i8, f64, i8);
    bools(bool, bool, i32, bool);
    chars_and_size(i8, u16, i8, u32, usize);
    enums(Small, Plain, Small, Wide);
    pointers(i8, DeviceAddr<f32>, DeviceAddr, DeviceAddr<DeviceAddr<f32>>, DeviceAddr);
    handles(i8, TextureObject, SurfaceObject, u64);
    array_decay(i8, DeviceAddr<f32>, i8);
    int128(i8, i128, i8, u128, i8);
    halves(i8, f16, i8, Half2, f16);
    bfloats(i8, bf16, i8, BFloat162, bf16);
    fp8(F8E4M3, Fp8x2E4M3, F8E5M2, Fp8x4E5M2);
    vec_char(Char1, Char2, i8, Char3, i8, UChar4);
    vec_short(i8, Short2, i8, Short3, i8, UShort4);
    vec_int(i8, Int2, i8, Int3, i8, UInt4);
    vec_float3(i8, Float3, Float3, f32);
    vec_float24(f32, Float2, f32, Float4, f32);
    vec_double(i8, Double2, i8, Double3, i8);
    vec_longlong(i8, LongLong2, i8, ULongLong3, i8);
    vec_double4_16a(i8, Double4_16a, i8);
    vec_double4_32a(i8, Double4_32a, i8);
    vec_dim3(i8, Dim3, i8);
    tail_last(i8, Tail);
    tail_then_byte(Tail, i8);
    nested(i8, Nested, i8);
    arrays(i8, Arrays, i8);
    views(View, View, f32);
    empty_only(Empty);
    empty_between(i32, Empty, Empty, i8, Empty);
    empty_base_and_member(Derived, HoldsEmpty, i8);
    base_tail_reuse(i8, Opaque<16, 8>, i8);
    packed(i8, Packed, i8);
    pack2(i8, Pack2, i8);
    unions(i8, Opaque<4, 4>, i8, Opaque<16, 8>, i8);
    bit_fields(i8, Opaque<8, 8>, i8);
    member_aligned(i8, MemberAligned, i8);
    typedef_aligned(i8, i32, i8);
    align16_later(i8, Aligned16, i8);
    align32_first(Aligned32, i8);
    align32_later(i8, Aligned32, i8);
    align64_first(Aligned64, i8);
    align64_later(i8, Aligned64, i8);
    align128_first(Aligned128, i8);
    align128_later(i8, Aligned128, i8);
    align256_first(Aligned256, i8);
    align256_later(i8, Aligned256, i8);
    align_mixed(Aligned32, i8, Aligned128, i8, Aligned64);
    tensor_map_first(Map, DeviceAddr<f32>, i32);
    tensor_map_later(DeviceAddr<f32>, Map, Map, i32);
    tensor_map_nested(HoldsMap, i32);
    grid_constant(i8, Tail, i32);
    total_4096(DeviceAddr<f32>, Bytes<4088>);
    total_4097(DeviceAddr<f32>, Bytes<4088>, i8);
    total_4352(DeviceAddr<f32>, Bytes<4344>);
    total_4353(DeviceAddr<f32>, Bytes<4344>, i8);
    large_aligned(i8, Aligned64, Bytes<5000>, i8);
    total_32764(DeviceAddr<f32>, Bytes<32752>, i32);
}

/// A row of the table. An over-aligned list is aligned within the constant bank, where the
/// parameters start at `base`; any other must hold with the constant's own offsets.
fn row(Case { kernel, layout, .. }: &Case, arch: &str, base: usize) -> String {
    let (mut size, mut places) = (layout.size(), crate::places(*layout));
    if layout.is_over_aligned() && base != 0 {
        size = 0;
        for (param, (offset, _)) in layout.params().iter().zip(&mut places) {
            *offset = (base + size).next_multiple_of(param.align()) - base;
            size = *offset + param.size();
        }
    }
    let places: Vec<_> = places.iter().map(|(offset, size)| format!("{offset}:{size}")).collect();
    let places = if places.is_empty() { "-".into() } else { places.join(",") };
    format!("{kernel}\t{arch}\t{size}\t{places}")
}

#[test]
fn all_62_structs_agree_with_the_table_on_four_architectures() {
    let rows = CASES.iter().flat_map(|case| {
        let ampere = if case.layout.size() > 4352 { 0 } else { 0x160 };
        let bases = [("sm_80", ampere), ("sm_90", 0x210), ("sm_100", 0), ("sm_120", 0)];
        bases.map(|(arch, base)| row(case, arch, base))
    });
    let ours: BTreeSet<_> = rows.collect();
    let theirs: BTreeSet<_> = TABLE.lines().skip(1).map(String::from).collect();
    assert_eq!(ours.symmetric_difference(&theirs).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(ours.len(), 62 * 4);
}

mod nvcc {
    use super::*;
    use crate::scratch::{ARCHS, Scratch};

    #[test]
    #[ignore = "needs nvcc"]
    fn all_62_structs_agree_with_fresh_cubins_and_ptx() {
        let scratch = Scratch::new("corpus");
        let fatbin = scratch.fatbin("layouts", include_str!("../corpus/layouts.cu"));
        let image = Image::parse(&std::fs::read(fatbin).unwrap()).unwrap();
        assert_eq!(image.signatures().len(), CASES.len() * (ARCHS.len() + 1));
        for case in CASES {
            (case.check)(&image, case.kernel).unwrap();
        }
    }
}
