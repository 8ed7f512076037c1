//! Builds the fake driver, and runs the current test again in a process that finds it as libcuda.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;
use std::{env, fs, thread};

use super::{WITHOUT_POOLS, fake};

/// Set in a child, to the name of its library.
const CHILD: &str = "KERNEL_ARGS_TEST_LIBRARY";
/// Printed by a child, since a filter that matches no test also ends in success.
const STARTED: &str = "the child has started";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Current,
    /// The current driver, on a device without memory pools.
    WithoutPools,
    /// It has no pools, parameter info, kernel names, launch attributes or tensor maps.
    Old,
}

impl Driver {
    pub fn ordinal(self) -> usize {
        if self == Self::Current { 0 } else { WITHOUT_POOLS }
    }

    fn library(self) -> Library {
        if self == Self::Old { Library::Old } else { Library::Current }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Library {
    Current,
    Old,
    Missing,
}

impl Library {
    /// The folder to put first on the library path.
    fn folder(self) -> &'static Path {
        static FOLDERS: [OnceLock<PathBuf>; 3] = [const { OnceLock::new() }; 3];
        FOLDERS[self as usize].get_or_init(|| {
            let folder =
                Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fake-driver/{self:?}"));
            fs::create_dir_all(&folder).unwrap();
            if self == Self::Missing {
                // The loader gives up at a file that is no library, so these hide a real driver.
                fs::write(folder.join("libcuda.so"), "").unwrap();
                fs::write(folder.join("libcuda.so.1"), "").unwrap();
            } else {
                support::build_fake_driver(&folder, self == Self::Old);
            }
            folder
        })
    }

    /// In the parent, the child's output. In this library's child, runs `test`.
    fn run(self, test: impl FnOnce()) -> Option<Output> {
        if let Some(library) = env::var_os(CHILD) {
            if library == *format!("{self:?}") {
                println!("{STARTED}");
                test();
            }
            return None;
        }
        let wrapper = env::var("KERNEL_ARGS_TEST_WRAPPER").unwrap_or_default();
        let mut words = wrapper.split_whitespace().map(PathBuf::from).chain(env::current_exe());
        let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let path = [self.folder().into()].into_iter().chain(env::split_paths(&inherited));
        let output = Command::new(words.next().unwrap())
            .args(words)
            .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
            .env(CHILD, format!("{self:?}"))
            .env("LD_LIBRARY_PATH", env::join_paths(path).unwrap())
            .env_remove("KERNEL_ARGS_HOST_ALLOCATOR")
            .env_remove("KERNEL_ARGS_GUARD")
            .env_remove("KERNEL_ARGS_LOG")
            // Where the core dump of an abort does no harm.
            .current_dir(self.folder())
            .output()
            .expect("cannot start the child, or its wrapper");
        assert!(String::from_utf8_lossy(&output.stdout).contains(STARTED), "{}", errors(&output));
        Some(output)
    }
}

fn errors(output: &Output) -> String {
    format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr))
}

fn succeeded(output: &Output) {
    assert!(output.status.success(), "{}", errors(output));
}

/// Runs `test` on each of `drivers`, and checks that it leaks nothing.
pub fn on(drivers: &[Driver], test: impl Fn(Driver)) {
    for library in [Library::Current, Library::Old] {
        let drivers: Vec<_> = drivers.iter().filter(|d| d.library() == library).collect();
        let each = || {
            for &&driver in &drivers {
                eprintln!("on {driver:?}");
                test(driver);
                fake::assert_no_leak();
            }
        };
        if !drivers.is_empty() {
            library.run(each).inspect(succeeded);
        }
    }
}

pub fn on_every_driver(test: impl Fn(Driver)) {
    on(&[Driver::Current, Driver::WithoutPools, Driver::Old], test);
}

pub fn on_current_driver(test: impl Fn(Driver)) {
    on(&[Driver::Current], test);
}

/// Runs `test` once in a process of its own for each library, with no check for leaks.
pub fn alone(test: impl Fn(Driver)) {
    for driver in [Driver::Current, Driver::Old] {
        driver.library().run(|| test(driver)).inspect(succeeded);
    }
}

pub fn without_library(test: impl FnOnce()) {
    Library::Missing.run(test).inspect(succeeded);
}

/// Checks that the process of `test` succeeds on the current driver, and prints `message`.
pub fn prints(message: &str, test: impl FnOnce()) {
    if let Some(output) = Library::Current.run(test) {
        let errors = errors(&output);
        assert!(output.status.success() && errors.contains(message), "{errors}");
    }
}

/// Checks that `test` aborts its process on the current driver, and prints `message`.
pub fn aborts(message: &str, test: impl FnOnce()) {
    const SIGABRT: i32 = 6;
    if let Some(output) = Library::Current.run(test) {
        let errors = errors(&output);
        assert!(output.status.signal() == Some(SIGABRT) && errors.contains(message), "{errors}");
    }
}
