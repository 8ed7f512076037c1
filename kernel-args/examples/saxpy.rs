//! Launches `y = a * x + y` on host vectors. Without a GPU, checks the struct against the cubins.

use kernel_args::{ErrorKind, Image, In, InOut, KernelArgs, Runtime};

/// Cubins for sm_75 to sm_120, and PTX, built from `kernels/saxpy.cu`.
const IMAGE: &[u8] = include_bytes!("../../kernels/prebuilt/saxpy.fatbin");

// extern "C" __global__ void saxpy(int n, float a, const float *x, float *y)
#[derive(KernelArgs)]
#[kernel_args(threads = n)]
struct Saxpy<'a> {
    n: i32,
    a: f32,
    #[kernel_args(len = n)]
    x: In<'a, f32>,
    #[kernel_args(len = n)]
    y: InOut<'a, f32>,
}

fn main() -> kernel_args::Result<()> {
    println!("`Saxpy` packs to {} bytes:", Saxpy::LAYOUT.size());
    for param in Saxpy::LAYOUT.params() {
        println!("  {}: {} bytes at {}", param.name(), param.size(), param.offset());
    }
    let image = Image::parse(IMAGE)?;
    image.check::<Saxpy>("saxpy")?;
    let archs: Vec<_> =
        image.find("saxpy")?.iter().map(|kernel| kernel.arch().to_string()).collect();
    println!("That matches the kernel's own parameter records for {}.", archs.join(", "));

    let runtime = match Runtime::new(0) {
        Err(error) if error.kind() == ErrorKind::NoDriver => {
            println!("Nothing was launched: {error}.");
            return Ok(());
        }
        runtime => runtime?,
    };
    let stream = runtime.context().new_stream()?;
    let saxpy = runtime.load(IMAGE)?.kernel::<Saxpy>("saxpy")?;
    // SAFETY: the kernel touches the first `n` elements of `x` and `y`, and writes only `y`.
    let saxpy = unsafe { saxpy.trust() };

    let n = 100_000;
    let x: Vec<f32> = (0..n).map(|i| i as f32).collect();
    let mut y = vec![1.0; x.len()];
    let args = Saxpy { n, a: 2.0, x: (&x).into(), y: (&mut y).into() };
    saxpy.launch(&stream, args)?;

    assert!(x.iter().zip(&y).all(|(x, y)| *y == 2.0 * x + 1.0), "the result is wrong");
    println!("Launched on {}, and verified {n} results.", runtime.context().name()?);
    Ok(())
}
