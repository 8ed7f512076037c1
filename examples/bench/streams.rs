//! Work on several streams, where a needless wait costs far more than a driver call. Each row runs
//! once or a few times for each contender, one after the other.

use std::thread;
use std::time::{Duration, Instant};

use crate::contenders::{self, Api, Cudarc, Job, N, Ours, Stream};
use crate::measure::verify;
use crate::pipeline::Pipeline;
use crate::rig::Rig;
use crate::{MIB, Result, attempt, conclude, is_chosen};

fn job(micros: u32) -> Job {
    Job { k: 1, micros }
}

fn milliseconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64() * 1e3)
}

fn median(times: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut samples = (0..times).map(|_| milliseconds(&mut work)).collect::<Result<Vec<_>>>()?;
    samples.sort_by(f64::total_cmp);
    Ok(samples[times / 2])
}

fn expect<A: Api>(api: &A, on: &Stream, buffer: &A::Buffer, expected: u32) -> Result<()> {
    let mut words = [0; 4];
    api.download(on, buffer, &mut words)?;
    verify(&words, |_| expected)
}

/// What `times` jobs make of zeros, with no `x`.
fn after_jobs(times: usize) -> u32 {
    (0..times).fold(0, |y: u32, _| y.wrapping_mul(3).wrapping_add(1))
}

/// Two streams with a buffer each, on which a transfer each way and a launch have run.
fn warm<A: Api>(rig: &Rig, api: &A) -> Result<[(Stream, A::Buffer); 2]> {
    let [a, b] = rig.streams()?.map(|on| -> Result<_> {
        let mut y = api.zeros(&on, N)?;
        api.mix(&on, Job { k: 0, micros: 0 }, None, &mut y)?;
        api.upload(&on, &[0; 4], &mut y)?;
        expect(api, &on, &y, 0).map(|()| (on, y))
    });
    Ok([a?, b?])
}

fn pipeline<const STAGES: usize>(rig: &Rig, api: &impl Api, ring: usize) -> Result<f64> {
    let streams = rig.streams::<STAGES>()?;
    let mut pipeline = Pipeline::new(api, &streams, ring)?;
    let time = median(3, || pipeline.run())?;
    pipeline.verify().map(|()| time)
}

fn copies(rig: &Rig, api: &impl Api) -> Result<f64> {
    const LEN: usize = 64 * MIB / 4;
    let ([up, compute, down], source) = (rig.streams()?, api.pinned(LEN)?);
    let slot =
        || -> Result<_> { Ok((api.zeros(&up, LEN)?, api.zeros(&up, LEN)?, api.pinned(LEN)?)) };
    let (mut slots, mut expected) = ([slot()?, slot()?], [0u32; 2]);
    up.synchronize()?;
    let time = milliseconds(|| {
        for item in 0..40 {
            let (x, y, result) = &mut slots[item % 2];
            up.memcpy_htod(&source, x)?;
            api.mix(&compute, job(2000), Some(x), y)?;
            down.memcpy_dtoh(y, result)?;
            expected[item % 2] = expected[item % 2].wrapping_mul(3).wrapping_add(2);
        }
        Ok(down.synchronize()?)
    })?;
    let results = [api.first_of(&slots[0].2)?, api.first_of(&slots[1].2)?];
    verify(&results, |slot| expected[slot]).map(|()| time)
}

fn first_read(rig: &Rig, api: &impl Api) -> Result<f64> {
    let [(a, mut busy), (b, mut y)] = warm(rig, api)?;
    let x = api.zeros(&a, N)?;
    a.synchronize()?;
    api.mix(&a, job(200_000), None, &mut busy)?;
    let time = milliseconds(|| api.mix(&b, job(0), Some(&x), &mut y).and(Ok(b.synchronize()?)))?;
    expect(api, &b, &y, 1).map(|()| time)
}

fn per_thread(rig: &Rig, api: &impl Api) -> Result<f64> {
    let on = rig.runtime.context().per_thread_stream();
    // Each job makes a temporary, and is waited for.
    let jobs = |count, micros| {
        let mut y = api.zeros(&on, N)?;
        let time = milliseconds(|| {
            (0..count).try_for_each(|_| {
                api.mix(&on, job(micros), Some(&api.zeros(&on, 32 * MIB / 4)?), &mut y)?;
                Ok(on.synchronize()?)
            })
        })?;
        expect(api, &on, &y, after_jobs(count))?;
        drop(y);
        Ok(on.synchronize().map(|()| time)?)
    };
    jobs(2, 0)?;
    // The other threads stop after 300 ms, which bounds the time lost in waiting for them.
    thread::scope(|scope| {
        let others = [(); 3].map(|()| scope.spawn(|| jobs(15, 20_000)));
        thread::sleep(Duration::from_millis(50));
        let time = jobs(200, 100);
        others.into_iter().try_for_each(|other| other.join().expect("none panics").map(drop))?;
        time
    })
}

fn peak(rig: &Rig, api: &impl Api) -> Result<f64> {
    let [(a, _), (b, mut y)] = warm(rig, api)?;
    let free = || rig.runtime.context().mem_get_info().map(|(free, _)| free);
    let (before, mut least) = (free()?, usize::MAX);
    for _ in 0..100 {
        let x = api.zeros(&a, 256 * MIB / 4)?;
        api.mix(&b, job(10_000), Some(&x), &mut y)?;
        least = least.min(free()?);
    }
    expect(api, &b, &y, after_jobs(100))?;
    Ok((before.saturating_sub(least) / MIB) as f64)
}

