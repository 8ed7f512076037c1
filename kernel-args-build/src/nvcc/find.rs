//! Where nvcc is, and whether it is new enough.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{Error, Result, bail};

/// The oldest release that is known to answer the probe's questions. 12.4 does not.
const OLDEST: (u32, u32) = (12, 6);

const ROOT_VARIABLES: [&str; 2] = ["CUDA_HOME", "CUDA_PATH"];

/// Folders that hold toolkits, and how a toolkit's name starts there.
const USUAL_FOLDERS: [(&str, &str); 4] = [
    ("/usr/local", "cuda"),
    ("/opt", "cuda"),
    ("/usr/lib", "cuda"),
    (r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA", "v"),
];

const HOW_TO_GET: &str = "\
Install the CUDA Toolkit, or get nvcc alone, which needs no GPU:
    pip install --target cuda 'cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]==13.*'
    export NVCC=$PWD/cuda/nvidia/cu13/bin/nvcc";

#[derive(Clone, Debug)]
pub(crate) struct Nvcc {
    pub path: PathBuf,
    /// What follows it in a command such as `ccache nvcc`.
    pub arguments: Vec<PathBuf>,
    /// All that `--version` printed.
    pub version: String,
    pub release: (u32, u32),
    /// The environment variables that led to it.
    pub variables: Vec<&'static str>,
}

impl Nvcc {
    pub fn find(chosen: Option<&Path>) -> Result<Self> {
        let mut variables = Vec::from_iter(chosen.is_none().then_some("NVCC"));
        let named = env::var_os("NVCC").filter(|value| !value.is_empty()).map(PathBuf::from);
        let mut command = chosen.map(PathBuf::from).or(named).into_iter().flat_map(split);
        let path = locate(command.next(), &mut variables)?;
        let arguments: Vec<_> = command.collect();
        let path = std::path::absolute(&path).map_err(Error::io(&path))?;
        let output =
            Command::new(&path).args(&arguments).arg("--version").output().map_err(|error| {
                Error::new(format!("cannot run nvcc at {}: {error}\n{HOW_TO_GET}", path.display()))
            })?;
        let version = String::from_utf8_lossy(&output.stdout).into_owned();
        match release(&version) {
            Some((major, minor)) if (major, minor) < OLDEST => bail!(
                "{} is nvcc {major}.{minor}, but bindings from source need {}.{} or newer. \
                 A cubin, fatbin or PTX file that it built can still be bound.\n{HOW_TO_GET}",
                path.display(),
                OLDEST.0,
                OLDEST.1
            ),
            Some(release) => Ok(Self { path, arguments, version, release, variables }),
            None => bail!("{} is not nvcc: `--version` names no release", path.display()),
        }
    }

    /// The files among the words of its command.
    pub fn programs(&self) -> impl Iterator<Item = PathBuf> {
        self.arguments.iter().chain([&self.path]).filter(|path| path.is_absolute()).cloned()
    }
}

/// The words of a command, unless it is the path of a file. nvcc runs in another folder.
fn split(command: PathBuf) -> Vec<PathBuf> {
    let Some(text) = command.to_str().filter(|_| !command.is_file()) else { return vec![command] };
    let word = |word: &str| match std::path::absolute(word) {
        Ok(path) if word.contains(std::path::is_separator) && path.is_file() => path,
        _ => word.into(),
    };
    text.split_whitespace().map(word).collect()
}

/// The release of nvcc that its `--version` names, or the comment at the top of its PTX.
pub(crate) fn release(text: &str) -> Option<(u32, u32)> {
    let numbers = numbers(text.split_once(", release ")?.1.lines().next()?);
    Some((*numbers.first()?, *numbers.get(1)?))
}

fn locate(named: Option<PathBuf>, consulted: &mut Vec<&'static str>) -> Result<PathBuf> {
    let mut variable = |name| {
        consulted.push(name);
        env::var_os(name).filter(|value| !value.is_empty())
    };
    let program = match named {
        Some(path) if path.components().count() > 1 => return Ok(path),
        named => named,
    };
    let nvcc = executable("nvcc");
    let in_root = |root: PathBuf| Some(root.join("bin").join(&nvcc)).filter(|path| path.is_file());
    if program.is_none() {
        let mut roots = ROOT_VARIABLES.into_iter().filter_map(&mut variable);
        if let Some(path) = roots.find_map(|root| in_root(root.into())) {
            return Ok(path);
        }
    }
    let folders = env::var_os("PATH").unwrap_or_default();
    let name = program.as_ref().map_or(nvcc.clone(), |name| executable(&name.to_string_lossy()));
    let on_path = env::split_paths(&folders).map(|dir| dir.join(&name)).find(|path| path.is_file());
    match (on_path, program) {
        (Some(path), _) => Ok(path),
        (None, Some(program)) => bail!("nvcc is given as {program:?}, which is not on PATH"),
        (None, None) => usual_roots().find_map(in_root).ok_or_else(|| {
            Error::new(format!(
                "nvcc was not found through NVCC, CUDA_HOME, CUDA_PATH or PATH, nor in the usual \
                 folders such as /usr/local/cuda.\n{HOW_TO_GET}"
            ))
        }),
    }
}

/// The name of a program's file, from a name with or without the system's suffix.
pub(super) fn executable(name: &str) -> String {
    with_suffix(name, env::consts::EXE_SUFFIX)
}

fn with_suffix(name: &str, suffix: &str) -> String {
    name.to_owned() + if name.to_lowercase().ends_with(suffix) { "" } else { suffix }
}

fn usual_roots() -> impl Iterator<Item = PathBuf> {
    USUAL_FOLDERS.into_iter().flat_map(|(folder, start)| toolkits(folder.as_ref(), start))
}

/// The default toolkit, which has no number, and then the others from the newest down.
fn toolkits(folder: &Path, start: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| name.starts_with(start));
    names.sort_by_key(|name| (name == start, numbers(name)));
    names.iter().rev().map(|name| folder.join(name)).collect()
}

fn numbers(text: &str) -> Vec<u32> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_program_gets_the_suffix_once() {
        let names = ["nvcc", "nvcc.exe", "NVCC.EXE"].map(|name| super::with_suffix(name, ".exe"));
        assert_eq!(names, ["nvcc.exe", "nvcc.exe", "NVCC.EXE"]);
    }

    #[test]
    fn the_default_toolkit_comes_first_and_then_the_newest() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["cuda-9.2", "cuda-13.0", "cuda", "cuda-12.10", "cuda-12.9", "go"] {
            std::fs::create_dir(folder.path().join(name)).unwrap();
        }
        let expected = ["cuda", "cuda-13.0", "cuda-12.10", "cuda-12.9", "cuda-9.2"];
        let found = super::toolkits(folder.path(), "cuda");
        assert_eq!(found, expected.map(|name| folder.path().join(name)));
    }
}
