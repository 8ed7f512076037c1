//! Parameters aligned above 16, whose offsets depend on the architecture.

use kernel_args::types::Opaque;

use crate::*;

#[derive(KernelArgs)]
struct Wide(u8, Opaque<32, 32>, u8);

const WIDE: Wide = Wide(1, Opaque::new([2; 32]), 3);

#[test]
fn an_over_aligned_struct_matches_on_every_architecture() {
    for file in PLAIN {
        image(file).check::<Wide>("wide").unwrap();
    }
}

#[test]
fn an_over_aligned_kernel_refuses_a_struct_that_is_not() {
    for file in PLAIN {
        let result = check!(image(file), "wide", u8, Opaque<32, 1>, u8);
        refused(result, ErrorKind::Mismatch, "over-aligned (above 16), and the field is not");
    }
}

#[test]
fn the_wrong_large_alignment_is_refused() {
    let wrong = |file| check!(image(file), "tma", i32, Opaque<128, 64>, i32);
    wrong("cuda12.cubin").unwrap();
    mismatch(wrong("cuda13.cubin"), "at offset 48, but the kernel's parameter 1 is at 112");
    // On sm_80 the offsets agree, but the driver may compile this for any later GPU.
    mismatch(wrong("cuda13.ptx"), "aligned to 64, but the kernel's parameter 1 is aligned to 128");
}

#[test]
fn a_smaller_alignment_that_moves_a_field_is_refused() {
    let image = module(".entry k(.param .u32 a, .param .align 16 .b8 v[16]) {}").unwrap();
    mismatch(
        check!(image, "k", u32, Opaque<16, 4>),
        "at offset 4, but the kernel's parameter 1 is at 16",
    );
}

#[test]
fn a_cubin_for_a_future_architecture_needs_only_some_base_to_fit() {
    let mut bytes = fixture("cuda13.cubin");
    bytes[49] = 130;
    let image = Image::parse(&bytes).unwrap();
    assert_eq!(rows(&image, "wide"), ["sm_130 49 0:1,16:32,48:1"]);
    image.check::<Wide>("wide").unwrap();
    mismatch(check!(image, "tma", i32, Opaque<128, 32>, i32), "is at 112");
}

#[test]
fn pack_puts_fields_at_the_offsets_of_the_cubin() {
    let image = image("cuda13-zstd.fatbin");
    let packed = |arch: &str| {
        let mut signatures = image.find("wide").unwrap().iter();
        signatures.find(|signature| signature.arch().to_string() == arch).unwrap().pack(&WIDE)
    };
    assert_eq!(packed("sm_90a").unwrap(), [&[1][..], &[0; 15], &[2; 32], &[3]].concat());
    assert_eq!(packed("sm_100").unwrap(), [&[1][..], &[0; 31], &[2; 32], &[3]].concat());
    refused(packed("compute_80"), ErrorKind::Unverifiable, "depend on the GPU");
}

#[test]
fn pack_checks_first_and_adds_no_trailing_padding() {
    let image = image("cuda13.ptx");
    let signature = &image.find("pair").unwrap()[0];
    let pair = Pair { a: DeviceAddr::new(1), b: 2, c: DeviceAddr::new(3), d: 4 };
    let expected = [1_u64, 2, 3, 4].map(u64::to_le_bytes);
    assert_eq!(signature.pack(&pair).unwrap(), expected.as_flattened()[..26]);
    refused(signature.pack(&WIDE), ErrorKind::Mismatch, "`Wide` does not match");
}
