//! Library calls that a replay, or a capture, could get wrong.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, Barrier, Mutex};
use std::thread;

use cudarc::driver::{DevicePtr, DevicePtrMut, LaunchConfig, PushKernelArg, result, sys};

use super::*;

scenarios!(
    a_plain_call_sees_the_values_and_buffers_that_its_closure_borrows,
    a_cached_call_is_made_again_for_another_handle,
    a_call_on_the_legacy_stream_keeps_its_place,
    a_call_with_a_host_operand_or_its_own_allocation_is_made_directly,
    the_closure_may_launch_and_copy_through_us,
    what_a_library_queues_only_once_is_not_lost_with_a_capture,
    another_thread_flushes_while_the_closure_waits_for_its_lock,
);
scenarios!(with_pools:
    a_plain_call_updates_its_node_only_when_its_work_has_changed,
    a_step_keeps_its_shared_memory_though_the_next_call_lowers_the_limit,
    what_a_library_ties_to_a_capture_outlives_its_launch_and_is_then_released,
);

const N: usize = 256;

#[derive(KernelArgs)]
struct Vector<'a>(InOut<'a, u32>);

fn a_plain_call_sees_the_values_and_buffers_that_its_closure_borrows(rig: &Rig) {
    let (library, on) = (Library::new(rig), &rig.stream);
    for mut sequence in both_kinds(rig, on) {
        let (mut y, mut expected, mut calls) = (rig.zeros(on, N).unwrap(), vec![0; N], 0);
        let mut layers = [10, 100].map(|value| rig.upload(on, &[value; N]).unwrap());
        for k in 0..5 {
            let all = sequence.scope(|_| {
                for (weights, first) in layers.iter_mut().zip([10, 100]) {
                    rig.add(on, N, 1, &mut *weights)?;
                    let queue = |Vector(y): &mut Vector| {
                        calls += 1;
                        let ((x, _reads), (y, _writes)) =
                            (weights.device_ptr(on), y.device_ptr_mut(on));
                        library.launch(on, N, k, [x, y])
                    };
                    unsafe { rig.library_call(on, Vector((&mut y).into()), queue) }?;
                    // This must not overtake the call, which has read the weights unannounced.
                    rig.add(on, N, 1000, &mut *weights)?;
                    Mix::model(k, &[first + 1001 * k + 1; N], &mut expected);
                }
                Ok::<_, Error>(())
            });
            all.unwrap();
        }
        assert_same(&y.to_vec(on).unwrap(), &expected);
        assert_eq!(calls, 10);
        assert!(under_guard() || sequence.stats().direct_library_calls == 0);
    }
}

fn a_cached_call_is_made_again_for_another_handle(rig: &Rig) {
    let (library, on, mut sequence) =
        (Library::new(rig), &rig.stream, Sequence::new(rig, &rig.stream));
    let (mut y, mut expected) = (rig.zeros(on, N).unwrap(), vec![0; N]);
    for k in [2u64, 3, 2, 3, 5, 2] {
        let all = sequence.scope(|_| unsafe {
            rig.cached_library_call(
                on,
                &(&library, on, k),
                Vector((&mut y).into()),
                |&(library, on, k), y| {
                    library.launch(on, N, k as u32, [0, y.0.device_ptr_mut(on).0])
                },
            )
        });
        all.unwrap();
        Mix::model(k as u32, &[0; N], &mut expected);
    }
    assert_same(&y.to_vec(on).unwrap(), &expected);
    assert!(under_guard() || sequence.stats().library_captures == 3);
}

fn a_call_on_the_legacy_stream_keeps_its_place(rig: &Rig) {
    let (on, mut sequence) = (&rig.stream, Sequence::new(rig, &rig.stream));
    let [mut x, mut y, mut z] = [(); 3].map(|()| rig.zeros(on, N).unwrap());
    let slow_mix = rig.kernel::<SlowMix>("slow_mix");
    for expected in [7, 28, 91] {
        let all = sequence.scope(|_| unsafe {
            let args = SlowMix { n: N, k: 7, micros: 5000, x: None, y: (&mut x).into() };
            slow_mix.launch(on, Launch::linear(N), args)?;
            rig.library_call(on, LibraryMix::new(N, 0, &x, &mut y), |it| {
                let (from, to) = (it.x.device_ptr(on).0, it.y.device_ptr_mut(on).0);
                sys::cuMemcpyDtoDAsync_v2(to, from, 4 * N, null_mut()).result()
            })?;
            rig.copy(on, N, &y, &mut z)
        });
        all.unwrap();
        assert_same(&z.to_vec(on).unwrap(), &[expected; N]);
    }
}

