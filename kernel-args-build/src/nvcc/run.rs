//! One run of nvcc.
//!
//! nvcc splits values at commas and hands them to a shell with incomplete quoting. So no path or
//! define of the user's is on its command line: it runs in a work folder on a file that includes
//! the source, and the preprocessor reads include paths and defines from a response file.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::find::Nvcc;
use crate::error::{Error, Result, bail};

/// The stem of the file that nvcc compiles, and of those that it leaves behind.
pub(crate) const UNIT: &str = "unit";

const RESPONSE_FILE: &str = "preprocessor.rsp";

/// What nvcc or the host's preprocessor read from the environment.
const VARIABLES: [&str; 6] = [
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "INCLUDE",
];

/// What the user asks of every run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub includes: Vec<PathBuf>,
    pub defines: Vec<(String, String)>,
    pub flags: Vec<OsString>,
}

/// nvcc with the user's options.
pub(crate) struct Compiler {
    pub nvcc: Nvcc,
    response: String,
    flags: Vec<OsString>,
}

pub(crate) struct Run {
    pub success: bool,
    /// Errors and warnings.
    pub messages: String,
    /// The source and every header that it included, on any architecture.
    pub inputs: BTreeSet<PathBuf>,
}

impl Compiler {
    pub fn new(nvcc: Nvcc, options: &Options) -> Result<Self> {
        let mut response = String::new();
        for folder in &options.includes {
            if !folder.is_dir() {
                bail!("the include path {} is not a folder", folder.display());
            }
            response += &quoted(&format!("-I{}", path_text(folder)?));
        }
        for (name, value) in &options.defines {
            let identifier = name.split('(').next().unwrap_or(name);
            if identifier.is_empty()
                || identifier.contains(|c: char| !c.is_alphanumeric() && c != '_')
            {
                bail!("{name:?} is not the name of a macro");
            }
            let define = format!("-D{name}={value}");
            if define.contains(['\n', '\r', '\0']) {
                bail!("the define {name:?} must fit on one line");
            }
            response += &quoted(&define);
        }
        Ok(Self { nvcc, response, flags: options.flags.clone() })
    }

    /// The environment variables that decide which nvcc runs and what it does.
    pub fn variables(&self) -> impl Iterator<Item = &'static str> {
        self.nvcc.variables.iter().copied().chain(VARIABLES)
    }

    /// Changes whenever the same files could give other output.
    pub fn identity(&self) -> impl Hash {
        (
            &self.nvcc.path,
            &self.nvcc.version,
            &self.response,
            &self.flags,
            VARIABLES.map(env::var_os),
        )
    }

    /// Compiles `text` in `folder`, and keeps the intermediate files there.
    pub fn run(&self, folder: &Path, text: &str, arguments: &[String]) -> Result<Run> {
        // nvcc always puts its own working folder on a shell's command line.
        let real = path_text(&folder.canonicalize().map_err(Error::io(folder))?)?;
        if let Some(special) = ["`", "$(", "${"].into_iter().find(|&special| real.contains(special))
        {
            bail!("nvcc cannot work in {real}: it would hand the {special:?} to a shell");
        }
        let unit = format!("{UNIT}.cu");
        for (name, contents) in [(unit.as_str(), text), (RESPONSE_FILE, &self.response)] {
            let path = folder.join(name);
            fs::write(&path, contents).map_err(Error::io(&path))?;
        }
        let output = Command::new(&self.nvcc.path)
            .current_dir(folder)
            .args([&unit, "--keep", &format!("-Xcompiler=@{RESPONSE_FILE}")])
            // Symbols in anonymous namespaces would otherwise hold a process id and the folder.
            .args((self.nvcc.release >= (12, 9)).then_some("-frandom-seed=1"))
            .arg(format!("-Xcicc=--orig_src_path_name,{unit}"))
            .args(arguments)
            .args(&self.flags)
            .output()
            .map_err(Error::io(&self.nvcc.path))?;
        let mut messages =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if !output.status.success() && messages.trim().is_empty() {
            messages = output.status.to_string();
        }
        Ok(Run { success: output.status.success(), messages, inputs: take_inputs(folder)? })
    }
}

/// A path in the form that an `#include` and a cargo directive can both hold.
pub(crate) fn path_text(path: &Path) -> Result<String> {
    let absolute = std::path::absolute(path).map_err(Error::io(path))?;
    match absolute.to_str() {
        Some(text) if !text.contains(|c: char| c == '"' || c.is_control()) => Ok(text.to_owned()),
        _ => bail!("{absolute:?} must be Unicode with no double quote or control character"),
    }
}

/// One line of a response file.
fn quoted(argument: &str) -> String {
    let argument = if cfg!(windows) {
        // MSVC takes a backslash literally, unless a quote follows it.
        argument.trim_end_matches('\\').replace("\\\"", "\\\\\"")
    } else {
        argument.replace('\\', "\\\\")
    };
    format!("\"{}\"\n", argument.replace('"', "\\\""))
}

/// Reads and removes the preprocessed files. There is one for each architecture, whereas nvcc's
/// own dependency list covers only one.
fn take_inputs(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut names = BTreeSet::new();
    for entry in folder.read_dir().map_err(Error::io(folder))? {
        let path = entry.map_err(Error::io(folder))?.path();
        if path.extension().is_some_and(|extension| extension == "ii") {
            let bytes = fs::read(&path).map_err(Error::io(&path))?;
            names.extend(String::from_utf8_lossy(&bytes).lines().filter_map(marked_file));
            fs::remove_file(&path).map_err(Error::io(&path))?;
        }
    }
    let paths = names.into_iter().map(|name| folder.join(name));
    let ours = folder.join(format!("{UNIT}.cu"));
    Ok(paths.filter(|path| path.is_file() && *path != ours).collect())
}

/// The file of a line marker: `# 1 "file" 1` from GCC and Clang, `#line 1 "file"` from MSVC.
fn marked_file(line: &str) -> Option<String> {
    let rest = line.strip_prefix("# 1 \"").or_else(|| line.strip_prefix("#line 1 \""))?;
    Some(rest.rsplit_once('"')?.0.replace("\\\\", "\\").replace("\\\"", "\""))
}
