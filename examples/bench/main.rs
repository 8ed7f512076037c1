//! Times kernel-args, cudarc and hand-written driver calls side by side. The guide's
//! performance page says what each case does.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every case launches in bounds and verifies")]

mod backends;
mod branches;
mod contenders;
mod decode;
mod floor;
mod guard;
mod hand_graph;
mod kept_graphs;
mod launchers;
mod launches;
mod long_runs;
mod measure;
mod pipeline;
mod plot;
mod rig;
mod round_trips;
mod scaling;
mod sequences;
mod small_arguments;
mod streams;

#[path = "../decode/blas.rs"]
mod blas;
#[path = "../decode/model.rs"]
mod model;
#[path = "../decode/ours.rs"]
mod ours;

use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};

use measure::Times;
use rig::Rig;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

const USAGE: &str = "usage: bench [--tsv] [CASE...]   the cases whose names start so, or all
       bench --sweep [BYTES...]  round trips from 64 bytes to 1 GiB, tab-separated
       bench --streams [ROW...]  work on several streams, ours and cudarc's
       bench --long-runs         a launch in long sequences, and in those that never repeat
       bench --uploads           uploads with 16 MiB of staging
       bench --threads           launches from 1 and from 8 threads
       bench --guard             guard mode and compute-sanitizer: their cost and findings
       bench --plot SWEEP...     an SVG of the sweeps in these files";

struct Case {
    name: &'static str,
    run: fn(&Rig) -> Result<Times>,
    /// The least speed-up over cudarc.
    faster: f64,
    /// The most time, as a multiple of the floor's.
    of_floor: f64,
}

const fn case(
    name: &'static str,
    run: fn(&Rig) -> Result<Times>,
    faster: f64,
    of_floor: f64,
) -> Case {
    Case { name, run, faster, of_floor }
}

const ANY: f64 = f64::INFINITY;

const CASES: &[Case] = &[
    case("launch_own", launches::own, 1.3, 1.03),
    case("launch_slices", launches::slices, 1.0 / 1.03, ANY),
    case("launch_untracked", |_| launches::slices(&Rig::untracked()?), 1.0 / 1.03, ANY),
    case("launch_builder", |_| launches::builder(&Rig::untracked()?), 1.0 / 1.03, ANY),
    case("launch_builder_tracked", launches::builder_tracked, 0.98, ANY),
    case("launch_safe", launches::safe, 1.3, 1.05),
    case("launch_footprint", |rig| launches::footprint(rig, 0), 1.3, 1.05),
    case("launch_new_shapes", |rig| launches::footprint(rig, 1), 1.25, 1.1),
    case("temporary", |_| launches::temporary(&Rig::untracked()?), 0.0, 1.1),
    case("table_repeated", |rig| small_arguments::table(rig, 32), 2.5, ANY),
    case("table_fresh", |rig| small_arguments::table(rig, u32::MAX), 1.7, ANY),
    case("scratch_64m", |rig| small_arguments::scratch(rig, 64 * MIB), 10.0, ANY),
    case("round_trip_4k", |rig| round_trips::pageable(rig, 4 * KIB), 1.5, ANY),
    case("round_trip_1m", |rig| round_trips::pageable(rig, MIB), 2.0, ANY),
    case("round_trip_16m", |rig| round_trips::pageable(rig, 16 * MIB), 3.0, ANY),
    case("round_trip_256m", |rig| round_trips::pageable(rig, 256 * MIB), 4.0, 1.3),
    case("round_trip_pinned_256m", |rig| round_trips::pinned(rig, 256 * MIB), 0.0, 1.05),
    case("sequence_100", sequences::hundred, 4.5, 1.1),
    case("launchers", launchers::in_a_sequence, 1.5, 1.15),
    case("pipeline", pipeline::two_stages, 1.0 / 1.03, ANY),
    case("branches", branches::ninety_six, 4.0, 1.15),
    case("decode_own", |_| decode::against_frozen(&Rig::untracked()?, false), 0.0, 0.95),
    // These come last, since cuBLAS keeps the context alive.
    case("decode_eager", |_| decode::eager(&Rig::untracked()?), 0.0, 1.1),
    case("decode_cublas", |_| decode::against_frozen(&Rig::untracked()?, true), 0.0, 1.0),
    case("decode_library", |_| decode::with_plain_calls(&Rig::untracked()?), 1.6, 1.1),
    case("decode_growing", |_| decode::growing(&Rig::untracked()?), 1.9, ANY),
];