fn a_call_with_a_host_operand_or_its_own_allocation_is_made_directly(rig: &Rig) {
    let (on, mut sequence) = (&rig.stream, Sequence::new(rig, &rig.stream));
    let (mut y, mut table, mut calls) = (rig.zeros(on, N).unwrap(), vec![0; N], 0);
    for value in 1..5 {
        table.fill(value);
        let all = sequence.scope(|_| unsafe {
            rig.library_call(on, Vector((&mut y).into()), |it| {
                calls += 1;
                on.memcpy_htod(&table, &mut it.0)
            })?;
            // A real driver has read the table by now. The fake one needs a wait.
            on.synchronize()?;
            table.fill(99);
            assert_eq!(y.to_vec(on)?[0], value);

            rig.library_call(on, Vector((&mut y).into()), |it| {
                let (y, own) = (it.0.device_ptr_mut(on).0, result::malloc_sync(4 * N)?);
                result::memset_d8_async(own, 1, 4 * N, on.cu_stream())?;
                result::memcpy_dtod_async(y, own, 4 * N, on.cu_stream())?;
                on.synchronize().and(result::free_sync(own))
            })
        });
        all.unwrap();
        assert_same(&y.to_vec(on).unwrap(), &[0x0101_0101; N]);
    }
    assert_eq!(
        (calls, sequence.stats().direct_library_calls),
        if under_guard() { (4, 8) } else { (5, 6) }
    );
}

fn the_closure_may_launch_and_copy_through_us(rig: &Rig) {
    let (on, mut sequence) = (&rig.stream, Sequence::new(rig, &rig.stream));
    let [mut y, mut z] = [(); 2].map(|()| rig.zeros(on, N).unwrap());
    let mut expected = vec![0; N];
    for k in 0..4 {
        let all = sequence.scope(|_| unsafe {
            z.upload(on, &[k; N])?;
            rig.library_call(on, Vector((&mut y).into()), |Vector(y)| {
                let y = InOut::from_raw_parts(on, DeviceAddr::new(y.device_ptr_mut(on).0), N);
                rig.mix(on, N, 1, &z, y).and_then(|()| z.zero(on))
            })?;
            // A host input cannot be in the capture, so this one runs again without it.
            rig.library_call(on, Vector((&mut y).into()), |Vector(y)| {
                let y = InOut::from_raw_parts(on, DeviceAddr::new(y.device_ptr_mut(on).0), N);
                rig.mix(on, N, 2, &[5; N], y)
            })
        });
        all.unwrap();
        expected = mixed(2, &[5; N], &mixed(1, &[k; N], &expected));
        assert_eq!((y.to_vec(on).unwrap(), z.to_vec(on).unwrap()), (expected.clone(), vec![0; N]));
    }
    assert!(under_guard() || sequence.stats().direct_library_calls == 3);
}

/// The other thread reads a step's result while it has the lock, and the closure is being captured.
fn another_thread_flushes_while_the_closure_waits_for_its_lock(rig: &Rig) {
    let (library, on, other) = (Mutex::new(Library::new(rig)), &rig.stream, rig.new_stream());
    let [mut x, mut y] = [(); 2].map(|()| rig.zeros(on, N).unwrap());
    let (mut sequence, meeting) = (Sequence::new(rig, on), Barrier::new(2));
    for (sum, mixed) in [(7, 7), (14, 35), (21, 126), (28, 406)] {
        let all = sequence.scope(|_| {
            rig.add(on, N, 7, &mut x)?;
            thread::scope(|threads| {
                let reader = threads.spawn(|| {
                    let _handle = library.lock();
                    meeting.wait();
                    meeting.wait();
                    x.to_vec(&other).unwrap()[0]
                });
                meeting.wait();
                let queue = |it: &mut LibraryMix| {
                    meeting.wait();
                    library.lock().unwrap().queue(on, it.n, it.k, &it.x, &mut it.y)
                };
                unsafe { rig.library_call(on, LibraryMix::new(N, 0, &x, &mut y), queue) }?;
                Ok::<_, Error>((reader.join().unwrap(), y.to_vec(on)?[0]))
            })
        });
        assert_eq!(all.unwrap(), (sum, mixed));
    }
}

fn a_plain_call_updates_its_node_only_when_its_work_has_changed(rig: &Rig) {
    let (library, on, mut expected) = (Library::new(rig), &rig.stream, [0]);
    let (mut sequence, mut y) = (Sequence::new(rig, on), rig.zeros(on, 1).unwrap());
    let updates = [1, 1, 1, 1, 2, 2, 1].map(|k| {
        let queue = |Vector(y): &mut Vector| library.launch(on, 1, k, [0, y.device_ptr_mut(on).0]);
        let args = Vector((&mut y).into());
        sequence.scope(|_| unsafe { rig.library_call(on, args, queue) }).unwrap();
        Mix::model(k, &[0], &mut expected);
        sequence.stats().nodes_updated
    });
    assert_eq!(y.to_vec(on).unwrap(), expected);
    assert!(under_guard() || updates == [0, 0, 0, 0, 1, 1, 2], "{updates:?}");
}

