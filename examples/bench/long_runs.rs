//! The time of a launch in a sequence that grows, or that never repeats, against plain launches.

use kernel_args::{Kernel, Launch, Sequence};
use support::kernels::{SAXPY, Saxpy};

use crate::Result;
use crate::launches::{N, ONES};
use crate::measure::{Contender, Plan, verify};
use crate::rig::Rig;

/// Prints the time of a run over its most `launches`, and returns how many runs each contender made.
fn row(rig: &Rig, name: &str, launches: usize, mut both: [Contender<'_>; 2]) -> Result<usize> {
    // A list of kernels becomes a graph only once it has repeated.
    both.iter_mut().try_for_each(|contender| contender())?;
    let plan =
        Plan { batch: 1000usize.div_ceil(launches), timed_end: &|| rig.sync(), ..Plan::default() };
    let (medians, calls) = plan.race(&mut both)?;
    let [sequence, plain] = [0, 1].map(|index| medians[index] / launches as f64);
    println!("{name}\t{launches}\t{sequence:.0}\t{plain:.0}");
    Ok(calls + 1)
}

/// `choose` gives the kernel of each launch, or ends the run.
fn on_buffers<'a>(
    rig: &Rig,
    name: &str,
    launches: usize,
    mut choose: impl FnMut(usize) -> Option<&'a Kernel<Saxpy<'static>>> + Clone,
) -> Result<()> {
    let (stream, x) = (&rig.stream, &rig.runtime.upload(&rig.stream, &ONES)?);
    let mut ys = [rig.runtime.zeros(stream, N)?, rig.runtime.zeros(stream, N)?];
    let [mut inside, mut plain] = ys.each_mut().map(|y| {
        let mut choose = choose.clone();
        move || {
            (0..launches).map_while(&mut choose).try_for_each(|kernel| {
                let args = Saxpy::new(N, 1.0, x, &mut *y);
                Ok(unsafe { kernel.launch(stream, Launch::linear(N), args) }?)
            })
        }
    });
    let mut sequence = Sequence::new(&rig.runtime, stream);
    let runs = row(rig, name, launches, [&mut || sequence.scope(|_| inside()), &mut plain])?;
    drop((inside, plain));
    let total: usize = (0..runs).map(|_| (0..launches).map_while(&mut choose).count()).sum();
    ys.iter().try_for_each(|y| verify(&y.to_vec(stream)?, |_| total as f32))
}

fn on_held_slices(rig: &Rig, launches: usize) -> Result<()> {
    let stream = &rig.stream;
    let xs = (0..launches).map(|_| Ok(stream.clone_htod(&ONES)?)).collect::<Result<Vec<_>>>()?;
    let [mut y, mut plain_y] = [rig.runtime.zeros(stream, N)?, rig.runtime.zeros(stream, N)?];
    let mut sequence = Sequence::new(&rig.runtime, stream);
    let inside = &mut || {
        sequence.scope(|run| {
            xs.iter().try_for_each(|x| {
                run.hold(x);
                rig.our_saxpy(stream, N, 1.0, x, &mut y)
            })
        })
    };
    let plain = &mut || xs.iter().try_for_each(|x| rig.our_saxpy(stream, N, 1.0, x, &mut plain_y));
    let total = launches * row(rig, "held_slices", launches, [inside, plain])?;
    [y, plain_y].iter().try_for_each(|y| verify(&y.to_vec(stream)?, |_| total as f32))
}

pub fn print(rig: &Rig) -> Result<()> {
    // Each is of a module of its own, so that they are different functions.
    let kernels = (0..10_000).map(|_| Ok(rig.runtime.load(SAXPY)?.kernel::<Saxpy>("saxpy")?));
    let kernels = &kernels.collect::<Result<Vec<_>>>()?;
    println!("run\tlaunches\tsequence_ns\tplain_ns");
    for launches in [100, 10_000] {
        on_buffers(rig, "one_kernel", launches, |_| Some(&rig.ours))?;
        on_buffers(rig, "many_kernels", launches, |launch| kernels.get(launch))?;
        on_held_slices(rig, launches)?;
    }
    let mut random = fastrand::Rng::with_seed(0);
    let mut next = move |end| random.usize(..end);
    for launches in [1, 2, 4, 8, 32, 100] {
        let mut next = next.clone();
        on_buffers(rig, "never_repeats", launches, move |_| kernels.get(next(64)))?;
    }
    // Each length from 1 to 32 is as likely.
    on_buffers(rig, "any_length", 32, move |launch| {
        (launch == 0 || next(33 - launch) > 0).then(|| &kernels[next(2)])
    })
}
