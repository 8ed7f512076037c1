//! Pinned buffers and staging.

use cudarc::driver::sys;

use crate::*;

const N: usize = 100_000;

/// The flags that the driver has for this memory, if it is pinned.
fn flags<T>(memory: *const T) -> Option<u32> {
    let mut flags = 0;
    unsafe { sys::cuMemHostGetFlags(&mut flags, memory.cast_mut().cast()) }
        .result()
        .ok()
        .map(|()| flags)
}

#[test]
#[ignore = "needs a GPU"]
fn the_driver_sees_memory_as_the_traits_say() {
    let rig = Rig::new();
    let buffer =
        |traits: HostAllocatorBuilder| traits.build(&rig).unwrap().zeros::<u8>(5000).unwrap();
    let traits = HostAllocator::builder;
    let (portable, combined) = (sys::CU_MEMHOSTALLOC_PORTABLE, sys::CU_MEMHOSTALLOC_WRITECOMBINED);
    let seen = |mut buffer: PinnedBuffer<u8>| {
        let pinned = pinned_address(&mut buffer, &rig.stream);
        (buffer.is_pinned(), flags(pinned).map(|flags| flags & (portable | combined)))
    };
    assert_eq!(seen(buffer(traits())), (true, Some(portable)));
    assert_eq!(
        seen(buffer(unsafe { traits().write_combined(true) })),
        (true, Some(portable | combined))
    );
    assert_eq!(seen(buffer(traits().pinned(false))), (false, None));
    assert_eq!(seen(buffer(traits().pool_size(4999))), (false, None));
    assert!(buffer(traits().alignment(4 * MIB)).as_ptr().addr().is_multiple_of(4 * MIB));
}

