//! The `kernel-args` command. Each subcommand has a file of its own.

#![forbid(unsafe_code)]

mod bind;
mod inspect;

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::Parser;

/// Inspect the kernels in CUDA images, and generate Rust bindings for them.
#[derive(Parser)]
#[command(name = "kernel-args", version)]
enum Command {
    Inspect(inspect::Inspect),
    Bind(Box<bind::Bind>),
}

/// What a subcommand returns. An `io::Error` stands for a failure to write the output.
type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let mut out = BufWriter::new(io::stdout().lock());
    let outcome = match Command::parse() {
        Command::Inspect(command) => command.run(&mut out),
        Command::Bind(command) => command.run(&mut out),
    };
    match outcome.and_then(|()| Ok(out.flush()?)) {
        Err(error) if !is_closed_pipe(&*error) => {
            report("error", error);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Whether the reader has all that it wants, as `head` does.
fn is_closed_pipe(error: &(dyn Error + 'static)) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Unlike `eprintln!`, this does not panic on a closed pipe.
fn report(level: &str, message: impl std::fmt::Display) {
    _ = writeln!(io::stderr(), "{level}: {message}");
}