fn small_uploads(rig: &Rig, api: &impl Api) -> Result<f64> {
    let [(a, mut y), _] = warm(rig, api)?;
    let tables: Vec<_> = (1..=200).map(|value| [value; 4]).collect();
    api.mix(&a, job(300_000), None, &mut y)?;
    let time = milliseconds(|| tables.iter().try_for_each(|table| api.upload(&a, table, &mut y)))?;
    expect(api, &a, &y, 200).map(|()| time)
}

fn beside_upload(rig: &Rig, api: &impl Api) -> Result<f64> {
    let [(a, mut busy), (b, mut y)] = warm(rig, api)?;
    let (words, mut large) = (vec![7; 128 * MIB / 4], api.zeros(&a, 128 * MIB / 4)?);
    // This pins the staging, which is not what the row is about.
    api.upload(&a, &words, &mut large).and(expect(api, &a, &large, 7))?;
    api.mix(&a, job(200_000), None, &mut busy)?;
    let time = thread::scope(|scope| {
        let upload = scope.spawn(|| api.upload(&a, &words, &mut large));
        thread::sleep(Duration::from_millis(50));
        let time = milliseconds(|| api.upload(&b, &[5; 4], &mut y).and(expect(api, &b, &y, 5)));
        upload.join().expect("it does not panic").and(time)
    })?;
    expect(api, &a, &large, 7).map(|()| time)
}

fn pending_drops(rig: &Rig, api: &impl Api) -> Result<f64> {
    let [(a, mut busy), (b, _)] = warm(rig, api)?;
    let mut buffers = (0..10_000).map(|_| api.uninit(&a, N)).collect::<Result<Vec<_>>>()?;
    api.mix(&a, job(200_000), None, &mut busy)?;
    buffers.clear();
    median(21, || api.uninit(&b, N).map(|buffer| buffers.push(buffer)))
}

/// The time of the drop, and of a launch once a background thread has had time to act.
fn pinned_drop(rig: &Rig, api: &impl Api) -> Result<f64> {
    let ([(a, mut busy), (b, mut y)], owners) = (warm(rig, api)?, api.owners_of_pinned_memory()?);
    api.mix(&a, job(200_000), None, &mut busy)?;
    let dropping = milliseconds(|| {
        drop(owners);
        Ok(())
    })?;
    thread::sleep(Duration::from_millis(100));
    let launching = milliseconds(|| api.mix(&b, job(0), None, &mut y).and(Ok(b.synchronize()?)))?;
    expect(api, &b, &y, 1).map(|()| dropping + launching)
}

/// For how long cudarc's allocation fails.
fn large_drop(rig: &Rig, api: &impl Api) -> Result<f64> {
    let (on, len) = (&rig.stream, rig.runtime.context().mem_get_info()?.1 / 4 * 6 / 10);
    drop(api.uninit(on, len)?);
    on.synchronize()?;
    let (start, mut failing) = (Instant::now(), Duration::ZERO);
    while let Err(error) = unsafe { on.alloc::<u32>(len) } {
        failing = start.elapsed();
        if failing > Duration::from_secs(1) {
            return Err(error.into());
        }
    }
    Ok(failing.as_secs_f64() * 1e3)
}

fn awaited(rig: &Rig, api: &impl Api) -> Result<f64> {
    let [(a, mut y), _] = warm(rig, api)?;
    let time = median(201, || api.mix_and_await(&a, job(10), &mut y))?;
    expect(api, &a, &y, after_jobs(201)).map(|()| time)
}

struct Row {
    name: &'static str,
    unit: &'static str,
    ours: fn(&Rig, &Ours) -> Result<f64>,
    cudarc: fn(&Rig, &Cudarc) -> Result<f64>,
}

macro_rules! rows {
    ($($name:literal, $unit:literal: $run:expr;)*) => {
        &[$(Row { name: $name, unit: $unit, ours: $run, cudarc: $run }),*]
    };
}

const ROWS: &[Row] = rows! {
    "pipeline_2", "ms": |rig, api| pipeline::<2>(rig, api, 2);
    "pipeline_3", "ms": |rig, api| pipeline::<3>(rig, api, 4);
    "pipeline_4", "ms": |rig, api| pipeline::<4>(rig, api, 8);
    "copies", "ms": copies;
    "first_read", "ms": first_read;
    "per_thread", "ms": per_thread;
    "peak", "MiB": peak;
    "small_uploads", "ms": small_uploads;
    "beside_upload", "ms": beside_upload;
    "pending_drops", "ms": pending_drops;
    "pinned_drop", "ms": pinned_drop;
    "large_drop", "ms": large_drop;
    "await", "ms": awaited;
};

pub fn print(names: &[&str]) -> Result<()> {
    if let Some(name) = names.iter().find(|name| !ROWS.iter().any(|r| is_chosen(r.name, &[name]))) {
        return Err(format!("no row is named `{name}`").into());
    }
    // It keeps the context, which takes longer to make than most rows to run.
    let (first, mut failures) = (Rig::new()?, 0);
    println!("{:16}{:>12}{:>12}", "row", "ours", "cudarc");
    for Row { name, unit, ours, cudarc } in ROWS.iter().filter(|row| is_chosen(row.name, names)) {
        let mut measure = |run: &dyn Fn(&Rig) -> Result<f64>| {
            let figure = attempt(name, &mut failures, || {
                // Nothing of the row before is still in flight, or waits to be freed.
                first.runtime.context().synchronize()?;
                kernel_args::release_dropped();
                first.runtime.context().synchronize()?;
                run(&Rig::new()?)
            });
            figure.map_or("failed".into(), |figure| format!("{figure:.3}"))
        };
        let ours = measure(&|rig| ours(rig, &contenders::both(rig)?.0));
        let cudarc = measure(&|rig| cudarc(rig, &contenders::both(rig)?.1));
        println!("{name:16}{ours:>12}{cudarc:>12}  {unit}");
    }
    conclude(failures)
}
