//! Compiles every example in the README and the docs.

macro_rules! pages {
    ($($name:ident: $path:literal),* $(,)?) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    building: "docs/building.md",
    checks: "docs/checks.md",
    contracts: "docs/contracts.md",
    derive: "docs/derive.md",
    guard: "docs/guard.md",
    host_code: "docs/host-code.md",
    launching: "docs/launching.md",
    layout: "docs/layout.md",
    memory: "docs/memory.md",
    porting: "docs/porting.md",
    sequences: "docs/sequences.md",
}
