//! Grids, blocks, clusters and shared memory that break a limit never reach the driver.

use kernel_args::{DeviceAddr, ErrorKind, Launch, Result};
use support::kernels::Flags;

use crate::harness::*;

/// The geometry that reached the driver.
fn attempt(rig: &Rig, name: &str, config: Launch) -> Result<Geometry> {
    let (kernel, mut result) = (rig.kernel::<Flags>(name), Ok(()));
    let calls =
        fake::calls(|| result = launch(&kernel, &rig.stream, config, Flags(DeviceAddr::null())));
    assert_eq!(calls.count("cuLaunch"), usize::from(result.is_ok()), "{config:?}");
    result.map(|()| fake::last_launch().geometry)
}

#[test]
fn each_limit_is_named_with_its_dimension_and_value() {
    on_current_driver(|driver| {
        let (rig, one) = (driver.rig(), Launch::new([1], [1]));
        let cases: &[(_, _, &[_])] = &[
            ("shape", Launch::new([1 << 31], [1]), &["grid x is 2147483648", "2147483647"]),
            ("shape", Launch::new([(1 << 32) + 1], [1]), &["grid x is 4294967297"]),
            ("shape", Launch::new([1, 65536], [1]), &["grid y is 65536", "65535"]),
            ("shape", Launch::new([1, 1, 65536], [1]), &["grid z is 65536", "65535"]),
            ("shape", Launch::new([1], [1025]), &["block x is 1025", "1024"]),
            ("shape", Launch::new([1], [1, 0]), &["block y is 0"]),
            ("shape", Launch::new([1], [1, 1, 65]), &["block z is 65", "64"]),
            ("shape", Launch::new([1], [usize::MAX; 3]), &["block x", "1024"]),
            ("shape", Launch::new([1], [32, 33]), &["1056 threads", "1024"]),
            ("shape", Launch::linear(1).block_size(0), &["block x is 0"]),
            ("bounded", Launch::new([1], [129]), &["129 threads", "launch bounds", "128"]),
            ("sized", Launch::new([2], [32]), &["[32, 1, 1]", "requires [64, 1, 1]"]),
            ("shape", one.shared_memory(SHARED_MEMORY + 1), &["is 232449 bytes", "232448"]),
            ("shape", one.shared_memory(1 << 32), &["is 4294967296 bytes"]),
            ("shape", one.cluster([17]), &["cluster x is 17", "16"]),
            ("shape", Launch::linear(1).cluster([0]), &["cluster x is 0"]),
            ("shape", Launch::new([4, 4], [1]).cluster([4, 4]), &["16 blocks", "8"]),
            ("shape", Launch::new([2, 3], [1]).cluster([2, 2]), &["grid y is 3", "cluster y", "2"]),
            ("rotate_pairs", Launch::new([3], [1]), &["grid x is 3", "cluster x", "2"]),
            ("rotate_pairs", one.cluster([1]), &["[1, 1, 1]", "requires [2, 1, 1]"]),
            ("shape", Launch::new([9], [1024]).cooperative(), &["9 blocks", "only 8"]),
        ];
        for &(name, config, parts) in cases {
            let kernel = format!("kernel `{name}`");
            assert_error(
                attempt(&rig, name, config),
                ErrorKind::InvalidLaunch,
                &[parts, &[&kernel]].concat(),
            );
        }
    });
}

#[test]
fn a_launch_at_each_limit_goes_through() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let largest =
            Launch::new([(1 << 31) - 1, 65535, 65535], [4, 4, 64]).shared_memory(SHARED_MEMORY);
        let expected = Geometry {
            grid: [i32::MAX as u32, 65535, 65535],
            block: [4, 4, 64],
            shared_memory: 227 << 10,
        };
        assert_eq!(attempt(&rig, "shape", largest).unwrap(), expected);
        attempt(&rig, "shape", Launch::new([8], [1024]).cooperative()).unwrap();
        attempt(&rig, "shape", Launch::new([8], [1]).cluster([8])).unwrap();
    });
}

#[test]
fn a_linear_launch_covers_its_count_or_fails() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let shape =
            |name, config| attempt(&rig, name, config).map(|sent| (sent.grid[0], sent.block[0]));
        for (name, config, expected) in [
            ("shape", Launch::linear(1), (1, 256)),
            ("shape", Launch::linear(257), (2, 256)),
            ("shape", Launch::linear(1 << 32), (1 << 24, 256)),
            ("shape", Launch::linear((1 << 32) + 1), ((1 << 24) + 1, 256)),
            ("shape", Launch::linear(257).cluster([4]), (4, 256)),
            ("bounded", Launch::linear(257), (3, 128)),
            ("rotate_pairs", Launch::linear(1), (2, 256)),
            // Its grid counts clusters, each of two blocks.
            ("sized", Launch::linear(129), (2, 64)),
        ] {
            assert_eq!(shape(name, config).unwrap(), expected, "{name}: {config:?}");
        }
        for (count, block) in [(usize::MAX, 256), (usize::MAX, 1), (1 << 32, 1), ((1 << 32) + 1, 2)]
        {
            for name in ["shape", "rotate_pairs"] {
                let refused = shape(name, Launch::linear(count).block_size(block));
                assert_error(
                    refused,
                    ErrorKind::InvalidLaunch,
                    &[&format!("{count} threads"), "2147483647"],
                );
            }
        }
    });
}
