//! Saxpy from host vectors to a host vector.

use std::ops::DerefMut;

use cudarc::driver::HostSlice;
use kernel_args::{In, InOut, PinnedBuffer, Runtime};

use crate::measure::{Contender, Plan, Times, verify};
use crate::rig::Rig;
use crate::{KIB, MIB, Result, floor};

/// One contender's vectors. The kernel leaves out the last element, which makes `x` new each time.
struct Vectors<V> {
    x: V,
    y: V,
}

fn pattern(index: usize) -> f32 {
    (index % 13) as f32
}

impl Vectors<Vec<f32>> {
    fn pageable(bytes: usize) -> Self {
        Self { x: (0..bytes / 4).map(pattern).collect(), y: vec![1.0; bytes / 4] }
    }
}

impl Vectors<PinnedBuffer<f32>> {
    fn pinned(rig: &Rig, bytes: usize) -> Result<Self> {
        let (Vectors { x, y }, allocator) =
            (Vectors::pageable(bytes), rig.runtime.host_allocator());
        Ok(Self { x: allocator.copy_of(&x)?, y: allocator.copy_of(&y)? })
    }
}

impl<V: DerefMut<Target = [f32]>> Vectors<V> {
    /// Changes `x`, and returns the kernel's `n`.
    fn renew(&mut self) -> usize {
        let n = self.x.len() - 1;
        self.x[n] += 1.0;
        n
    }

    fn verify(&self, calls: usize) -> Result<()> {
        verify(&self.y[..self.y.len() - 1], |index| 1.0 + calls as f32 * pattern(index))
    }

    fn floor(&mut self, rig: &Rig) -> Result<impl FnMut() -> Result<()>> {
        let device = [rig.stream.clone_htod(&*self.x)?, rig.stream.clone_htod(&*self.y)?];
        let [x, y] = device.each_ref().map(floor::address);
        Ok(move || {
            let (n, _allocated) = (self.renew(), &device);
            floor::upload(rig, x, &self.x)?;
            floor::upload(rig, y, &self.y)?;
            floor::saxpy(rig, n, 1.0, x, y)?;
            floor::download(rig, &mut self.y, y)?;
            rig.sync()
        })
    }
}

impl<V: DerefMut<Target = [f32]> + HostSlice<f32>> Vectors<V> {
    fn ours(&mut self, rig: &Rig) -> Result<()>
    where
        for<'a> &'a V: Into<In<'a, f32>>,
        for<'a> &'a mut V: Into<InOut<'a, f32>>,
    {
        let n = self.renew();
        rig.our_saxpy(&rig.stream, n, 1.0, &self.x, &mut self.y)
    }

    /// Frees after the wait, so that the default pool stays warm.
    fn cudarc(&mut self, rig: &Rig) -> Result<()> {
        let n = self.renew();
        let (x, mut y) = (rig.stream.clone_htod(&self.x)?, rig.stream.clone_htod(&self.y)?);
        rig.cudarc_saxpy(n, 1.0, &x, &mut y)?;
        rig.stream.memcpy_dtoh(&y, &mut self.y)?;
        rig.sync()
    }

    fn kept(&mut self, rig: &Rig) -> Result<impl FnMut() -> Result<()>> {
        let (mut x, mut y) = (rig.stream.clone_htod(&self.x)?, rig.stream.clone_htod(&self.y)?);
        Ok(move || {
            let n = self.renew();
            rig.stream.memcpy_htod(&self.x, &mut x)?;
            rig.stream.memcpy_htod(&self.y, &mut y)?;
            rig.cudarc_saxpy(n, 1.0, &x, &mut y)?;
            rig.stream.memcpy_dtoh(&y, &mut self.y)?;
            rig.sync()
        })
    }
}

/// Short calls run in batches, as they would in a loop, and not each with cold caches.
fn race(bytes: usize, contenders: &mut [Contender<'_>]) -> Result<(Vec<f64>, usize)> {
    Plan { batch: (16 * MIB / bytes).clamp(1, 16), ..Plan::default() }.race(contenders)
}

fn case<V>(rig: &Rig, bytes: usize, vectors: impl Fn() -> Result<Vectors<V>>) -> Result<Times>
where
    V: DerefMut<Target = [f32]> + HostSlice<f32>,
    for<'a> &'a V: Into<In<'a, f32>>,
    for<'a> &'a mut V: Into<InOut<'a, f32>>,
{
    let (mut all, Vectors { x, y }) =
        ([vectors()?, vectors()?, vectors()?], Vectors::pageable(bytes));
    let mut floor = Vectors { x: floor::Pinned::new(&x)?, y: floor::Pinned::new(&y)? };
    drop((x, y));
    let [ours, cudarc, kept] = &mut all;
    let (medians, calls) = race(
        bytes,
        &mut [
            &mut || ours.ours(rig),
            &mut || cudarc.cudarc(rig),
            &mut floor.floor(rig)?,
            &mut kept.kept(rig)?,
        ],
    )?;
    all.iter().try_for_each(|vectors| vectors.verify(calls))?;
    floor.verify(calls).map(|()| Times::new(&medians))
}

pub fn pageable(rig: &Rig, bytes: usize) -> Result<Times> {
    case(rig, bytes, || Ok(Vectors::pageable(bytes)))
}

pub fn pinned(rig: &Rig, bytes: usize) -> Result<Times> {
    case(rig, bytes, || Vectors::pinned(rig, bytes))
}

pub fn sweep(rig: &Rig, sizes: &[&str]) -> Result<()> {
    let mut sizes =
        sizes.iter().map(|size| size.parse()).collect::<std::result::Result<Vec<usize>, _>>()?;
    if sizes.is_empty() {
        sizes = (6..=30).map(|shift| 1 << shift).collect();
    }
    println!("bytes\tours_ns\tcudarc_ns\tkept_ns\tcores");
    for bytes in sizes.into_iter().map(|bytes| bytes.max(8)) {
        let mut all = [bytes; 3].map(Vectors::pageable);
        let [ours, cudarc, kept] = &mut all;
        let (medians, calls) = race(
            bytes,
            &mut [&mut || ours.ours(rig), &mut || cudarc.cudarc(rig), &mut kept.kept(rig)?],
        )?;
        all.iter().try_for_each(|vectors| vectors.verify(calls))?;
        let cores = std::thread::available_parallelism()?;
        println!("{bytes}\t{:.0}\t{:.0}\t{:.0}\t{cores}", medians[0], medians[1], medians[2]);
    }
    Ok(())
}

pub fn uploads() -> Result<()> {
    let rig = Rig::with(Runtime::builder().staging_limit(16 * MIB))?;
    println!("bytes\tours_ns\tcudarc_ns");
    for bytes in [4 * KIB, MIB, 256 * MIB] {
        let x = Vectors::pageable(bytes).x;
        let (mut ours, mut theirs) =
            (rig.runtime.zeros(&rig.stream, x.len())?, rig.stream.alloc_zeros(x.len())?);
        let (medians, _) = race(
            bytes,
            &mut [&mut || ours.upload(&rig.stream, &x).map(|()| rig.sync())?, &mut || {
                rig.stream.memcpy_htod(&x, &mut theirs).map(|()| rig.sync())?
            }],
        )?;
        verify(&ours.to_vec(&rig.stream)?, pattern)?;
        verify(&rig.stream.clone_dtoh(&theirs)?, pattern)?;
        println!("{bytes}\t{:.0}\t{:.0}", medians[0], medians[1]);
    }
    Ok(())
}
