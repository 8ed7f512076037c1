//! From the files of a build to what each module is made from: an image, and the kernels in it.

use std::collections::HashSet;
use std::fs;

use kernel_args::{Image, Signature};

use crate::builder::Build;
use crate::compile::{self, Compiled};
use crate::emit::Usage;
use crate::error::{Error, Result, bail};
use crate::files::{File, Kind};
use crate::model::{self, Unit};
use crate::nvcc::{self, Cache, Compiler, Nvcc, Targets, Toolchain, imports, in_parallel};
use crate::probe;

/// The sources of a build after nvcc.
pub(crate) struct Sources<'f> {
    pub tools: Toolchain,
    pub compiled: Vec<(&'f File<'f>, Compiled)>,
}

/// What one module is made from.
pub(crate) struct Module<'f> {
    pub file: &'f File<'f>,
    pub image: Vec<u8>,
    pub extension: &'static str,
    /// Why the image cannot be loaded until the program has linked it, if that is so.
    pub unlinked: Option<String>,
    pub unit: Unit,
}

impl<'f> Sources<'f> {
    /// Compiles them side by side. `None` if there is none, so that images need no nvcc.
    pub fn compile(build: &Build, files: &'f [File], cache: Cache) -> Result<Option<Self>> {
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
        let (bytes, imports) = if self.tools.is_relocatable {
            let libraries = files.iter().filter_map(|file| match file.kind {
                Kind::Library(extension) => Some((extension, file.path)),
                _ => None,
            });
            let libraries: Vec<_> = libraries.collect();
            nvcc::link(&self.tools, file.path, own_images, &libraries, &images(&others))?
        } else {
            let Compiled { image, imports, .. } = &parts[0].1;
            (image.clone(), imports.lines().map(String::from).collect())
        };
        let image = parse(&bytes)?;
        let kernels = select(&image, |symbol| symbols.contains(symbol), usage)?;
        let reports: Vec<_> = parts.iter().flat_map(|(_, compiled)| &compiled.reports).collect();
        let variables = model::variables(&image, |symbol| variables.contains(symbol));
        let unit = probe::from_source(&kernels, variables, &reports)?;
        let (extension, unlinked) =
            (self.tools.targets.extension(), imports::why_unlinked(&imports));
        Ok(Some(Module { file, image: bytes, extension, unlinked, unit }))
    }
}

/// The modules of a build, of which there is at least one.
pub(crate) fn modules<'f>(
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
                    .and_then(|image| model::from_image(&select(&image, |_| true, usage)?, &image));
                unit.map(|unit| Some(Module { file, image, extension, unlinked: None, unit }))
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
