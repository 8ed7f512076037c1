//! The device pool keeps what it should, and no more.

use cudarc::driver::sys;

use crate::*;

fn default_pool(rig: &Rig) -> [u64; 2] {
    use sys::CUmemPool_attribute::*;
    let mut pool = std::ptr::null_mut();
    unsafe { sys::cuDeviceGetMemPool(&mut pool, rig.context().cu_device()) }.result().unwrap();
    [CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT].map(|attribute| {
        let mut value = 0u64;
        unsafe { sys::cuMemPoolGetAttribute(pool, attribute, (&raw mut value).cast()) }
            .result()
            .unwrap();
        value
    })
}

fn scratch_round(rig: &Rig, bytes: usize, y: &mut DeviceBuffer<u32>) {
    let args = ThroughScratch { n: 1, k: 1, s: Scratch::new(bytes / 4), y: y.into() };
    unsafe { rig.through_scratch.launch(&rig.stream, Launch::linear(1), args) }.unwrap();
    rig.stream.synchronize().unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn the_pool_stays_level_across_syncs_and_leaves_the_default_pool_alone() {
    let rig = Rig::new();
    let (found, mut y) = (default_pool(&rig), rig.zeros(&rig.stream, 1).unwrap());
    scratch_round(&rig, 64 * MIB, &mut y);
    let warm = rig.stats().device_reserved;
    assert!(warm >= 64 * MIB);
    for _ in 0..50 {
        scratch_round(&rig, 64 * MIB, &mut y);
        assert_eq!(rig.stats().device_reserved, warm);
    }
    assert_eq!(default_pool(&rig), found);
}

#[test]
#[ignore = "needs a GPU"]
fn retention_bounds_idle_memory_whatever_the_live_buffers_take() {
    let rig = Rig::with(Runtime::builder().pool_retention(256 * MIB));
    let mut live = rig.zeros(&rig.stream, 256 * MIB).unwrap();
    let idle = || rig.stats().device_reserved - 1024 * MIB;
    scratch_round(&rig, 128 * MIB, &mut live);
    assert!(idle() >= 128 * MIB, "{:?}", rig.stats());
    scratch_round(&rig, 2048 * MIB, &mut live);
    assert!(idle() <= 256 * MIB, "{:?}", rig.stats());
    drop(live);
    release_dropped();
    assert!(rig.stats().device_reserved <= 256 * MIB, "{:?}", rig.stats());
}

#[test]
#[ignore = "needs a GPU"]
fn trim_right_after_a_drop_releases_everything() {
    in_both_modes(|rig| {
        let mut y = rig.zeros(&rig.stream, 16 * MIB).unwrap();
        rig.mix(&rig.new_stream(), 2, 0, &[1, 2], &mut y).unwrap();
        assert!(rig.stats().device_used >= 64 * MIB);
        drop(y);
        rig.trim().unwrap();
        let MemoryStats { device_used, device_reserved, staging_pinned, .. } = rig.stats();
        assert_eq!([device_used, device_reserved, staging_pinned], [0; 3]);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn allocating_and_dropping_ten_times_the_device_stays_level() {
    in_both_modes(|rig| {
        let (total, streams) =
            (rig.context().total_mem().unwrap(), [rig.new_stream(), rig.new_stream()]);
        for round in 0..800 {
            let stream = &streams[round / 100 % 2];
            let mut buffer = unsafe { rig.uninit::<u32>(stream, total / 80 / 4) }.unwrap();
            rig.copy(&streams[round / 200 % 2], 1, &[1], &mut buffer).unwrap();
            assert!(rig.stats().device_reserved <= total / 4, "round {round}: {:?}", rig.stats());
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn out_of_memory_is_reported_only_after_dropped_memory_was_waited_for() {
    in_both_modes(|rig| {
        let (other, bytes) = (rig.new_stream(), rig.context().mem_get_info().unwrap().0 / 10 * 6);
        let allocate = || unsafe { rig.uninit::<u32>(&rig.stream, bytes / 4) };
        let mut first = allocate().unwrap();
        assert_refused(allocate(), ErrorKind::OutOfMemory, &[&(bytes / 4 * 4).to_string()]);
        let gate = rig.gate(&[&other]);
        first.slice_mut(..1).unwrap().zero(&other).unwrap();
        drop(first);
        drop(gate.open_during(allocate).unwrap());
        rig.trim().unwrap();
    });
}

#[test]
#[ignore = "needs a GPU"]
fn empty_buffers_work() {
    in_both_modes(|rig| {
        let (mut device, mut pinned) =
            (rig.upload(&rig.stream, &[]).unwrap(), rig.host_allocator().zeros(0).unwrap());
        let one = Launch::new([1], [1]);
        unsafe { rig.mix.launch(&rig.stream, one, Mix::new(0, 0, &device, &mut pinned)) }.unwrap();
        unsafe {
            rig.through_scratch.launch(
                &rig.new_stream(),
                one,
                ThroughScratch::new(0, 0, &mut device),
            )
        }
        .unwrap();
        assert_eq!(device.to_vec(&rig.stream).unwrap(), []);
        assert_eq!(rig.stats().device_reserved, 0);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn only_synchronous_memory_has_an_ipc_handle() {
    in_both_modes(|rig| {
        let x = rig.zeros::<u32>(&rig.stream, MIB).unwrap();
        rig.stream.synchronize().unwrap();
        let address = cudarc::driver::DevicePtr::device_ptr(&x, &rig.stream).0;
        let status =
            unsafe { cudarc::driver::sys::cuIpcGetMemHandle(&mut std::mem::zeroed(), address) };
        assert_eq!(status.result().is_ok(), rig.allocation_mode() == AllocationMode::Synchronous);
    });
}
