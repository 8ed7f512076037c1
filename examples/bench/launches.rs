//! The cost of queueing a kernel on device memory.

use std::hint::black_box;

use cudarc::driver::PushKernelArg;
use cudarc::nvrtc::Ptx;
use kernel_args::{In, InOut, KernelArgs, Out};
use support::kernels::{SAXPY, Saxpy};

use crate::floor::param;
use crate::measure::{Contender, Plan, Times, verify};
use crate::rig::{Rig, blocks_for};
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

/// [`own`] from PTX, so that each launch is checked against its footprint. The count grows by
/// `growth` each time, while the grid and so the GPU's work stay the same.
pub fn footprint(rig: &Rig, growth: usize) -> Result<Times> {
    let saxpy = rig.runtime.load(support::prebuilt!("saxpy.ptx"))?.kernel::<Saxpy>("saxpy")?;
    let (x, mut y) = (rig.runtime.upload(&rig.stream, &ONES)?, rig.runtime.zeros(&rig.stream, N)?);
    let short = Saxpy::new(N, 1.0, x.slice(1..)?, &mut y);
    if unsafe { saxpy.launch(&rig.stream, blocks_for(N), short) }.is_ok() {
        return Err("the footprint check is off".into());
    }
    let mut n = N;
    let (times, calls) = race(rig, &mut || {
        n += growth;
        Ok(unsafe { saxpy.launch(&rig.stream, blocks_for(N), Saxpy::new(n, 1.0, &x, &mut y)) }?)
    })?;
    verify(&y.to_vec(&rig.stream)?, |_| calls as f32).map(|()| times)
}

#[derive(KernelArgs)]
#[kernel_args(threads = n)]
struct SafeSaxpy<'a> {
    n: i32,
    a: f32,
    #[kernel_args(len = n)]
    x: In<'a, f32>,
    #[kernel_args(len = n)]
    y: InOut<'a, f32>,
}

/// [`own`] with a contract.
pub fn safe(rig: &Rig) -> Result<Times> {
    let saxpy = unsafe { rig.runtime.load(SAXPY)?.kernel::<SafeSaxpy>("saxpy")?.trust() };
    let (x, mut y) = (rig.runtime.upload(&rig.stream, &ONES)?, rig.runtime.zeros(&rig.stream, N)?);
    let (times, calls) = race(rig, &mut || {
        // Hidden from the compiler, which would else settle some of the checks.
        let n = black_box(N as i32);
        let args = SafeSaxpy { n, a: 1.0, x: (&x).into(), y: (&mut y).into() };
        Ok(saxpy.launch(&rig.stream, args)?)
    })?;
    verify(&y.to_vec(&rig.stream)?, |_| calls as f32).map(|()| times)
}

pub fn slices(rig: &Rig) -> Result<Times> {
    let (x, mut y) = (rig.stream.clone_htod(&ONES)?, rig.stream.alloc_zeros(N)?);
    let (times, calls) = race(rig, &mut || rig.our_saxpy(&rig.stream, N, 1.0, &x, &mut y))?;
    verify(&rig.stream.clone_dtoh(&y)?, |_| calls as f32).map(|()| times)
}

/// Both builders look their kernel up by name for each launch.
pub fn builder(rig: &Rig) -> Result<Times> {
    let (stream, config, n) = (&rig.stream, blocks_for(N), N as i32);
    let our_module = rig.runtime.load(SAXPY)?;
    let module = rig.runtime.context().load_module(Ptx::from_binary(SAXPY.to_vec()))?;
    let zeros = || stream.alloc_zeros::<f32>(N);
    let (x, mut our_y, mut y, bare) = (stream.clone_htod(&ONES)?, zeros()?, zeros()?, zeros()?);
    let [bare_x, bare_y] = [&x, &bare].map(floor::address);

    let ours = &mut || {
        let function = our_module.function(black_box("saxpy"))?;
        let mut builder = function.builder(stream);
        Ok(unsafe { builder.arg(&n).arg(&1f32).arg(&x).arg(&mut our_y).launch(config) }?)
    };
    let cudarc = &mut || {
        let function = module.load_function(black_box("saxpy"))?;
        let mut builder = stream.launch_builder(&function);
        unsafe { builder.arg(&n).arg(&1f32).arg(&x).arg(&mut y).launch(config) }?;
        Ok(())
    };
    let plan = Plan { batch: 100, untimed_end: &|| rig.sync(), ..Plan::default() };
    let (medians, calls) =
        plan.race(&mut [ours, cudarc, &mut || floor::saxpy(rig, N, 1.0, bare_x, bare_y)])?;
    [our_y, y, bare].iter().try_for_each(|y| verify(&stream.clone_dtoh(y)?, |_| calls as f32))?;
    Ok(Times::new(&medians))
}

