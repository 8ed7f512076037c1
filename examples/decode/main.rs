//! Decodes tokens with a small transformer that calls cuBLAS and allocates the output of every op.

mod blas;
mod model;
mod ours;

use std::time::Instant;

use blas::Blas;
use kernel_args::Runtime;
use model::Model;
use ours::Ours;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const WARM_UP: u32 = 4;
const TOKENS: u32 = 16;

/// Prints the time of a token, and the tokens.
fn decode(
    name: &str,
    mut model: Model<Ours>,
    mut step: impl FnMut(&mut Model<Ours>) -> Result<()>,
) -> Result<Vec<[u16; 2]>> {
    let mut token = |_| step(&mut model).and_then(|()| model.read());
    (0..WARM_UP).try_for_each(&mut token)?;
    let start = Instant::now();
    (0..TOKENS).try_for_each(&mut token)?;
    let time = start.elapsed() / TOKENS;
    let tokens: Vec<_> = model.history.iter().map(|[token, _]| token).collect();
    println!("{name}: {time:.2?} a token, {tokens:?}");
    Ok(model.history)
}

fn main() -> Result<()> {
    let runtime = Runtime::new(0)?;
    let stream = runtime.context().new_stream()?;
    let model = || Model::new(Ours::new(&runtime, &stream, Some(Blas::new(&stream)?))?);

    decode("launch by launch", model()?, Model::step)?;
    Ok(())
}
