//! Any bytes as a file: the readers, then the check and packing on what they found.
#![no_main]

use kernel_args::types::Opaque;
use kernel_args::{Image, KernelArgs};

#[derive(Default, KernelArgs)]
struct Wide(u8, Opaque<32, 32>, u8);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(image) = Image::parse(bytes) else { return };
    _ = image.check::<Wide>("wide");
    for signature in image.signatures() {
        assert!(image.find(signature.symbol()).unwrap().contains(signature));
        if let Ok(packed) = signature.pack(&Wide::default()) {
            assert_eq!(packed.len(), signature.size());
        }
    }
});
