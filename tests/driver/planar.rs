//! The grid and block that `Launch::planar` sends to the driver.

use kernel_args::{DeviceAddr, ErrorKind, Launch, Result};
use support::kernels::Flags;

use crate::harness::*;

/// The grid and the block, if anything was launched.
fn sent(rig: &Rig, name: &str, config: Launch) -> Result<Option<[[u32; 3]; 2]>> {
    let (kernel, mut result) = (rig.kernel::<Flags>(name), Ok(()));
    let calls =
        fake::calls(|| result = launch(&kernel, &rig.stream, config, Flags(DeviceAddr::null())));
    let launched = (calls.count("cuLaunch") > 0).then(|| fake::last_launch().geometry);
    result.map(|()| launched.map(|geometry| [geometry.grid, geometry.block]))
}

#[test]
fn it_covers_both_sides_with_blocks_that_suit_the_kernel() {
    on_current_driver(|driver| {
        let (rig, image) = (driver.rig(), Launch::planar(100, 33));
        for (name, config, grid, block) in [
            ("shape", Launch::planar(1, 1), [1, 1, 1], [16, 16, 1]),
            ("shape", Launch::planar(32, 16), [2, 1, 1], [16, 16, 1]),
            ("shape", image, [7, 3, 1], [16, 16, 1]),
            ("shape", image.block_shape([32, 8]), [4, 5, 1], [32, 8, 1]),
            ("shape", image.block_size(64), [2, 33, 1], [64, 1, 1]),
            ("shape", image.cluster([2, 4]), [8, 4, 1], [16, 16, 1]),
            ("bounded", image, [7, 5, 1], [16, 8, 1]),
            ("rotate_pairs", image, [8, 3, 1], [16, 16, 1]),
            // Its grid counts clusters, each of two blocks along x.
            ("sized", image, [1, 33, 1], [64, 1, 1]),
        ] {
            assert_eq!(sent(&rig, name, config).unwrap(), Some([grid, block]), "{name} {config:?}");
        }
    });
}

#[test]
fn an_empty_side_launches_nothing() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        for (width, height) in [(0, 5), (5, 0), (0, usize::MAX)] {
            assert_eq!(sent(&rig, "shape", Launch::planar(width, height)).unwrap(), None);
        }
    });
}

#[test]
fn a_side_past_its_limit_is_named_with_both_values() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let cases: [(_, &[_]); 4] = [
            (Launch::planar(1, 1 << 20), &["1048576 threads", "grid y 65536", "limit is 65535"]),
            (Launch::planar(usize::MAX, 1), &["grid x", "limit is 2147483647"]),
            (Launch::planar(1, 1).block_shape([8, 0]), &["block y is 0"]),
            (Launch::planar(1, 1).block_shape([64, 32]), &["2048 threads", "1024"]),
        ];
        for (config, parts) in cases {
            assert_error(sent(&rig, "shape", config), ErrorKind::InvalidLaunch, parts);
        }
    });
}
