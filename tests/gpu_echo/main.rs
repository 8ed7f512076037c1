//! Every kind of parameter reaches a kernel bit for bit, from a cubin, a fatbin and PTX.

mod values;

use kernel_args::types::*;
use kernel_args::{DeviceAddr, Image, InOut, KernelArgs, Launch, Runtime};
use support::prebuilt;
use values::*;

const IMAGES: [(&str, &[u8]); 3] = [
    ("echo.sm_90.cubin", prebuilt!("echo.sm_90.cubin")),
    ("echo.fatbin", prebuilt!("echo.fatbin")),
    ("echo.ptx", prebuilt!("echo.ptx")),
];

#[derive(KernelArgs)]
struct Two<'a, A, B>(A, InOut<'a, u8>, B);

#[derive(KernelArgs)]
struct Four<'a, A, B, C, D>(InOut<'a, u8>, i8, A, i8, B, i8, C, i8, D);

/// The arguments of an echo kernel.
trait Echo: KernelArgs<Static = Self> {
    type Args<'a>: KernelArgs<Static = Self>;

    fn draw<'a>(tape: &mut Tape, out: InOut<'a, u8>) -> Self::Args<'a>;
}

impl<A: Draw, B: Draw> Echo for Two<'static, A, B> {
    type Args<'a> = Two<'a, A, B>;

    fn draw<'a>(t: &mut Tape, out: InOut<'a, u8>) -> Self::Args<'a> {
        Two(t.draw(), out, t.draw())
    }
}

impl<A: Draw, B: Draw, C: Draw, D: Draw> Echo for Four<'static, A, B, C, D> {
    type Args<'a> = Four<'a, A, B, C, D>;

    fn draw<'a>(t: &mut Tape, out: InOut<'a, u8>) -> Self::Args<'a> {
        Four(out, t.draw(), t.draw(), t.draw(), t.draw(), t.draw(), t.draw(), t.draw(), t.draw())
    }
}

fn check<E: Echo>(kernel: &str) {
    for (file, bytes) in IMAGES {
        let checked = Image::parse(bytes).unwrap().check::<E>(kernel);
        checked.unwrap_or_else(|error| panic!("{file}: {error}"));
    }
}

fn echo<E: Echo>(kernel: &str) {
    let runtime = Runtime::new(0).unwrap();
    let stream = runtime.context().new_stream().unwrap();
    // A cubin runs only on its own generation of GPU.
    let hopper = runtime.context().compute_capability().unwrap().0 == 9;
    let images = IMAGES.into_iter().filter(|(file, _)| hopper || !file.ends_with(".cubin"));
    for (seed, (file, bytes)) in (0..).zip(images) {
        let kernel = runtime.load(bytes).unwrap().kernel::<E>(kernel).unwrap();
        let mut tape = Tape::new(seed);
        // Longer than the echo, so that a kernel that writes too much is noticed too.
        let mut out = vec![0u8; E::LAYOUT.size()];
        let args = E::draw(&mut tape, out.as_mut_slice().into());
        // SAFETY: Each thread writes the same bytes, fewer than its parameters have.
        unsafe { kernel.launch(&stream, Launch::linear(1), args) }.unwrap();
        tape.bytes.resize(out.len(), 0);
        let wrong = out.iter().zip(&tape.bytes).enumerate().find(|(_, (got, sent))| got != sent);
        assert_eq!(wrong, None, "{file}: the first wrong byte, as (index, (echoed, sent))");
    }
}

macro_rules! kernels {
    ($($kernel:ident: $args:ty;)*) => {$(
        mod $kernel {
            use super::*;

            #[test]
            fn match_every_image() {
                check::<$args>(stringify!($kernel));
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn arrive_bit_for_bit() {
                echo::<$args>(stringify!($kernel));
                // A sanitizer looks for leaks when the context ends.
                kernel_args::release_dropped();
            }
        }
    )*};
}

kernels! {
    integers: Four<i64, u32, i16, u8>;
    wide_integers: Four<i128, usize, u128, isize>;
    floats: Four<f32, f64, half::f16, half::bf16>;
    fp8: Four<float8::F8E4M3, float8::F8E5M2, Fp8x2E4M3, Fp8x4E5M2>;
    pairs_and_dim3: Four<Half2, BFloat162, Dim3, Double4_16a>;
    char_vectors: Four<Char1, UChar2, Char3, UChar4>;
    short_vectors: Four<Short1, UShort2, Short3, UShort4>;
    int_vectors: Four<Int1, UInt2, Int3, UInt4>;
    long_vectors: Four<Long1, ULong2, LongLong3, ULongLong4_32a>;
    float_vectors: Four<Float2, Float3, Float4, Double2>;
    enums_and_empty: Four<bool, Small, Wide, Empty>;
    handles: Four<TextureObject, SurfaceObject, DeviceAddr<f32>, DeviceAddr>;
    structs: Four<Nested, View, Empty, Tail>;
    packed_and_opaque: Four<Packed, Pack2, Opaque<4, 4>, Opaque<8, 8>>;

    align32_first: Two<Aligned32, i8>;
    align64_first: Two<Aligned64, i8>;
    align128_first: Two<Aligned128, i8>;
    align256_first: Two<Aligned256, i8>;
    align32_later: Two<Bytes<9>, Aligned32>;
    align64_later: Two<Bytes<9>, Aligned64>;
    align128_later: Two<Bytes<9>, Aligned128>;
    align256_later: Two<Bytes<9>, Aligned256>;
    mixed_alignments: Two<HoldsAligned, Aligned256>;
    large_and_aligned: Two<Bytes<5000>, Aligned64>;
    total_4096: Two<Bytes<4080>, f64>;
    total_4097: Two<Bytes<4088>, i8>;
    total_32764: Two<Bytes<32752>, i32>;
}

kernel_args::assert_layout!(Two<Bytes<4080>, f64>, size = 4096);
kernel_args::assert_layout!(Two<Bytes<4088>, i8>, size = 4097);
kernel_args::assert_layout!(Two<Bytes<32752>, i32>, size = 32764);
