use kernel_args::__v1::Known;
use kernel_args::{ConstSignature, DeviceAddr, KernelArgs, Slot, assert_signature};

// As the build step writes it for `void fill(float *out, int n)`.
const FILL: ConstSignature = ConstSignature::__new(
    "fill",
    90,
    &[
        Slot::__new(Some("out"), 0, 8, Some(8), Known::POINTER),
        Slot::__new(Some("n"), 8, 4, Some(4), Known::Integral),
    ],
);

#[derive(KernelArgs)]
struct Fill {
    out: DeviceAddr<f32>,
    n: usize,
}

assert_signature!(Fill, FILL);

fn main() {}
