//! Every way to launch is checked against the kernel's PTX.

use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;

use super::*;

scenarios!(
    with_pools: a_short_buffer_is_refused_on_every_route_and_nothing_runs,
    one_call_lets_a_kernel_leave_its_view,
    a_cached_footprint_is_held_against_each_launchs_own_buffers,
    a_safe_launch_may_work_in_place_if_its_contract_says_so,
);

const N: usize = 1000;
const ALL: Launch = Launch::linear(N);

fn from_ptx(rig: &Rig) -> Module {
    rig.load(support::prebuilt!("basics.ptx")).unwrap()
}

fn a_short_buffer_is_refused_on_every_route_and_nothing_runs(rig: &Rig) {
    let (module, on, x) = (from_ptx(rig), &rig.stream, words(N, 1));
    let (kernel, function) =
        (module.kernel::<Mix>("mix").unwrap(), module.function("mix").unwrap());
    let (x, mut y) = (rig.upload(on, &x).unwrap(), rig.zeros::<u32>(on, N - 1).unwrap());
    let refused = |outcome: Result<()>, argument| {
        let access = "thread 231 of block 3 would read element 999, but the length is 999";
        let parts = ["kernel `mix`", argument, access, "`skip_footprint_check`"];
        assert_refused(outcome, ErrorKind::Footprint, &parts);
    };
    let mut both_ways = || unsafe {
        refused(kernel.launch(on, ALL, Mix::new(N, 1, &x, &mut y)), "field `y`");
        let mut builder = function.builder(on);
        refused(builder.arg(&N).arg(&1u32).arg(&x).arg(&mut y).launch(ALL), "argument 3");
    };
    both_ways();
    capture(on, CU_STREAM_CAPTURE_MODE_GLOBAL, &mut both_ways).launch().unwrap();
    let mut sequence = Sequence::new(rig, on);
    let scoped = sequence.scope(|_| {
        both_ways();
        Result::<()>::Ok(())
    });
    scoped.unwrap();
    let pending = unsafe { kernel.launch_async(on, ALL, Mix::new(N, 1, &x, &mut y)) };
    refused(pending.map(drop), "field `y`");
    assert_same(&y.to_vec(on).unwrap(), &[0; N - 1]);
}

fn one_call_lets_a_kernel_leave_its_view(rig: &Rig) {
    // The guard would move the view away from what follows it.
    let rig = &rig.another(Runtime::builder().guard(false));
    let (module, on, x) = (from_ptx(rig), &rig.stream, words(N, 1));
    let (padded, mut y) = (rig.upload(on, &x).unwrap(), vec![0; N]);
    let view = padded.slice(..N - 1).unwrap();
    let (kernel, function) =
        (module.kernel::<Transfer>("copy").unwrap(), module.function("copy").unwrap());
    kernel.skip_footprint_check();
    unsafe { kernel.launch(on, ALL, Transfer::new(N, view, &mut y)) }.unwrap();
    assert_same(&y, &x);

    let mut builder = function.builder(on);
    builder.arg(&N).arg(&view).arg(Out::from(&mut y));
    assert_refused(unsafe { builder.launch(ALL) }, ErrorKind::Footprint, &["argument 1"]);
    function.skip_footprint_check();
    unsafe { builder.launch(ALL) }.unwrap();
}

fn a_cached_footprint_is_held_against_each_launchs_own_buffers(rig: &Rig) {
    let (mix, on) = (from_ptx(rig).kernel::<Mix>("mix").unwrap(), &rig.stream);
    let (x, mut y) = (on.alloc_zeros::<u32>(N).unwrap(), rig.zeros::<u32>(on, N).unwrap());
    for (n, len) in [(N, N), (N, N - 1), (N - 1, N - 1), (N, N - 1), (N, N)] {
        let outcome = unsafe { mix.launch(on, ALL, Mix::new(n, 1, x.slice(..len), &mut y)) };
        assert_eq!(outcome.is_ok(), n <= len, "{n} of {len}");
    }
}

fn a_safe_launch_may_work_in_place_if_its_contract_says_so(rig: &Rig) {
    #[derive(KernelArgs)]
    #[kernel_args(threads = n)]
    struct InPlace<'a> {
        n: usize,
        k: u32,
        #[kernel_args(len = n)]
        x: In<'a, u32>,
        #[kernel_args(len = x.len(), in_place = x)]
        y: InOut<'a, u32>,
    }
    let (mix, on, x) = (unsafe { rig.kernel::<InPlace>("mix").trust() }, &rig.stream, words(N, 1));
    let mut both = rig.upload(on, &x).unwrap();
    let (input, y) = InOut::from(&mut both).alias().unwrap();
    mix.launch(on, InPlace { n: N, k: 1, x: input.into(), y }).unwrap();
    assert_same(&both.to_vec(on).unwrap(), &mixed(1, &x, &x));

    let later = unsafe { In::from_raw_parts(on, both.slice(1..).unwrap().addr(), N - 1) };
    let outcome = mix.launch(on, InPlace { n: N - 1, k: 1, x: later, y: (&mut both).into() });
    assert_refused(outcome, ErrorKind::Contract, &["fields `x` and `y` share 3996 bytes"]);
}
