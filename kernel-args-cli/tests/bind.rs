//! `kernel-args bind`, and how it finds nvcc.

use std::fs;
use std::path::Path;
use std::process::Command;

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../kernels");

fn bind(file: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kernel-args"));
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command.current_dir(KERNELS).args(["bind", file]);
    command
}

fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn error(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success() && output.stdout.is_empty());
    String::from_utf8(output.stderr).unwrap()
}

/// Another process writes the script: a file that this one has open for writing cannot be run.
#[cfg(unix)]
fn write_nvcc(folder: &Path, script: &str) {
    let write = r#"printf '%s\n' "$0" >nvcc && chmod +x nvcc"#;
    stdout(Command::new("sh").current_dir(folder).args(["-c", write, script]));
}

#[test]
fn an_image_gives_structs_and_says_what_it_does_not_know() {
    let code = stdout(bind("prebuilt/saxpy.fatbin").args(["--rename", "saxpy=axpy"]));
    for part in
        ["pub struct Axpy {", "pub arg1: f32,", "records no parameter names", "Unknown: its sign"]
    {
        assert!(code.contains(part), "no {part:?} in:\n{code}");
    }
    assert!(!code.contains("include_bytes") && !code.contains("cargo::"), "{code}");
}

#[test]
fn a_contract_goes_on_the_struct_and_on_its_pointers() {
    let mut command = bind("../tests/image/fixtures/members.ptx");
    command.args(["--contract", "*", "threads = 32"]);
    command.args(["--contract", "*.*", "len = 1, align = 16"]);
    let code = stdout(&mut command);
    for part in
        ["#[kernel_args(threads = 32)]\npub struct", "#[kernel_args(len = 1, align = 16)]\n"]
    {
        assert!(code.contains(part), "no {part:?} in:\n{code}");
    }
    assert!(error(command.arg("--check-restrict")).contains("`__restrict__`"));
}

#[test]
fn signatures_only_gives_the_list_of_signatures_and_no_structs() {
    let code = stdout(bind("prebuilt/saxpy.fatbin").arg("--signatures-only"));
    assert!(
        code.contains("pub const ALL: &[ConstSignature] = &[\n        SAXPY,\n    ];"),
        "{code}"
    );
    assert!(!code.contains("struct"), "{code}");
}

#[test]
fn default_is_left_out_on_request() {
    let mut command = bind("prebuilt/saxpy.fatbin");
    assert!(stdout(&mut command).contains("Default"));
    assert!(!stdout(command.arg("--no-default=saxpy")).contains("Default"));
    let message = error(command.arg("--no-default=saxby"));
    assert!(message.contains("named `saxby`; the nearest are `saxpy`"), "{message}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_fatbin_that_unpacks_to_more_than_the_memory_limit_is_an_error() {
    let mut bytes = include_bytes!("../../tests/image/fixtures/cuda13-zstd.fatbin").to_vec();
    // The unpacked size of the first entry.
    bytes[72..80].copy_from_slice(&(900u64 << 20).to_le_bytes());
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -v 500000 && exec "$0" bind "$1""#]);
    let message = error(command.arg(env!("CARGO_BIN_EXE_kernel-args")).arg(file.path()));
    assert!(message.ends_with("too little memory to unpack 943718400 bytes\n"), "{message}");
}

#[test]
fn bad_arguments_exit_with_one_clear_error() {
    assert_eq!(
        error(&mut bind("saxpy.cu")),
        "error: no architecture is given: name one, such as `sm_90`\n"
    );
    assert!(error(&mut bind("missing.cu")).starts_with("error: missing.cu: "));
    assert!(error(bind("saxpy.cu").args(["--nullable", "x"])).contains("needs a `.`"));
}

#[test]
#[cfg(unix)]
fn nvcc_is_looked_for_in_order_and_an_old_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let variables = [("NVCC", "bin/nvcc"), ("CUDA_HOME", ""), ("CUDA_PATH", ""), ("PATH", "bin")];
    let mut command = bind("saxpy.cu");
    command.arg("--arch=sm_90").env_clear();
    for (minor, (variable, leaf)) in variables.into_iter().enumerate() {
        let root = folder.path().join(variable);
        fs::create_dir_all(root.join("bin")).unwrap();
        let script = format!("#!/bin/sh\necho 'Cuda compilation tools, release 11.{minor}, V11'");
        write_nvcc(&root.join("bin"), &script);
        command.env(variable, root.join(leaf));
    }
    for (minor, (variable, _)) in variables.into_iter().enumerate() {
        let message = error(&mut command);
        assert!(
            message.contains(&format!("is nvcc 11.{minor}, but bindings from source need 12.")),
            "{message}"
        );
        assert!(message.contains("pip install"), "{message}");
        command.env_remove(variable);
    }
    assert!(error(command.env("NVCC", "nvcc-13")).contains("\"nvcc-13\", which is not on PATH"));
}

mod nvcc {
    use super::*;

    #[test]
    #[ignore = "needs nvcc"]
    fn a_source_gives_named_and_typed_structs() {
        let options =
            ["--arch", "sm_90", "-Dsaxpy=axpy", "--nullable", "axpy.x", "--output", "axpy.y"];
        let code = stdout(bind("saxpy.cu").args(options).args(["--", "-std=c++17"]));
        for part in [
            "pub struct Axpy<'a> {",
            "pub n: i32,",
            "pub x: Option<::kernel_args::In<'a, f32>>,",
            "pub y: ::kernel_args::Out<'a, f32>,",
        ] {
            assert!(code.contains(part), "no {part:?} in:\n{code}");
        }
    }

