//! The steps of a build: run nvcc for every file, then bind each one.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::{env, fs};

use kernel_args::Image;

use crate::bindings::{self, Contents, Usage};
use crate::builder::Build;
use crate::c::Unit;
use crate::error::{Error, Result, bail, printable};
use crate::nvcc::{Cache, Compiler, Nvcc, UNIT, in_parallel, path_text};
use crate::probe::{self, Report};
use crate::target::{Capability, Targets};
use crate::unit;

const IMAGE_EXTENSIONS: [&str; 3] = ["cubin", "fatbin", "ptx"];
const WARNINGS: &str = "warnings.txt";

struct File<'b> {
    path: &'b Path,
    name: &'b str,
    stem: &'b str,
    /// The extension, if the file is an image already.
    image: Option<&'static str>,
}

/// A file after nvcc.
struct Compiled {
    image: PathBuf,
    /// The folder of each architecture's probe. An image has none.
    probes: Vec<(Capability, PathBuf)>,
    warnings: String,
}

/// What cargo has to watch.
#[derive(Default)]
struct Watched {
    files: BTreeSet<PathBuf>,
    variables: Vec<&'static str>,
}

impl Build {
    /// Compiles what has changed, writes `NAME.rs` and its image for each file, and tells cargo
    /// what to watch.
    ///
    /// # Errors
    ///
    /// If nvcc is missing, too old or fails; if an option is not valid or names nothing; or if no
    /// one Rust struct fits a kernel.
    pub fn compile(&self) -> Result<(), Error> {
        let Some(out) = self.out_dir.clone().or_else(|| env::var_os("OUT_DIR").map(PathBuf::from))
        else {
            bail!("OUT_DIR is not set: call `compile` from a build script, or set `out_dir`");
        };
        let out = std::path::absolute(&out).map_err(Error::io(&out))?;
        fs::create_dir_all(&out).map_err(Error::io(&out))?;
        let mut usage = Usage::new(&self.rules)?;
        let files = files(self)?;
        let (compiled, watched) = run_nvcc(self, &files, &out.join("kernel-args"))?;

        let mut outputs = Vec::new();
        for (file, compiled) in files.iter().zip(&compiled) {
            let (bytes, unit) = read(file, compiled, &mut usage)?;
            let extension = compiled.image.extension().unwrap_or_default();
            let image = format!("{}.{}", file.stem, extension.display());
            let contents =
                Contents { source: file.name, image: Some(&image), structs: !self.signatures_only };
            let module = bindings::generate(&unit, contents, &mut usage);
            outputs.extend([
                (out.join(&image), bytes),
                (out.join(format!("{}.rs", file.stem)), module.into()),
            ]);
        }
        usage.finish()?;
        for (path, bytes) in outputs {
            // An untouched file gives rustc no reason to run again.
            if !fs::read(&path).is_ok_and(|old| old == bytes) {
                fs::write(&path, bytes).map_err(Error::io(&path))?;
            }
        }

        for line in
            compiled.iter().flat_map(|file| file.warnings.lines()).filter(|line| !line.is_empty())
        {
            println!("cargo::warning={}", printable(line));
        }
        for variable in watched.variables {
            println!("cargo::rerun-if-env-changed={variable}");
        }
        for path in watched.files {
            println!("cargo::rerun-if-changed={}", path_text(&path)?);
        }
        Ok(())
    }

    /// The bindings of the one file, as code to check in. It embeds no image, and nothing is
    /// printed or left on disk.
    ///
    /// # Errors
    ///
    /// Those of [`compile`](Self::compile), or if there is not exactly one file.
    pub fn bindings(&self) -> Result<String, Error> {
        let mut usage = Usage::new(&self.rules)?;
        let files = files(self)?;
        let [file] = &files[..] else {
            bail!("`bindings` takes 1 file, but {} are given", files.len())
        };
        let work = tempfile::tempdir().map_err(Error::io(&env::temp_dir()))?;
        let (compiled, _) = run_nvcc(self, &files, work.path())?;
        let (_, unit) = read(file, &compiled[0], &mut usage)?;
        let contents = Contents { source: file.name, image: None, structs: !self.signatures_only };
        let module = bindings::generate(&unit, contents, &mut usage);
        usage.finish()?;
        Ok(module)
    }
}

fn files(build: &Build) -> Result<Vec<File<'_>>> {
    if build.files.is_empty() {
        bail!("no file is given");
    }
    let mut stems = HashMap::new();
    let file = |path| {
        let path: &Path = PathBuf::as_path(path);
        path_text(path)?;
        let is_file = fs::metadata(path).map_err(Error::io(path))?.is_file();
        let text = |part: Option<_>| part.and_then(std::ffi::OsStr::to_str).filter(|_| is_file);
        let (Some(name), Some(stem)) = (text(path.file_name()), text(path.file_stem())) else {
            bail!("{} is not a file", path.display());
        };
        // Some file systems ignore case.
        if let Some(other) = stems.insert(stem.to_lowercase(), path) {
            bail!(
                "{} and {} would both become {stem}.rs: rename one, or give each its own `out_dir`",
                other.display(),
                path.display()
            );
        }
        let image =
            IMAGE_EXTENSIONS.into_iter().find(|&image| path.extension() == Some(image.as_ref()));
        Ok(File { path, name, stem, image })
    };
    build.files.iter().map(file).collect()
}

