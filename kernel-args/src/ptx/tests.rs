use super::access::Access;
use super::*;

/// A kernel whose parameters `a`, `b` and `c` are in `%a`, `%b` and `%c`, after `outside`.
fn kernel(outside: &str, body: &str) -> Kernel {
    let text = format!(
        ".version 8.0 .target sm_80 .address_size 64 {outside}
        .entry k(.param .u64 a, .param .u64 b, .param .u64 c) {{
            .reg .b64 %a, %b, %c, %d<9>; .reg .b32 %r<9>; .reg .pred %p<3>;
            ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; ld.param.u64 %c, [c];
            {body}
        }}"
    );
    Kernel::new(Text::new(text.as_bytes()), "k".into())
}

/// For each parameter: `*` if it is an address, `r` and `w`, and the same in capitals for what it
/// lists. Then `?` if the kernel follows anything, or `v` if it touches variables.
fn effects(outside: &str, body: &str) -> String {
    let kernel = kernel(outside, body);
    let effects = kernel.effects().unwrap();
    let flag = |is_set, flag| if is_set { flag } else { "" };
    let words = [0, 1, 2].map(|param| {
        let effects::Word { is_address, access, listed } = effects.word(param, 0);
        let flags = [(is_address, "*"), (access.read, "r"), (access.written, "w")];
        let flags = flags.into_iter().chain([(listed.read, "R"), (listed.written, "W")]);
        flags.map(|(is_set, it)| flag(is_set, it)).collect::<String>()
    });
    let rest = flag(effects.variables.any(), " v");
    words.join(",") + if effects.follows == Follows::Anything { " ?" } else { rest }
}

#[test]
fn each_kind_of_access_reads_or_writes_its_address() {
    for (body, expected) in [
        ("ld.global.nc.L2::128B.u32 %r1, [%a+-4]; st.u32 [%b], %r1;", "*r,*w,"),
        ("atom.global.add.u32 %r1, [%a], 1; red.add.u32 [%c], 1;", "*rw,,*rw"),
        ("cp.async.cg.shared::cta.global [%r1], [%b], 16;", ",*r,"),
        ("cp.async.bulk.global.shared::cta.bulk_group [%b], [%r1], 64;", ",*w,"),
        ("wmma.load.a.sync.row.m16n16k16.f16 {%r1, %r2}, [%a], 16;", "*r,,"),
        ("wmma.store.d.sync.row.m16n16k16.global.f32 [%a], {%r1, %r2}, 16;", "*w,,"),
        ("cvta.shared.u64 %d1, %d2; ldmatrix.sync.m8n8.x1.b16 {%r1}, [%d1];", ",,"),
        ("tex.2d.v4.f32.f32 {%r1, %r2, %r3, %r4}, [%c, {%r5, %r6}];", ",,*r"),
        ("of_the_future.b32 %r1, [%b];", ",*rw,"),
    ] {
        assert_eq!(effects("", body), expected, "{body}");
    }
}

#[test]
fn a_loaded_index_is_not_followed_and_a_loaded_address_is() {
    let load = "ld.u64 %d1, [%a];";
    for (rest, expected) in [
        ("shl.b64 %d2, %d1, 2; add.u64 %d3, %b, %d2; st.u32 [%d3], 0;", "*r,*w,"),
        ("cvta.to.global.u64 %d2, %b; add.u64 %d3, %d2, %d1; st.u8 [%d3], 0;", "*r,*w,"),
        ("cvta.to.global.u64 %d2, %d1; add.u64 %d3, %d2, %b; st.u8 [%d3], 0;", "*rW,w,"),
        ("selp.b64 %d2, 0, %b, %p1; mad.lo.u64 %d3, %d1, 4, %d2; st.u32 [%d3], 0;", "*r,*w,"),
        // Either may be the base.
        ("add.u64 %d3, %d1, %b; st.u8 [%d3], 0;", "*rW,*w,"),
        ("ld.u64 %d2, [%d1]; st.u8 [%d2], 0;", "*rR,, ?"),
        ("st.u64 [%a], %b; ld.u8 %r1, [%d1];", "*rwR,*rw, ?"),
        ("ld.shared.u64 %d2, [%r1]; st.u8 [%d2], 0;", "*r,, ?"),
        ("ld.v2.u32 {%r1, %r2}, [%b]; mov.b64 %d2, {%r1, %r2}; st.u8 [%d2], 0;", "*r,*r, ?"),
    ] {
        assert_eq!(effects("", &format!("{load} {rest}")), expected, "{rest}");
    }
}

