//! Decodes tokens with a small transformer that calls cuBLAS and allocates the output of every op.
//!
//! The same model code runs launch by launch, and as CUDA graphs that take new arguments for each
//! token. `model.rs` has the ops of a token, and `ours.rs` launches them.

mod blas;
mod model;
mod ours;

use std::time::Instant;

use blas::Blas;
use kernel_args::{Runtime, Sequence};
use model::{Cache, Model};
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
    for cache in [Cache::Fixed, Cache::Growing] {
        let backend = || Ours::new(&runtime, &stream, Some(Blas::new(&stream)?));
        let plain = decode("launch by launch", Model::new(backend()?, cache)?, Model::step)?;

        let (model, mut sequence) =
            (Model::new(backend()?, cache)?, Sequence::new(&runtime, &stream));
        let graphs = decode("in a sequence", model, |model| sequence.scope(|_| model.step()))?;

        println!("{:?}", sequence.stats());
        assert_eq!(graphs, plain, "the tokens differ");
    }
    Ok(())
}
