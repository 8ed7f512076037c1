//! Calls the C++ launchers of `signal.cu`: plainly, under the guard, and in a sequence.

use std::sync::Arc;

use kernel_args::cudarc::driver::CudaStream;
use kernel_args::types::Float2;
use kernel_args::{DeviceBuffer, ErrorKind, Result, Runtime, Sequence};

mod signal {
    include!(concat!(env!("OUT_DIR"), "/signal.rs"));
}
use signal::{BlocksFor, GainF32, GainF64, Gap, Invert, Mix, Silence, TooWide, Tracks};

type Outcome = std::result::Result<(), Box<dyn std::error::Error>>;

const COUNT: u32 = 1000;
const LEN: usize = COUNT as usize;

/// Mixes a ramp from the host into `out`, scales and inverts that, and silences a gap.
fn process(
    runtime: &Runtime,
    on: &Arc<CudaStream>,
    out: &mut DeviceBuffer<f32>,
    by: u32,
) -> Result<()> {
    let ramp: Vec<_> = (0..COUNT).map(|at| at as f32).collect();
    let tracks = Tracks { left: (&ramp).into(), right: Some((&ramp).into()) };
    let (weights, gaps) = (Float2::new(1.0, 2.0), &[Gap { start: by, length: 10 }]);
    // SAFETY: each touches the first `COUNT` samples at most.
    unsafe {
        Mix { tracks, weights, out: out.into(), count: COUNT }.call(runtime, on)?;
        GainF32 { samples: out.into(), count: COUNT, by: by as f32 }.call(runtime, on)?;
        Invert { samples: out.into(), count: COUNT, threads: 256 }.call(runtime, on)?;
        Silence { samples: out.into(), gaps, count: 1 }.call(runtime, on)
    }
}

fn verify(samples: &[f32], by: u32) {
    for (at, sample) in (0..).zip(samples) {
        let expected = if (by..by + 10).contains(&at) { 0.0 } else { -((3 * at * by) as f32) };
        assert_eq!(*sample, expected, "sample {at}");
    }
}

fn refused(result: Result<()>, kind: ErrorKind) {
    let error = result.expect_err("the call must fail");
    assert_eq!(error.kind(), kind, "{error}");
    println!("as expected: {error}");
}

fn plainly(runtime: &Runtime, on: &Arc<CudaStream>) -> Outcome {
    let mut out = runtime.zeros(on, LEN)?;
    process(runtime, on, &mut out, 2)?;
    verify(&out.to_vec(on)?, 2);

    let (mut on_host, mut theirs) = ([1.5; 4], on.clone_htod(&[1.5; 4])?);
    // SAFETY: each touches the first `count` samples, or is refused.
    unsafe {
        assert_eq!(BlocksFor { count: COUNT }.call(runtime, on)?, 8);
        GainF64 { samples: (&mut on_host).into(), count: 4, by: 2.0 }.call(runtime, on)?;
        GainF64 { samples: (&mut theirs).into(), count: 4, by: 2.0 }.call(runtime, on)?;

        let too_long = GainF32 { samples: (&mut out).into(), count: COUNT + 1, by: 1.0 };
        refused(too_long.call(runtime, on), ErrorKind::Contract);
        refused(TooWide { samples: (&mut out).into() }.call(runtime, on), ErrorKind::Library);
        let too_wide = Invert { samples: (&mut out).into(), count: COUNT, threads: 2048 };
        refused(too_wide.call(runtime, on), ErrorKind::Library);
    }
    assert_eq!((on_host, on.clone_dtoh(&theirs)?), ([3.0; 4], vec![3.0; 4]));
    Ok(())
}

fn guarded(on: &Arc<CudaStream>) -> Outcome {
    let runtime = &Runtime::builder().guard(true).build(0)?;
    let mut out = runtime.zeros(on, LEN)?;
    process(runtime, on, &mut out, 3)?;
    let overrun = Invert { samples: out.slice_mut(..500)?.into(), count: 501, threads: 256 };
    // SAFETY: the guard runs it on a copy, with room behind that.
    refused(unsafe { overrun.call(runtime, on) }, ErrorKind::Guard);
    verify(&out.to_vec(on)?, 3);
    Ok(())
}

fn in_a_sequence(runtime: &Runtime, on: &Arc<CudaStream>) -> Outcome {
    let (mut sequence, mut out) = (Sequence::new(runtime, on), runtime.zeros(on, LEN)?);
    for by in 1..=8 {
        sequence.scope(|_| process(runtime, on, &mut out, by))?;
        verify(&out.to_vec(on)?, by);
    }
    // Only `invert`, which takes no stream, ran by itself.
    assert_eq!(sequence.stats().direct_library_calls, 8);
    // SAFETY: it is refused.
    let too_wide =
        sequence.scope(|_| unsafe { TooWide { samples: (&mut out).into() }.call(runtime, on) });
    refused(too_wide, ErrorKind::Library);
    Ok(())
}

fn main() -> Outcome {
    let runtime = Runtime::builder().guard(false).build(0)?;
    let stream = runtime.context().new_stream()?;
    plainly(&runtime, &stream)?;
    guarded(&stream)?;
    in_a_sequence(&runtime, &stream)?;
    println!("all launchers gave the right samples");
    Ok(())
}
