//! Code that release 0.1.0 generated keeps working, since people have checked it in.
//!
//! Never edit or regenerate the files in `0.1.0/`. That release made them from `kernels.cu`, with
//! nvcc 13.0 for sm_80 and sm_90:
//!
//! | file | made by |
//! |---|---|
//! | `built.rs`, `kernels.fatbin` | `Build::compile`, with PTX for compute_80 too |
//! | `source.rs` | `kernel-args bind` on the source, with each option that changes a field |
//! | `image.rs` | `kernel-args bind` on the fatbin |
//! | `*_signatures.rs` | `Build::bindings` and `signatures_only`, on the source, the fatbin and PTX |
//! | `inspect.tsv` | `kernel-args inspect --tsv kernels.fatbin upgrade.ptx` |
//!
//! It made `upgrade.rs` and `upgrade.ptx` from `upgrade.cu`. `upgrade_program.rs` runs on those
//! here, and on regenerated ones in `tests/build/upgrade.rs`. The command's output is compared in
//! `kernel-args-cli/tests/released.rs`.

use half::f16;
use kernel_args::types::Opaque;
use kernel_args::{DeviceAddr, ErrorKind, Image, KernelArgs, KernelStruct, assert_signature};

macro_rules! released {
    ($($name:ident),*) => {$(
        mod $name {
            include!(concat!("0.1.0/", stringify!($name), ".rs"));
        }
    )*};
}

released!(built, source, image, source_signatures, image_signatures, ptx_signatures);

mod program {
    mod upgrade {
        include!("0.1.0/upgrade.rs");
    }
    include!("0.1.0/upgrade_program.rs");
}

#[test]
fn the_program_that_must_survive_an_upgrade_fits_the_released_bindings() {
    program::run();
}

/// What `--map-type` put in for the source's `Vec3`.
#[derive(Clone, Copy, Debug, KernelStruct)]
struct Vec3([f32; 3]);

/// A hand-written struct for the over-aligned kernel.
#[derive(KernelArgs)]
struct Wide(i8, Opaque<64, 64>, DeviceAddr<f16>, bool, f64, DeviceAddr);

assert_signature!(Wide, source_signatures::signatures::WIDE);
assert_signature!(Wide, image_signatures::signatures::WIDE);
assert_signature!(Wide, ptx_signatures::signatures::WIDE);
assert_signature!(source::Records, source_signatures::signatures::RECORDS);
assert_signature!(source::Halves, image_signatures::signatures::HALVES);
assert_signature!(source::Saxpy, ptx_signatures::signatures::SAXPY);

/// Checks each struct of a generated module against its kernel.
macro_rules! check_all {
    ($module:ident, $scale:ident) => {
        let image = Image::parse(built::IMAGE).unwrap();
        image.check::<$module::Builtins>("builtins").unwrap();
        image.check::<$module::Eighths>("eighths").unwrap();
        image.check::<$module::Halves>("halves").unwrap();
        image.check::<$module::HopperOnly>("hopper_only").unwrap();
        image.check::<$module::Marked>("marked").unwrap();
        image.check::<$module::NoParams>("no_params").unwrap();
        image.check::<$module::Records>("records").unwrap();
        image.check::<$module::Saxpy>("saxpy").unwrap();
        image.check::<$module::$scale>("scale<double>").unwrap();
        image.check::<$module::Tiled>("tiled").unwrap();
        image.check::<$module::Wide>("wide").unwrap();
        let error = image.check::<$module::Halves>("eighths").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Mismatch);
    };
}

#[test]
fn released_structs_match_their_kernels() {
    check_all!(built, ScaleDouble);
    check_all!(source, ScaleF64);
    check_all!(image, ScaleDouble);
}

#[test]
fn released_signatures_can_be_given_to_an_image() {
    use {image_signatures::signatures as of_image, source_signatures::signatures as of_source};
    for list in [
        [of_source::WIDE, of_source::TILED, of_source::SCALE_DOUBLE, of_source::RECORDS],
        [of_image::WIDE, of_image::TILED, of_image::SCALE_DOUBLE, of_image::RECORDS],
    ] {
        let image = Image::parse(built::IMAGE).unwrap().with_signatures(&list).unwrap();
        image.check::<source::Wide>("wide").unwrap();
        image.check::<source::Tiled>("tiled").unwrap();
        image.check::<source::Records>("records").unwrap();
    }
}

#[test]
fn released_signatures_keep_their_offsets_and_types() {
    let image = Image::parse(built::IMAGE).unwrap();
    let recorded = image.find("wide").unwrap()[0].params();
    let facts = |slot: &kernel_args::Slot| (slot.offset(), slot.size(), slot.type_name());
    for signature in [
        built::signatures::WIDE,
        source_signatures::signatures::WIDE,
        image_signatures::signatures::WIDE,
        ptx_signatures::signatures::WIDE,
    ] {
        assert_eq!(signature.name(), "wide");
        assert!(signature.params().iter().map(facts).eq(recorded.iter().map(facts)));
    }
}

#[test]
fn a_released_over_aligned_struct_packs_at_the_kernels_offsets() {
    let image = Image::parse(built::IMAGE).unwrap();
    let args = image::Tiled { arg0: 1, arg1: Opaque::default(), arg2: 2 };
    for signature in image.find("tiled").unwrap().iter().filter(|code| !code.arch().is_ptx()) {
        let bytes = signature.pack(&args).unwrap();
        assert_eq!((bytes[0], bytes[signature.params()[2].offset()]), (1, 2));
    }
}
