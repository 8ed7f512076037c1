//! Guard mode beside compute-sanitizer: what each costs, and what each finds.
//!
//! Every cell of the tables is a process of its own, which runs this program with `--guard-case`.

use std::process::{Command, Output};
use std::thread;

use kernel_args::{ErrorKind, KernelArgs, Launch, Runtime};
use support::kernels::{BASICS, Saxpy, Transfer};
use support::strays::{Peek, Poke, PokeInput, STRAYS};

use crate::measure::Plan;
use crate::rig::Rig;
use crate::{MIB, Result};

const LEAST_SPEED_UP: f64 = 5.0;
const SANITIZER_FOUND: i32 = 42;

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    None,
    Guard(&'static str),
    Sanitizer(&'static str),
}

const TOOLS: [(&str, Tool); 5] = [
    ("plain", Tool::None),
    ("guard", Tool::Guard("1")),
    ("guard, tight", Tool::Guard("tight")),
    ("memcheck", Tool::Sanitizer("memcheck")),
    ("initcheck", Tool::Sanitizer("initcheck")),
];

type Case = fn(&Rig) -> kernel_args::Result<()>;

const UNWRITTEN: &str = "half of a host output unwritten";

const CASES: &[(&str, Case)] = &[
    ("nothing wrong", |rig| saxpy(rig, 1024, 1024)),
    ("saxpy of 4,096 on buffers of 1,024", |rig| saxpy(rig, 4096, 1024)),
    ("the same on views of larger buffers", |rig| saxpy(rig, 4096, 8192)),
    ("a write just past a buffer", |rig| poke(rig, 1024, 1024, 0)),
    ("a write just past a view", |rig| poke(rig, 1024, 4096, 0)),
    ("a write just before a view", |rig| poke(rig, -1, 4096, 1024)),
    ("a write through an `In`", |rig| {
        launch(rig, "poke_input", PokeInput { at: 5, words: (&[0; 1024]).into() })
    }),
    ("a read just past a view of 1,024", |rig| peek(rig, 1024, 4096, 0..1024)),
    ("a read just past a buffer of 1,000", |rig| peek(rig, 1000, 1000, 0..1000)),
    ("a read just before a buffer", |rig| peek(rig, -1, 1024, 0..1024)),
    (UNWRITTEN, |rig| {
        let (copy, mut y) = (rig.runtime.load(BASICS)?.kernel::<Transfer>("copy")?, vec![0; MIB]);
        let x = vec![1; MIB / 2];
        unsafe { copy.launch(&rig.stream, Launch::linear(MIB), Transfer::new(x.len(), &x, &mut y)) }
    }),
];

fn launch<A: KernelArgs>(rig: &Rig, name: &str, args: A) -> kernel_args::Result<()> {
    let kernel = rig.runtime.load(STRAYS)?.kernel::<A>(name)?;
    unsafe { kernel.launch(&rig.stream, Launch::new([1], [1]), args) }
}

/// On the first 1,024 elements of two buffers of `len`.
fn saxpy(rig: &Rig, n: usize, len: usize) -> kernel_args::Result<()> {
    let x = rig.runtime.upload(&rig.stream, &vec![1.0; len])?;
    let mut y = rig.runtime.zeros(&rig.stream, len)?;
    let args = Saxpy::new(n, 2.0, x.slice(..1024)?, y.slice_mut(..1024)?);
    unsafe { rig.ours.launch(&rig.stream, Launch::linear(n), args) }
}

/// On 1,024 elements from `start` of a buffer of `len`.
fn poke(rig: &Rig, at: i64, len: usize, start: usize) -> kernel_args::Result<()> {
    let mut buffer = rig.runtime.zeros(&rig.stream, len)?;
    launch(rig, "poke", Poke { at, words: buffer.slice_mut(start..start + 1024)?.into() })
}

fn peek(rig: &Rig, at: i64, len: usize, view: std::ops::Range<usize>) -> kernel_args::Result<()> {
    let mut seen = rig.runtime.zeros(&rig.stream, 1)?;
    let buffer = rig.runtime.zeros(&rig.stream, len)?;
    launch(rig, "peek", Peek { at, words: buffer.slice(view)?.into(), seen: (&mut seen).into() })
}

/// The median time of a launch and the wait for it, in nanoseconds.
fn time(rig: &Rig, n: usize) -> Result<f64> {
    let x = rig.runtime.upload(&rig.stream, &vec![1.0; n])?;
    let mut y = rig.runtime.zeros(&rig.stream, n)?;
    let plan = Plan { timed_end: &|| rig.sync(), ..Plan::default() };
    let (medians, calls) =
        plan.race(&mut [&mut || rig.our_saxpy(&rig.stream, n, 1.0, &x, &mut y)])?;
    if y.to_vec(&rig.stream)?.iter().any(|&sum| sum != calls as f32) {
        return Err("the result is wrong".into());
    }
    Ok(medians[0])
}

/// Runs in the child, and prints one line that starts with `=`.
pub fn case(name: &str) -> Result<()> {
    let rig = Rig::new()?;
    if let Ok(n) = name.parse() {
        println!("={}", time(&rig, n)?);
        return Ok(());
    }
    let (_, case) = CASES.iter().find(|case| case.0 == name).ok_or("there is no such case")?;
    match case(&rig).and_then(|()| Ok(rig.stream.synchronize()?)) {
        Ok(()) => println!("=-"),
        Err(error) if error.kind() == ErrorKind::Guard => println!("=found"),
        Err(error) if error.kind() == ErrorKind::Fault => println!("=fault"),
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

fn child(tool: Tool, case: &str) -> Result<String> {
    let this = std::env::current_exe()?;
    let mut command = Command::new(&this);
    if let Tool::Sanitizer(name) = tool {
        command = Command::new("compute-sanitizer");
        command.args(["--tool", name, "--report-api-errors", "no", "--print-limit", "1"]);
        command.args(["--error-exitcode", &SANITIZER_FOUND.to_string()]).arg(this);
    }
    command.env("KERNEL_ARGS_GUARD", if let Tool::Guard(value) = tool { value } else { "0" });
    let output = command.args(["--guard-case", case]).output();
    let Output { status, stdout, stderr } =
        output.map_err(|error| format!("cannot run {:?}: {error}", command.get_program()))?;
    if status.code() == Some(SANITIZER_FOUND) {
        return Ok("found".into());
    }
    let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
    // The sanitizer's own lines start with several.
    let answer = stdout.lines().find(|line| line.starts_with('=') && !line.starts_with("=="));
    let answer = answer.filter(|_| status.success()).map(|line| line[1..].to_owned());
    Ok(answer.ok_or(format!("{case}: {status}\n{stdout}{stderr}"))?)
}

fn print_times() -> Result<()> {
    println!("{}, saxpy and the wait for it, medians in µs", Runtime::new(0)?.context().name()?);
    println!("{:>10}{:>11}{:>11}{:>11}   faster  target", "elements", "plain", "guard", "memcheck");
    for n in [1024, 16 * MIB] {
        let time = |tool| Result::Ok(child(tool, &n.to_string())?.parse::<f64>()? / 1e3);
        let (plain, guard) = (time(Tool::None)?, time(Tool::Guard("1"))?);
        let memcheck = time(Tool::Sanitizer("memcheck"))?;
        let faster = memcheck / guard;
        let verdict = match n {
            1024 => "-",
            _ if faster >= LEAST_SPEED_UP => "met",
            _ => "MISSED",
        };
        println!("{n:>10}{plain:>11.1}{guard:>11.1}{memcheck:>11.1}{faster:>8.2}x  {verdict}");
    }
    Ok(())
}

/// The cells of a row run at once. Rows do not, since some fault.
fn print_findings(failures: &mut usize) {
    println!("\n{:38}{}", "", TOOLS.map(|(name, _)| format!("{name:14}")).concat());
    for (name, _) in CASES {
        let cell = |tool| match tool {
            // It checks no bounds.
            Tool::Sanitizer("initcheck") if ![CASES[0].0, UNWRITTEN].contains(name) => {
                Ok("".into())
            }
            _ => child(tool, name),
        };
        let cells = thread::scope(|scope| {
            TOOLS.map(|(_, tool)| scope.spawn(move || cell(tool))).map(|it| it.join())
        });
        let cells = cells.map(|cell| {
            let cell = crate::attempt(name, failures, || cell.unwrap_or(Err("it panicked".into())));
            format!("{:14}", cell.unwrap_or("failed".into()))
        });
        println!("{name:38}{}", cells.concat());
    }
}

pub fn print() -> Result<()> {
    let mut failures = 0;
    crate::attempt("times", &mut failures, print_times);
    print_findings(&mut failures);
    crate::conclude(failures)
}
