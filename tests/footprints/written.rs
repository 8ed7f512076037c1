//! Forms of PTX that nvcc seldom makes, in kernels that are written by hand.

use kernel_args::*;

#[derive(KernelArgs)]
struct Args(u32, Scratch<u8>);

/// A kernel that has its parameters in `%n` and `%y`.
pub fn text(outside: &str, body: &str) -> String {
    format!(
        ".version 8.0 .target sm_80 .address_size 64 {outside}
        .entry k(.param .u32 n, .param .u64 y) {{
            .reg .b64 %y, %d<9>; .reg .b32 %n, %r<9>; .reg .pred %p<3>; .shared .align 16 .b8 s[16];
            ld.param.u32 %n, [n]; ld.param.u64 %y, [y];
            {body}
        }}"
    )
}

/// What one thread would do to a buffer of 16 bytes, with `n` = 1000. Empty if it is not refused.
pub fn finding(text: &str) -> String {
    let image = Image::parse(text.as_bytes()).unwrap();
    let outcome = image.check_launch("k", Launch::new([1], [1]), Args(1000, Scratch::new(16)));
    outcome.err().map_or(String::new(), |error| {
        let message = error.to_string();
        message.split_once("would ").unwrap().1.split_once(", but").unwrap().0.into()
    })
}

#[track_caller]
fn assert_findings(cases: &[(&str, &str)]) {
    for (body, expected) in cases {
        assert_eq!(finding(&text(".func f() { call f; }", body)), *expected, "{body}");
    }
}

#[test]
fn what_is_not_known_says_nothing() {
    let store = "cvt.u64.u32 %d1, %n; add.u64 %d2, %y, %d1; st.u8 [%d2], 0;";
    assert_findings(&[(store, "write element 1000")]);
    for before in [
        "of_the_future.u32 %n, %n;",
        "add.sat.s32 %n, %n, 0;",
        "div.u32 %n, %n, 0;",
        "ld.u32 %n, [%y];",
        "vote.any.pred %p1, %p2; @%p1 mov.u32 %n, 0;",
        "vote.any.pred %p1, %p2; @%p1 ret;",
        "vote.any.pred %p1, %p2; @%p1 bra on; mov.u32 %n, 0; on:",
        "call f;",
        "trap;",
        "list: .branchtargets on; brx.idx %r1, list; on:",
    ] {
        assert_findings(&[(&format!("{before} {store}"), "")]);
    }
}

#[test]
fn names_belong_to_their_blocks() {
    assert_findings(&[
        ("{ .reg .b64 %y; mov.u64 %y, 0; } st.u8 [%y+16], 0;", "write element 16"),
        ("{ bra on; st.u8 [%y+99], 0; on: } { bra on; on: st.u8 [%y-1], 0; }", "write element -1"),
    ]);
}

#[test]
fn a_test_of_alignment_is_decided() {
    let unless_aligned = |low_bits: &str| {
        format!(
            "{low_bits} setp.ne.u32 %p1, %r1, 0; @%p1 st.u8 [%y+20], 0; @!%p1 st.u8 [%y+30], 0;"
        )
    };
    let either =
        "add.u64 %d1, %y, 4; or.b64 %d2, %y, %d1; cvt.u32.u64 %r2, %d2; and.b32 %r1, %r2, 7;";
    assert_findings(&[
        (&unless_aligned("and.b64 %d1, %y, 15; cvt.u32.u64 %r1, %d1;"), "write element 30"),
        (&unless_aligned(either), "write element 20"),
        (&unless_aligned("and.b64 %d1, %y, 1023; cvt.u32.u64 %r1, %d1;"), ""),
    ]);
}

#[test]
fn the_first_lane_of_the_last_warp_is_tried() {
    let body = "mov.u32 %r1, %tid.x; and.b32 %r2, %r1, 31; setp.eq.u32 %p1, %r2, 0;
        shr.u32 %r3, %r1, 5; mad.wide.u32 %d1, %r3, 1, %y; @%p1 st.u8 [%d1], 0;";
    let image = Image::parse(text("", body).as_bytes()).unwrap();
    let outcome = image.check_launch("k", Launch::new([1], [544]), Args(0, Scratch::new(16)));
    assert!(
        outcome.unwrap_err().to_string().contains("thread 512 of block 0 would write element 16")
    );
}

#[test]
fn an_asynchronous_copy_reads_as_much_as_it_is_told() {
    assert_findings(&[
        ("cp.async.cg.shared.global [s], [%y+16], 16;", "read elements 16 to 31"),
        ("cp.async.cg.shared.global [s], [%y+16], 16, 4;", "read elements 16 to 19"),
        ("mov.u32 %r1, 0; cp.async.cg.shared.global [s], [%y+16], 16, %r1;", ""),
        ("setp.ne.u32 %p1, %n, 0; cp.async.cg.shared.global [s], [%y+16], 16, %p1;", ""),
        ("cp.async.cg.shared.global [s+16], [%y], 16;", "write bytes 16 to 31"),
    ]);
}

#[test]
fn a_long_loop_is_followed_to_its_end_and_through_a_wrap() {
    let counting = |first: &str, step: &str, until: &str| {
        format!(
            "mov.u32 %r1, {first};
            again: cvt.s64.s32 %d1, %r1; add.u64 %d2, %y, %d1; st.u8 [%d2], 0;
            add.u32 %r1, %r1, {step}; setp.{until}; @%p1 bra again;"
        )
    };
    let by_pointer = "add.u64 %d1, %y, 5000000000;
        again: st.u8 [%y], 0; add.u64 %y, %y, 1; setp.lt.u64 %p1, %y, %d1; @%p1 bra again;";
    assert_findings(&[
        (&counting("0", "3", "lt.s32 %p1, %r1, 1000000000"), "write element 999999999"),
        (&counting("15", "-1", "ge.s32 %p1, %r1, 0"), ""),
        (&counting("0", "4", "lt.u32 %p1, %r1, 3000000000"), "write element -2147483648"),
        (by_pointer, "write element 4999999999"),
    ]);
}
