//! What guard mode asks of the driver, and how it copes when that fails.

use kernel_args::{DeviceAddr, ErrorKind, KernelArgs, Launch, Out, Runtime, TensorMap};

use crate::harness::*;
use crate::scenarios::guard::faults;
use crate::scenarios::library::{Library, LibraryMix};
use crate::scenarios::rig as shared;

fn guarded(driver: Driver) -> Rig {
    driver.rig_with(Runtime::builder().guard(true))
}

fn set_variable(value: &str) {
    // SAFETY: in the test's own process, no other thread reads the environment.
    unsafe { std::env::set_var("KERNEL_ARGS_GUARD", value) };
}

fn with_rig(guard: bool, test: fn(&shared::Rig)) {
    test(&shared::Rig::on(Runtime::builder().guard(guard).build(0).unwrap()));
}

#[test]
fn a_fault_is_reported_by_the_launch_that_caused_it() {
    on_current_driver(|_| {
        for test in [faults::a_read_past_a_view, faults::a_wild_address] {
            with_rig(false, test);
            fake::assert_no_leak();
        }
        set_variable("tight");
        with_rig(false, faults::a_read_just_past_an_odd_length);
    });
}

#[test]
fn a_launch_that_only_notices_a_fault_is_not_blamed() {
    on_current_driver(|_| {
        for guard in [false, true] {
            with_rig(guard, faults::noticed_by);
            fake::assert_no_leak();
        }
    });
}

#[test]
fn the_environment_turns_it_on_unless_the_builder_says_otherwise() {
    on_current_driver(|driver| {
        let is_on = |rig: Rig| fake::calls(|| rig.assert_works()).count("cuMemMap") > 0;
        for (value, on) in [("", false), ("0", false), ("1", true), ("tight", true)] {
            set_variable(value);
            assert_eq!(is_on(driver.rig()), on);
            assert!(is_on(guarded(driver)));
            assert!(!is_on(driver.rig_with(Runtime::builder().guard(false))));
        }
        set_variable("yes");
        let parts = ["KERNEL_ARGS_GUARD is `yes`", "0, 1 or `tight`"];
        assert_error(Runtime::new(0), ErrorKind::InvalidValue, &parts);
    });
}

#[test]
fn as_the_process_exits_it_counts_the_launches_that_it_could_not_cover() {
    #[derive(KernelArgs)]
    struct Bare<'a>(usize, DeviceAddr<u32>, Out<'a, u32>);
    let closing = "kernel-args: the guard could not fully cover 4 of 5 launches
  1 of `LibraryMix`: it is a library call
  1 of `through_scratch`: it is in a stream capture
  2 of `copy`: it takes a bare address
";
    prints(closing, || {
        let rig = shared::Rig::on(Runtime::builder().guard(true).build(0).unwrap());
        let (on, copy) = (&rig.stream, rig.kernel::<Bare>("copy"));
        let (x, mut y) = (rig.zeros(on, 8).unwrap(), rig.zeros(on, 8).unwrap());
        rig.copy(on, 8, &x, &mut y).unwrap();
        for _ in 0..2 {
            let args = Bare(8, x.addr(), (&mut y).into());
            // SAFETY: both buffers have 8 words.
            unsafe { copy.launch(on, Launch::linear(8), args) }.unwrap();
        }
        Library::new(&rig).mix(on, LibraryMix::new(8, 1, &x, &mut y)).unwrap();
        drop(shared::capture(on, shared::CAPTURE_MODES[0], || rig.add(on, 8, 1, &mut y).unwrap()));
        static KEPT: std::sync::OnceLock<Runtime> = std::sync::OnceLock::new();
        KEPT.get_or_init(|| Runtime::clone(&rig));
    });
}

#[test]
fn it_says_so_if_it_has_covered_every_launch() {
    prints("kernel-args: the guard covered 1 of 1 launch\n", || {
        let rig = shared::Rig::on(Runtime::builder().guard(true).build(0).unwrap());
        rig.copy(&rig.stream, 8, &[1; 8], &mut [0; 8]).unwrap();
    });
}

#[test]
fn a_device_that_cannot_map_memory_refuses_it() {
    on_current_driver(|_| {
        let parts = ["guard mode", "device 3 has no virtual memory management"];
        assert_error(Runtime::builder().guard(true).build(MODEST), ErrorKind::Unsupported, &parts);
    });
}

