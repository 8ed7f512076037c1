//! What nvcc would do, from its `--dryrun`.
//!
//! Every flag, file of flags and variable of nvcc's ends up in the commands that it prints. So
//! these, the programs that they run and the preprocessed text decide an image.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::find::executable;
use super::run::{Compiler, UNIT, words};
use crate::error::{Result, bail};

/// A larger file is a program or a library, and is known by its size and time.
const LARGEST_TEXT: u64 = 1 << 16;

pub(crate) struct Plan {
    commands: Vec<Vec<String>>,
    /// Where nvcc really is, behind any wrapper.
    pub bin: PathBuf,
    /// nvcc, its tools, and each place on `PATH` up to the host compiler's.
    pub programs: BTreeSet<PathBuf>,
    /// The files that flags name, such as files of flags and libraries.
    pub files: BTreeSet<PathBuf>,
    /// Where headers are searched for, less the folders of the toolkit and the system.
    pub folders: Vec<PathBuf>,
}

impl Plan {
    pub fn read(dry_run: &str, compiler: &Compiler) -> Result<Self> {
        let (mut commands, mut settings) = (Vec::new(), HashMap::new());
        for line in dry_run.lines().filter_map(|line| line.strip_prefix("#$ ")) {
            match line.split_once('=').filter(|(name, _)| !name.contains([' ', '"'])) {
                Some((name, value)) => _ = settings.insert(name, value),
                None => commands.push(words(line)),
            }
        }
        // The work folder is not the same twice.
        let unit = format!("{UNIT}.cu");
        commands.iter_mut().for_each(|words| words.retain(|word| !word.ends_with(&unit)));
        let setting = |name| Path::new(settings.get(name).copied().unwrap_or_default());
        let bin = setting("_HERE_");

        let mut programs = BTreeSet::from_iter(compiler.nvcc.programs());
        programs.extend([bin.join("nvcc.profile"), bin.join(executable("nvcc"))]);
        programs.insert(setting("CICC_PATH").join(executable("cicc")));
        programs.insert(setting("NVVMIR_LIBRARY_DIR").join("libdevice.10.bc"));
        for name in commands.iter().filter_map(|words| words.first()) {
            let name = executable(name);
            let folders = env::split_paths(setting("PATH")).filter(|_| !name.starts_with('$'));
            for path in folders.map(|folder| folder.join(&name)) {
                programs.insert(path.clone());
                if path.is_file() {
                    break;
                }
            }
        }
        programs.retain(|path| path.is_absolute());

        let mut flags = compiler.flag_words();
        flags.extend(commands.iter().flat_map(|words| words.iter().skip(1)).cloned());
        let mut files = named_files(&mut flags)?;
        for folder in values(&flags, &["-L"]).map(PathBuf::from).chain([bin.join("../lib")]) {
            let libraries = values(&flags, &["-l"]).map(|name| folder.join(format!("lib{name}.a")));
            files.extend(libraries.filter(|path| path.is_file()));
        }

        let mut folders = compiler.folders.clone();
        for folder in values(&flags, &["-I", "-isystem", "-iquote", "-idirafter"]).map(Path::new) {
            if folder.is_relative() {
                bail!(
                    "a flag has nvcc search {folder:?}, but it runs in a work folder: make the path \
                     absolute, or use `-I` before the `--`, or `include` in a build script"
                );
            }
            folders.extend((!folder.starts_with(bin)).then(|| folder.to_owned()));
        }
        Ok(Self { commands, bin: bin.to_owned(), programs, files, folders })
    }

    /// The toolkit from pip keeps the device runtime where nvcc does not look.
    pub fn library_flag(&self) -> String {
        format!("-L{}/../lib", self.bin.display())
    }

    /// Changes whenever the same preprocessed text could give other output.
    pub fn identity(&self) -> impl Hash {
        let stamp = |path: &PathBuf| {
            let metadata = fs::metadata(path).ok()?;
            let text = text_of(path).ok_or((metadata.len(), metadata.modified().ok()));
            Some((path.canonicalize().ok(), text))
        };
        let stamps = self.programs.iter().chain(&self.files).filter_map(stamp);
        (&self.commands, stamps.collect::<Vec<_>>())
    }
}

/// The files among `flags`. The words of each one that is text are flags too.
fn named_files(flags: &mut Vec<String>) -> Result<BTreeSet<PathBuf>> {
    let (mut files, mut next) = (BTreeSet::new(), 0);
    while let Some(flag) = flags.get(next).cloned() {
        next += 1;
        for path in flag.split([',', '=', '@']).chain([&*flag]).map(Path::new) {
            if path.is_absolute() && path.is_file() && files.insert(path.to_owned()) {
                // A script is no list of flags.
                let text = text_of(path).filter(|text| !text.starts_with("#!"));
                let more = words(&text.unwrap_or_default());
                if values(&more, &["-x", "--x"]).any(|language| language == "cu") {
                    bail!("remove `-x cu` from {}: a source is always CUDA", path.display());
                }
                flags.extend(more);
            }
        }
    }
    Ok(files)
}

fn text_of(path: &Path) -> Option<String> {
    (fs::metadata(path).ok()?.len() <= LARGEST_TEXT).then(|| fs::read_to_string(path).ok())?
}

/// The value of each of these options, whether it is joined to its option or follows it.
pub(super) fn values<'f>(flags: &'f [String], options: &[&str]) -> impl Iterator<Item = &'f str> {
    flags.iter().enumerate().filter_map(move |(at, flag)| {
        match options.iter().find_map(|option| flag.strip_prefix(option))? {
            "" => flags.get(at + 1).map(String::as_str),
            value => Some(value.trim_start_matches('=')),
        }
    })
}
