//! The log's reduction, on more than the fake driver could hold.

use kernel_args::*;

use crate::scenarios::rig::*;

#[test]
#[ignore = "needs a GPU"]
fn values_beyond_four_gibibytes_are_seen() {
    #[derive(KernelArgs)]
    struct Weights<'a>(In<'a, f32>);
    let rig = Rig::with(Runtime::builder().log_launches("values"));
    let (on, len) = (&rig.stream, (1 << 30) + 3);
    let mut weights = rig.zeros(on, len).unwrap();
    weights.slice_mut(len - 3..).unwrap().upload(on, &[-1.0, f32::NAN, 2.0]).unwrap();
    let args = Weights((&weights).into());
    let lines =
        log_lines(|| unsafe { rig.library_call(on, args, |_| Result::<()>::Ok(())) }.unwrap());
    assert!(lines.concat().contains("0: -1.0 to 2.0 and 1 NaN, unchanged"), "{lines:?}");
}