    #[test]
    #[ignore = "needs nvcc"]
    #[cfg(target_os = "linux")]
    fn launchers_are_mentioned_in_one_line_and_bound_on_request() {
        let signal = || {
            let mut command = bind("../examples/from-source/signal.cu");
            command.args(["--arch", "sm_90"]);
            command
        };
        let warning = String::from_utf8(signal().output().unwrap().stderr).unwrap();
        let line = "warning: signal.cu has host launchers, such as `blocks_for`: bind them with \
                    `--launcher '*'`\n";
        assert_eq!(warning, line);
        let choices =
            "--launcher * --host silence.gaps --stream mix.queue --returns-value blocks_for";
        let code = stdout(signal().args(choices.split(' ')));
        for part in ["pub struct GainF32<'a> {", "pub gaps: &'a [Gap],", "Result<i32>"] {
            assert!(code.contains(part), "no {part:?} in:\n{code}");
        }
        let unchosen = signal().args(["--launcher", "mix", "-Dqueue=stream"]).output().unwrap();
        let warning = String::from_utf8(unchosen.stderr).unwrap();
        assert!(
            warning.starts_with("warning: launcher `mix` is taken to have no stream"),
            "{warning}"
        );
        assert!(!code.contains("pub queue") && !code.contains("Kernels"), "{code}");
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_template_is_instantiated_and_linked_and_its_pointers_are_chosen() {
        let folder = tempfile::tempdir().unwrap();
        let source =
            "__device__ int f(); template <class T> __global__ void k(T* a, void* b) { *a = f(); }";
        fs::write(folder.path().join("k.cu"), source).unwrap();
        fs::write(folder.path().join("f.cu"), "__device__ int f() { return 1; }").unwrap();
        let options = "--arch sm_90 --no-cache --instantiate k<int> --link f.cu --input k.a --element k.b=f64";
        let code = stdout(bind("k.cu").current_dir(&folder).args(options.split(' ')));
        for part in ["pub a: ::kernel_args::In<'a, i32>,", "pub b: ::kernel_args::InOut<'a, f64>,"]
        {
            assert!(code.contains(part), "no {part:?} in:\n{code}");
        }
    }

    #[test]
    #[ignore = "needs nvcc"]
    #[cfg(unix)]
    fn a_second_run_with_another_choice_compiles_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let script = "#!/bin/sh\ncase $* in *dryrun* | *-E\\ * | --version) ;; *) echo $1 >>$0.runs; esac\n\
            exec \"$REAL\" \"$@\"";
        write_nvcc(folder.path(), script);
        let runs = |options: &[&str]| {
            let mut command = bind("saxpy.cu");
            command.env("REAL", std::env::var_os("NVCC").expect("NVCC is not set"));
            command.env("NVCC", folder.path().join("nvcc")).env("XDG_CACHE_HOME", folder.path());
            stdout(command.arg("--arch=sm_90").args(options));
            fs::read_to_string(folder.path().join("nvcc.runs")).unwrap().lines().count()
        };
        assert_eq!([runs(&[]), runs(&["--nullable=saxpy.x"]), runs(&["--no-cache"])], [2, 2, 4]);
    }

    /// `bind` on this source, in a folder and with a cache of its own.
    fn bind_source(source: &str) -> (tempfile::TempDir, Command) {
        let (folder, mut command) = (tempfile::tempdir().unwrap(), bind("k.cu"));
        fs::write(folder.path().join("k.cu"), source).unwrap();
        command.current_dir(&folder).env("XDG_CACHE_HOME", folder.path()).arg("--arch=sm_90");
        (folder, command)
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn each_of_nvccs_variables_gives_a_new_build() {
        let (_folder, mut command) = bind_source("__global__ void k(int) {}");
        stdout(&mut command);
        let variables = "INCLUDES SYSTEM_INCLUDES PTXAS_FLAGS CUDAFE_FLAGS NVVM_FLAGS OCG_FLAGS";
        for variable in variables.split(' ') {
            let message = error(command.env(variable, "--no-such-flag"));
            assert!(message.contains("nvcc failed"), "{variable}: {message}");
            command.env_remove(variable);
        }
    }

    #[test]
    #[ignore = "needs nvcc"]
    #[cfg(unix)]
    fn an_environment_that_suits_plain_nvcc_works() {
        let (folder, mut command) = bind_source("#include <real.h>\n__global__ void k(real x) {}");
        fs::create_dir(folder.path().join("headers")).unwrap();
        fs::write(folder.path().join("headers/real.h"), "typedef double real;").unwrap();
        command.env("CPATH", "headers").env("NVCC_APPEND_FLAGS", "-x cu -dc");
        command.env("NVCC", format!("env {}", std::env::var("NVCC").unwrap()));
        assert!(stdout(&mut command).contains("pub x: f64,"));
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn a_kernel_that_does_nothing_on_one_architecture_gets_a_warning() {
        let (_folder, mut command) = bind_source(
            "__global__ void empty() {} __global__ void full(int* y) { *y = 1; }
            __global__ void stamp(int* y, int n) {
                if (threadIdx.x >= n) return;
            #if __CUDA_ARCH__ >= 900
                y[threadIdx.x] = 7;
            #endif
            }",
        );
        let warnings = command.arg("--arch=sm_80").output().unwrap().stderr;
        assert_eq!(
            String::from_utf8(warnings).unwrap(),
            "warning: kernel `stamp` does nothing on sm_80, but has a body on sm_90\n"
        );
    }
}
