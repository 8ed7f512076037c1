//! One small ML program twice: on cudarc's `launch_builder`, and ported as kernel-args/guide/porting.md tells.
//!
//! It scales a transposed view of a matrix, multiplies it by a vector with cuBLAS, and scales part
//! of the result in place. Threads share the kernel handles, and each has its own stream.

use std::sync::Arc;
use std::thread;

use cudarc::cublas::{CudaBlas, Gemv, GemvConfig, sys::cublasOperation_t};
use cudarc::driver::{
    CudaFunction, CudaSlice, CudaStream, DevicePtrMut, DeviceRepr, LaunchConfig, PushKernelArg,
    ValidAsZeroBits,
};
use cudarc::nvrtc::Ptx;
use kernel_args::{Element, ErrorKind, Image, In, InOut, Kernel, KernelArgs, Launch, Out, Runtime};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Built from `kernels/port.cu`.
const PTX: &str = include_str!("../kernels/prebuilt/port.ptx");

const ROWS: usize = 300;
const COLUMNS: usize = 70;
/// Where the row-major matrix starts in its storage.
const START: usize = 5;
/// The extents and strides of its transpose, which is the column-major form that cuBLAS takes.
const TRANSPOSE: [usize; 4] = [COLUMNS, ROWS, 1, COLUMNS];
/// How many elements of the product the last step leaves alone.
const KEPT: usize = 3;

trait Float: Element + DeviceRepr + ValidAsZeroBits + From<f32> + Into<f64> {
    const AFFINE: &str;
}

impl Float for f32 {
    const AFFINE: &str = "affine_f32";
}

impl Float for f64 {
    const AFFINE: &str = "affine_f64";
}

/// What one thread works with. Both forms take cudarc's stream and slices.
struct Job<T> {
    stream: Arc<CudaStream>,
    blas: CudaBlas,
    storage: CudaSlice<T>,
    vector: CudaSlice<T>,
}

fn product<T: Float>() -> GemvConfig<T> {
    let (trans, m, n) = (cublasOperation_t::CUBLAS_OP_N, ROWS as i32, COLUMNS as i32);
    GemvConfig { trans, m, n, alpha: 1.0.into(), lda: m, incx: 1, beta: 0.0.into(), incy: 1 }
}

/// The program on `launch_builder`.
struct Before {
    affine: CudaFunction,
}

impl Before {
    fn forward<T: Float>(&self, job: &Job<T>) -> Result<Vec<T>>
    where
        CudaBlas: Gemv<T>,
    {
        let Job { stream, blas, storage, vector } = job;

        let (n, rank, mul, add) = (ROWS * COLUMNS, 2usize, T::from(2.0), T::from(1.0));
        let (info, x) = (stream.clone_htod(&TRANSPOSE)?, storage.slice(START..));
        let mut matrix = stream.alloc_zeros::<T>(n)?;
        let mut builder = stream.launch_builder(&self.affine);
        builder.arg(&n).arg(&rank).arg(&info).arg(&x).arg(&mut matrix).arg(&mul).arg(&add);
        // SAFETY: the arguments are the kernel's, and the strides stay within `x`.
        unsafe { builder.launch(LaunchConfig::for_num_elems(n as u32)) }?;

        let mut y = stream.alloc_zeros::<T>(ROWS)?;
        // SAFETY: the buffers have the sizes that the configuration gives.
        unsafe { blas.gemv(product(), &matrix, vector, &mut y) }?;

        let (n, rank, null, mul, add) = (ROWS - KEPT, 0usize, 0u64, T::from(0.5), T::from(-3.0));
        {
            // The builder cannot borrow one view twice, so it gets the bare address.
            let mut tail = y.slice_mut(KEPT..);
            let (tail, _records_the_use) = tail.device_ptr_mut(stream);
            let mut builder = stream.launch_builder(&self.affine);
            builder.arg(&n).arg(&rank).arg(&null).arg(&tail).arg(&tail).arg(&mul).arg(&add);
            // SAFETY: the arguments are the kernel's, and `tail` has `n` elements.
            unsafe { builder.launch(LaunchConfig::for_num_elems(n as u32)) }?;
        }
        Ok(stream.clone_dtoh(&y)?)
    }
}

#[derive(KernelArgs)]
struct Affine<'a, T> {
    n: usize,
    rank: usize,
    info: Option<In<'a, usize>>,
    x: In<'a, T>,
    out: Out<'a, T>,
    mul: T,
    add: T,
}

