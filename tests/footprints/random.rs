//! Random kernels, against a model that runs every trip of every loop.

use support::random_kernels::{RandomKernel, seeds};

#[test]
fn each_refused_launch_makes_the_access_that_it_is_refused_for() {
    let mut refused = 0;
    for seed in seeds(120) {
        let (kernel, mut random) = RandomKernel::new(seed);
        for claim in kernel.claims(&mut random) {
            for data in [0, 1, random.u32(..)] {
                assert!(kernel.makes(&claim, data), "{claim:?} with {data}:\n{}", kernel.text());
            }
            refused += 1;
        }
    }
    assert!(refused > 120, "only {refused} launches were refused");
}