#[test]
fn mappings_are_kept_up_to_the_retention_and_only_verdicts_reach_the_host() {
    on_every_driver(|driver| {
        let rig = driver.rig_with(Runtime::builder().guard(true).pool_retention(8 * MIB));
        let (x, mut y) = (rig.upload(&words(MIB, 1)), rig.upload(&words(MIB, 2)));
        let mut mix = |n| {
            let (x, y) = (x.slice(..n).unwrap(), y.slice_mut(..n).unwrap());
            fake::calls(|| rig.mix(1, 0, x, y).unwrap())
        };
        rig.runtime.trim().unwrap();
        let before = fake::live().device_bytes;
        assert_eq!(mix(1000).count("cuMemMap"), 2);
        let warm = mix(2000);
        let counts = ["cuMemMap", "DtoD", "DtoH", "HtoD"].map(|name| warm.count(name));
        assert_eq!(counts, [0, 3, 1, 0], "{warm:?}");

        mix(MIB);
        kernel_args::release_dropped();
        assert!(fake::live().device_bytes <= before + 8 * MIB);
        rig.runtime.trim().unwrap();
        assert_eq!(fake::live().device_bytes, before);
    });
}

#[test]
fn whatever_goes_unchecked_is_said_once() {
    on_current_driver(|driver| {
        let rig = guarded(driver);
        let library = Library::new(&rig.runtime);
        let (on, echo_map) = (&rig.stream, rig.echo_map());
        let (x, mut y) = (rig.upload(&[1]), rig.upload(&[1]));
        // SAFETY: only the element that the kernel has written is read.
        let mut large = unsafe { rig.runtime.uninit(on, DEVICE_MEMORY / 6) }.unwrap();
        large.slice_mut(..1).unwrap().zero(on).unwrap();
        let mut lines = log_lines(|| {
            for _ in 0..2 {
                rig.mix(1, 2, &x, &mut large).unwrap();
                shared::capture(on, shared::CAPTURE_MODES[0], || {
                    rig.mix(1, 0, &x, &mut y).unwrap()
                });
                let map = TensorMap::from_raw(&x, [1; 128]).unwrap();
                let args = EchoMap { before: 0, map, after: 0, out: None };
                launch(&echo_map, on, Launch::linear(1), args).unwrap();
                library.mix(on, LibraryMix::new(1, 0, &x, &mut y)).unwrap();
            }
        });
        lines.retain(|line| line.starts_with("WARN"));
        assert_eq!(
            lines,
            [
                "WARN: kernel `mix`: field `y` is not guarded: the device has no room for a copy of it",
                "WARN: kernel `mix` is not guarded inside a stream capture, nor at the replays",
                "WARN: kernel `echo_map`: field `map` is not guarded: its address is inside a value \
                 that was encoded before the launch",
                "WARN: library call `LibraryMix`: the guard waits for it, but does not check its accesses",
            ]
        );
        assert_eq!(large.slice(..1).unwrap().to_vec(on).unwrap(), [12]);
    });
}

#[test]
fn any_driver_call_may_fail_and_nothing_leaks() {
    on_current_driver(|driver| {
        let rig = guarded(driver);
        let x = rig.upload(&[1, 2]);
        // Not the release of a handle, whose failure cannot but leak it.
        let prefixes = [
            "cuMemAddress",
            "cuMemCreate",
            "cuMemMap",
            "cuMemSet",
            "cuMemset",
            "cuMemcpy",
            "cuLaunch",
            "cuStreamSync",
        ];
        for prefix in prefixes {
            for skip in 0.. {
                rig.runtime.trim().unwrap();
                let mut y = rig.upload(&[0, 0]);
                let failure = fake::Failure { skip, times: 1, ..fake::Failure::of(prefix, 999) };
                let (result, failed) = failure.during(|| rig.mix(2, 0, &x, &mut y));
                if failed.is_none() {
                    assert!(skip > 0 && result.is_ok(), "{prefix}");
                    break;
                }
                assert_error(result, ErrorKind::Driver, &["kernel `mix`", prefix]);
                rig.assert_works();
            }
        }
    });
}
