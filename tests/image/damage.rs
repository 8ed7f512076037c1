//! Cut and corrupted files give errors, never panics.

use fastrand::Rng;

use crate::*;

#[test]
fn a_binary_image_cut_anywhere_is_refused() {
    for file in PLAIN.into_iter().filter(|file| !file.ends_with(".ptx")) {
        let bytes = fixture(file);
        for length in 1..bytes.len() {
            let cause = if length < 4 { "not a cubin" } else { "cut short" };
            refused(Image::parse(&bytes[..length]), ErrorKind::InvalidImage, cause);
        }
    }
}

#[test]
fn cut_ptx_is_refused_or_has_only_whole_kernels() {
    let (bytes, whole) = (fixture("cuda13.ptx"), image("cuda13.ptx"));
    for length in 0..bytes.len() {
        let text = str::from_utf8(&bytes[..length]).unwrap();
        match Image::parse(text.as_bytes()) {
            Ok(image) => {
                assert_eq!(image.signatures().len(), text.matches(".visible").count(), "{text}");
                assert!(image.signatures().iter().all(|s| whole.signatures().contains(s)));
            }
            Err(error) => assert_eq!(error.kind(), ErrorKind::InvalidImage),
        }
    }
}

#[test]
fn a_damaged_entry_is_an_error_that_says_where_it_is() {
    let bytes = fatbin(&[entry(2, &[0xff; 16], Some(100))]);
    let expected = "entry for sm_90 at byte 16: it does not unpack to the 100 bytes";
    refused(Image::parse(&bytes), ErrorKind::InvalidImage, expected);
}

#[test]
fn a_mutated_image_is_refused_or_is_consistent() {
    let mut rng = Rng::with_seed(1);
    let (mut read, mut invalid) = (0, 0);
    for original in PLAIN.into_iter().chain(["typed.fatbin"]).map(fixture) {
        for _ in 0..200 {
            let mut bytes = original.clone();
            for _ in 0..rng.usize(1..6) {
                let at = rng.usize(..bytes.len());
                bytes[at] = [0, 0xff, rng.u8(..), bytes[at] ^ 1 << rng.u8(..8)][rng.usize(..4)];
            }
            let Ok(image) = Image::parse(&bytes) else {
                invalid += 1;
                continue;
            };
            read += 1;
            _ = image.check::<Pair>("pair");
            for signature in image.signatures() {
                let end = signature.params().last().map_or(0, |p| p.offset() + p.size());
                assert_eq!(signature.size(), end);
                assert!(signature.symbol().bytes().all(|byte| byte.is_ascii_graphic()));
            }
        }
    }
    assert!(read > 200 && invalid > 200, "{read} read, {invalid} refused");
}

#[test]
fn a_mutated_symbol_can_still_be_found_by_that_symbol() {
    let mut rng = Rng::with_seed(2);
    for signature in image("typed.fatbin").signatures() {
        for _ in 0..30 {
            let mut symbol = signature.symbol().to_owned();
            let at = rng.usize(2..symbol.len());
            symbol.replace_range(at..=at, &rng.alphanumeric().to_string());
            let image = module(&format!(".entry {symbol}(.param .u64 a) {{}}")).unwrap();
            assert!(!image.find(&symbol).unwrap()[0].declaration().is_empty());
        }
    }
}

#[test]
fn a_symbol_with_control_characters_is_reported_escaped() {
    let mut bytes = fixture("cuda13.cubin");
    while let Some(at) = bytes.windows(5).position(|window| window == b"pair\0") {
        bytes[at] = 0x1b;
    }
    let expected = r"kernel `\x1bair` (sm_90): its name is not printable ASCII";
    assert_eq!(Image::parse(&bytes).unwrap().unread()[0].to_string(), expected);
}
