//! `Module::with_signatures`.

use kernel_args::__v1::{Constness, Kind, Known};
use kernel_args::{ConstSignature, ErrorKind, In, InOut, KernelArgs, Slot};

use crate::harness::*;

const FLOAT: Kind = Kind::Float { bytes: 4 };
const fn floats(constness: Constness) -> Known {
    Known::Is(Kind::Pointer { constness, pointee: &FLOAT })
}

/// The parameters of the kernel in `kernels/saxpy.cu`.
const PARAMS: &[Slot] = &[
    Slot::__new(Some("n"), 0, 4, Some(4), Known::Is(Kind::Int { signed: true, bytes: 4 })),
    Slot::__new(Some("a"), 4, 4, Some(4), Known::Is(FLOAT)),
    Slot::__new(Some("x"), 8, 8, Some(8), floats(Constness::Const)),
    Slot::__new(Some("y"), 16, 8, Some(8), floats(Constness::Mut)),
];
const ALL: &[ConstSignature] = &[ConstSignature::__new("saxpy", 90, PARAMS)];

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

        let stale =
            plain.with_signatures(&[ConstSignature::__new("tiled", 90, PARAMS)]).unwrap_err();
        assert!(stale.to_string().contains("is stale"), "{stale}");
    });
}

#[test]
fn a_variable_that_the_signatures_call_const_can_be_read_but_not_set() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let module = rig.runtime.load(support::prebuilt!("reach.sm_90.cubin")).unwrap();
        let kernel = &module.image().signatures()[0];
        static KEPT: std::sync::OnceLock<(String, Vec<Slot>)> = std::sync::OnceLock::new();
        let (name, params) = KEPT.get_or_init(|| (kernel.symbol().into(), kernel.params().into()));
        let all = [ConstSignature::__new(name, 90, params).__with_constants(&["filter::offset"])];
        let module = module.with_signatures(&all).unwrap();
        let [offset, calls] = ["offset", "calls"].map(|name| module.global::<u32>(name).unwrap());
        let error = offset.set(&rig.stream, &7).unwrap_err();
        assert!(error.to_string().contains("variable `offset`: it is `const`"), "{error}");
        assert_eq!(offset.into_const().get(&rig.stream).unwrap(), 0);
        calls.set(&rig.stream, &7).unwrap();
    });
}
