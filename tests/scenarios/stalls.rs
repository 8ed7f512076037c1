//! While a gate holds one stream, work that does not depend on it finishes. `Gate::open` fails if
//! anything waited for the gate.

use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use super::*;

scenarios!(
    a_use_waits_for_the_last_conflicting_one_and_not_for_later_work,
    the_first_use_of_a_new_buffer_does_not_wait_for_its_stream,
    the_stages_of_a_pipeline_run_ahead_of_a_held_one,
    uploads_and_kernels_run_ahead_of_a_held_download,
    two_hundred_small_transfers_queue_behind_held_work,
    a_small_transfer_does_not_wait_for_the_staging_of_another_stream,
    a_future_is_woken_while_an_earlier_one_is_held,
);

// Without a pool, `cuMemFree` waits for the whole device.
scenarios!(
    with_pools: per_thread_streams_do_not_wait_for_each_other,
    an_allocation_does_not_wait_for_buffers_that_were_dropped_on_a_held_stream,
    buffers_that_cross_to_a_held_stream_are_reused_in_its_order,
    dropped_pinned_memory_holds_up_no_launch,
    cudarc_gets_a_large_block_that_was_dropped,
);

const N: usize = 1000;

/// Time for a background thread to do harm. Too little can only hide a fault.
fn let_the_background_act() {
    thread::sleep(Duration::from_millis(300));
}

/// A stream with a buffer of zeros, on which each kind of call has run once.
fn warm(rig: &Rig, on: Stream) -> (Stream, DeviceBuffer<u32>) {
    let mut y = rig.zeros(&on, N).unwrap();
    y.upload(&on, &[0; N]).unwrap();
    rig.mix(&on, N, 0, &[0; N], &mut y).unwrap();
    assert_same(&y.to_vec(&on).unwrap(), &[0; N]);
    (on, y)
}

fn two_streams(rig: &Rig) -> [(Stream, DeviceBuffer<u32>); 2] {
    [rig.stream.clone(), rig.new_stream()].map(|on| warm(rig, on))
}

fn a_use_waits_for_the_last_conflicting_one_and_not_for_later_work(rig: &Rig) {
    let [(a, mut written), (b, mut y)] = two_streams(rig);
    let mut read = rig.upload(&a, &words(N, 1)).unwrap();
    let (gate, mut unrelated) = (rig.gate(&[]), rig.zeros(&a, N).unwrap());
    rig.copy(&a, N, &read, &mut written).unwrap();
    rig.hold(&a, gate.flags());
    rig.copy(&a, N, &written, &mut unrelated).unwrap();

    rig.copy(&b, N, &written, &mut y).unwrap();
    read.zero(&b).unwrap();
    assert_same(&y.to_vec(&b).unwrap(), &words(N, 1));
    gate.open();
    assert_same(&unrelated.to_vec(&b).unwrap(), &words(N, 1));
}

fn the_first_use_of_a_new_buffer_does_not_wait_for_its_stream(rig: &Rig) {
    // Until the gate is there, the runtime has seen one stream.
    let (a, _) = warm(rig, rig.stream.clone());
    let (b, x, mut y) =
        (rig.new_stream(), rig.upload(&a, &words(N, 1)).unwrap(), rig.zeros(&a, N).unwrap());
    let mut z = unsafe { rig.uninit(&a, N) }.unwrap();
    let gate = rig.gate(&[&a]);
    rig.mix(&b, N, 0, &x, &mut y).unwrap();
    rig.copy(&b, N, &y, &mut z).unwrap();
    assert_same(&z.to_vec(&b).unwrap(), &words(N, 1));
    gate.open();
}

fn the_stages_of_a_pipeline_run_ahead_of_a_held_one(rig: &Rig) {
    for stages in 2..=4 {
        let streams: Vec<_> = (0..stages).map(|_| rig.new_stream()).collect();
        let ring = |on: &Stream| [(); 2].map(|()| warm(rig, on.clone()).1);
        let mut rings: Vec<_> = streams.iter().map(ring).collect();
        let gate = rig.gate(&[]);
        for item in 0..4 {
            // The last two items find the last stage held. The stage before it may still overwrite
            // each slot of its ring once.
            if item == 2 {
                rig.hold(&streams[stages - 1], gate.flags());
            }
            let (slot, input) = (item % 2, words(N, item as u32));
            let mut from = In::from(&input);
            for (on, ring) in streams.iter().zip(&mut rings) {
                rig.copy(on, N, from, &mut ring[slot]).unwrap();
                from = (&ring[slot]).into();
            }
        }
        streams[..stages - 1].iter().for_each(|on| on.synchronize().unwrap());
        gate.open();
        for (slot, result) in rings[stages - 1].iter().enumerate() {
            assert_same(&result.to_vec(&streams[0]).unwrap(), &words(N, 2 + slot as u32));
        }
    }
}

