//! A folder in which a test compiles CUDA, and Rust as a user's crate.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const ARCHS: [u32; 4] = [80, 90, 100, 120];

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const TMP: &str = env!("CARGO_TARGET_TMPDIR");

pub struct Scratch {
    name: &'static str,
    dir: PathBuf,
}

impl Scratch {
    pub fn new(name: &'static str) -> Self {
        let dir = Path::new(TMP).join("layout").join(name);
        fs::create_dir_all(dir.join("src")).unwrap();
        Self { name, dir }
    }

    /// Compiles `source` to a cubin for each of [`ARCHS`], and to PTX.
    pub fn fatbin(&self, stem: &str, source: &str) -> PathBuf {
        let cubins = ARCHS.map(|sm| format!("-gencode=arch=compute_{sm},code=sm_{sm}"));
        let mut nvcc = self.nvcc(stem, source);
        output(nvcc.arg("-fatbin").args(cubins).arg("-gencode=arch=compute_80,code=compute_80"));
        self.dir.join(format!("{stem}.fatbin"))
    }

    /// Fails unless `source` compiles.
    pub fn assert_compiles(&self, stem: &str, source: &str) {
        output(self.nvcc(stem, source).args(["-ptx", "-arch=compute_90"]));
    }

    /// Compiles `source` to a program for the host, and returns what that prints.
    pub fn run_on_host(&self, stem: &str, source: &str) -> String {
        // The toolkit from pip keeps its libraries where nvcc does not look.
        let libraries = support::tool("NVCC").with_file_name("../lib");
        output(self.nvcc(stem, source).args(["-o", stem, "-L"]).arg(libraries));
        output(&mut Command::new(self.dir.join(stem)))
    }

    /// Writes the module `src/STEM.rs`, with the image and the signatures of `source`.
    pub fn signatures(&self, stem: &str, source: &str) {
        let file = self.dir.join(format!("{stem}.cu"));
        fs::write(&file, source).unwrap();
        let mut build = kernel_args_build::Build::new();
        build.nvcc(support::tool("NVCC")).file(file).arch("sm_90").signatures_only(true);
        build.out_dir(self.dir.join("src")).compile().unwrap();
    }

    fn nvcc(&self, stem: &str, source: &str) -> Command {
        let file = format!("{stem}.cu");
        fs::write(self.dir.join(&file), source).unwrap();
        let mut nvcc = Command::new(support::tool("NVCC"));
        nvcc.current_dir(&self.dir).args(["-std=c++17", "-w", &file]);
        nvcc
    }

    /// Runs `main` in this folder, and returns what it prints. It gets `kernel-args` under the name
    /// `alias`, without the feature `runtime`.
    pub fn run(&self, alias: &str, main: &str) -> String {
        let (name, library) = (self.name, Path::new(ROOT).join("kernel-args"));
        let manifest = format!(
            "[workspace]
            [package]
            name = '{name}'
            edition = '2024'
            [profile.dev]
            debug = false
            [dependencies]
            float8 = {{ version = '*', default-features = false }}
            half = {{ version = '*', default-features = false }}
            [dependencies.{alias}]
            package = 'kernel-args'
            path = {library:?}
            default-features = false
            features = ['half', 'float8']"
        );
        fs::write(self.dir.join("Cargo.toml"), manifest).unwrap();
        fs::write(self.dir.join("src/main.rs"), main).unwrap();
        fs::copy(Path::new(ROOT).join("Cargo.lock"), self.dir.join("Cargo.lock")).unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(&self.dir).args(["run", "--quiet", "--offline", "--target-dir"]);
        output(cargo.arg(Path::new(TMP).join("target")))
    }
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
