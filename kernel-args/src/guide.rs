//! The manual. Where to start depends on what you have:
//!
//! | you have | read |
//! |---|---|
//! | a `.cu` file | [`building`], then [`launching`] and [`memory`] |
//! | a cubin, a fatbin or PTX | [`derive`](mod@derive) and [`checks`], then [`launching`] |
//! | a program that launches with cudarc | [`porting`] |
//! | a loop of short kernels that is too slow | [`sequences`] |
//! | a tensor framework on cudarc | [`frameworks`] |
//! | a kernel that may go out of bounds | [`footprints`], [`guard`] and [`contracts`] |
//! | an error, a fault or a NaN | [`debugging`] |
//! | a change to make to this crate | [`architecture`] |
//!
//! Paths such as `examples/decode` are those of the project's repository.

// `build.rs` makes these copies of the pages in `guide/`.
macro_rules! pages {
    ($($module:ident: $file:literal,)*) => {$(
        #[doc = include_str!(concat!(env!("OUT_DIR"), "/", $file))]
        pub mod $module {}
    )*};
}

pages! {
    architecture: "architecture.md",
    build_reference: "build-reference.md",
    building: "building.md",
    checks: "checks.md",
    command: "command.md",
    comparison: "comparison.md",
    contracts: "contracts.md",
    debugging: "debugging.md",
    derive: "derive.md",
    footprints: "footprints.md",
    frameworks: "frameworks.md",
    guard: "guard.md",
    host_code: "host-code.md",
    launching: "launching.md",
    layout: "layout.md",
    memory: "memory.md",
    performance: "performance.md",
    porting: "porting.md",
    sequences: "sequences.md",
}
