//! One run of nvcc.
//!
//! nvcc splits values at commas and hands them to a shell with incomplete quoting. So no path or
//! define of the user's is on its command line: it runs in a work folder on a file that includes
//! the source, and the preprocessor reads include paths and defines from a response file.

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

/// What nvcc or the host's preprocessor read from the environment. The first two hold flags.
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
        // A source is always compiled as CUDA, and `-x cu` would make nvcc take an object or
        // preprocessed text for one too.
        let mut flags = options.flags.clone();
        flags.retain(|flag| flag != "-x=cu" && flag != "--x=cu");
        if let Some(at) = flags.windows(2).position(|f| f == ["-x", "cu"] || f == ["--x", "cu"]) {
            flags.drain(at..at + 2);
        }
        Ok(Self { nvcc, response, flags })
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

    /// Whether the user's flags ask for relocatable device code.
    pub fn is_relocatable(&self) -> bool {
        let variables = VARIABLES[..2].iter().filter_map(env::var_os);
        let flags = self.flags.iter().cloned().chain(variables).collect::<Vec<_>>();
        let flags = flags.join(" ".as_ref()).to_string_lossy().replace('=', " ");
        let words: Vec<_> = flags.split_whitespace().collect();
        words.windows(2).any(|pair| matches!(pair, ["-rdc" | "--relocatable-device-code", "true"]))
    }

    /// Writes `files` to `folder` and runs nvcc on them there, where it keeps its intermediate
    /// files.
    pub fn run(&self, folder: &Path, files: &[(&str, &[u8])], arguments: &[String]) -> Result<Run> {
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        // nvcc always puts its own working folder on a shell's command line.
        let real = path_text(&folder.canonicalize().map_err(Error::io(folder))?)?;
        if let Some(special) = ["`", "$(", "${"].into_iter().find(|&special| real.contains(special))
        {
            bail!("nvcc cannot work in {real}: it would hand the {special:?} to a shell");
        }
        for (name, contents) in files.iter().chain([&(RESPONSE_FILE, self.response.as_bytes())]) {
            let path = folder.join(name);
            fs::write(&path, contents).map_err(Error::io(&path))?;
        }
        let output = Command::new(&self.nvcc.path)
            .current_dir(folder)
            .args(files.iter().map(|(name, _)| name))
            .args(["--keep", &format!("-Xcompiler=@{RESPONSE_FILE}")])
            // Symbols in anonymous namespaces would otherwise hold a process id and the folder.
            .args((self.nvcc.release >= (12, 9)).then_some("-frandom-seed=1"))
            .arg(format!("-Xcicc=--orig_src_path_name,{UNIT}.cu,--orig_src_file_name,{UNIT}.cu"))
            .args(arguments)
            .args(&self.flags)
            .output()
            .map_err(Error::io(&self.nvcc.path))?;
        let mut messages =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if !output.status.success() && messages.trim().is_empty() {
            messages = output.status.to_string();
        }
        Ok(Run { success: output.status.success(), messages })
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

/// A file that nvcc has left in its folder.
pub(crate) fn read_output(folder: &Path, name: &str) -> Result<Vec<u8>> {
    let path = folder.join(name);
    if !path.exists() {
        // nvcc names its files after the architectures if there are several.
        bail!(
            "nvcc wrote no {name}. If a flag such as `-gencode` or `-arch` names an architecture, \
             remove it and use `--arch`, or `arch` in a build script"
        );
    }
    fs::read(&path).map_err(Error::io(&path))
}