fn uploads_and_kernels_run_ahead_of_a_held_download(rig: &Rig) {
    let [up, compute, down] = [(); 3].map(|()| warm(rig, rig.new_stream()).0);
    let pinned = |seed| rig.host_allocator().copy_of(&words(N, seed)).unwrap();
    let (inputs, mut outputs) = ([1, 2, 3, 4].map(pinned), [0; 4].map(pinned));
    let mut slots = [(); 2].map(|()| [(); 2].map(|()| rig.zeros::<u32>(&up, N).unwrap()));
    let gate = rig.gate(&[]);
    for (item, (input, output)) in inputs.iter().zip(&mut outputs).enumerate() {
        if item == 2 {
            rig.hold(&down, gate.flags());
        }
        let [x, y] = &mut slots[item % 2];
        up.memcpy_htod(input, x).unwrap();
        rig.copy(&compute, N, &*x, &mut *y).unwrap();
        down.memcpy_dtoh(y, output).unwrap();
    }
    up.synchronize().and(compute.synchronize()).unwrap();
    gate.open();
    inputs.iter().zip(&outputs).for_each(|(input, output)| assert_same(output, input));
}

fn two_hundred_small_transfers_queue_behind_held_work(rig: &Rig) {
    let ((on, mut y), mut outputs) = (warm(rig, rig.stream.clone()), [[0; 4]; 200]);
    let gate = rig.gate(&[&on]);
    for index in 0..200 {
        y.slice_mut(4 * index..4 * index + 4).unwrap().upload(&on, &[index as u32; 4]).unwrap();
    }
    gate.open();
    drop(gate);

    let (gate, mut pending) = (rig.gate(&[&on]), Vec::new());
    for (index, output) in outputs.iter_mut().enumerate() {
        let args = Transfer::new(4, y.slice(4 * index..).unwrap(), output);
        pending.push(unsafe { rig.copy.launch_async(&on, Launch::linear(4), args) }.unwrap());
    }
    gate.open();
    assert!(rig.stats().staging_pinned <= 4 * MIB, "{:?}", rig.stats());
    pending.into_iter().for_each(|pending| pending.wait().unwrap());
    assert!(outputs.into_iter().eq((0..200).map(|value| [value; 4])));
}

fn a_small_transfer_does_not_wait_for_the_staging_of_another_stream(rig: &Rig) {
    let rig = &rig.another(Runtime::builder().staging_limit(16 * MIB));
    let [(a, _), (b, mut y)] = two_streams(rig);
    let (input, mut large) = (vec![7; 5 * MIB], rig.zeros(&a, 5 * MIB).unwrap());
    let gate = rig.gate(&[&a]);
    thread::scope(|scope| {
        scope.spawn(|| large.upload(&a, &input).unwrap());
        let_the_background_act();
        let mut small = y.slice_mut(..4).unwrap();
        small.upload(&b, &[1, 2, 3, 4]).unwrap();
        assert_eq!(small.to_vec(&b).unwrap(), [1, 2, 3, 4]);
        gate.open();
    });
    assert_eq!(large.slice(5 * MIB - 1..).unwrap().to_vec(&b).unwrap(), [7]);
}

fn a_future_is_woken_while_an_earlier_one_is_held(rig: &Rig) {
    let ([(a, mut x), (b, mut y)], input) = (two_streams(rig), words(N, 1));
    let [first, second] = [rig.gate(&[]), rig.gate(&[])];
    let (waker, rung) = bell();
    let launch = |on, gate: &Gate, to| {
        rig.hold(on, gate.flags());
        unsafe { rig.copy.launch_async(on, Launch::linear(N), Transfer::new(N, &input, to)) }
            .unwrap()
    };
    let (held, later) = (pin!(launch(&a, &first, &mut x)), pin!(launch(&b, &second, &mut y)));
    let (mut later, mut context) = (later, Context::from_waker(&waker));
    assert!(held.poll(&mut Context::from_waker(Waker::noop())).is_pending());
    assert!(later.as_mut().poll(&mut context).is_pending());
    second.open();
    rung.recv_timeout(Duration::from_secs(60)).expect("the future is never woken");
    assert!(matches!(later.poll(&mut context), Poll::Ready(Ok(()))));
    first.open();
}

