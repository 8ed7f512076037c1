//! The steps of a build: compile every source, link what is relocatable, then bind each file.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::{env, fs};

use kernel_args::{Image, Signature};

use crate::bindings::{self, Contents, Usage};
use crate::builder::Build;
use crate::c::Unit;
use crate::compile::{self, Compiled, Toolchain};
use crate::error::{Error, Result, bail, printable};
use crate::files::{File, Kind, files};
use crate::nvcc::{Cache, Compiler, Nvcc, Store, in_parallel, path_text};
use crate::probe::Report;
use crate::target::Targets;
use crate::unit;

/// The sources of a build after nvcc.
struct Sources<'f> {
    tools: Toolchain,
    compiled: Vec<(&'f File<'f>, Compiled)>,
}

/// What one module is made from.
struct Module<'f> {
    file: &'f File<'f>,
    image: Vec<u8>,
    extension: &'static str,
    unit: Unit,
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
        let sources =
            Sources::compile(self, &files, Cache::new(out.join("kernel-args"), Store::Own))?;

        let mut outputs = Vec::new();
        for Module { file, image, extension, unit } in
            modules(&files, sources.as_ref(), &mut usage)?
        {
            let name = format!("{}.{extension}", file.stem);
            let contents =
                Contents { source: file.name, image: Some(&name), structs: !self.signatures_only };
            let code = bindings::generate(&unit, contents, &mut usage);
            outputs.extend([(name, image), (format!("{}.rs", file.stem), code.into())]);
        }
        usage.finish()?;
        for (name, bytes) in outputs {
            let path = out.join(name);
            // An untouched file gives rustc no reason to run again.
            if !fs::read(&path).is_ok_and(|old| old == bytes) {
                fs::write(&path, bytes).map_err(Error::io(&path))?;
            }
        }
        tell_cargo(&files, sources.as_ref())
    }

    /// The bindings of the one file, as code to check in. It embeds no image, nothing is printed,
    /// and nothing is left on disk but in the [`cache_dir`](Self::cache_dir).
    ///
    /// # Errors
    ///
    /// Those of [`compile`](Self::compile), or if there is not exactly one file.
    pub fn bindings(&self) -> Result<String, Error> {
        let mut usage = Usage::new(&self.rules)?;
        let files = files(self)?;
        if self.files.len() != 1 {
            bail!("`bindings` takes 1 file, but {} are given", self.files.len())
        }
        let work = tempfile::tempdir().map_err(Error::io(&env::temp_dir()))?;
        let store = self.cache_dir.clone().map_or(Store::Own, Store::Shared);
        let sources = Sources::compile(self, &files, Cache::new(work.path().into(), store))?;
        let Module { file, unit, .. } = modules(&files, sources.as_ref(), &mut usage)?.remove(0);
        let contents = Contents { source: file.name, image: None, structs: !self.signatures_only };
        let code = bindings::generate(&unit, contents, &mut usage);
        usage.finish()?;
        Ok(code)
    }
}

impl<'f> Sources<'f> {
    /// Compiles them side by side. `None` if there is none, so that images need no nvcc.
    fn compile(build: &Build, files: &'f [File], cache: Cache) -> Result<Option<Self>> {
        let is_source = |file: &&File| matches!(file.kind, Kind::Source | Kind::LinkedSource);
        let sources: Vec<_> = files.iter().filter(is_source).collect();
        if sources.is_empty() {
            return Ok(None);
        }
        let targets = Targets::new(build.format, &build.archs)?;
        let compiler = Compiler::new(Nvcc::find(build.nvcc.as_deref())?, &build.options)?;
        let is_relocatable = !build.linked.is_empty() || compiler.is_relocatable();
        let tools = Toolchain { compiler, targets, cache, is_relocatable };
        let instances: Vec<_> = build.instances.iter().map(String::as_str).collect();
        let compiled = in_parallel(&sources, |file| {
            compile::compile(&tools, file.path, &instances, sources.len() == 1)
                .map_err(|error| error.about(file.path.display()))
        })?;
        let made: HashSet<_> = compiled.iter().flat_map(|file| file.instances.lines()).collect();
        if let Some(instance) = instances.iter().find(|instance| !made.contains(*instance)) {
            bail!("no source defines the kernel template of `{instance}`");
        }
        Ok(Some(Self { tools, compiled: sources.into_iter().zip(compiled).collect() }))
    }

