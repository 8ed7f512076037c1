//! Short kernels on sixteen buffers in turn, which can overlap. Each run has new arguments.

use cudarc::driver::PushKernelArg;
use kernel_args::Sequence;
use support::kernels::{Mix, SlowMix};

use crate::hand_graph::HandGraph;
use crate::measure::{Plan, Times, verify};
use crate::rig::{Rig, blocks_for};
use crate::{Result, floor};

const LAUNCHES: usize = 96;
const BUFFERS: usize = 16;
const BLOCKS: usize = 4;
const N: usize = BLOCKS * 256;
const MICROS: u32 = 4;

/// The arguments of one launch.
struct Step {
    n: usize,
    k: u32,
    /// Into the input, which all launches share.
    offset: usize,
    buffer: usize,
}

fn runs() -> impl FnMut() -> [Step; LAUNCHES] {
    let mut run = 0;
    move || {
        run += 1;
        std::array::from_fn(|launch| Step {
            n: N - run % 2,
            k: (run + launch) as u32,
            offset: (run + 3 * launch) % N,
            buffer: (run + launch) % BUFFERS,
        })
    }
}

/// The parameters of `slow_mix`.
#[repr(C)]
struct Packed(usize, u32, u32, u64, u64);

pub fn ninety_six(rig: &Rig) -> Result<Times> {
    let (stream, config, input) = (&rig.stream, blocks_for(N), Vec::from_iter(0..2 * N as u32));
    let (kernel, function) = rig.load::<SlowMix>("slow_mix")?;
    let (our_x, x) = (rig.runtime.upload(stream, &input)?, stream.clone_htod(&input)?);
    let our_ys = (0..BUFFERS).map(|_| Ok(rig.runtime.zeros(stream, N)?));
    let slices = || (0..BUFFERS).map(|_| Ok(stream.alloc_zeros(N)?)).collect::<Result<Vec<_>>>();
    let (mut our_ys, mut ys, floor_ys) =
        (our_ys.collect::<Result<Vec<_>>>()?, slices()?, slices()?);
    let (bare_x, bare_ys) =
        (floor::address(&x), Vec::from_iter(floor_ys.iter().map(floor::address)));
    let pack = |Step { n, k, offset, buffer }| {
        Packed(n, k, MICROS, bare_x + 4 * offset as u64, bare_ys[buffer])
    };
    let hand = HandGraph::new(&function, BLOCKS as u32, 8, &runs()().map(pack))?;
    let mut sequence = unsafe { Sequence::new(&rig.runtime, stream).parallel() };
    let [mut our_runs, mut cudarc_runs, mut floor_runs] = [(); 3].map(|()| runs());

    let ours = &mut || {
        sequence.scope(|_| {
            our_runs().into_iter().try_for_each(|Step { n, k, offset, buffer }| {
                let (x, y) = (Some(our_x.slice(offset..)?.into()), (&mut our_ys[buffer]).into());
                Ok(unsafe {
                    kernel.launch(stream, config, SlowMix { n, k, micros: MICROS, x, y })
                }?)
            })
        })
    };
    let cudarc = &mut || {
        cudarc_runs().into_iter().try_for_each(|Step { n, k, offset, buffer }| {
            let (x, mut builder) = (x.slice(offset..), stream.launch_builder(&function));
            builder.arg(&n).arg(&k).arg(&MICROS).arg(&x).arg(&mut ys[buffer]);
            unsafe { builder.launch(config) }?;
            Ok(())
        })
    };
    let plan = Plan { batch: 16, timed_end: &|| rig.sync(), ..Plan::default() };
    let (medians, calls) =
        plan.race(&mut [ours, cudarc, &mut || hand.run(rig, &floor_runs().map(pack))])?;

    let mut expected = vec![vec![0; N]; BUFFERS];
    for Step { n, k, offset, buffer } in std::iter::repeat_with(runs()).take(calls).flatten() {
        Mix::model(k, &input[offset..][..n], &mut expected[buffer]);
    }
    for (buffer, expected) in expected.iter().enumerate() {
        let theirs = [stream.clone_dtoh(&ys[buffer])?, stream.clone_dtoh(&floor_ys[buffer])?];
        for y in theirs.into_iter().chain([our_ys[buffer].to_vec(stream)?]) {
            verify(&y, |index| expected[index])?;
        }
    }
    Ok(Times::new(&medians))
}
