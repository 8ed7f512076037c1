//! One run of nvcc.
//!
//! nvcc splits values at commas and hands them to a shell with incomplete quoting. So no path or
//! define of the user's is on its command line: it runs in a work folder on a file that includes
//! the source, and the preprocessor reads include paths and defines from a response file.

use std::ffi::{OsStr, OsString};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::find::Nvcc;
use crate::error::{Error, Result, bail};

/// The stem of the file that nvcc compiles, and of those that it leaves behind.
pub(crate) const UNIT: &str = "unit";

pub(crate) const UTF_16: &str = "it is text in UTF-16 or UTF-32: save it as UTF-8";

const RESPONSE_FILE: &str = "preprocessor.rsp";

/// The environment variables that hold flags for nvcc itself.
const FLAG_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];
/// Those that list folders of headers.
const FOLDER_VARIABLES: [&str; 3] = ["CPATH", "CPLUS_INCLUDE_PATH", "INCLUDE"];
/// The others that nvcc and the host's preprocessor read. Only cargo needs to be told of them.
const OTHER_VARIABLES: &str = "PATH NVCC_CCBIN INCLUDES SYSTEM_INCLUDES LIBRARIES CUDAFE_FLAGS \
    NVVM_FLAGS PTXAS_FLAGS OCG_FLAGS NVLINK_FLAGS NVASM_FLAGS LLVMC_FLAGS CICC_PATH \
    NVVMIR_LIBRARY_DIR GCC_EXEC_PREFIX COMPILER_PATH SOURCE_DATE_EPOCH CL _CL_";

/// What the user asks of every run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub includes: Vec<PathBuf>,
    pub defines: Vec<(String, String)>,
    pub flags: Vec<OsString>,
}

/// nvcc with the user's options.
#[derive(Clone)]
pub(crate) struct Compiler {
    pub nvcc: Nvcc,
    /// The name of the source at hand, in characters that nvcc can take.
    pub name: String,
    /// The folders of headers that the options and the environment give.
    pub folders: Vec<PathBuf>,
    /// The variables that nvcc gets another value of.
    environment: Vec<(&'static str, OsString)>,
    response: String,
    flags: Vec<OsString>,
}

pub(crate) struct Run {
    pub success: bool,
    /// Errors and warnings.
    pub messages: String,
}

impl Run {
    /// The warnings, or the errors as one of ours.
    pub fn checked(self) -> Result<String> {
        if self.success {
            return Ok(self.messages);
        }
        // `file.h:1:4: warning: null character(s) ignored`, and pages more.
        let mut lines = self.messages.lines().filter(|line| line.contains("warning: null char"));
        match lines.find_map(|line| line.split_once(":1:")) {
            Some((file, _)) => bail!("{file}: {UTF_16}"),
            None => bail!("nvcc failed:\n{}", self.messages),
        }
    }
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
        // nvcc runs in a work folder, where a relative path would mean something else.
        let here = env::current_dir().map_err(Error::io(".".as_ref()))?;
        let mut folders: Vec<_> = options.includes.iter().map(|it| here.join(it)).collect();
        let mut environment = Vec::new();
        for name in FOLDER_VARIABLES.into_iter().chain(["PATH", "NVCC_CCBIN"]) {
            let Some(list) = env::var_os(name).filter(|list| !list.is_empty()) else { continue };
            let paths: Vec<_> = env::split_paths(&list).map(|path| here.join(path)).collect();
            if name != "NVCC_CCBIN" || Path::new(&list).components().count() > 1 {
                environment.push((name, env::join_paths(&paths).unwrap_or(list)));
            }
            folders.extend(paths.into_iter().filter(|_| FOLDER_VARIABLES.contains(&name)));
        }
        for name in FLAG_VARIABLES {
            let Ok(text) = env::var(name) else { continue };
            let flags = for_every_phase(text.split(' ').map(OsString::from).collect());
            environment.push((name, flags.join(" ".as_ref())));
        }
        let flags = for_every_phase(options.flags.clone());
        Ok(Self { nvcc, name: UNIT.to_owned(), folders, environment, response, flags })
    }

    /// The compiler for the source with this stem, whose private symbols then differ from those of
    /// the build's other sources.
    pub fn for_source(&self, stem: &str) -> Self {
        let safe = |c: char| match c.is_ascii_alphanumeric() || c == '_' {
            true => c.to_string(),
            false => format!("+{:x}+", u32::from(c)),
        };
        Self { name: stem.chars().map(safe).collect(), ..self.clone() }
    }