    /// `None` for a file that only holds device code for the others.
    fn module(
        &self,
        file: &'f File,
        files: &[File],
        usage: &mut Usage,
    ) -> Result<Option<Module<'f>>> {
        let (parts, others): (Vec<_>, Vec<_>) = (self.compiled.iter())
            .partition(|(other, _)| other.path == file.path || other.kind == Kind::LinkedSource);
        let images = |sources: &[&'_ (&File, Compiled)]| -> Vec<_> {
            sources.iter().map(|(_, compiled)| compiled.image.clone()).collect()
        };
        let own_images = images(&parts);
        // A link adds kernels of the libraries and of the device runtime, which are not bound.
        let (mut symbols, mut variables) = (HashSet::new(), HashSet::new());
        for image in &own_images {
            let image = parse(image)?;
            symbols.extend(image.signatures().iter().map(|s| s.symbol().to_owned()));
            variables.extend(image.variables().iter().map(|v| v.symbol().to_owned()));
        }
        if symbols.is_empty() && self.tools.is_relocatable && !others.is_empty() {
            return Ok(None);
        }
        let bytes = if self.tools.is_relocatable {
            let libraries = files.iter().filter_map(|file| match file.kind {
                Kind::Library(extension) => Some((extension, file.path)),
                _ => None,
            });
            let libraries: Vec<_> = libraries.collect();
            compile::link(&self.tools, file.path, own_images, &libraries, &images(&others))?
        } else {
            parts[0].1.image.clone()
        };
        let image = parse(&bytes)?;
        let kernels = select(&image, |symbol| symbols.contains(symbol), usage)?;
        let probes = parts.iter().flat_map(|(_, compiled)| &compiled.probes);
        let reports = probes.map(|(capability, probe)| Ok((*capability, Report::read(probe)?)));
        let variables = unit::variables(&image, |symbol| variables.contains(symbol));
        let unit = unit::from_source(&kernels, variables, &reports.collect::<Result<Vec<_>>>()?)?;
        Ok(Some(Module { file, image: bytes, extension: self.tools.targets.extension(), unit }))
    }
}

/// At least one.
fn modules<'f>(
    files: &'f [File],
    sources: Option<&Sources<'f>>,
    usage: &mut Usage,
) -> Result<Vec<Module<'f>>> {
    let mut modules = Vec::new();
    for file in files {
        let module = match (file.kind, sources) {
            (Kind::Source, Some(sources)) => sources.module(file, files, usage),
            (Kind::Image(extension), _) => {
                let image = fs::read(file.path).map_err(Error::io(file.path))?;
                let unit = parse(&image)
                    .and_then(|image| unit::from_image(&select(&image, |_| true, usage)?, &image));
                unit.map(|unit| Some(Module { file, image, extension, unit }))
            }
            _ => continue,
        };
        modules.extend(module.map_err(|error| error.about(file.path.display()))?);
    }
    if modules.is_empty() {
        bail!("{}: {NO_KERNELS}", files[0].path.display());
    }
    Ok(modules)
}

const NO_KERNELS: &str = "it has no kernels; a template needs an instance, from \
    `--instantiate 'scale<float>'`, or `instantiate` in a build script";

fn parse(bytes: &[u8]) -> Result<Image> {
    let image = Image::parse(bytes).map_err(|error| Error::new(error.to_string()))?;
    if let Some(entry) = image.unread().first() {
        bail!("part of the image cannot be read, so its kernels are unknown: {entry}");
    }
    Ok(image)
}

/// The signatures of each kernel that is to be bound.
fn select<'i>(
    image: &'i Image,
    is_own: impl Fn(&str) -> bool,
    usage: &mut Usage,
) -> Result<Vec<&'i [Signature]>> {
    let kernels = image.signatures().chunk_by(|a, b| a.symbol() == b.symbol());
    let mut kernels: Vec<_> = kernels.filter(|kernel| is_own(kernel[0].symbol())).collect();
    if kernels.is_empty() {
        bail!("{NO_KERNELS}");
    }
    kernels.retain(|kernel| usage.selects(&kernel[0]));
    Ok(kernels)
}

/// Passes nvcc's warnings on, and says what to watch.
fn tell_cargo(files: &[File], sources: Option<&Sources>) -> Result<()> {
    let mut watched: BTreeSet<_> = files.iter().map(|file| file.path).collect();
    if let Some(Sources { tools, compiled }) = sources {
        for (_, Compiled { warnings, inputs, .. }) in compiled {
            for line in warnings.lines().filter(|line| !line.is_empty()) {
                println!("cargo::warning={}", printable(line));
            }
            watched.extend(inputs.iter().map(PathBuf::as_path));
        }
        for variable in tools.compiler.variables() {
            println!("cargo::rerun-if-env-changed={variable}");
        }
        watched.insert(&tools.compiler.nvcc.path);
    }
    for path in watched {
        println!("cargo::rerun-if-changed={}", path_text(path)?);
    }
    Ok(())
}