/// A table and an input by `&`, which only the PTX shows to be read and not written.
pub fn builder_tracked(rig: &Rig) -> Result<Times> {
    let (stream, config, ptx) = (&rig.stream, blocks_for(N), support::prebuilt!("port.ptx"));
    let ours = rig.runtime.load(ptx)?.function("affine_f32")?;
    let module = rig.runtime.context().load_module(Ptx::from_src(str::from_utf8(ptx)?))?;
    let (theirs, zeros) = (module.load_function("affine_f32")?, || stream.alloc_zeros::<f32>(N));
    let (table, x) = (stream.clone_htod(&[N, 1])?, stream.clone_htod(&ONES)?);
    let (mut our_y, mut y, bare) = (zeros()?, zeros()?, zeros()?);
    let addresses = [floor::address(&table), floor::address(&x), floor::address(&bare)];

    let ours = &mut || {
        let mut builder = ours.builder(stream);
        builder.arg(&N).arg(&1usize).arg(&table).arg(&x).arg(&mut our_y).arg(&2f32).arg(&3f32);
        Ok(unsafe { builder.launch(config) }?)
    };
    let cudarc = &mut || {
        let mut builder = stream.launch_builder(&theirs);
        builder.arg(&N).arg(&1usize).arg(&table).arg(&x).arg(&mut y).arg(&2f32).arg(&3f32);
        unsafe { builder.launch(config) }?;
        Ok(())
    };
    let floor = &mut || {
        let [table, x, y] = addresses.each_ref().map(param);
        let params = &mut [param(&N), param(&1usize), table, x, y, param(&2f32), param(&3f32)];
        floor::launch(rig, &theirs, config.grid_dim.0, params)
    };
    let plan = Plan { batch: 100, untimed_end: &|| rig.sync(), ..Plan::default() };
    let (medians, _) = plan.race(&mut [ours, cudarc, floor])?;
    [our_y, y, bare].iter().try_for_each(|y| verify(&stream.clone_dtoh(y)?, |_| 5.0))?;
    Ok(Times::new(&medians))
}

#[derive(KernelArgs)]
struct ThroughTemporary<'a>(usize, u32, Out<'a, u32>, InOut<'a, u32>);

/// Each launch has a buffer of its own, which is allocated before it and dropped after it.
pub fn temporary(rig: &Rig) -> Result<Times> {
    let (stream, config) = (&rig.stream, blocks_for(N));
    let (kernel, function) = rig.load::<ThroughTemporary>("store_through_scratch")?;
    let mut our_y = rig.runtime.zeros(stream, N)?;
    let zeros = || stream.alloc_zeros::<u32>(N);
    let (mut y, kept, bare) = (zeros()?, zeros()?, zeros()?);
    let [kept_address, bare_y] = [&kept, &bare].map(floor::address);

    let ours = &mut || {
        let mut temporary = unsafe { rig.runtime.uninit(stream, N) }?;
        let args = ThroughTemporary(N, 1, (&mut temporary).into(), (&mut our_y).into());
        Ok(unsafe { kernel.launch(stream, config, args) }?)
    };
    let cudarc = &mut || {
        let mut temporary = unsafe { stream.alloc::<u32>(N) }?;
        let mut builder = stream.launch_builder(&function);
        unsafe { builder.arg(&N).arg(&1u32).arg(&mut temporary).arg(&mut y).launch(config) }?;
        Ok(())
    };
    let floor = &mut || {
        let params = &mut [param(&N), param(&1u32), param(&kept_address), param(&bare_y)];
        floor::launch(rig, &function, config.grid_dim.0, params)
    };
    let plan = Plan { batch: 100, untimed_end: &|| rig.sync(), ..Plan::default() };
    let (medians, calls) = plan.race(&mut [ours, cudarc, floor])?;
    for y in [our_y.to_vec(stream)?, stream.clone_dtoh(&y)?, stream.clone_dtoh(&bare)?] {
        verify(&y, |_| calls as u32)?;
    }
    Ok(Times::new(&medians))
}
