//! Runs `filter.cu` through generated bindings, and verifies the result. It has what real code
//! has: a `__constant__` filter, a template, a linked function, `void*` members, a list of
//! pointers and a texture.

use kernel_args::{In, InOut, Launch, PointerList, Runtime, Sampling, Texture};

mod filter {
    include!(concat!(env!("OUT_DIR"), "/filter.rs"));
}
use filter::{BlendFloat, Kernels, Params};

const WIDTH: usize = 64;
const HEIGHT: usize = 8;
const TAPS: [f32; 3] = [0.25, 0.5, 1.0];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let runtime = Runtime::new(0)?;
    let stream = runtime.context().new_stream()?;
    let (kernels, globals) = Kernels::load_with_globals(&runtime)?;
    globals.taps()?.set(&stream, &TAPS)?;

    let pixels: Vec<f32> = (0..WIDTH * HEIGHT).map(|i| (i * 7 % 100) as f32).collect();
    let image = runtime.upload(&stream, &pixels)?;
    let layer = |value| runtime.upload(&stream, &[value; WIDTH * HEIGHT]);
    let buffers = [layer(10.0f32)?, layer(200.0)?];
    let layers: PointerList<In<f32>> = buffers.iter().map(In::from).collect();
    let mut out = vec![f32::NAN; pixels.len()];

    let args = BlendFloat {
        image: Texture::pitched(&image, [WIDTH, HEIGHT], WIDTH, Sampling::new())?,
        layers: (&layers).into(),
        params: Params {
            out: Some(InOut::untyped(&mut out)),
            width: WIDTH as i32,
            layer_count: layers.len() as i32,
            ..Params::default()
        },
    };
    // SAFETY: There is a thread for each pixel, and every buffer has a float for each.
    unsafe { kernels.blend_float.launch(&stream, Launch::new([HEIGHT], [WIDTH]), args) }?;

    for (i, value) in out.iter().enumerate() {
        let (row, x) = (&pixels[i - i % WIDTH..][..WIDTH], i % WIDTH);
        // The texture clamps a coordinate that is outside the row.
        let near = [x.saturating_sub(1), x, (x + 1).min(WIDTH - 1)];
        let filtered: f32 = near.iter().zip(TAPS).map(|(&x, tap)| tap * row[x]).sum();
        assert_eq!(*value, 2.0 * (filtered + 210.0) + 1.0, "pixel {i}");
    }
    println!("all {} pixels are right", out.len());
    Ok(())
}
