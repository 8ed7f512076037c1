//! Ordering on streams that are hard to tell apart, or to keep.

use std::thread;

use cudarc::driver::CudaContext;

use super::*;

scenarios!(
    readers_on_raw_streams_that_are_wrapped_anew_are_not_forgotten,
    a_slice_that_one_thread_wrote_on_its_per_thread_stream_is_read_on_another,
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
