//! Solves a tridiagonal system by conjugate gradients: launch by launch, and as a `Sequence`.
//! The same function issues the launches both ways. See `kernels/solver.cu`.

use std::sync::Arc;
use std::time::Instant;

use kernel_args::cudarc::driver::CudaStream;
use kernel_args::{
    DeviceBuffer, In, InOut, Kernel, KernelArgs, Launch, Out, Result, Runtime, Sequence,
};

const N: usize = 2048;
const DIAGONAL: f64 = 2.001;
const ITERATIONS_PER_RUN: usize = 20;
const RUNS: usize = 50;

#[derive(KernelArgs)]
struct Multiply<'a>(i32, f64, In<'a, f64>, Out<'a, f64>);
#[derive(KernelArgs)]
struct Dot<'a>(i32, In<'a, f64>, In<'a, f64>, Out<'a, f64>);
#[derive(KernelArgs)]
struct Advance<'a>(i32, f64, In<'a, f64>, In<'a, f64>, In<'a, f64>, InOut<'a, f64>);
#[derive(KernelArgs)]
struct Redirect<'a>(i32, In<'a, f64>, In<'a, f64>, In<'a, f64>, InOut<'a, f64>);

struct Solver {
    multiply: Kernel<Multiply<'static>>,
    dot: Kernel<Dot<'static>>,
    advance: Kernel<Advance<'static>>,
    redirect: Kernel<Redirect<'static>>,
    /// The solution, the residual, the direction, and the matrix times the direction.
    vectors: [DeviceBuffer<f64>; 4],
    /// r·r, the next r·r, and p·q.
    scalars: [DeviceBuffer<f64>; 3],
}

impl Solver {
    fn new(runtime: &Runtime, stream: &Arc<CudaStream>, b: &[f64]) -> Result<Self> {
        let module = runtime.load(include_bytes!("../kernels/prebuilt/solver.fatbin"))?;
        let (zeros, upload) =
            (|len| runtime.zeros(stream, len), |values: &[f64]| runtime.upload(stream, values));
        Ok(Self {
            multiply: module.kernel::<Multiply>("multiply")?,
            dot: module.kernel::<Dot>("dot")?,
            advance: module.kernel::<Advance>("advance")?,
            redirect: module.kernel::<Redirect>("redirect")?,
            vectors: [zeros(N)?, upload(b)?, upload(b)?, zeros(N)?],
            scalars: [upload(&[b.iter().map(|b| b * b).sum()])?, zeros(1)?, zeros(1)?],
        })
    }

    fn iterate(&mut self, on: &Arc<CudaStream>) -> Result<()> {
        let (n, all, one_block) = (N as i32, Launch::linear(N), Launch::new([1], [256]));
        for _ in 0..ITERATIONS_PER_RUN {
            let ([x, r, p, q], [rr, next, pq]) = (&mut self.vectors, &mut self.scalars);
            // SAFETY: the vectors have `n` elements and the scalars one, as the kernels expect.
            unsafe {
                self.multiply.launch(on, all, Multiply(n, DIAGONAL, (&*p).into(), q.into()))?;
                self.dot.launch(on, one_block, Dot(n, (&*p).into(), (&*q).into(), pq.into()))?;
                for (sign, along, y) in [(1.0, &*p, x), (-1.0, &*q, &mut *r)] {
                    self.advance.launch(
                        on,
                        all,
                        Advance(n, sign, (&*rr).into(), (&*pq).into(), along.into(), y.into()),
                    )?;
                }
                self.dot.launch(on, one_block, Dot(n, (&*r).into(), (&*r).into(), next.into()))?;
                self.redirect.launch(
                    on,
                    all,
                    Redirect(n, (&*next).into(), (&*rr).into(), (&*r).into(), p.into()),
                )?;
            }
            std::mem::swap(rr, next);
        }
        Ok(())
    }
}

/// Gaussian elimination, which needs no iteration.
fn solve_on_cpu(b: &[f64]) -> Vec<f64> {
    let (mut pivots, mut x) = (vec![DIAGONAL; N], b.to_vec());
    for i in 1..N {
        pivots[i] -= 1.0 / pivots[i - 1];
        x[i] += x[i - 1] / pivots[i - 1];
    }
    for i in (0..N).rev() {
        x[i] = (x[i] + x.get(i + 1).unwrap_or(&0.0)) / pivots[i];
    }
    x
}

fn main() -> Result<()> {
    let runtime = Runtime::new(0)?;
    let stream = runtime.context().new_stream()?;
    let b: Vec<f64> = (0..N).map(|i| (i as f64).sqrt().sin()).collect();
    let exact = solve_on_cpu(&b);
    let (mut one_by_one, mut replayed) =
        (Solver::new(&runtime, &stream, &b)?, Solver::new(&runtime, &stream, &b)?);
    let mut sequence = Sequence::new(&runtime, &stream);

    let time = |name: &str, run: &mut dyn FnMut() -> Result<()>| -> Result<()> {
        let start = Instant::now();
        (0..RUNS).try_for_each(|_| run())?;
        stream.synchronize()?;
        println!("{name}: {} iterations in {:.1?}", RUNS * ITERATIONS_PER_RUN, start.elapsed());
        Ok(())
    };
    time("launch by launch", &mut || one_by_one.iterate(&stream))?;
    time("as a sequence", &mut || sequence.scope(|_| replayed.iterate(&stream)))?;

    let x = replayed.vectors[0].to_vec(&stream)?;
    assert!(x == one_by_one.vectors[0].to_vec(&stream)?, "the two ways differ");
    assert!(
        x.iter().zip(&exact).all(|(x, exact)| (x - exact).abs() < 1e-6),
        "the solution is wrong"
    );
    println!("Both ways agree bit for bit, and with the CPU to 1e-6.");
    Ok(())
}
