//! Buffers in equal parts, and copies between them.

use std::thread;

use super::*;

scenarios!(
    chunks_cover_a_buffer_in_order_and_the_last_has_the_rest,
    chunks_are_written_on_their_own_threads_and_streams_and_read_as_one,
    a_copy_on_the_device_takes_a_buffer_or_any_view,
);

fn chunks_cover_a_buffer_in_order_and_the_last_has_the_rest(rig: &Rig) {
    let (on, host) = (&rig.stream, words(10, 1));
    let mut x = rig.upload(on, &host).unwrap();
    for len in [1, 4, 5, 10, 11, usize::MAX] {
        let expected = Vec::from_iter(host.chunks(len));
        let shared = x.chunks(len).unwrap();
        assert_eq!(shared.len(), expected.len());
        assert_eq!(Vec::from_iter(shared.map(|it| it.to_vec(on).unwrap())), expected);
        let exclusive = x.chunks_mut(len).unwrap();
        assert_eq!(Vec::from_iter(exclusive.map(|it| it.to_vec(on).unwrap())), expected);
    }

    // The chunks of a shared view outlive it.
    let mut inner = x.slice(2..9).unwrap().chunks(3).unwrap();
    assert_same(&inner.next_back().unwrap().to_vec(on).unwrap(), &host[8..9]);
    drop(inner);
    x.slice_mut(2..9).unwrap().chunks_mut(3).unwrap().nth(1).unwrap().zero(on).unwrap();
    assert_same(&x.to_vec(on).unwrap(), &[&host[..5], &[0; 3], &host[8..]].concat());

    assert_eq!(x.slice(..0).unwrap().chunks(3).unwrap().len(), 0);
    let (invalid, parts) = (ErrorKind::InvalidValue, &["0 elements", "at least 1"]);
    assert_refused(x.chunks(0).map(drop), invalid, parts);
    assert_refused(x.chunks_mut(0).map(drop), invalid, parts);
}

fn chunks_are_written_on_their_own_threads_and_streams_and_read_as_one(rig: &Rig) {
    const CHUNK: usize = 1024;
    // The sanitizer's race check misses a wait for an event that is older than the stream.
    let (streams, copy) = ([(); 4].map(|()| rig.new_stream()), &rig.copy);
    let (on, host) = (&rig.stream, words(3 * CHUNK + 100, 2));
    let (x, mut y) = (rig.upload(on, &host).unwrap(), rig.zeros(on, host.len()).unwrap());
    thread::scope(|scope| {
        let pairs = x.chunks(CHUNK).unwrap().zip(y.chunks_mut(CHUNK).unwrap());
        for ((from, to), stream) in pairs.zip(&streams) {
            let (launch, args) = (Launch::linear(to.len()), Transfer::new(to.len(), from, to));
            scope.spawn(move || unsafe { copy.launch(stream, launch, args) }.unwrap());
        }
    });
    assert_same(&y.to_vec(on).unwrap(), &host);
}

fn a_copy_on_the_device_takes_a_buffer_or_any_view(rig: &Rig) {
    let on = &rig.stream;
    let (x, mut y) = (rig.upload(on, &[1u32, 2]).unwrap(), rig.zeros(on, 8).unwrap());
    let mut pairs = Vec::from_iter(y.chunks_mut(2).unwrap());
    let ([a, b, c, d], view) = (&mut pairs[..], &x.slice(..).unwrap()) else { unreachable!() };
    a.copy_from(on, &x).unwrap();
    b.copy_from(on, *view).unwrap();
    c.copy_from(on, view).unwrap();
    d.copy_from(on, &*a).unwrap();
    assert_same(&y.to_vec(on).unwrap(), &[1, 2].repeat(4));
    assert_refused(y.copy_from(on, &x), ErrorKind::InvalidValue, &["2 elements", "8"]);
}
