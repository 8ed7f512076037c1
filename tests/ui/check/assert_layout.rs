use kernel_args::{DeviceAddr, KernelArgs, assert_layout};

#[derive(KernelArgs)]
struct Pair {
    a: DeviceAddr<i32>,
    b: i16,
}

assert_layout!(Pair, size = 16);
assert_layout!(Pair, size = 10, align = 4);
assert_layout!(Pair, size = 10, offsets = { a: 0, b: 12 });
assert_layout!(Pair, size = 10, offsets = { c: 0 });

fn main() {}
