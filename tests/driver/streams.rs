//! Buffers that move between streams, threads and contexts.

use std::thread;

use kernel_args::{ErrorKind, Runtime, Sequence};

use crate::harness::*;

#[test]
fn launches_record_events_only_while_streams_share_buffers() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (x, mut y, other) = (rig.upload(&[1]), rig.upload(&[0]), rig.new_stream());
        let mut events = |stream| {
            let calls = fake::calls(|| rig.mix_on(stream, 1, 0, &x, &mut y).unwrap());
            assert_eq!(calls.count("cuStreamSynchronize"), 0);
            (calls.count("cuEventRecord"), calls.count("cuStreamWaitEvent"))
        };
        assert_eq!(events(&rig.stream), (0, 0));
        // One event is put behind the launch that had none, and one behind the new launch.
        assert!(matches!(events(&other), (2, 1..=2)));
        assert!(matches!(events(&other), (1, 0..=1)));
        // Only `y` has been written since.
        assert_eq!(events(&rig.stream), (1, 1));
        assert_eq!(events(&rig.stream), (1, 0));
        assert_eq!(y.to_vec(&other).unwrap(), [121]);
        (0..4096).for_each(|_| rig.mix(1, 0, &x, &mut y).unwrap());
        let calls = fake::calls(|| rig.mix(1, 0, &x, &mut y).unwrap());
        assert_eq!(calls.work(), ["cuLaunchKernel"]);
    });
}

#[test]
fn a_copy_by_cudarc_costs_later_launches_nothing_once_it_is_done() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (mut x, mut y) = (rig.upload(&[0]), rig.upload(&[0]));
        for stream in [&rig.stream, &rig.new_stream()] {
            stream.memcpy_htod(&[1], &mut x).and_then(|()| stream.synchronize()).unwrap();
            (0..4200).for_each(|_| rig.mix(1, 0, &x, &mut y).unwrap());
            let calls = fake::calls(|| rig.mix(1, 0, &x, &mut y).unwrap());
            assert_eq!(calls.work(), ["cuLaunchKernel"]);
        }
    });
}

#[test]
fn a_writer_waits_for_every_reader_on_every_kind_of_stream() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (context, mut x) = (rig.runtime.context(), rig.upload(&[7]));
        let streams = [
            rig.new_stream(),
            rig.new_stream(),
            context.default_stream(),
            context.per_thread_stream(),
        ];
        let read = |stream| {
            let mut y = rig.runtime.zeros(stream, 1).unwrap();
            rig.mix_on(stream, 1, 0, &x, &mut y).unwrap();
            y
        };
        let copies = thread::scope(|scope| {
            streams.each_ref().map(|stream| scope.spawn(|| read(stream)).join().unwrap())
        });
        x.upload(&rig.stream, &[9]).unwrap();
        assert_eq!(rig.download(&x), [9]);
        assert_eq!(copies.map(|y| rig.download(&y)[0]), [7; 4]);
    });
}

#[test]
fn short_lived_readers_are_not_remembered_for_good() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (mut x, mut y) = (rig.upload(&[1]), rig.upload(&[0]));
        for _ in 0..200 {
            let stream = rig.new_stream();
            rig.mix_on(&stream, 1, 0, &x, &mut y).unwrap();
            stream.synchronize().unwrap();
        }
        kernel_args::release_dropped();
        assert!(fake::live().streams < 40, "{:?}", fake::live());
        assert!(fake::calls(|| x.zero(&rig.stream).unwrap()).count("cuStreamWaitEvent") < 40);
    });
}

#[test]
fn the_copies_of_cudarc_are_ordered_against_our_buffers() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (host, up, down) = (rig.runtime.host_allocator(), rig.new_stream(), rig.new_stream());
        let (mut from, mut to) = (host.copy_of(&[5]).unwrap(), host.zeros(1).unwrap());
        let (mut x, mut y) = (rig.upload(&[0]), rig.upload(&[1]));
        up.memcpy_htod(&from, &mut x).unwrap();
        rig.mix(1, 0, &x, &mut y).unwrap();
        down.memcpy_dtoh(&y, &mut to).unwrap();
        from[0] = 0;
        assert_eq!(*to, [8]);
    });
}

#[test]
fn a_stream_or_buffer_of_another_context_is_refused_before_anything_is_queued() {
    on_every_driver(|driver| {
        let (rig, other) = (driver.rig(), Rig::new(Runtime::new(HOST_PAGE_TABLES).unwrap(), CUBIN));
        let (foreign, mut y) = (other.upload(&[1]), [0]);
        let calls = fake::calls(|| {
            let kind = ErrorKind::WrongContext;
            assert_error(rig.mix(1, 0, &foreign, &mut y), kind, &["`mix`", "`x`", "device 2"]);
            assert_error(rig.mix_on(&other.stream, 1, 0, &[1], &mut y), kind, &["the stream"]);
            assert_error(rig.runtime.zeros::<u8>(&other.stream, 1), kind, &["the stream"]);
            let mut sequence = Sequence::new(&rig.runtime, &other.stream);
            assert_error(sequence.scope(|_| Ok(())), kind, &["the stream"]);
        });
        assert_eq!(calls.work(), ["cuCtxSetCurrent"]);
    });
}

#[test]
fn two_runtimes_work_from_one_thread_and_share_pinned_memory() {
    on_every_driver(|driver| {
        let rigs = [driver.rig(), Rig::new(Runtime::new(HOST_PAGE_TABLES).unwrap(), CUBIN)];
        // The default streams of all contexts have the same handles.
        let streams: [fn(&Rig) -> _; 3] = [
            Rig::new_stream,
            |rig| rig.runtime.context().default_stream(),
            |rig| rig.runtime.context().per_thread_stream(),
        ];
        for stream in streams {
            let mut pinned = rigs[0].runtime.host_allocator().copy_of(&[1]).unwrap();
            for rig in [&rigs[1], &rigs[0], &rigs[1]] {
                rig.mix_on(&stream(rig), 1, 1, &[0], &mut pinned).unwrap();
            }
            assert_eq!(*pinned, [40]);
        }
    });
}
