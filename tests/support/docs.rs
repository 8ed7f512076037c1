//! Compiles every example in the README and the guide.

macro_rules! pages {
    ($($name:ident: $path:literal),* $(,)?) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    architecture: "kernel-args/guide/architecture.md",
    build_reference: "kernel-args/guide/build-reference.md",
    building: "kernel-args/guide/building.md",
    checks: "kernel-args/guide/checks.md",
    command: "kernel-args/guide/command.md",
    comparison: "kernel-args/guide/comparison.md",
    contracts: "kernel-args/guide/contracts.md",
    debugging: "kernel-args/guide/debugging.md",
    derive: "kernel-args/guide/derive.md",
    footprints: "kernel-args/guide/footprints.md",
    frameworks: "kernel-args/guide/frameworks.md",
    guard: "kernel-args/guide/guard.md",
    host_code: "kernel-args/guide/host-code.md",
    launching: "kernel-args/guide/launching.md",
    layout: "kernel-args/guide/layout.md",
    memory: "kernel-args/guide/memory.md",
    performance: "kernel-args/guide/performance.md",
    porting: "kernel-args/guide/porting.md",
    sequences: "kernel-args/guide/sequences.md",
}
