// A program for what release 0.1.0 generates from `upgrade.cu`, as the module `upgrade`.

use kernel_args::types::Opaque;
use kernel_args::{ConstSignature, Kernel};
use upgrade::{Inner, Kernels, Lambda1, MatMul, MatMul2, Params, Spread};

impl Default for Params {
    fn default() -> Self {
        Self { scale: 1.5, inner: Inner { n: 7 } }
    }
}

macro_rules! counts_from_one {
    ($ty:path) => {
        impl Default for $ty {
            fn default() -> Self {
                Self { n: 1 }
            }
        }
    };
}
counts_from_one!(upgrade::Listed);

impl Default for MatMul2 {
    fn default() -> Self {
        Self { cols: 2 }
    }
}

#[allow(dead_code)]
fn takes_the_kernels_apart(kernels: Kernels) -> Kernels {
    let Kernels { all, apply_fill_float_ptr_lambda_1, mat_mul, mat_mul_2 } = kernels;
    let _: (&Kernel<MatMul>, &Kernel<MatMul2>) = (&mat_mul, &mat_mul_2);
    Kernels { all, apply_fill_float_ptr_lambda_1, mat_mul, mat_mul_2 }
}

pub fn run() {
    let _: Lambda1 = Opaque::<16, 8>::default();
    let _ = Spread { c: 1, padding0: [0; 4] };
    let all: ConstSignature = upgrade::signatures::ALL;
    assert_eq!(all.name(), "all");
    assert_eq!((Params::default().scale, upgrade::Listed::default().n), (1.5, 1));
    assert_eq!(MatMul2::default().cols, 2);
    let image = kernel_args::Image::parse(upgrade::IMAGE).unwrap();
    image.check::<upgrade::All>("all").unwrap();
}
