#[derive(kernel_args::KernelArgs)]
struct Args<'a> {
    owned: String,
    borrowed: &'a str,
    letter: char,
}

fn main() {}
