//! The rules of a tiled tensor map, which are checked with no driver.

use kernel_args::tiled::{Interleave, Swizzle, Tiled};
use kernel_args::{ErrorKind, TensorMap};

use crate::harness::assert_error;

#[test]
fn each_rule_is_named_with_the_value_that_breaks_it() {
    let (flat, deep) = (Tiled::new([64, 8], [32, 8]), Tiled::new([8, 2, 2], [8, 2, 2]));
    let cases: &[(_, &[_])] = &[
        (Tiled::new([64, 0], [32, 8]), &["`shape[1]` is 0"]),
        (Tiled::new([(1 << 31) + 1], [4]), &["`shape[0]` is 2147483649", "2147483648"]),
        (Tiled::new([64, 8], [32, 0]), &["`tile[1]` is 0"]),
        (Tiled::new([64, 8], [32, 257]), &["`tile[1]` is 257", "256"]),
        (Tiled::new([64, 8], [3, 8]), &["12 bytes", "multiple of 16"]),
        (flat.steps([1, 9]), &["`steps[1]` is 9", "8"]),
        (flat.steps([0, 1]), &["`steps[0]` is 0"]),
        (flat.steps([1]), &["1 values of `steps`", "must be 2"]),
        (flat.strides([256, 256]), &["2 values of `strides`", "must be 1"]),
        (flat.strides([260]), &["`strides[0]` is 260", "multiple of 16"]),
        (flat.strides([1 << 40]), &["`strides[0]` is 1099511627776"]),
        (Tiled::new([5, 8], [4, 8]), &["`strides[0]` is 20", "multiple of 16"]),
        (flat.swizzle(Swizzle::Bytes32), &["128 bytes", "allows 32"]),
        (flat.swizzle(Swizzle::Bytes64), &["128 bytes", "allows 64"]),
        (Tiled::new([64], [36]).swizzle(Swizzle::Bytes128), &["144 bytes", "allows 128"]),
        (flat.interleave(Interleave::Bytes16), &["2 dimensions", "3 or more"]),
        (deep.interleave(Interleave::Bytes32), &["`None`", "`Bytes32`"]),
        (
            deep.interleave(Interleave::Bytes32).swizzle(Swizzle::Bytes32).strides([48, 96]),
            &["`strides[0]` is 48", "multiple of 32"],
        ),
    ];
    for (tiled, parts) in cases {
        assert_error(TensorMap::tiled(&[0f32; 512], tiled), ErrorKind::InvalidValue, parts);
    }
    for tiled in [
        flat.swizzle(Swizzle::Bytes128).steps([8, 8]).nan_fill(),
        deep.interleave(Interleave::Bytes16),
    ] {
        TensorMap::tiled(&[0f32; 512], &tiled).unwrap();
    }
}

/// The extents are the furthest bytes that an H200 loaded through such maps, for elements of 1, 2,
/// 4 and 8 bytes alike.
#[test]
fn an_interleaved_tensor_counts_its_innermost_dimension_in_groups() {
    let tiled = Tiled::new([8, 3, 2], [32, 4, 4]).strides([1024, 8192]);
    for (tiled, extent) in [
        (tiled.interleave(Interleave::Bytes16), 10368),
        (tiled.interleave(Interleave::Bytes32).swizzle(Swizzle::Bytes32), 10496),
    ] {
        let (bytes, words) = (vec![0u8; extent], vec![0u64; extent / 8]);
        TensorMap::tiled(&bytes, &tiled).and(TensorMap::tiled(&words, &tiled)).unwrap();
        let spans = format!("spans {extent} bytes");
        assert_error(TensorMap::tiled(&bytes[1..], &tiled), ErrorKind::InvalidValue, &[&spans]);
        assert_error(TensorMap::tiled(&words[1..], &tiled), ErrorKind::InvalidValue, &[&spans]);
    }
}

#[test]
fn the_tensor_must_end_inside_its_buffer() {
    let (buffer, kind) = ([0f32; 1024], ErrorKind::InvalidValue);
    // The last row needs no padding.
    let padded = Tiled::new([64, 8], [32, 8]).strides([512]);
    TensorMap::tiled(&buffer[..960], &padded).unwrap();
    assert_error(TensorMap::tiled(&buffer[..959], &padded), kind, &["3840 bytes", "has 3836"]);
    // This extent is a multiple of 2^64, but for its first row.
    let vast = Tiled::new([4, (1 << 25) + 1], [4, 1]).strides([1 << 39]);
    assert_error(TensorMap::tiled(&buffer, &vast), kind, &["18446744073709551632 bytes"]);
}

#[test]
fn the_element_and_the_place_must_suit_the_map() {
    let (tiled, kind) = (Tiled::new([16], [16]), ErrorKind::InvalidValue);
    assert_error(
        TensorMap::tiled(&[0u32; 16], &tiled.nan_fill()),
        kind,
        &["NaN", "floating-point"],
    );
    assert_error(TensorMap::tiled(&[[0u8; 3]; 16], &tiled), kind, &["3 bytes", "1, 2, 4 or 8"]);
    assert_error(TensorMap::from_raw(&[0u32; 16], [0; 128]), kind, &["device buffer", "host"]);
}
