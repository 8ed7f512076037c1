//! Arguments arrive, from every kind of source.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::{CudaFunction, LaunchConfig, sys};
use cudarc::nvrtc::Ptx;

use crate::*;

const ONE: Launch = Launch::new([1], [1]);

fn loaded_by_cudarc(rig: &Rig, name: &str) -> CudaFunction {
    rig.context()
        .load_module(Ptx::from_binary(BASICS.to_vec()))
        .unwrap()
        .load_function(name)
        .unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn the_26_byte_launch_is_right_and_the_driver_refuses_the_same_bytes_as_32() {
    let rig = Rig::new();
    let out = rig.zeros::<i32>(&rig.stream, 2).unwrap();
    let args = || Pair { a: out.addr(), b: -7, c: out.slice(1..).unwrap().addr(), d: 1234 };
    unsafe { rig.kernel::<Pair>("pair").launch(&rig.stream, ONE, args()) }.unwrap();
    assert_eq!(out.to_vec(&rig.stream).unwrap(), [-7, 1234]);

    let (function, mut bytes) = (loaded_by_cudarc(&rig, "pair"), args().pack());
    assert_eq!(bytes.len(), 26);
    bytes.resize(32, 0);
    let mut send = |mut size: usize| {
        let key = ptr::without_provenance_mut::<c_void>;
        let mut extra = [key(1), bytes.as_mut_ptr().cast(), key(2), (&raw mut size).cast(), key(0)];
        let (function, stream) = (function.cu_function(), rig.stream.cu_stream());
        unsafe {
            sys::cuLaunchKernel(
                function,
                1,
                1,
                1,
                1,
                1,
                1,
                0,
                stream,
                ptr::null_mut(),
                extra.as_mut_ptr(),
            )
        }
    };
    assert_eq!(send(26), sys::CUresult::CUDA_SUCCESS);
    assert_eq!(send(32), sys::CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    rig.stream.synchronize().unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn lists_that_c_would_pad_and_an_empty_list_run() {
    #[derive(KernelArgs)]
    struct ThenInt<'a>(In<'a, i32>, Out<'a, i32>, i32);
    #[derive(KernelArgs)]
    struct ThenShort<'a>(Out<'a, i32>, i16);

    let (rig, mut out) = (Rig::new(), [0]);
    let args = ThenInt((&[40]).into(), (&mut out).into(), 2);
    unsafe { rig.kernel::<ThenInt>("pointers_then_int").launch(&rig.stream, ONE, args) }.unwrap();
    assert_eq!(out, [42]);
    let args = ThenShort((&mut out).into(), -3);
    unsafe { rig.kernel::<ThenShort>("pointer_then_short").launch(&rig.stream, ONE, args) }
        .unwrap();
    assert_eq!(out, [-3]);
    unsafe { rig.kernel::<Nothing>("nothing").launch(&rig.stream, ONE, Nothing) }.unwrap();
    rig.stream.synchronize().unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn a_wrong_struct_name_or_image_is_refused_before_any_launch() {
    #[derive(KernelArgs)]
    struct Wide<'a> {
        n: i32,
        a: f64,
        x: In<'a, f32>,
        y: InOut<'a, f32>,
    }
    let rig = Rig::new();
    let module = rig.load(SAXPY).unwrap();
    assert_refused(
        module.kernel::<Wide>("saxpy"),
        ErrorKind::Mismatch,
        &["a: f64", "8 bytes at 8", "4 bytes at 4"],
    );
    assert_refused(module.kernel_unchecked::<Wide>("saxpy"), ErrorKind::Mismatch, &[]);
    assert_refused(module.kernel::<Saxpy>("saxpi"), ErrorKind::UnknownKernel, &["saxpy"]);
    assert_refused(rig.load(&SAXPY[..SAXPY.len() / 2]), ErrorKind::InvalidImage, &[]);
    let future = String::from_utf8_lossy(support::prebuilt!("saxpy.ptx"))
        .replace(".version 9.0", ".version 99.0");
    assert_refused(rig.load(future.as_bytes()), ErrorKind::IncompatibleImage, &["99.0", "cubin"]);
}

#[test]
#[ignore = "needs a GPU"]
fn ptx_runs_as_editors_save_it() {
    let rig = Rig::new();
    let ptx = String::from_utf8_lossy(support::prebuilt!("saxpy.ptx"));
    for text in [ptx.to_string(), format!("\u{feff}{}\0", ptx.replace('\n', "\r\n"))] {
        let (saxpy, mut y) =
            (rig.load(text.as_bytes()).unwrap().kernel::<Saxpy>("saxpy").unwrap(), [1.0]);
        unsafe { saxpy.launch(&rig.stream, ONE, Saxpy::new(1, 2.0, &[3.0], &mut y)) }.unwrap();
        assert_eq!(y, [7.0]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_function_that_cudarc_loaded_is_checked_and_launched() {
    let rig = Rig::new();
    let function = loaded_by_cudarc(&rig, "copy");
    assert_refused(rig.bind::<Mix>(&function), ErrorKind::Mismatch, &["copy"]);
    let (copy, mut y) = (rig.bind::<Transfer>(&function).unwrap(), [0; 3]);
    drop(function);
    let config = LaunchConfig::for_num_elems(3);
    unsafe { copy.launch(&rig.stream, config, Transfer::new(3, &[4, 5, 6], &mut y)) }.unwrap();
    assert_eq!(y, [4, 5, 6]);
}

#[test]
#[ignore = "needs a GPU"]
fn host_arguments_of_any_size_make_the_round_trip_by_every_route() {
    let _turn = Turn::take();
    let settings = Runtime::builder;
    for (settings, cap) in [
        (settings(), 64 * MIB),
        (settings().allocation_mode(AllocationMode::Synchronous), 64 * MIB),
        (settings().copy_threads(0), 64 * MIB),
        (settings().staging_limit(MIB), MIB),
        (settings().staging_limit(5 * MIB), 5 * MIB),
        (settings().staging_limit(0), 0),
    ] {
        let rig = Rig::on(settings.build(0).unwrap());
        for stream in
            [rig.stream.clone(), rig.context().default_stream(), rig.context().per_thread_stream()]
        {
            for n in [0, 1, 63, 4097, 40_000, 65_537, 300_001, 5_000_003] {
                let (x, mut y, mut out) = (words(n, 1), words(n, 2), vec![0; n]);
                rig.mix(&stream, n, 9, &x, &mut y).unwrap();
                rig.copy(&stream, n, y.as_slice(), &mut out[..]).unwrap();
                assert_same(&out, &mixed(9, &x, &words(n, 2)));
                assert!(rig.stats().staging_pinned <= cap);
            }
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn views_of_both_kinds_carry_their_offsets() {
    in_both_modes(|rig| {
        let (on, x) = (&rig.stream, words(100, 1));
        let (mut theirs, mut ours) = (on.clone_htod(&x).unwrap(), rig.zeros(on, 100).unwrap());
        // Temporary views, in arguments that outlive the statement.
        let args = Transfer::new(10, theirs.slice(20..30), ours.slice_mut(5..15).unwrap());
        unsafe { rig.copy.launch(on, Launch::linear(10), args) }.unwrap();
        let (front, back) = ours.split_at_mut(50).unwrap();
        rig.copy(on, 10, front.slice(5..).unwrap(), back).unwrap();
        rig.copy(on, 10, ours.slice(50..).unwrap(), theirs.slice_mut(90..)).unwrap();
        assert_same(&on.clone_dtoh(&theirs).unwrap(), &[&x[..90], &x[20..30]].concat());
    });
}

#[test]
#[ignore = "needs a GPU"]
fn null_nested_aliased_and_scratch_pointers_work() {
    in_both_modes(|rig| {
        let (on, mut y) = (&rig.stream, [1, 2]);
        unsafe {
            rig.mix.launch(on, Launch::linear(2), Mix { n: 2, k: 1, x: None, y: (&mut y).into() })
        }
        .unwrap();
        assert_eq!(y, [4, 7]);

        let mut sum = [0];
        let args = SumSpan { span: Span { data: (&y).into(), len: 2 }, sum: (&mut sum).into() };
        unsafe { rig.kernel::<SumSpan>("sum_span").launch(on, ONE, args) }.unwrap();
        assert_eq!(sum, [11]);

        let mut buffer = rig.upload(on, &y).unwrap();
        let (read, written) = InOut::from(&mut buffer).alias().unwrap();
        rig.mix(on, 2, 0, read, written).unwrap();
        // The kernel leaves its scratch space dirty, and the pool hands the same out again.
        (0..3).for_each(|_| rig.add(on, 2, 5, &mut buffer).unwrap());
        assert_eq!(buffer.to_vec(on).unwrap(), [31, 43]);
        assert_refused(InOut::from(&mut y).alias(), ErrorKind::InvalidValue, &["host"]);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn host_inputs_are_copied_at_launch_and_the_launch_does_not_wait() {
    in_both_modes(|rig| {
        // Enough small inputs to fill the arena several times, some repeated, and then large ones.
        for (n, launches) in [(16, 300), (3000, 300), (1_000_000, 4)] {
            let (mut y, mut expected) = (rig.zeros(&rig.stream, n).unwrap(), vec![0; n]);
            let gate = rig.gate(&[&rig.stream]);
            if under_sanitizer() {
                // It keeps far fewer launches in flight than the driver does.
                gate.open();
            }
            let mut x = vec![0; n];
            for k in 0..launches {
                x.copy_from_slice(&words(n, if k % 3 == 0 { 0 } else { k }));
                rig.mix(&rig.stream, n, k, &x, &mut y).unwrap();
                Mix::model(k, &x, &mut expected);
            }
            x.fill(0);
            gate.open();
            assert_same(&y.to_vec(&rig.stream).unwrap(), &expected);
        }
    });
}