/// Runs one case, and prints its error or its panic in place of ending the program.
fn attempt<T>(name: &str, failures: &mut usize, case: impl FnOnce() -> Result<T>) -> Option<T> {
    let outcome = catch_unwind(AssertUnwindSafe(case)).unwrap_or(Err("it panicked".into()));
    *failures += usize::from(outcome.is_err());
    outcome.inspect_err(|error| eprintln!("bench: {name}: {error}")).ok()
}

fn conclude(failures: usize) -> Result<()> {
    if failures == 0 { Ok(()) } else { Err(format!("{failures} failed").into()) }
}

/// Whether the command line asks for this case or row.
fn is_chosen(name: &str, prefixes: &[&str]) -> bool {
    prefixes.is_empty() || prefixes.iter().any(|prefix| name.starts_with(prefix))
}

fn cases(tsv: bool, names: &[&str]) -> Result<()> {
    if let Some(unknown) =
        names.iter().find(|name| !CASES.iter().any(|case| case.name.starts_with(*name)))
    {
        return Err(format!("no case is named `{unknown}`\n{USAGE}").into());
    }
    let rig = Rig::new()?;
    if tsv {
        println!("case\tours_ns\tcudarc_ns\tfloor_ns");
    } else {
        println!("{}, medians in µs", rig.runtime.context().name()?);
        println!(
            "{:24}{:>11}{:>11}{:>11}{:>11}  faster  of floor  target",
            "case", "ours", "cudarc", "floor", "kept"
        );
    }
    drop(rig);
    let (mut pinned, mut failures) = (0, 0);
    for case in CASES.iter().filter(|case| is_chosen(case.name, names)) {
        // A context of its own, since what an earlier case did to one can slow the GPU's graphs.
        kernel_args::release_dropped();
        let name = case.name;
        let times = attempt(name, &mut failures, || {
            let rig = Rig::new()?;
            let times = (case.run)(&rig)?;
            pinned = pinned.max(rig.runtime.memory_stats()?.staging_pinned);
            Ok(times)
        });
        let Some(Times { ours, cudarc, floor, kept }) = times else { continue };
        if tsv {
            println!("{name}\t{ours:.0}\t{cudarc:.0}\t{floor:.0}");
            continue;
        }
        let (faster, of_floor) = (cudarc / ours, ours / floor);
        let verdict =
            if faster >= case.faster && of_floor <= case.of_floor { "met" } else { "MISSED" };
        let [ours, cudarc, floor, kept] = [Some(ours), Some(cudarc), Some(floor), kept]
            .map(|ns| ns.map_or("-".into(), |ns| format!("{:.2}", ns / 1e3)));
        println!(
            "{name:24}{ours:>11}{cudarc:>11}{floor:>11}{kept:>11}{faster:>7.2}x{of_floor:>9.3}x  {verdict}"
        );
    }
    if !tsv {
        println!("most pinned for staging: {} MiB", pinned / MIB);
    }
    conclude(failures)
}

fn run(arguments: &[&str]) -> Result<()> {
    match arguments {
        ["--plot", files @ ..] => plot::print(files),
        ["--sweep", sizes @ ..] => round_trips::sweep(&Rig::new()?, sizes),
        ["--streams", names @ ..] => streams::print(names),
        ["--long-runs"] => long_runs::print(&Rig::new()?),
        ["--uploads"] => round_trips::uploads(),
        ["--threads"] => scaling::print(&Rig::new()?),
        ["--guard"] => guard::print(),
        ["--guard-case", name] => guard::case(name),
        ["--tsv", names @ ..] => cases(true, names),
        [option, ..] if option.starts_with('-') => Err(USAGE.into()),
        names => cases(false, names),
    }
}

fn main() -> std::process::ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let outcome = run(&arguments.iter().map(String::as_str).collect::<Vec<_>>());
    outcome.inspect_err(|error| eprintln!("bench: {error}")).map_or(1, |()| 0).into()
}