fn per_thread_streams_do_not_wait_for_each_other(rig: &Rig) {
    let (own, mut y) = warm(rig, rig.context().per_thread_stream());
    let (side, _) = warm(rig, rig.new_stream());
    let [mut moved, dropped] = [(); 2].map(|()| rig.zeros::<u32>(&own, N).unwrap());
    let gate = rig.gate(&[]);
    let ((give, take), (end, ended)) = (mpsc::channel(), mpsc::channel::<()>());
    thread::scope(|scope| {
        let (own, flags, _end) = (&own, gate.flags(), end);
        scope.spawn(move || {
            let (mut finished, mut temporary) =
                (warm(rig, own.clone()).1, warm(rig, own.clone()).1);
            rig.add(own, N, 3, &mut finished).unwrap();
            rig.hold(own, flags);
            rig.add(own, N, 1, &mut temporary).unwrap();
            drop(temporary);
            give.send(finished).unwrap();
            // A thread may wait for its stream as it ends.
            _ = ended.recv();
        });
        let theirs = take.recv().unwrap();
        moved.zero(&side).unwrap();
        drop(dropped);
        let_the_background_act();
        rig.copy(own, N, &theirs, &mut moved).unwrap();
        for _ in 0..20 {
            let mut temporary = rig.zeros(own, N).unwrap();
            rig.copy(own, N, &moved, &mut temporary)
                .and(rig.copy(own, N, &temporary, &mut y))
                .unwrap();
        }
        assert_same(&y.to_vec(own).unwrap(), &[3; N]);
        gate.open();
    });
}

fn an_allocation_does_not_wait_for_buffers_that_were_dropped_on_a_held_stream(rig: &Rig) {
    let [(a, x), (b, _)] = two_streams(rig);
    let buffers: Vec<_> = (0..100).map(|_| rig.zeros(&a, N).unwrap()).collect();
    let gate = rig.gate(&[&a]);
    buffers.into_iter().for_each(|mut y| rig.mix(&a, N, 1, &x, &mut y).unwrap());
    let new: Vec<_> = (0..100).map(|_| rig.zeros::<u32>(&b, N).unwrap()).collect();
    b.synchronize().unwrap();
    gate.open();
    a.synchronize().unwrap();
    new.iter().for_each(|buffer| assert_same(&buffer.to_vec(&b).unwrap(), &[0; N]));
}

fn buffers_that_cross_to_a_held_stream_are_reused_in_its_order(rig: &Rig) {
    let bytes = (rig.context().mem_get_info().unwrap().1 / 256).min(256 * MIB);
    let ([(a, input), (b, mut y)], mut expected) = (two_streams(rig), vec![0; N]);
    let gate = rig.gate(&[&b]);
    let (before, mut peak) = (rig.stats().device_reserved, 0);
    for k in 0..100 {
        let mut x = unsafe { rig.uninit(&a, bytes / 4) }.unwrap();
        rig.copy(&a, N, &input, &mut x).and(rig.mix(&a, N, k, &input, &mut x)).unwrap();
        rig.mix(&b, N, 0, &x, &mut y).unwrap();
        Mix::model(0, &[k; N], &mut expected);
        peak = peak.max(rig.stats().device_reserved.saturating_sub(before));
    }
    gate.open();
    assert!(peak <= 4 * bytes, "{peak} bytes for buffers of {bytes}");
    assert_same(&y.to_vec(&b).unwrap(), &expected);
}

fn dropped_pinned_memory_holds_up_no_launch(rig: &Rig) {
    let [(a, _), (b, mut y)] = two_streams(rig);
    let other = rig.another(Runtime::builder());
    warm(&other, other.stream.clone());
    // More than the allocator keeps for reuse.
    let large = rig.host_allocator().zeros::<u8>(65 * MIB).unwrap();
    let vector = rig.pin(&mut vec![1u8; MIB]).unwrap();
    let gate = rig.gate(&[&a]);
    drop((large, vector, other));
    let_the_background_act();
    rig.mix(&b, N, 1, &rig.zeros(&b, N).unwrap(), &mut y).unwrap();
    assert_same(&y.to_vec(&b).unwrap(), &[1; N]);
    gate.open();
}

fn cudarc_gets_a_large_block_that_was_dropped(rig: &Rig) {
    let [(a, _), (b, x)] = two_streams(rig);
    let len = rig.context().mem_get_info().unwrap().0 / 4 * 6 / 10;
    let mut large = unsafe { rig.uninit(&b, len) }.unwrap();
    let gate = rig.gate(&[]);
    rig.copy(&b, N, &x, &mut large).unwrap();
    rig.hold(&a, gate.flags());
    drop(large);
    // A drop makes no driver call, but the block goes back with no further call of ours.
    eventually("the block is still taken", || rig.stats().device_used < len);
    gate.open();
    rig.context().synchronize().unwrap();
    drop(unsafe { b.alloc::<u32>(len) }.unwrap());
    b.synchronize().unwrap();
}
