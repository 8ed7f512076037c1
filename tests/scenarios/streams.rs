//! Ordering on streams that are hard to tell apart, or to keep.

use std::thread;

use cudarc::driver::CudaContext;

use super::*;

scenarios!(
    a_second_reader_of_a_slice_does_not_erase_the_first_or_wait_for_it,
    readers_on_raw_streams_that_are_wrapped_anew_are_not_forgotten,
    a_slice_that_one_thread_wrote_on_its_per_thread_stream_is_read_on_another,
    streams_that_keep_reading_a_buffer_are_ordered_against_its_writes_and_its_drop,
);

fn readers_on_raw_streams_that_are_wrapped_anew_are_not_forgotten(rig: &Rig) {
    let slow_mix = rig.kernel::<SlowMix>("slow_mix");
    for drops in [false, true] {
        let owners: Vec<_> = (0..20).map(|_| rig.new_stream()).collect();
        let on =
            |index: usize| unsafe { rig.context().wrap_borrowed_stream(owners[index].cu_stream()) };
        let mut x = rig.zeros(&on(0), 4).unwrap();
        let mut ys: Vec<_> = (1..19).map(|_| rig.zeros(&on(0), 4).unwrap()).collect();
        (1..).zip(&mut ys).for_each(|(index, y)| y.zero(&on(index)).unwrap());
        x.upload(&on(19), &[7; 4]).unwrap();
        rig.context().synchronize().unwrap();

        // Each stream is idle until its read, which is what makes it look abandoned.
        for (index, y) in (1..).zip(&mut ys) {
            let args = SlowMix { n: 4, k: 0, micros: 20_000, x: Some((&x).into()), y: y.into() };
            unsafe { slow_mix.launch(&on(index), Launch::linear(4), args) }.unwrap();
        }
        if drops {
            drop(x);
            rig.trim().unwrap();
            x = rig.zeros(&on(19), 4).unwrap();
        }
        x.upload(&on(19), &[99; 4]).unwrap();
        owners[19].synchronize().unwrap();
        ys.iter().for_each(|y| assert_eq!(y.to_vec(&on(0)).unwrap(), [7; 4]));
        drop((x, ys));
        rig.trim().unwrap();
    }
}

fn a_slice_that_one_thread_wrote_on_its_per_thread_stream_is_read_on_another(rig: &Rig) {
    // This value has made no stream, so it records no events.
    let on = CudaContext::new(rig.context().ordinal()).unwrap().per_thread_stream();
    let (zeros, mut x, mut y) = (rig.zeros(&on, 4).unwrap(), on.alloc_zeros(4).unwrap(), [0; 4]);
    on.synchronize().unwrap();
    let gate = rig.gate(&[&on]);
    gate.open_during(|| {
        rig.mix(&on, 4, 7, &zeros, &mut x).unwrap();
        thread::scope(|scope| scope.spawn(|| rig.copy(&on, 4, &x, &mut y)).join().unwrap())
            .unwrap();
    });
    assert_eq!(y, [7; 4]);
}

fn streams_that_keep_reading_a_buffer_are_ordered_against_its_writes_and_its_drop(rig: &Rig) {
    // More than a tracker has places for.
    let (on, readers) = (&rig.stream, Vec::from_iter((0..18).map(|_| rig.new_stream())));
    let keep_reading = |x: &DeviceBuffer<u32>| {
        for reader in &readers {
            let mut y = rig.zeros(reader, 4).unwrap();
            (0..3).for_each(|_| rig.copy(reader, 4, x, &mut y).unwrap());
        }
        rig.context().synchronize().unwrap();
    };
    for reader in [&readers[0], &readers[15], &readers[17]] {
        let (mut x, mut y) = (rig.upload(on, &[1; 4]).unwrap(), rig.zeros(reader, 4).unwrap());

        keep_reading(&x);
        rig.gate(&[reader]).open_during(|| {
            rig.copy(reader, 4, &x, &mut y).and(x.upload(on, &[2; 4])).unwrap();
            on.synchronize().unwrap();
        });
        assert_eq!(y.to_vec(reader).unwrap(), [1; 4], "a write overtook a read");

        keep_reading(&x);
        let read = rig.gate(&[on]).open_during(|| {
            x.slice_mut(..2)?.zero(on).and(rig.copy(reader, 4, &x, &mut y))?;
            y.to_vec(reader)
        });
        assert_eq!(read.unwrap(), [0, 0, 2, 2], "a read overtook a write");

        keep_reading(&x);
        let in_scope = Sequence::new(rig, on)
            .scope(|_| rig.mix(on, 4, 1, &[0; 4], &mut x).and(rig.copy(reader, 4, &x, &mut y)));
        in_scope.unwrap();
        assert_eq!(y.to_vec(reader).unwrap(), [1, 1, 7, 7], "a read overtook a scope");

        keep_reading(&x);
        y.zero(reader).unwrap();
        rig.gate(&[reader]).open_during(|| {
            rig.copy(reader, 4, &x, &mut y).unwrap();
            drop(x);
            rig.upload(on, &[99u32; 4]).and_then(|new| new.to_vec(on)).unwrap();
        });
        assert_eq!(y.to_vec(reader).unwrap(), [1, 1, 7, 7], "memory was reused under a read");
    }
}

fn a_second_reader_of_a_slice_does_not_erase_the_first_or_wait_for_it(rig: &Rig) {
    const N: usize = 1000;
    let (a, b) = (&rig.stream, rig.new_stream());
    for first_is_ours in [false, true] {
        let mut x = a.alloc_zeros::<u32>(N).unwrap();
        let [mut slow, mut quick] = [(); 2].map(|()| rig.upload(&b, &[1; N]).unwrap());
        rig.context().synchronize().unwrap();
        let gate = rig.gate(&[a]);
        match first_is_ours {
            true => rig.copy(a, N, &x, &mut slow).unwrap(),
            false => a.memcpy_dtod(&x, &mut slow).unwrap(),
        }
        rig.copy(&b, N, &x, &mut quick).unwrap();
        if first_is_ours {
            assert_same(&quick.to_vec(&b).unwrap(), &[0; N]);
        }
        rig.add(&b, N, 9, &mut x).unwrap();
        gate.open_during(|| b.synchronize()).unwrap();
        assert_same(&slow.to_vec(a).unwrap(), &[0; N]);
    }
}