/// Builds each source's image and probes each of its architectures, all side by side.
fn run_nvcc(build: &Build, files: &[File], work: &Path) -> Result<(Vec<Compiled>, Watched)> {
    let as_it_is = |file: &File| Compiled {
        image: file.path.into(),
        probes: Vec::new(),
        warnings: String::new(),
    };
    let mut watched = Watched {
        files: files.iter().map(|file| file.path.into()).collect(),
        ..Watched::default()
    };
    if files.iter().all(|file| file.image.is_some()) {
        return Ok((files.iter().map(as_it_is).collect(), watched));
    }
    let targets = Targets::new(build.format, &build.archs)?;
    let compiler = Compiler::new(Nvcc::find(build.nvcc.as_deref())?, &build.options)?;
    let cache = Cache::default();
    let folder = |file: &File, probe: Option<Capability>| {
        // nvcc is particular about the characters in its folder's name.
        let safe = |c: char| match c.is_alphanumeric() || c == '_' {
            true => c.to_string(),
            false => format!("+{:x}+", u32::from(c)),
        };
        let leaf = probe.map_or("image".to_owned(), |capability| format!("probe-{capability}"));
        work.join(file.stem.chars().map(safe).collect::<String>()).join(leaf)
    };

    let steps: Vec<_> =
        [None].into_iter().chain(targets.capabilities().into_iter().map(Some)).collect();
    let sources = files.iter().filter(|file| file.image.is_none());
    let tasks: Vec<_> =
        sources.flat_map(|file| steps.iter().map(move |&probe| (file, probe))).collect();
    let inputs = in_parallel(&tasks, |&(file, probe)| {
        let folder = folder(file, probe);
        let include = format!("#include \"{}\"\n", path_text(file.path)?);
        let command = (compiler.identity(), &include, targets.arguments());
        let fill = || match probe {
            Some(capability) => {
                probe::run(&compiler, &folder, &include, capability, &targets.arch_list())
            }
            None => build_image(&compiler, &folder, &include, &targets),
        };
        cache.refresh(&folder, command, fill).map_err(|error| error.about(file.path.display()))
    })?;
    watched.files.extend(inputs.into_iter().flatten().chain([compiler.nvcc.path.clone()]));
    watched.variables.extend(compiler.variables());

    let compiled = files.iter().map(|file| {
        if file.image.is_some() {
            return Ok(as_it_is(file));
        }
        let warnings = folder(file, None).join(WARNINGS);
        Ok(Compiled {
            image: folder(file, None).join(UNIT).with_extension(targets.extension()),
            probes: steps
                .iter()
                .flatten()
                .map(|&probe| (probe, folder(file, Some(probe))))
                .collect(),
            warnings: fs::read_to_string(&warnings).map_err(Error::io(&warnings))?,
        })
    });
    Ok((compiled.collect::<Result<_>>()?, watched))
}

fn build_image(
    compiler: &Compiler,
    folder: &Path,
    include: &str,
    targets: &Targets,
) -> Result<BTreeSet<PathBuf>> {
    let run = compiler.run(folder, include, &targets.arguments())?;
    if !run.success {
        bail!("nvcc failed:\n{}", run.messages);
    }
    let warnings = folder.join(WARNINGS);
    fs::write(&warnings, run.messages).map_err(Error::io(&warnings))?;
    Ok(run.inputs)
}

/// The image's bytes, and the selected kernels.
fn read(file: &File, compiled: &Compiled, usage: &mut Usage) -> Result<(Vec<u8>, Unit)> {
    let bytes = fs::read(&compiled.image).map_err(Error::io(&compiled.image))?;
    let mut unit = || {
        let image = Image::parse(&bytes).map_err(|error| Error::new(error.to_string()))?;
        if let Some(entry) = image.unread().first() {
            bail!("part of the image cannot be read, so its kernels are unknown: {entry}");
        }
        if image.signatures().is_empty() {
            bail!(
                "it has no kernels; a template needs an instance, such as \
                 `template __global__ void scale<float>(float *);`"
            );
        }
        let kernels = image.signatures().chunk_by(|a, b| a.symbol() == b.symbol());
        let kernels: Vec<_> = kernels.filter(|kernel| usage.selects(&kernel[0])).collect();
        if file.image.is_some() {
            return unit::from_image(&kernels, &image);
        }
        let reports = compiled
            .probes
            .iter()
            .map(|(capability, folder)| Ok((*capability, Report::read(folder)?)));
        unit::from_source(&kernels, &reports.collect::<Result<Vec<_>>>()?)
    };
    let unit = unit().map_err(|error| error.about(file.path.display()))?;
    Ok((bytes, unit))
}
