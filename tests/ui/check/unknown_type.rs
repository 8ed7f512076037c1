struct Config {
    _depth: u32,
}

type Weights = Vec<f32>;

#[derive(kernel_args::KernelArgs)]
struct Args {
    config: Config,
    weights: Weights,
    next: kernel_args::DeviceAddr<Config>,
}

fn main() {}
