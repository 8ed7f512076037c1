//! Scripts that call the command as release 0.1.0 documented it keep working. `tests/released` in
//! the repository's root holds what that release printed.

#[path = "../../tests/released/items.rs"]
mod items;

use std::fs;
use std::path::Path;
use std::process::Command;

const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/released/0.1.0");

fn run(arguments: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kernel-args"));
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).current_dir(RELEASED);
    let output = command.args(arguments.split_whitespace()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn released(file: &str) -> String {
    fs::read_to_string(Path::new(RELEASED).join(file)).unwrap()
}

#[test]
fn tsv_rows_are_those_of_the_release() {
    assert_eq!(run("inspect --tsv kernels.fatbin upgrade.ptx"), released("inspect.tsv"));
}

#[test]
fn bindings_of_an_image_keep_every_item_and_field() {
    items::assert_kept(&released("image.rs"), &run("bind kernels.fatbin"));
}

mod nvcc {
    use super::*;

    #[test]
    #[ignore = "needs nvcc"]
    fn bindings_of_a_source_keep_every_item_and_field_under_each_option() {
        let regenerated = run("bind kernels.cu --arch sm_80,sm_90 -I . -D UNUSED=1 --kernel * \
            --rename scale<double>=scale_f64 --nullable marked.bias --output marked.out \
            --address marked.alias --map-type Vec3=crate::Vec3 -- -std=c++17");
        items::assert_kept(&released("source.rs"), &regenerated);
    }
}
