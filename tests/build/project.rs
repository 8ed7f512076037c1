//! A user's project, in a folder of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kernel_args::Image;
use kernel_args_build::Build;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const TMP: &str = env!("CARGO_TARGET_TMPDIR");

pub struct Project {
    name: &'static str,
    pub dir: PathBuf,
}

impl Project {
    /// An empty folder, whose name has a space in it.
    pub fn new(name: &'static str) -> Self {
        let dir = Path::new(TMP).join("build projects").join(name);
        if dir.exists() {
            fs::remove_dir_all(&dir).unwrap();
        }
        fs::create_dir_all(&dir).unwrap();
        Self { name, dir }
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.dir.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.dir.join(file)).unwrap()
    }

    /// A build that writes its modules to `src`.
    pub fn build(&self) -> Build {
        let mut build = Build::new();
        build.out_dir(self.dir.join("src"));
        build
    }

    /// A build of `source` as `kernels.cu`, for sm_90.
    pub fn source(&self, source: &str) -> Build {
        let mut build = self.build();
        build.nvcc(support::tool("NVCC")).arch("sm_90").file(self.write("kernels.cu", source));
        build
    }

    /// A build of a file in `tests/build/sources`, for sm_90.
    pub fn case(&self, file: &str) -> Build {
        let mut build = self.build();
        let file = Path::new(ROOT).join("tests/build/sources").join(file);
        build.nvcc(support::tool("NVCC")).arch("sm_90").file(file);
        build
    }

    /// An nvcc that adds the name of each file that it compiles to `runs`, and then runs `after`
    /// in its work folder.
    #[cfg(unix)]
    pub fn watched_nvcc(&self, after: &str) -> PathBuf {
        let (nvcc, runs) = (support::tool("NVCC"), self.write("runs", ""));
        let script = format!(
            "case \" $* \" in *' --version '* | *' --dryrun '* | *' -E '*) exec {nvcc:?} \"$@\"; esac
            echo $1 >>{runs:?}\n{nvcc:?} \"$@\" || exit\n{after}"
        );
        self.script("nvcc", &script)
    }

    #[cfg(unix)]
    pub fn script(&self, file: &str, commands: &str) -> PathBuf {
        let path = self.dir.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        // Written by another process: a file that this one has open for writing cannot be run.
        let write = r#"printf '#!/bin/sh\n%s\n' "$0" >"$1" && chmod +x "$1""#;
        succeed(Command::new("sh").args(["-c", write, commands]).arg(&path));
        path
    }

    /// Makes the folder a package, which has all features of `kernel-args` or none.
    pub fn manifest(&self, all_features: bool) {
        let (name, root) = (self.name, Path::new(ROOT));
        let (library, builder) = (root.join("kernel-args"), root.join("kernel-args-build"));
        let features = if all_features { "'runtime', 'half', 'float8'" } else { "" };
        let manifest = format!(
            "[workspace]
            [package]
            name = 'build-{name}'
            edition = '2024'
            [profile.dev]
            debug = false
            [lints.rust]
            warnings = 'deny'
            [dependencies]
            kernel-args = {{ path = {library:?}, default-features = false, features = [{features}] }}
            [build-dependencies]
            kernel-args-build = {{ path = {builder:?} }}"
        );
        self.write("Cargo.toml", manifest);
        fs::copy(root.join("Cargo.lock"), self.dir.join("Cargo.lock")).unwrap();
    }

    /// cargo, with clippy looking at the package as it compiles.
    pub fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(&self.dir).env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver");
        cargo.args([subcommand, "--offline", "--color=never", "--target-dir"]);
        cargo.arg(Path::new(TMP).join("target"));
        cargo
    }

    /// Proves that these images' modules in `src` are formatted, compile with no warning, and pass
    /// `Image::check` for every kernel. `items` go into the crate's root.
    pub fn prove(&self, images: &[&str], items: &str) {
        self.prove_with(images, items, "");
    }

    /// Then also runs `statements`, which see the last `image`.
    pub fn prove_with(&self, images: &[&str], items: &str, statements: &str) {
        let (mut modules, mut checks) = (String::new(), String::new());
        for file in images {
            let stem = file.split('.').next().unwrap();
            let path = self.dir.join(format!("src/{stem}.rs"));
            for style in ["Default", "Max"] {
                let config = format!("--config=use_small_heuristics={style}");
                succeed(
                    Command::new("rustfmt").args(["--check", "--edition=2024", &config]).arg(&path),
                );
            }
            modules += &format!("mod {stem} {{ include!(\"{stem}.rs\"); }}\n");
            checks += &format!("let image = kernel_args::Image::parse({stem}::IMAGE).unwrap();\n");
            checks +=
                &format!("let image = image.with_signatures({stem}::signatures::ALL).unwrap();\n");
            let module = fs::read_to_string(path).unwrap();
            let mut unchecked = symbols(&self.dir.join("src").join(file));
            for call in module.split("module.kernel::<").skip(1) {
                let (args, rest) = call.split_once(">(\"").unwrap();
                let symbol = rest.split('"').next().unwrap();
                checks += &format!("image.check::<{stem}::{args}>({symbol:?}).unwrap();\n");
                unchecked.retain(|other| other != symbol);
            }
            assert_eq!(unchecked, [""; 0], "kernels that {stem}.rs does not bind");
        }
        self.manifest(true);
        self.write(
            "src/main.rs",
            format!("{modules}{items}\nfn main() {{\n{checks}{statements}}}"),
        );
        succeed(&mut self.cargo("run"));
    }
}

pub fn symbols(image: &Path) -> Vec<String> {
    let image = Image::parse(&fs::read(image).unwrap()).unwrap();
    image.signatures().iter().map(|signature| signature.symbol().to_owned()).collect()
}

/// What the command printed on both streams.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    run(command, true)
}

#[track_caller]
pub fn fail(command: &mut Command) -> String {
    run(command, false)
}

#[track_caller]
fn run(command: &mut Command, succeeds: bool) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.success(), succeeds, "{command:?}:\n{text}");
    text
}

/// Asserts that `text` has each part, whatever its spacing and doc comments.
#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    let squeeze = |text: &str| {
        text.split_whitespace().collect::<Vec<_>>().join(" ").replace("::kernel_args::", "")
    };
    let code: String =
        text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("///")).collect();
    let (whole, code) = (squeeze(text), squeeze(&code).replace("pub ", ""));
    for part in parts {
        assert!(whole.contains(part) || code.contains(part), "no {part:?} in:\n{text}");
    }
}

#[track_caller]
pub fn assert_refused(build: &Build, parts: &[&str]) {
    assert_has(&build.compile().expect_err("the build must fail").to_string(), parts);
}