    /// The environment variables that decide which nvcc runs and what it does.
    pub fn variables(&self) -> impl Iterator<Item = &'static str> {
        let read = FLAG_VARIABLES.into_iter().chain(FOLDER_VARIABLES);
        read.chain(OTHER_VARIABLES.split(' ')).chain(self.nvcc.variables.iter().copied())
    }

    /// What a dry run does not show.
    pub(super) fn identity(&self) -> impl Hash {
        (&self.nvcc.version, &self.nvcc.arguments, &self.response, &self.flags)
    }

    /// The user's flags, with those in the environment.
    pub(super) fn flag_words(&self) -> Vec<String> {
        let variables = FLAG_VARIABLES.into_iter().filter_map(|name| env::var(name).ok());
        let flags = self.flags.iter().map(|flag| flag.to_string_lossy().into_owned());
        flags.chain(variables.flat_map(|text| words(&text))).collect()
    }

    /// Writes `files` to `folder` and runs nvcc on them there, where it keeps its intermediate
    /// files.
    pub fn run(&self, folder: &Path, files: &[(&str, &[u8])], arguments: &[String]) -> Result<Run> {
        let name = &self.name;
        let output = self
            .command(self.nvcc.path.as_ref(), folder, files)?
            .args(&self.nvcc.arguments)
            .args(files.iter().map(|(name, _)| name))
            .args(["--keep", &format!("-Xcompiler=@{RESPONSE_FILE}")])
            // Symbols in anonymous namespaces would otherwise hold a process id and the folder.
            .args((self.nvcc.release >= (12, 9)).then_some("-frandom-seed=1"))
            .arg(format!("-Xcicc=--orig_src_path_name,{name}.cu,--orig_src_file_name,{UNIT}.cu"))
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

    /// What nvcc would do with an empty file that has this extension.
    pub(super) fn dry_run(
        &self,
        folder: &Path,
        extension: &str,
        mut arguments: Vec<String>,
    ) -> Result<String> {
        arguments.push("--dryrun".to_owned());
        self.run(folder, &[(&format!("{UNIT}.{extension}"), &[])], &arguments)?.checked()
    }

    /// Runs one command of a dry run as nvcc would, with the `PATH` that it shows.
    pub(super) fn run_step(
        &self,
        folder: &Path,
        files: &[(&str, &[u8])],
        step: &[String],
        path: &str,
    ) -> Result<()> {
        let mut command = self.command(step[0].as_ref(), folder, files)?;
        let output = command.env("PATH", path).args(&step[1..]).output();
        let output = output.map_err(Error::io(step[0].as_ref()))?;
        let messages = String::from_utf8_lossy(&output.stderr).into_owned();
        Run { success: output.status.success(), messages }.checked().map(drop)
    }

    /// Writes `files` to `folder`, for `program` to run there.
    fn command(&self, program: &OsStr, folder: &Path, files: &[(&str, &[u8])]) -> Result<Command> {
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
        let mut command = Command::new(program);
        command.current_dir(folder).envs(self.environment.iter().cloned());
        Ok(command)
    }
}

/// The flags less those that choose what nvcc reads or makes, since it is also run on objects and
/// preprocessed text. A source is always compiled as CUDA.
fn for_every_phase(mut flags: Vec<OsString>) -> Vec<OsString> {
    flags.retain(|flag| flag != "-x=cu" && flag != "--x=cu");
    while let Some(at) = flags.windows(2).position(|f| f == ["-x", "cu"] || f == ["--x", "cu"]) {
        flags.drain(at..at + 2);
    }
    for flag in flags.iter_mut().filter(|flag| *flag == "-dc" || *flag == "--device-c") {
        *flag = "-rdc=true".into();
    }
    flags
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

pub(crate) fn read_text(folder: &Path, name: &str) -> Result<String> {
    read_output(folder, name).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// Splits at the spaces outside double quotes, as nvcc does.
pub(super) fn words(text: &str) -> Vec<String> {
    let (mut words, mut is_quoted) = (vec![String::new()], false);
    let mut characters = text.chars();
    while let Some(c) = characters.next() {
        let last = words.len() - 1;
        match c {
            '"' => is_quoted = !is_quoted,
            '\\' if cfg!(unix) => words[last].extend(characters.next()),
            _ if c.is_whitespace() && !is_quoted => words.push(String::new()),
            _ => words[last].push(c),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}
