//! `kernel-args inspect`, run as a user runs it.

use std::path::Path;
use std::process::{Command, Output};

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests");

fn inspect(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kernel-args"));
    command.current_dir(Path::new(TESTS).join("image/fixtures")).arg("inspect").args(arguments);
    command
}

fn stdout(arguments: &[&str]) -> String {
    let Output { status, stdout, stderr } = inspect(arguments).output().unwrap();
    assert!(status.success() && stderr.is_empty(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

#[test]
fn a_kernel_is_shown_with_its_name_size_and_padding() {
    let expected = "\
dependent<short const, 3, true>(Traits<short const>::Index, Traits<short const>::Scalar*, short const*)
  symbol _Z9dependentIKsLi3ELb1EEvN6TraitsIT_E5IndexEPNS3_6ScalarEPS2_
  sm_90: 24 bytes
      #  offset   size
      0       0      4
              4      4  (padding)
      1       8      8  pointer  (not used)
      2      16      8  const int16_t*  (not used)
  compute_90: 24 bytes
";
    let shown = stdout(&["typed.fatbin", "--name", "dependent<short const,3"]);
    assert!(shown.starts_with(expected), "{shown}");
}

#[test]
fn architectures_that_agree_share_a_table() {
    let expected = "none\n  sm_80, sm_90a, sm_100, compute_80: 0 bytes\n  sm_90a, sm_100: no footprint \
                    check, since the image lacks the PTX that it was compiled from\n";
    assert_eq!(stdout(&["cuda13-zstd.fatbin", "-n", "none"]), expected);
}

#[test]
fn tsv_has_a_row_per_kernel_sorted_by_symbol() {
    let expected = "kernel\tarch\ttotal\tparams
fill\tsm_90\t12\t0:8,8:4
holds_map\tsm_90\t240\t48:192
none\tsm_90\t0\t-
pair\tsm_90\t26\t0:8,8:2,16:8,24:2
tma\tsm_90\t180\t0:4,48:128,176:4
wide\tsm_90\t49\t0:1,16:32,48:1
";
    assert_eq!(stdout(&["--tsv", "cuda12.cubin"]), expected);
}

#[test]
fn variables_follow_the_kernels_and_get_rows_only_when_asked_for() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("v.ptx");
    let ptx = ".version 8.0 .target sm_80 .address_size 64 .const .b8 _ZN6filter4tapsE[12]; \
               .global .b8 _ZN6thrust3seqE[1]; .entry k() {}";
    std::fs::write(&file, ptx).unwrap();
    let file = file.to_str().unwrap();
    let taps = "__constant__ filter::taps\n  symbol _ZN6filter4tapsE\n  compute_80: 12 bytes\n";
    assert_eq!(stdout(&[file]), format!("k\n  compute_80: 0 bytes\n\n{taps}"));
    assert_eq!(stdout(&[file, "--name", "taps"]), taps);
    assert_eq!(stdout(&[file, "--tsv"]), "kernel\tarch\ttotal\tparams\nk\tcompute_80\t0\t-\n");
    let rows = "variable\tarch\tspace\tsize
_ZN6filter4tapsE\tcompute_80\t__constant__\t12
_ZN6thrust3seqE\tcompute_80\t__device__\t1
";
    assert_eq!(stdout(&[file, "--tsv", "--variables"]), rows);
}

#[test]
fn a_kernel_that_cannot_be_checked_says_why() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("k.ptx");
    let ptx = ".version 8.0 .target sm_80 .address_size 64 .entry k() { brx.idx 0, targets; }";
    std::fs::write(&file, ptx).unwrap();
    let expected = "  compute_80: no footprint check, since it has an indirect branch\n";
    assert!(stdout(&[file.to_str().unwrap()]).ends_with(expected));
}

#[test]
fn an_unread_entry_is_a_warning() {
    let output = inspect(&["lto.fatbin"]).output().unwrap();
    let warning = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && warning.starts_with("warning:") && warning.contains("LTO"));
}

#[test]
fn bad_input_fails_with_one_line() {
    let cases: [(&[&str], _); 4] = [
        (&["plain.cu"], "\"plain.cu\": not a cubin"),
        (&["no\nfile"], "\"no\\nfile\": "),
        (&["cuda12.cubin", "."], "\".\": "),
        (
            &["cuda12.cubin", "--name", "absent"],
            "no kernel has \"absent\" in its name (6 searched)",
        ),
    ];
    for (arguments, expected) in cases {
        let output = inspect(arguments).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
        assert!(error.lines().count() == 1 && error.contains(expected), "{error}");
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = inspect(&["typed.fatbin"]).stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

mod nvcc {
    use super::*;

    #[test]
    #[ignore = "needs nvcc"]
    fn each_pointer_is_shown_as_read_or_written_also_in_a_debug_build() {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/effects.cu");
        let text = std::fs::read_to_string(source).unwrap();
        let expected: Vec<_> = text.lines().filter_map(|it| it.strip_prefix("// => ")).collect();
        let dir = tempfile::tempdir().unwrap();
        let ptx = dir.path().join("effects.ptx");
        for flag in ["-O3", "-G"] {
            let mut nvcc = Command::new(std::env::var_os("NVCC").expect("NVCC is not set"));
            nvcc.args(["-ptx", "-arch=sm_80", flag, source, "-o"]).arg(&ptx);
            assert!(nvcc.status().unwrap().success());
            let shown = stdout(&[ptx.to_str().unwrap()]);
            let kernels = shown.split("\n\n").take(expected.len()).map(|kernel| {
                let notes = kernel.lines().filter_map(|line| match line.find("  (") {
                    Some(at) => Some(line[at..].trim()).filter(|&it| it != "(padding)"),
                    None => line.strip_prefix("  compute_80: ").filter(|it| !it.ends_with("bytes")),
                });
                notes.collect::<Vec<_>>().join(" ")
            });
            assert_eq!(kernels.collect::<Vec<_>>(), expected, "{flag}");
        }
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn tsv_of_the_corpus_is_what_cuobjdump_gave() {
        let dir = tempfile::tempdir().unwrap();
        let fatbin = dir.path().join("layouts.fatbin");
        let mut nvcc = Command::new(std::env::var_os("NVCC").expect("NVCC is not set"));
        nvcc.args([80, 90, 100, 120].map(|sm| format!("-gencode=arch=compute_{sm},code=sm_{sm}")));
        nvcc.arg("-fatbin").arg(format!("{TESTS}/corpus/layouts.cu")).arg("-o").arg(&fatbin);
        assert!(nvcc.status().unwrap().success());
        let expected = std::fs::read_to_string(format!("{TESTS}/corpus/layouts.tsv")).unwrap();
        assert_eq!(stdout(&["--tsv", fatbin.to_str().unwrap()]), expected);
    }
}
