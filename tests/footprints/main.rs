//! Launches that are checked against their kernels' PTX, with no driver.

mod cases;
mod contracts;
mod limits;
mod random;
mod written;

use kernel_args::{ErrorKind, Image, Result};

const PTX: &[u8] = support::prebuilt!("footprints.ptx");

fn image() -> Image {
    Image::parse(PTX).unwrap()
}

#[track_caller]
fn assert_refused(outcome: Result<()>, kind: ErrorKind, ending: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == kind && error.to_string().ends_with(ending), "{error:?}");
}
