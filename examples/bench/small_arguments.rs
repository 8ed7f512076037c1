//! Launches that need a little device memory of their own: a host table, or scratch space.

use cudarc::driver::{CudaSlice, PushKernelArg, sys};
use kernel_args::{Launch, Scratch};
use support::kernels::{SumTable, ThroughScratch};

use crate::Result;
use crate::floor::{self, param};
use crate::measure::{Plan, Times, verify};
use crate::rig::{Rig, blocks_for};

const BLOCKS: usize = 132;
const BATCH: usize = 128;

type Table = [u32; 16];

/// Tables that repeat after `period`.
fn tables(period: u32) -> impl FnMut() -> Table {
    let mut ids = (0..period).cycle();
    move || [ids.next().expect("it cycles"); 16]
}

pub fn table(rig: &Rig, period: u32) -> Result<Times> {
    let (stream, config) = (&rig.stream, blocks_for(BLOCKS * 256));
    let (kernel, function) = rig.load::<SumTable>("sum_table")?;
    let mut our_sums = rig.runtime.zeros(stream, BLOCKS)?;
    let mut sums = [
        stream.alloc_zeros::<u32>(BLOCKS)?,
        stream.alloc_zeros(BLOCKS)?,
        stream.alloc_zeros(BLOCKS)?,
    ];
    let [cudarc_sums, kept_sums, floor_sums] = &mut sums;
    let [mut our_table, mut cudarc_table, mut kept_table, mut floor_table] =
        [period; 4].map(tables);

    let cudarc_launch = |table: &CudaSlice<u32>, sums: &mut CudaSlice<u32>| {
        unsafe { stream.launch_builder(&function).arg(table).arg(sums).launch(config) }?;
        Ok(())
    };
    let mut kept = stream.alloc_zeros(16)?;

    // The floor has one slot for each launch between two syncs, and copies only tables that are
    // new.
    let mut pinned = floor::Pinned::<Table>::new(&[[0; 16]; BATCH])?;
    let (pinned, mut slots) = (&mut *pinned, (0..BATCH).cycle());
    let device = stream.alloc_zeros::<u32>(16 * BATCH)?;
    let (device_tables, floor_sums) = (floor::address(&device), floor::address(floor_sums));
    let mut floor = || {
        let (table, slot) = (floor_table(), slots.next().expect("it cycles"));
        let address = device_tables + (slot * size_of::<Table>()) as u64;
        if pinned[slot] != table {
            pinned[slot] = table;
            floor::upload(rig, address, &pinned[slot])?;
        }
        floor::launch(rig, &function, BLOCKS as u32, &mut [param(&address), param(&floor_sums)])
    };

    let (medians, calls) = Plan { batch: BATCH, timed_end: &|| rig.sync(), ..Plan::default() }
        .race(&mut [
            &mut || {
                Ok(unsafe {
                    kernel.launch(
                        stream,
                        config,
                        SumTable { table: (&our_table()).into(), sums: (&mut our_sums).into() },
                    )
                }?)
            },
            &mut || cudarc_launch(&stream.clone_htod(&cudarc_table())?, cudarc_sums),
            &mut floor,
            &mut || {
                stream.memcpy_htod(&kept_table(), &mut kept)?;
                cudarc_launch(&kept, kept_sums)
            },
        ])?;
    let expected =
        std::iter::repeat_with(tables(period)).take(calls).flatten().fold(0, u32::wrapping_add);
    verify(&our_sums.to_vec(stream)?, |_| expected)?;
    sums.iter().try_for_each(|sums| verify(&stream.clone_dtoh(sums)?, |_| expected))?;
    Ok(Times::new(&medians))
}

pub fn scratch(rig: &Rig, bytes: usize) -> Result<Times> {
    const N: usize = 256;
    let (stream, len) = (&rig.stream, bytes / 4);
    let (kernel, function) = rig.load::<ThroughScratch>("store_through_scratch")?;
    let mut our_y = rig.runtime.zeros(stream, N)?;
    let mut ys = [stream.alloc_zeros::<u32>(N)?, stream.alloc_zeros(N)?, stream.alloc_zeros(N)?];
    let [cudarc_y, kept_y, floor_y] = &mut ys;
    let cudarc_launch = |scratch: &mut CudaSlice<u32>, y: &mut CudaSlice<u32>| {
        unsafe {
            stream
                .launch_builder(&function)
                .arg(&N)
                .arg(&1u32)
                .arg(scratch)
                .arg(y)
                .launch(blocks_for(N))
        }?;
        Ok(())
    };
    let mut kept = stream.alloc_zeros(len)?;
    let (pool, floor_y) = (floor::WarmPool::new(rig)?, floor::address(floor_y));

    let ours = &mut || {
        let args = ThroughScratch { n: N, k: 1, s: Scratch::new(len), y: (&mut our_y).into() };
        Ok(unsafe { kernel.launch(stream, Launch::linear(N), args) }?)
    };
    let floor = &mut || {
        let mut address = 0;
        unsafe { sys::cuMemAllocFromPoolAsync(&mut address, bytes, pool.0, stream.cu_stream()) }
            .result()?;
        floor::launch(
            rig,
            &function,
            1,
            &mut [param(&N), param(&1u32), param(&address), param(&floor_y)],
        )?;
        Ok(unsafe { sys::cuMemFreeAsync(address, stream.cu_stream()) }.result()?)
    };
    let (medians, calls) = Plan { timed_end: &|| rig.sync(), ..Plan::default() }.race(&mut [
        ours,
        &mut || cudarc_launch(&mut unsafe { stream.alloc(len) }?, cudarc_y),
        floor,
        &mut || cudarc_launch(&mut kept, kept_y),
    ])?;
    verify(&our_y.to_vec(stream)?, |_| calls as u32)?;
    ys.iter().try_for_each(|y| verify(&stream.clone_dtoh(y)?, |_| calls as u32))?;
    Ok(Times::new(&medians))
}
