//! `Module::with_signatures`.

use kernel_args::{ConstSignature, ErrorKind, In, InOut, KernelArgs};

use crate::harness::*;

/// It has a `saxpy` with the parameters of the one in `kernels/saxpy.cu`.
mod released {
    include!("../released/0.1.0/source_signatures.rs");
}

const ALL: &[ConstSignature] = &[released::signatures::SAXPY];

#[derive(KernelArgs)]
struct Saxpy<'a, T> {
    n: i32,
    a: f32,
    x: In<'a, T>,
    y: InOut<'a, T>,
}

#[test]
fn a_module_checks_its_kernels_against_the_signatures_that_it_was_given() {
    on_every_driver(|driver| {
        let plain = driver.rig().runtime.load(support::prebuilt!("saxpy.sm_90.cubin")).unwrap();
        let module = plain.clone().with_signatures(ALL).unwrap();
        module.kernel::<Saxpy<f32>>("saxpy").unwrap();
        let error = module.kernel::<Saxpy<i32>>("saxpy").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Mismatch);
        assert!(error.to_string().contains("parameter `x` is `const float*`"), "{error}");
        plain.kernel::<Saxpy<i32>>("saxpy").unwrap();

        let stale = plain.with_signatures(&[released::signatures::TILED]).unwrap_err();
        assert!(stale.to_string().contains("is stale"), "{stale}");
    });
}