#[test]
#[ignore = "needs a GPU"]
fn pinning_is_not_bound_by_the_limit_on_locked_memory() {
    in_own_process(|| {
        unsafe extern "C" {
            fn setrlimit(resource: i32, limits: *const [u64; 2]) -> i32;
            fn setuid(user: u32) -> i32;
        }
        const LOCKED_MEMORY: i32 = 8;
        let rig = Rig::new();
        assert_eq!(unsafe { setrlimit(LOCKED_MEMORY, &[0, 0]) }, 0);
        // Root would be exempt. For anyone else this fails, and need not work.
        unsafe { setuid(65534) };
        let mut buffer = rig.host_allocator().zeros::<u8>(64 * MIB).unwrap();
        assert!(buffer.is_pinned() && flags(pinned_address(&mut buffer, &rig.stream)).is_some());
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_pinned_buffer_is_copied_in_place_and_waits_for_its_copies() {
    in_both_modes(|rig| {
        let mut x = rig.host_allocator().copy_of(&words(N, 1)).unwrap();
        let (mut y, mut device) =
            (rig.host_allocator().zeros(N).unwrap(), rig.zeros(&rig.stream, N).unwrap());

        let gate = rig.gate(&[&rig.stream]);
        rig.copy(&rig.stream, N, &x, &mut device).unwrap();
        assert_eq!(x[7], words(N, 1)[7], "reading need not wait for an upload");
        gate.open_during(|| x.zero());
        drop(gate);

        let gate = rig.gate(&[&rig.stream]);
        let args = Transfer::new(N, &device, &mut y);
        drop(unsafe { rig.copy.launch_async(&rig.stream, Launch::linear(N), args) }.unwrap());
        gate.open_during(|| y.resize(N + 1).unwrap());
        assert_same(&y, &[words(N, 1), vec![0]].concat());
        assert_eq!(rig.stats().staging_pinned, 0);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_dropped_pinned_buffer_is_not_reused_while_a_copy_reads_it() {
    let rig = Rig::new();
    let x = rig.host_allocator().copy_of(&words(N, 1)).unwrap();
    let mut device = rig.zeros(&rig.stream, N).unwrap();
    let gate = rig.gate(&[&rig.stream]);
    rig.copy(&rig.stream, N, &x, &mut device).unwrap();
    drop(x);
    let _next = rig.host_allocator().copy_of(&words(N, 2)).unwrap();
    gate.open();
    assert_same(&device.to_vec(&rig.stream).unwrap(), &words(N, 1));
}

#[test]
#[ignore = "needs a GPU"]
fn cudarcs_copies_take_a_pinned_buffer_which_then_waits_on_any_thread() {
    let rig = Rig::new();
    for stream in [rig.new_stream(), rig.context().default_stream()] {
        let x = rig.host_allocator().copy_of(&words(N, 1)).unwrap();
        let (mut y, mut device) =
            (rig.host_allocator().zeros(N).unwrap(), rig.zeros(&stream, N).unwrap());
        let seen = rig.gate(&[&stream]).open_during(|| {
            stream.memcpy_htod(&x, &mut device).unwrap();
            stream.memcpy_dtoh(&device, &mut y).unwrap();
            std::thread::spawn(move || y.to_vec()).join().unwrap()
        });
        assert_same(&seen, &x);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_vector_is_moved_to_pinned_memory_and_given_back() {
    let rig = Rig::new();
    let mut vector = words(N, 2);
    let mut pinned = rig.pin(&mut vector).unwrap();
    assert!(vector.is_empty() && flags(pinned_address(&mut pinned, &rig.stream)).is_some());
    let x = rig.zeros(&rig.stream, N).unwrap();
    rig.mix(&rig.stream, N, 1, &x, &mut pinned).unwrap();
    let vector = pinned.into_vec();
    assert_eq!(flags(vector.as_ptr()), None);
    assert_same(&vector, &mixed(1, &vec![0; N], &words(N, 2)));
    assert_eq!(rig.stats().staging_pinned, 0);
}

#[test]
#[ignore = "needs a GPU"]
fn staging_stays_under_its_cap_for_growing_sizes_and_trim_returns_it() {
    let rig = Rig::with(Runtime::builder().staging_limit(16 * MIB));
    let x = words(64 * MIB, 1);
    let mut y = rig.zeros(&rig.stream, x.len()).unwrap();
    for n in (1..=1000).map(|i| i * i * 3).chain([1024, MIB / 4, 64 * MIB]) {
        let from = &x[x.len() - n..];
        rig.copy(&rig.stream, n, from, &mut y).unwrap();
        if n % 1000 == 0 || n.is_power_of_two() {
            assert_same(&y.slice(..n).unwrap().to_vec(&rig.stream).unwrap(), from);
        }
        assert!(rig.stats().staging_pinned <= 16 * MIB);
    }
    rig.trim().unwrap();
    assert_eq!(rig.stats().staging_pinned, 0);
}

#[test]
#[ignore = "needs a GPU"]
fn a_steady_loop_pins_nothing_new() {
    in_both_modes(|rig| {
        let (x, mut y) = (words(MIB, 1), words(MIB, 2));
        let mut round = || {
            [100, 10_000, MIB].map(|n| rig.mix(&rig.stream, n, 1, &x[..n], &mut y[..n]).unwrap())
        };
        round();
        round();
        let warm = rig.stats().staging_pinned;
        (0..100).for_each(|_| _ = round());
        assert_eq!(rig.stats().staging_pinned, warm);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn four_gib_pass_through_the_default_cap() {
    let (rig, n) = (Rig::new(), 1 << 30);
    let mut y = vec![0; n];
    (0..n).step_by(4099).for_each(|i| y[i] = i as u32);
    let args = Mix { n, k: 1, x: None, y: (&mut y).into() };
    unsafe { rig.mix.launch(&rig.stream, Launch::linear(n), args) }.unwrap();
    assert!(
        (0..n).step_by(4099).all(|i| y[i] == 3 * i as u32 + 1 && y[i + 1] == 1) && y[n - 1] == 1
    );
    assert!(rig.stats().staging_pinned <= 64 * MIB);
}

#[test]
#[ignore = "needs a GPU"]
fn to_cudarcs_copies_a_slice_of_a_pinned_buffer_is_ordinary_memory() {
    let rig = Rig::new();
    let (on, slow_mix) = (&rig.stream, rig.kernel::<SlowMix>("slow_mix"));
    let slowly_mix = |y: &mut DeviceBuffer<u32>| {
        let args = SlowMix { n: 256, k: 7, micros: 20_000, x: None, y: y.into() };
        unsafe { slow_mix.launch(on, Launch::linear(256), args) }.unwrap();
    };
    for mut host in
        [rig.host_allocator().zeros(256), rig.pin(&mut vec![0; 256])].map(Result::unwrap)
    {
        let mut y = rig.zeros(on, 256).unwrap();
        slowly_mix(&mut y);
        on.memcpy_dtoh(&y, &mut host[..]).unwrap();
        assert_same(&host, &[7; 256]);

        slowly_mix(&mut y);
        on.memcpy_htod(&host[..], &mut y).unwrap();
        host.fill(9);
        assert_same(&y.to_vec(on).unwrap(), &[7; 256]);
    }
}
