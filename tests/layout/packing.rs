use kernel_args::types::{Empty, Float2, Opaque, Short3, TextureObject};
use kernel_args::{DeviceAddr, KernelArgs, KernelEnum, KernelStruct};

#[derive(KernelArgs)]
struct One<T>(T);

#[derive(KernelStruct)]
struct Tail(u32, u8);

#[test]
fn scalars_pack_as_their_little_endian_bits() {
    assert_eq!(One(-2i16).pack(), [0xfe, 0xff]);
    assert_eq!(One(true).pack(), [1]);
    assert_eq!(One(0x0102usize).pack(), [2, 1, 0, 0, 0, 0, 0, 0]);
    assert_eq!(One(-1isize).pack(), [0xff; 8]);
    assert_eq!(One(1u128 << 120).pack(), [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1]);
    assert_eq!(One(f32::from_bits(0x7fa0_0001)).pack(), [1, 0, 0xa0, 0x7f]);
    assert_eq!(One(-0.0f64).pack(), [0, 0, 0, 0, 0, 0, 0, 0x80]);
    assert_eq!(One(half::f16::ONE).pack(), [0, 0x3c]);
    assert_eq!(One(half::bf16::ONE).pack(), [0x80, 0x3f]);
    assert_eq!(One(float8::F8E4M3::from_f32(1.0)).pack(), [0x38]);
    assert_eq!(One(float8::F8E5M2::from_f32(1.0)).pack(), [0x3c]);
}

#[test]
fn cuda_types_pack_as_their_components() {
    assert_eq!(One(Short3::new(1, 2, 3)).pack(), [1, 0, 2, 0, 3, 0]);
    assert_eq!(One(Float2::new(0.0, 2.0)).pack(), [0, 0, 0, 0, 0, 0, 0, 0x40]);
    assert_eq!(One(TextureObject(7)).pack(), [7, 0, 0, 0, 0, 0, 0, 0]);
    assert_eq!(One(DeviceAddr::<f32>::new(0x0900)).pack(), [0, 9, 0, 0, 0, 0, 0, 0]);
    assert_eq!(One(Opaque::<4, 2>::new([1, 2, 3, 4])).pack(), [1, 2, 3, 4]);
    assert_eq!(One(Empty).pack(), [0]);
}

#[test]
fn an_unsuffixed_literal_takes_the_type_of_its_field() {
    #[derive(KernelArgs)]
    struct Scale {
        x: f32,
    }
    assert_eq!(Scale { x: 2.0 }.pack(), [0, 0, 0, 0x40]);
}

#[test]
fn an_enum_packs_as_its_discriminant() {
    #[derive(KernelEnum)]
    #[repr(i16)]
    enum Step {
        Back = -2,
        Next,
    }
    assert_eq!(One(Step::Back).pack(), [0xfe, 0xff]);
    assert_eq!(One(Step::Next).pack(), [0xff, 0xff]);
}

#[test]
fn padding_is_zero_at_every_depth_in_a_dirty_buffer() {
    #[derive(KernelStruct)]
    struct Outer(u8, [Tail; 2]);
    #[derive(KernelArgs)]
    struct Args(u8, Outer, u8);
    let mut buffer = [0xaa; 27];
    let packed = Args(1, Outer(2, [Tail(3, 4), Tail(5, 6)]), 7).pack_into(&mut buffer).unwrap();
    assert_eq!(packed, [1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 4, 0, 0, 0, 5, 0, 0, 0, 6, 0, 0, 0, 7]);
    assert_eq!(buffer[25..], [0xaa; 2]);
}

#[test]
fn a_short_buffer_is_refused_and_left_alone() {
    let mut buffer = [0xaa; 3];
    let error = One(1u32).pack_into(&mut buffer).unwrap_err();
    assert_eq!(error.to_string(), "`One` packs to 4 bytes, and the buffer has 3");
    assert_eq!(buffer, [0xaa; 3]);
}

#[test]
fn a_packed_struct_caps_the_alignment_of_its_members() {
    #[derive(KernelStruct)]
    #[repr(C, packed)]
    struct Tight(u8, u32);
    #[derive(KernelStruct)]
    #[repr(C, packed(2))]
    struct Even<T>(u8, T, u8);
    assert_eq!(One(Tight(1, 2)).pack(), [1, 2, 0, 0, 0]);
    assert_eq!(One(Even(1, 2u32, 3)).pack(), [1, 0, 2, 0, 0, 0, 3, 0]);
}

#[test]
fn a_struct_is_dense_only_without_padding_at_any_depth() {
    use kernel_args::KernelParam;
    #[derive(KernelStruct)]
    struct Full(u32, [u16; 2]);
    #[derive(KernelStruct)]
    struct Around([Tail; 1]);
    let dense = [Full::__TYPE.dense, Tail::__TYPE.dense, Around::__TYPE.dense];
    assert_eq!(dense, [true, false, false]);
}
