//! The compile errors. `TRYBUILD=overwrite cargo test --test ui` refreshes the snapshots.

#[test]
fn each_mistake_gives_one_error_under_cargo_check() {
    trybuild::TestCases::new().compile_fail("tests/ui/check/*.rs");
}

#[test]
fn mistakes_in_generic_code_fail_the_build() {
    let cases = trybuild::TestCases::new();
    // trybuild builds, rather than checks, only if some case has to run.
    cases.pass("tests/ui/largest_parameters.rs");
    cases.compile_fail("tests/ui/build/*.rs");
}