/// The program after the port.
struct After<T: Float> {
    runtime: Runtime,
    affine: Kernel<Affine<'static, T>>,
}

impl<T: Float> After<T> {
    fn forward(&self, job: &Job<T>) -> Result<Vec<T>>
    where
        CudaBlas: Gemv<T>,
    {
        let Job { stream, blas, storage, vector } = job;

        let mut matrix = self.runtime.zeros(stream, ROWS * COLUMNS)?;
        let args = Affine {
            n: matrix.len(),
            rank: 2,
            info: Some((&TRANSPOSE).into()),
            x: storage.slice(START..).into(),
            out: (&mut matrix).into(),
            mul: T::from(2.0),
            add: T::from(1.0),
        };
        // SAFETY: the strides stay within `x`, and the kernel writes the `n` elements of `out`.
        unsafe { self.affine.launch(stream, Launch::linear(args.n), args) }?;

        let mut y = self.runtime.zeros(stream, ROWS)?;
        // SAFETY: the buffers have the sizes that the configuration gives.
        unsafe { blas.gemv(product(), &matrix, vector, &mut y) }?;

        let (x, out) = InOut::from(y.slice_mut(KEPT..)?).alias()?;
        let (n, mul, add) = (ROWS - KEPT, T::from(0.5), T::from(-3.0));
        let args = Affine { n, rank: 0, info: None, x: x.into(), out: out.into(), mul, add };
        // SAFETY: each thread reads and writes one of the view's `n` elements.
        unsafe { self.affine.launch(stream, Launch::linear(n), args) }?;
        Ok(y.to_vec(stream)?)
    }
}

fn on_the_cpu(storage: &[f32], vector: &[f32]) -> Vec<f64> {
    let dot = |row: &[f32]| row.iter().zip(vector).map(|(a, v)| (a * 2.0 + 1.0) * v).sum::<f32>();
    let mut y: Vec<f64> = storage[START..].chunks(COLUMNS).map(|row| dot(row).into()).collect();
    y[KEPT..].iter_mut().for_each(|y| *y = *y * 0.5 - 3.0);
    y
}

fn verify<T: Float>(runtime: &Runtime) -> Result<()>
where
    CudaBlas: Gemv<T>,
{
    let context = runtime.context();
    let affine = context.load_module(Ptx::from_src(PTX))?.load_function(T::AFFINE)?;
    let before = Before { affine };
    let affine = runtime.load(PTX.as_bytes())?.kernel::<Affine<T>>(T::AFFINE)?;
    let after = After { runtime: runtime.clone(), affine };

    let work = |seed: usize| -> Result<()> {
        // Small integers, so that every sum is exact in any order.
        let values = |len, period| (0..len).map(|i| ((i + seed) % period) as f32).collect();
        let [storage, vector]: [Vec<f32>; 2] =
            [values(START + ROWS * COLUMNS, 13), values(COLUMNS, 11)];
        let expected = on_the_cpu(&storage, &vector);

        let stream = context.new_stream()?;
        let [storage, vector] =
            [storage, vector].map(|v| Vec::from_iter(v.into_iter().map(T::from)));
        let job = Job {
            blas: CudaBlas::new(stream.clone())?,
            storage: stream.clone_htod(&storage)?,
            vector: stream.clone_htod(&vector)?,
            stream,
        };
        for (form, y) in [("before", before.forward(&job)?), ("after", after.forward(&job)?)] {
            let y: Vec<f64> = y.into_iter().map(T::into).collect();
            assert_eq!(y, expected, "{} is wrong {form} the port", T::AFFINE);
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads = [0, 1, 2, 3].map(|seed| scope.spawn(move || work(seed)));
        threads.into_iter().try_for_each(|thread| thread.join().expect("a result is wrong"))
    })?;
    println!("{}: both forms match the CPU on 4 threads.", T::AFFINE);
    Ok(())
}

fn main() -> Result<()> {
    let image = Image::parse(PTX.as_bytes())?;
    image.check::<Affine<f32>>(f32::AFFINE)?;
    image.check::<Affine<f64>>(f64::AFFINE)?;
    println!("`Affine` matches the PTX for f32 and f64.");

    let runtime = match Runtime::new(0) {
        Err(error) if error.kind() == ErrorKind::NoDriver => {
            println!("Nothing was launched: {error}.");
            return Ok(());
        }
        runtime => runtime?,
    };
    verify::<f32>(&runtime)?;
    verify::<f64>(&runtime)
}