#[test]
fn a_pointer_is_written_however_it_gets_to_the_store() {
    for body in [
        "selp.b64 %d1, %a, 0, %p1; st.u8 [%d1], 0;",
        "again: st.u8 [%d1], 0; mov.u64 %d1, %d2; mov.u64 %d2, %a; bra again;",
        "cvta.to.global.u64 %d3, %b; sub.u64 %d1, %a, %d3; add.u64 %d2, %d3, %d1; st.u8 [%d2], 0;",
        "shr.u64 %d1, %a, 4; shl.b64 %d2, %d1, 4; st.u8 [%d2], 0;",
        "mov.b64 {%r1, %r2}, %a; shfl.sync.idx.b32 %r3|%p1, %r1, 0, 31, -1;
         mov.b64 %d1, {%r3, %r4}; st.u8 [%d1], 0;",
        ".local .b64 t[4]; st.local.u64 [t+8], %a; mov.u64 %d1, t; add.u64 %d2, %d1, %c;
         ld.local.u64 %d3, [%d2]; st.u8 [%d3], 0;",
        ".local .b64 t; st.local.u64 [t], %a; cvta.local.u64 %d1, t; st.u64 [%b], %d1;",
        "st.shared.u64 [%r1], %a;",
        "{ .param .b64 p; st.param.b64 [p], %a; call elsewhere, (p); }",
    ] {
        assert!(kernel("", body).effects().unwrap().word(0, 0).access.written, "{body}");
    }
}

#[test]
fn calls_are_told_apart_and_recursion_may_do_anything() {
    let same = ".func (.param .b64 r) same(.param .b64 p) {
        .reg .b64 %a; ld.param.b64 %a, [p]; st.param.b64 [r], %a; ret; }";
    let call = |from: &str, to: &str| {
        format!(
            "{{ .param .b64 p; .param .b64 r; st.param.b64 [p], {from}; call (r), same, (p);
                ld.param.b64 {to}, [r]; }}"
        )
    };
    let body = call("%a", "%d1") + &call("%b", "%d2") + "ld.u8 %r1, [%d1]; st.u8 [%d2], %r1;";
    assert_eq!(effects(same, &body), "*r,*w,");
    assert_eq!(effects(".func f() { call f; }", "call f;"), ",, ?");
}

#[test]
fn variables_count_when_they_are_accessed() {
    let outside = ".global .u32 count; .const .b8 taps[8] = {1, 2}; .global .b8 __cudart_pi[4];";
    let variables = |body| kernel(outside, body).effects().unwrap().variables;
    assert_eq!(variables("ld.const.u32 %r1, [taps+4];"), Access::READ);
    assert_eq!(variables("mov.u64 %d1, count; st.global.u32 [%d1], 0;"), Access::WRITTEN);
    assert_eq!(variables("cvta.global.u64 %d1, count; st.u64 [%a], %d1;"), Access::BOTH);
    assert_eq!(variables("ld.global.u32 %r1, [__cudart_pi];"), Access::default());
}

#[test]
fn printf_reads_only_strings() {
    let body = ".local .b64 t; st.local.u64 [t], %a; cvta.local.u64 %d1, t; cvta.global.u64 %d2, s;
        { .param .b64 p; .param .b64 q; st.param.b64 [p], %d2; st.param.b64 [q], %d1;
          call vprintf, (p, q); }";
    assert_eq!(effects(".global .b8 s[3] = {37, 112};", body), ",,");
    assert_eq!(effects(".global .b8 s[4] = {37, 56, 115};", body), "*r,,");
}
