//! Launches the kernels of `particles.cu` through generated bindings, and verifies the result.

use kernel_args::types::Float2;
use kernel_args::{Launch, Runtime};

mod particles {
    include!(concat!(env!("OUT_DIR"), "/particles.rs"));
}
use particles::{Advance, Floor, HeightsDouble, Kernels, Particle, Step};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let runtime = Runtime::new(0)?;
    let stream = runtime.context().new_stream()?;
    let kernels = Kernels::load(&runtime)?;

    let n = 1000;
    let velocity = Float2::new(1.0, -8.0);
    let start = |i| Particle { position: Float2::new(0.0, i as f32), velocity };
    let mut particles: Vec<_> = (0..n).map(start).collect();
    let drag = vec![0.5f32; n];

    // Each particle falls by 16, and then by 8.
    let step = Step { seconds: 2.0, floor: Floor::Solid };
    for drag in [None, Some((&drag).into())] {
        let args = Advance { particles: (&mut particles).into(), drag, n, step };
        // SAFETY: The kernel touches the first `n` items of each buffer.
        unsafe { kernels.advance.launch(&stream, Launch::linear(n), args) }?;
    }

    let mut heights = vec![f64::NAN; n];
    let args = HeightsDouble { out: (&mut heights).into(), particles: (&particles).into(), n };
    // SAFETY: The kernel touches the first `n` items of each buffer.
    unsafe { kernels.heights_double.launch(&stream, Launch::linear(n), args) }?;

    for (i, (height, particle)) in heights.iter().zip(&particles).enumerate() {
        assert_eq!(*height, i.saturating_sub(24) as f64, "the height of particle {i}");
        assert_eq!(particle.position.x, 3.0, "the distance of particle {i}");
    }
    println!("all {n} particles are where they should be");
    Ok(())
}
