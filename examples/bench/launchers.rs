//! Calls of a C++ launcher whose arguments all change from run to run.

use std::ffi::c_void;

use kernel_args::__v1::{CudaRuntime, Launcher};
use kernel_args::Sequence;
use libloading::Library;
use support::kernels::Saxpy;

use crate::kept_graphs::KeptGraphs;
use crate::measure::{Plan, Times};
use crate::rig::Rig;
use crate::sequences::{SLOT, Step, runs, verify_runs};
use crate::{Result, floor};

const CALLS: usize = 64;

type LaunchSaxpy = unsafe extern "C" fn(i32, f32, u64, u64, *mut c_void);

/// The benchmark builds without nvcc, so it loads the C++ in place of linking it.
fn load() -> Result<(LaunchSaxpy, Launcher)> {
    let path = std::env::current_exe()?.with_file_name("launchers.so");
    let missing = |error| format!("{error}: tests/bundle.sh builds {}", path.display());
    unsafe {
        let library = Box::leak(Box::new(Library::new(&path).map_err(missing)?));
        let (last_error, error_string) =
            (*library.get("last_error")?, *library.get("error_string")?);
        let launcher = Launcher::new("launch_saxpy", CudaRuntime { last_error, error_string });
        Ok((*library.get("launch_saxpy")?, launcher))
    }
}

pub fn in_a_sequence(rig: &Rig) -> Result<Times> {
    let ((saxpy, launcher), on, ones) = (load()?, &rig.stream, vec![1f32; CALLS * SLOT]);
    let (our_x, mut our_y) = (rig.runtime.upload(on, &ones)?, rig.runtime.zeros(on, ones.len())?);
    let (x, ys) =
        (on.clone_htod(&ones)?, [on.alloc_zeros(ones.len())?, on.alloc_zeros(ones.len())?]);
    let [x_start, direct_y, floor_y] = [&x, &ys[0], &ys[1]].map(floor::address);
    let call = |Step { n, a, range }, y_start: u64| {
        let offset = 4 * range.start as u64;
        unsafe { saxpy(n, a, x_start + offset, y_start + offset, on.cu_stream().cast()) };
        Ok(())
    };
    let (mut sequence, mut graphs) = (Sequence::new(&rig.runtime, on), KeptGraphs::new(on));
    let [mut our_runs, mut direct_runs, mut floor_runs] = [(); 3].map(|()| runs::<CALLS>());

    let mut our_call = |Step { n, a, range }| {
        let args = Saxpy::new(n as usize, a, our_x.slice(range.clone())?, our_y.slice_mut(range)?);
        // The body of a generated `call`.
        Ok(unsafe {
            launcher.call(&rig.runtime, on, args, |_, it| {
                (0, saxpy(it.get(0), it.get(1), it.get(2), it.get(3), it.stream()))
            })
        }?)
    };
    let ours = &mut || sequence.scope(|_| our_runs().into_iter().try_for_each(&mut our_call));
    let direct = &mut || direct_runs().into_iter().try_for_each(|step| call(step, direct_y));
    let by_hand = &mut || {
        floor_runs().into_iter().try_for_each(|step| graphs.capture(|| call(step, floor_y)))?;
        graphs.end_run()
    };
    let plan = Plan { batch: 16, timed_end: &|| rig.sync(), ..Plan::default() };
    let (medians, calls) = plan.race(&mut [ours, direct, by_hand])?;
    verify_runs::<CALLS>(
        calls,
        [our_y.to_vec(on)?, on.clone_dtoh(&ys[0])?, on.clone_dtoh(&ys[1])?],
    )?;
    Ok(Times::new(&medians))
}
