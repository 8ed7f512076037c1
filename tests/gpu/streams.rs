//! Buffers are ordered across streams and threads, and live as long as the GPU needs them.

use std::thread;

use cudarc::cublas::{CudaBlas, Gemv, GemvConfig, sys::cublasOperation_t};
use cudarc::driver::{CudaContext, sys};

use crate::*;

const N: usize = 50_000;

#[test]
#[ignore = "needs a GPU"]
fn a_dropped_buffer_stays_intact_for_its_readers_on_other_streams() {
    in_both_modes(|rig| {
        let (a, readers) = (&rig.stream, [rig.new_stream(), rig.new_stream()]);
        let x = rig.upload(a, &words(N, 1)).unwrap();
        let mut results = readers.each_ref().map(|stream| rig.zeros(stream, N).unwrap());
        let gate = rig.gate(&readers.each_ref());
        for (stream, y) in readers.iter().zip(&mut results) {
            rig.copy(stream, N, &x, y).unwrap();
        }
        drop(x);
        let others: Vec<_> = (2..6).map(|seed| rig.upload(a, &words(N, seed)).unwrap()).collect();
        a.synchronize().unwrap();
        gate.open();
        results.iter().for_each(|y| assert_same(&y.to_vec(a).unwrap(), &words(N, 1)));
        assert_same(&others[0].to_vec(a).unwrap(), &words(N, 2));
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_writer_waits_for_every_reader_and_a_reader_for_the_writer() {
    in_both_modes(|rig| {
        let (context, created) = (rig.context(), rig.new_stream());
        for slow in [&created, &context.default_stream(), &context.per_thread_stream()] {
            let fast = &rig.stream;
            let mut x = rig.upload(fast, &words(N, 1)).unwrap();
            let [mut y, mut z] = [(); 2].map(|()| rig.zeros(fast, N).unwrap());
            let gate = rig.gate(&[slow]);
            rig.copy(slow, N, &x, &mut y).unwrap();
            rig.copy(fast, N, &x, &mut z).unwrap();
            // On another thread, where the per-thread stream is a different one.
            let mut elsewhere = || {
                x.zero(fast).unwrap();
                fast.synchronize().unwrap();
                y.to_vec(&context.per_thread_stream()).unwrap()
            };
            let seen = gate
                .open_during(|| thread::scope(|scope| scope.spawn(&mut elsewhere).join().unwrap()));
            assert_same(&seen, &words(N, 1));
            assert_same(&z.to_vec(slow).unwrap(), &words(N, 1));
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn work_on_the_stream_of_a_thread_that_ended_is_waited_for() {
    #[derive(KernelArgs)]
    struct SlowStore<'a>(Out<'a, u32>, u32);
    let rig = Rig::new();
    let (store, mut out) =
        (rig.kernel::<SlowStore>("slow_store"), rig.zeros(&rig.stream, 1).unwrap());
    let launch = || unsafe {
        store.launch(
            &rig.context().per_thread_stream(),
            Launch::new([1], [1]),
            SlowStore((&mut out).into(), 5),
        )
    };
    thread::scope(|scope| scope.spawn(launch).join().unwrap()).unwrap();
    assert_eq!(out.to_vec(&rig.stream).unwrap(), [5]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_module_that_is_dropped_lets_its_running_kernel_finish() {
    #[derive(KernelArgs)]
    struct SlowStore<'a>(Out<'a, u32>, u32);
    let rig = Rig::new();
    let mut out = rig.zeros(&rig.stream, 1).unwrap();
    let store = rig.load(BASICS).unwrap().kernel::<SlowStore>("slow_store").unwrap();
    for value in [4, 5] {
        unsafe {
            store.launch(&rig.stream, Launch::new([1], [1]), SlowStore((&mut out).into(), value))
        }
        .unwrap();
    }
    drop(store);
    release_dropped();
    assert_eq!(
        unsafe { sys::cuStreamQuery(rig.stream.cu_stream()) },
        sys::CUresult::CUDA_SUCCESS,
        "unloading waits"
    );
    assert_eq!(out.to_vec(&rig.stream).unwrap(), [5]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_halves_of_a_buffer_are_written_on_two_streams_and_read_as_one() {
    let rig = Rig::new();
    let (slow, x) = (rig.new_stream(), words(N, 1));
    let mut y = rig.zeros(&rig.stream, 2 * N).unwrap();
    let gate = rig.gate(&[&slow]);
    let (front, back) = y.split_at_mut(N).unwrap();
    rig.copy(&slow, N, &x, front).unwrap();
    rig.copy(&rig.stream, N, &x, back).unwrap();
    assert_same(&gate.open_during(|| y.to_vec(&rig.stream).unwrap()), &x.repeat(2));
}

#[test]
#[ignore = "needs a GPU"]
fn cudarcs_slices_are_ordered_both_ways() {
    let rig = Rig::new();
    let (a, b, x) = (&rig.stream, &rig.new_stream(), words(N, 1));
    let (source, mut slice) = (a.clone_htod(&x).unwrap(), a.alloc_zeros::<u32>(N).unwrap());
    let gate = rig.gate(&[a]);
    rig.mix(a, N, 1, &source, &mut slice).unwrap();
    assert_same(&gate.open_during(|| b.clone_dtoh(&slice).unwrap()), &mixed(1, &x, &vec![0; N]));
    drop(gate);

    let (gate, mut out) = (rig.gate(&[b]), vec![0; N]);
    b.memcpy_dtod(&source, &mut slice).unwrap();
    gate.open_during(|| rig.copy(a, N, &slice, &mut out).unwrap());
    assert_same(&out, &x);
}

#[test]
#[ignore = "needs a GPU"]
fn cudarcs_copies_are_ordered_on_streams_that_we_know_and_that_we_do_not() {
    in_both_modes(|rig| {
        for tracking in [true, false] {
            let context = CudaContext::new(0).unwrap();
            if !tracking {
                unsafe { context.disable_event_tracking() };
            }
            let x = rig.upload(&rig.stream, &words(N, 1)).unwrap();
            for stream in
                [context.new_stream().unwrap(), context.default_stream(), rig.stream.clone()]
            {
                let mut y = rig.zeros(&rig.stream, N).unwrap();
                let gate = rig.gate(&[&stream]);
                let seen = gate.open_during(|| {
                    stream.memcpy_dtod(&x, &mut y).unwrap();
                    y.to_vec(&rig.stream).unwrap()
                });
                assert_same(&seen, &words(N, 1));
                drop(gate);

                let gate = rig.gate(&[&rig.stream]);
                rig.add(&rig.stream, 1, 1, &mut y).unwrap();
                assert_eq!(gate.open_during(|| stream.clone_dtoh(&y).unwrap())[0], seen[0] + 1);
            }
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn cublas_takes_our_buffers() {
    let rig = Rig::new();
    let blas = CudaBlas::new(rig.new_stream()).unwrap();
    let [matrix, x] = [&[1f32, 2.0, 3.0, 4.0][..], &[0.0, 1.0, 10.0]]
        .map(|values| rig.upload(&rig.stream, values).unwrap());
    let mut y = rig.zeros::<f32>(&rig.stream, 2).unwrap();
    let trans = cublasOperation_t::CUBLAS_OP_N;
    let config = GemvConfig { trans, m: 2, n: 2, alpha: 1.0, lda: 2, incx: 1, beta: 0.0, incy: 1 };
    unsafe { blas.gemv(config, &matrix, &x.slice(1..).unwrap(), &mut y) }.unwrap();
    assert_eq!(y.to_vec(&rig.stream).unwrap(), [31.0, 42.0]);
}

#[test]
#[ignore = "needs a GPU"]
fn two_contexts_work_from_one_thread_and_refuse_each_others_things() {
    in_both_modes(|rig| {
        let mut raw = std::ptr::null_mut();
        let device = rig.context().cu_device();
        unsafe { sys::cuCtxCreate_v4(&mut raw, std::ptr::null_mut(), 0, device) }.result().unwrap();
        let context = unsafe { CudaContext::from_raw_context(0, device, raw) }.unwrap();
        let other = Rig::on(
            Runtime::builder().allocation_mode(rig.allocation_mode()).build_on(&context).unwrap(),
        );

        // Pinned memory serves both.
        let mut y = rig.host_allocator().zeros(N).unwrap();
        let (x, mut expected) = (words(N, 1), vec![0; N]);
        let buffers = [rig, &other].map(|rig| rig.upload(&rig.stream, &x).unwrap());
        for k in 0..4 {
            let rig = [rig, &other][k % 2];
            let args = Mix::new(N, k as u32, &buffers[k % 2], &mut y);
            drop(unsafe { rig.mix.launch_async(&rig.stream, Launch::linear(N), args) }.unwrap());
            Mix::model(k as u32, &x, &mut expected);
        }
        assert_same(&y, &expected);

        let (wrong, slice) = (ErrorKind::WrongContext, other.stream.clone_htod(&x).unwrap());
        assert_refused(
            rig.mix(&rig.stream, N, 0, &buffers[1], &mut y),
            wrong,
            &["`mix`", "field `x`"],
        );
        assert_refused(rig.mix(&rig.stream, N, 0, &slice, &mut y), wrong, &["field `x`"]);
        assert_refused(rig.mix(&other.stream, N, 0, &x, &mut y), wrong, &["the stream"]);
        assert_refused(buffers[0].to_vec(&other.stream), wrong, &["the stream"]);

        let module = context.load_module(cudarc::nvrtc::Ptx::from_binary(BASICS.to_vec())).unwrap();
        let function = module.load_function("mix").unwrap();
        other.bind::<Mix>(&function).unwrap();
        assert_refused(rig.bind::<Mix>(&function), wrong, &["context"]);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_slice_that_cudarc_does_not_track_is_ordered_against_its_own_stream() {
    let rig = Rig::new();
    // This value has made no stream, so it records no events.
    let home = CudaContext::new(0).unwrap().default_stream();
    let (source, mut slice) =
        (home.clone_htod(&words(N, 1)).unwrap(), home.alloc_zeros(N).unwrap());
    let (gate, mut out) = (rig.gate(&[&home]), vec![0; N]);
    home.memcpy_dtod(&source, &mut slice).unwrap();
    gate.open_during(|| rig.copy(&rig.stream, N, &slice, &mut out).unwrap());
    assert_same(&out, &words(N, 1));
    drop(gate);

    let gate = rig.gate(&[&rig.stream]);
    let mut sequence = Sequence::new(&rig, &rig.stream);
    sequence.scope(|run| rig.add(&rig.stream, N, 1, run.hold_mut(&mut slice))).unwrap();
    assert_eq!(gate.open_during(|| home.clone_dtoh(&slice).unwrap())[9], out[9] + 1);
}

#[test]
#[ignore = "needs a GPU"]
fn halves_written_on_short_lived_streams_do_not_keep_those_alive() {
    let rig = Rig::new();
    let mut buffer = rig.zeros::<u32>(&rig.stream, 2).unwrap();
    // Each live stream holds the context.
    let holders = || std::sync::Arc::strong_count(rig.context());
    let before = holders();
    for _ in 0..100 {
        let stream = rig.new_stream();
        rig.add(&stream, 1, 1, buffer.split_at_mut(1).unwrap().0).unwrap();
        stream.synchronize().unwrap();
    }
    release_dropped();
    assert!(holders() <= before + 20, "{} and then {}", before, holders());
    assert_eq!(buffer.to_vec(&rig.stream).unwrap(), [100, 0]);
}
