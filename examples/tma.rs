//! Copies a matrix tile by tile with Hopper's tensor memory accelerator. See `kernels/tma.cu`.

use kernel_args::tiled::{Swizzle, Tiled};
use kernel_args::{InOut, KernelArgs, Launch, Runtime, TensorMap};

#[derive(KernelArgs)]
struct CopyTiles<'a> {
    from: TensorMap<'a>,
    to: TensorMap<'a>,
    first: Option<InOut<'a, f32>>,
}

fn main() -> kernel_args::Result<()> {
    let runtime = Runtime::new(0)?;
    let stream = runtime.context().new_stream()?;
    let module = runtime.load(include_bytes!("../kernels/prebuilt/tma.fatbin"))?;
    // The maps' offsets differ between architectures. Binding takes them from the kernel.
    let copy_tiles = module.kernel::<CopyTiles>("copy_tiles")?;

    let (columns, rows) = (1024, 512);
    let mut matrix: Vec<f32> = (1..=columns * rows).map(|i| i as f32).collect();
    let from = runtime.upload(&stream, &matrix)?;
    let mut to = runtime.zeros(&stream, matrix.len())?;

    let tiles = Tiled::new([columns, rows], [32, 8]).swizzle(Swizzle::Bytes128);
    // The kernel takes its output twice: inside a map, and as a pointer.
    let (inside, first) = InOut::from(&mut to).alias()?;
    let args = CopyTiles {
        from: TensorMap::tiled(&from, &tiles)?,
        to: TensorMap::tiled_mut(inside, &tiles)?,
        first: Some(first),
    };
    // SAFETY: each block copies one tile of the size that the maps have, and `first` has an
    // element.
    unsafe { copy_tiles.launch(&stream, Launch::new([columns / 32, rows / 8], [1]), args) }?;

    matrix[0] = -matrix[0];
    assert!(to.to_vec(&stream)? == matrix, "the result is wrong");
    println!("Copied and verified a {rows} x {columns} matrix in tiles of 8 x 32.");
    Ok(())
}
