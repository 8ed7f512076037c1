//! What binding a kernel asks of the driver.

use kernel_args::{ErrorKind, Launch, Runtime};
use support::kernels::{Mix, Report};

use crate::harness::*;

#[test]
fn binding_does_not_probe_past_the_last_parameter_when_the_image_lists_them() {
    on_current_driver(|driver| {
        let module = Runtime::new(driver.ordinal()).unwrap().load(CUBIN).unwrap();
        // The probe of a fifth parameter fails, which a sanitizer reports as an API error.
        let calls = fake::calls(|| drop(module.kernel::<Mix>("mix").unwrap()));
        assert!(calls.count("cuFuncGetParamInfo") <= 4, "{calls:?}");
    });
}

#[test]
fn a_function_of_another_context_is_refused() {
    on_current_driver(|driver| {
        let (rig, other) = (driver.rig(), Rig::new(Runtime::new(HOST_PAGE_TABLES).unwrap(), CUBIN));
        let function = other.cudarc_function("mix");
        assert_error(rig.runtime.bind::<Mix>(&function), ErrorKind::WrongContext, &["context"]);
        other.runtime.bind::<Mix>(&function).unwrap();
    });
}

#[test]
fn a_linear_launch_of_a_kernel_that_requires_a_square_block_covers_all_or_is_refused() {
    const PTX: &[u8] = b".version 8.0\n.target sm_75\n.address_size 64
        .visible .entry shape(.param .u64 out) .reqntid 16, 16 { ret; }";
    on_current_driver(|driver| {
        let rig = driver.rig();
        let kernel = rig.runtime.load(PTX).unwrap().kernel::<Report>("shape").unwrap();
        let mut out = rig.upload(&[0; 2]);
        match launch(&kernel, &rig.stream, Launch::linear(1024), Report((&mut out).into())) {
            Ok(()) => {
                let Geometry { grid, block, .. } = fake::last_launch().geometry;
                assert_eq!((grid[0] * block[0], block), (1024, [16, 16, 1]));
            }
            refused => assert_error(refused, ErrorKind::InvalidLaunch, &["`shape`", "16"]),
        }
    });
}
