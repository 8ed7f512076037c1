//! Damaged PTX, and PTX that is made to be costly. Neither may panic or hang.

use kernel_args::*;

use crate::PTX;
use crate::written::{finding, text};

const STORE: &str = "st.u8 [%y+16], 0;";

/// Why `inspect` says that the kernel is not checked.
fn reason(text: &str) -> String {
    assert_eq!(finding(text), "");
    Image::parse(text.as_bytes()).unwrap().signatures()[0].__behaviour().1.concat()
}

#[test]
fn a_kernel_past_a_limit_is_launched_unchecked() {
    let large = format!("{STORE} {}", " ".repeat(32 << 20));
    assert!(reason(&text("", &large)).ends_with("bytes of PTX, and the limit is 33554432"));
    let long = format!("{STORE} .reg .b32 {} a;", "a,".repeat(1 << 20));
    assert!(reason(&text("", &long)).ends_with("1048576 instructions and registers"));
    let deep = format!("{STORE} {} {}", "{".repeat(99), "}".repeat(99));
    assert!(reason(&text("", &deep)).ends_with("has a form that is not known"));
    // Each of these loops holds all the later ones.
    let starts = (0..2000).map(|n| format!("again{n}: add.u32 %n, %n, 1; setp.ne.u32 %p1, %n, 0;"));
    let ends = (0..2000).rev().map(|n| format!("@%p1 bra again{n};"));
    let nested = starts.chain(ends).collect::<String>() + "@%p1 st.u8 [%y], 0;";
    assert!(reason(&text("", &nested)).ends_with("too tangled"));
}

#[test]
fn calls_that_double_at_each_level_are_inlined_only_so_far() {
    let padding = " ".repeat(200);
    let level = |n| format!(".func f{n}() {{ call f{0}; call f{0}; {padding} }}", n + 1);
    let functions = (0..30).map(level).collect::<String>() + ".func f30() {}";
    assert_eq!(finding(&text(&functions, &format!("{STORE} call f0;"))), "write element 16");
}

#[test]
fn a_loop_that_never_ends_is_given_up() {
    let endless = "again: mad.lo.u32 %n, %n, %n, 2; setp.ne.u32 %p1, %n, 1; @%p1 bra again;";
    assert_eq!(finding(&text("", &format!("{endless} setp.eq.u32 %p1, %n, 1; @%p1 {STORE}"))), "");
}

#[test]
fn damaged_kernels_are_refused_or_checked() {
    #[derive(KernelArgs)]
    struct Args(i32, Scratch<f32>, Scratch<f32>);
    let text = str::from_utf8(PTX).unwrap();
    let start = text.find(".visible .entry strided").unwrap();
    let kernel = &text[..start + text[start..].find("\n}").unwrap() + 2];
    let tokens: Vec<_> = kernel.split_inclusive([' ', '\t', '.', ',', ';', '[', ']']).collect();
    let extremes =
        ["0,", "-1;", "64;", "18446744073709551615;", "pred ", "b128 ", "u8 ", "v4.", "{"];
    let (mut random, mut findings) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..1000 {
        let mut damaged = tokens.clone();
        for _ in 0..random.usize(1..4) {
            let from = if random.bool() { &tokens[..] } else { &extremes[..] };
            damaged[random.usize(..tokens.len())] = from[random.usize(..from.len())];
        }
        let Ok(image) = Image::parse(damaged.concat().as_bytes()) else { continue };
        let args = Args(5000, Scratch::new(9), Scratch::new(9));
        let outcome = image.check_launch("strided", Launch::new([2], [32]), args);
        findings += usize::from(outcome.is_err_and(|error| error.kind() == ErrorKind::Footprint));
    }
    assert!(findings > 50, "only {findings} kernels came as far as a dry run");
}
