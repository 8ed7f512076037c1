//! The `kernel-args` command.

fn main() {}
