//! The cost of queueing saxpy on device memory.

use crate::measure::{Contender, Plan, Times, verify};
use crate::rig::Rig;
use crate::{Result, floor};

pub const N: usize = 1024;
pub const ONES: [f32; N] = [1.0; N];

/// Returns how often `ours` was called.
fn race(rig: &Rig, ours: Contender<'_>) -> Result<(Times, usize)> {
    let (x, mut y, bare) =
        (rig.stream.clone_htod(&ONES)?, rig.stream.alloc_zeros(N)?, rig.stream.alloc_zeros(N)?);
    let (bare_x, bare_y) = (floor::address(&x), floor::address(&bare));
    let plan = Plan { batch: 100, untimed_end: &|| rig.sync(), ..Plan::default() };
    let (medians, calls) =
        plan.race(&mut [ours, &mut || rig.cudarc_saxpy(N, 1.0, &x, &mut y), &mut || {
            floor::saxpy(rig, N, 1.0, bare_x, bare_y)
        }])?;
    [y, bare].iter().try_for_each(|y| verify(&rig.stream.clone_dtoh(y)?, |_| calls as f32))?;
    Ok((Times::new(&medians), calls))
}

pub fn own(rig: &Rig) -> Result<Times> {
    let (x, mut y) = (rig.runtime.upload(&rig.stream, &ONES)?, rig.runtime.zeros(&rig.stream, N)?);
    let (times, calls) = race(rig, &mut || rig.our_saxpy(&rig.stream, N, 1.0, &x, &mut y))?;
    verify(&y.to_vec(&rig.stream)?, |_| calls as f32).map(|()| times)
}

pub fn slices(rig: &Rig) -> Result<Times> {
    let (x, mut y) = (rig.stream.clone_htod(&ONES)?, rig.stream.alloc_zeros(N)?);
    let (times, calls) = race(rig, &mut || rig.our_saxpy(&rig.stream, N, 1.0, &x, &mut y))?;
    verify(&rig.stream.clone_dtoh(&y)?, |_| calls as f32).map(|()| times)
}
