//! Launches from several threads at once, each on a stream of its own.

use std::thread;

use crate::Result;
use crate::launches::{N, ONES};
use crate::measure::{Plan, verify};
use crate::rig::Rig;

const LAUNCHES: usize = 2000;

/// Has each lane launch on a thread of its own.
fn at_once<Y: Send>(
    lanes: &mut [(Rig, Y)],
    launch: impl Fn(&Rig, &mut Y) -> Result<()> + Sync,
) -> Result<()> {
    let work = |(rig, y): &mut (Rig, Y)| {
        (0..LAUNCHES).try_for_each(|_| launch(rig, y)).and_then(|()| rig.sync())
    };
    thread::scope(|scope| {
        let threads: Vec<_> = lanes.iter_mut().map(|lane| scope.spawn(|| work(lane))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("no thread panics"))
    })
}

/// Prints the time per launch, over all threads. They share the input.
pub fn print(rig: &Rig) -> Result<()> {
    let (our_x, x) = (rig.runtime.upload(&rig.stream, &ONES)?, rig.stream.clone_htod(&ONES)?);
    println!("threads\tours_ns\tcudarc_ns");
    for threads in [1, 8] {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..threads {
            let mut lane = rig.clone();
            lane.stream = rig.stream.fork()?;
            ours.push((lane.clone(), rig.runtime.zeros(&lane.stream, N)?));
            theirs.push((lane.clone(), lane.stream.alloc_zeros(N)?));
        }
        let (medians, calls) = Plan::default().race(&mut [
            &mut || at_once(&mut ours, |rig, y| rig.our_saxpy(&rig.stream, N, 1.0, &our_x, y)),
            &mut || at_once(&mut theirs, |rig, y| rig.cudarc_saxpy(N, 1.0, &x, y)),
        ])?;
        for ((lane, ours), (_, theirs)) in ours.iter().zip(&theirs) {
            verify(
                &[ours.to_vec(&lane.stream)?, lane.stream.clone_dtoh(theirs)?].concat(),
                |_| (calls * LAUNCHES) as f32,
            )?;
        }
        let launches = (threads * LAUNCHES) as f64;
        println!("{threads}\t{:.0}\t{:.0}", medians[0] / launches, medians[1] / launches);
    }
    Ok(())
}
