//! A hundred launches whose arguments all change from run to run.

use std::ops::Range;

use cudarc::driver::PushKernelArg;
use kernel_args::Sequence;
use support::kernels::Saxpy;

use crate::Result;
use crate::floor;
use crate::hand_graph::HandGraph;
use crate::measure::{Plan, Times, verify};
use crate::rig::{Rig, blocks_for};

const LAUNCHES: usize = 100;
pub const SLOT: usize = 256;
const LEN: usize = LAUNCHES * SLOT;

/// The arguments of one saxpy.
pub struct Step {
    pub n: i32,
    pub a: f32,
    /// Of both buffers.
    pub range: Range<usize>,
}

pub fn runs<const N: usize>() -> impl FnMut() -> [Step; N] {
    let mut run = 0;
    move || {
        run += 1;
        std::array::from_fn(|launch| {
            let start = (run + 3 * launch) % N * SLOT;
            Step {
                n: (SLOT - run % 2) as i32,
                a: ((run + launch) % 5) as f32,
                range: start..start + SLOT,
            }
        })
    }
}

/// The parameters of saxpy.
#[repr(C)]
struct Packed(i32, f32, u64, u64);

pub fn hundred(rig: &Rig) -> Result<Times> {
    let (stream, config, ones) = (&rig.stream, blocks_for(SLOT), vec![1f32; LEN]);
    let (kernel, function) = (&rig.ours, &rig.saxpy);
    let (our_x, mut our_y) = (rig.runtime.upload(stream, &ones)?, rig.runtime.zeros(stream, LEN)?);
    let (x, mut y, floor_y) =
        (stream.clone_htod(&ones)?, stream.alloc_zeros(LEN)?, stream.alloc_zeros(LEN)?);
    let mut sequence = Sequence::new(&rig.runtime, stream);
    let starts = [&x, &floor_y].map(floor::address);
    let pack = |Step { n, a, range }| {
        let [x, y] = starts.map(|start| start + 4 * range.start as u64);
        Packed(n, a, x, y)
    };
    let hand = HandGraph::new(function, 1, 1, &runs::<LAUNCHES>()().map(pack))?;
    let [mut our_runs, mut cudarc_runs, mut floor_runs] = [(); 3].map(|()| runs::<LAUNCHES>());

    let ours = &mut || {
        sequence.scope(|_| {
            our_runs().into_iter().try_for_each(|Step { n, a, range }| {
                let (x, y) = (our_x.slice(range.clone())?, our_y.slice_mut(range)?);
                let args = Saxpy { n, a, x: x.into(), y: y.into() };
                Ok(unsafe { kernel.launch(stream, config, args) }?)
            })
        })
    };
    let cudarc = &mut || {
        cudarc_runs().into_iter().try_for_each(|Step { n, a, range }| {
            let (x, mut y) = (x.slice(range.clone()), y.slice_mut(range));
            unsafe {
                stream.launch_builder(function).arg(&n).arg(&a).arg(&x).arg(&mut y).launch(config)
            }?;
            Ok(())
        })
    };
    let plan = Plan { batch: 16, timed_end: &|| rig.sync(), ..Plan::default() };
    let (medians, calls) =
        plan.race(&mut [ours, cudarc, &mut || hand.run(rig, &floor_runs().map(pack))])?;

    let results = [our_y.to_vec(stream)?, stream.clone_dtoh(&y)?, stream.clone_dtoh(&floor_y)?];
    verify_runs::<LAUNCHES>(calls, results)?;
    Ok(Times::new(&medians))
}

/// Each of the `results` must be that of so many runs on ones.
pub fn verify_runs<const N: usize>(count: usize, results: [Vec<f32>; 3]) -> Result<()> {
    let mut expected = vec![0.0; N * SLOT];
    for Step { n, a, range } in std::iter::repeat_with(runs::<N>()).take(count).flatten() {
        expected[range][..n as usize].iter_mut().for_each(|y| *y += a);
    }
    results.iter().try_for_each(|y| verify(y, |index| expected[index]))
}