fn what_a_library_queues_only_once_is_not_lost_with_a_capture(rig: &Rig) {
    let (library, on, mut sequence) =
        (Library::new(rig), &rig.stream, Sequence::new(rig, &rig.stream));
    let (mut y, mut is_set_up) = (rig.zeros(on, N).unwrap(), false);
    for _ in 0..4 {
        let queue = |Vector(y): &mut Vector| {
            if !std::mem::replace(&mut is_set_up, true) {
                library.launch(on, N, 7, [0, y.device_ptr_mut(on).0]).unwrap();
            }
            on.synchronize()
        };
        let args = Vector((&mut y).into());
        sequence.scope(|_| unsafe { rig.library_call(on, args, queue) }).unwrap();
    }
    assert_same(&y.to_vec(on).unwrap(), &[7; N]);
}

fn a_step_keeps_its_shared_memory_though_the_next_call_lowers_the_limit(rig: &Rig) {
    let (library, on, mut sequence) =
        (Library::new(rig), &rig.stream, Sequence::new(rig, &rig.stream));
    let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    let (mut y, mut expected) = (rig.zeros(on, 1).unwrap(), [0]);
    let mut call = |bytes: u32| {
        Mix::model(bytes, &[0], &mut expected);
        let queue = |Vector(y): &mut Vector| {
            library.mix.set_attribute(limit, bytes as i32)?;
            let (y, mut builder) = (y.device_ptr_mut(on).0, on.launch_builder(&library.mix));
            let config = LaunchConfig { shared_mem_bytes: bytes, ..LaunchConfig::for_num_elems(1) };
            unsafe { builder.arg(&1usize).arg(&bytes).arg(&0u64).arg(&y).launch(config) }.map(drop)
        };
        unsafe { rig.library_call(on, Vector((&mut y).into()), queue) }
    };
    for _ in 0..4 {
        sequence.scope(|_| [62 << 10, 50 << 10].into_iter().try_for_each(&mut call)).unwrap();
    }
    assert_eq!(y.to_vec(on).unwrap(), expected);
}

/// Gives the stream's capture, if it has one, a user object that holds a clone of `token`.
fn tie_to_capture(on: &Stream, token: &Arc<()>) {
    unsafe extern "C" fn release(token: *mut c_void) {
        drop(unsafe { Arc::<()>::from_raw(token.cast()) });
    }
    let (mut graph, mut object) = (null_mut(), null_mut());
    let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
    unsafe {
        let (id, nodes, edges, count) = (null_mut(), null_mut(), null_mut(), null_mut());
        sys::cuStreamGetCaptureInfo_v3(
            on.cu_stream(),
            &mut status,
            id,
            &mut graph,
            nodes,
            edges,
            count,
        )
        .result()
        .unwrap();
        if !graph.is_null() {
            let token = Arc::into_raw(token.clone()).cast_mut().cast();
            sys::cuUserObjectCreate(&mut object, token, Some(release), 1, 1).result().unwrap();
            sys::cuGraphRetainUserObject(graph, object, 1, 1).result().unwrap();
        }
    }
}

/// The driver destroys the graph of a capture that fails, so that must hold nothing that is in use.
fn what_a_library_ties_to_a_capture_outlives_its_launch_and_is_then_released(rig: &Rig) {
    let (library, on, mut sequence) =
        (Library::new(rig), &rig.stream, Sequence::new(rig, &rig.stream));
    let mut y = rig.zeros(on, 1).unwrap();
    let mut call = |token: &Arc<()>, k: u32, fails: bool| {
        let queue = |Vector(y): &mut Vector| {
            tie_to_capture(on, token);
            if fails {
                on.synchronize()?;
            }
            library.launch(on, 1, k, [0, y.device_ptr_mut(on).0])
        };
        unsafe { rig.library_call(on, Vector((&mut y).into()), queue) }
    };
    let (old, unqueued) = (Arc::new(()), Arc::new(()));
    for k in 0..200 {
        sequence.scope(|_| call(&old, k, false)).unwrap();
        on.synchronize().unwrap();
    }
    eventually("the objects of old captures stay", || Arc::strong_count(&old) < 64);
    let all = sequence.scope(|_| {
        call(&unqueued, 0, false)?;
        call(&old, 0, true).map(|()| Arc::strong_count(&unqueued))
    });
    assert!(all.unwrap() == 2 || under_guard());
    drop(sequence);
    on.synchronize().unwrap();
    eventually("an object outlives the sequence", || {
        release_dropped();
        Arc::strong_count(&old) + Arc::strong_count(&unqueued) == 2
    });
}
