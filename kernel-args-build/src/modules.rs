//! From the files of a build to what each module is made from: an image, and the kernels in it.

use std::collections::{BTreeSet, HashMap, HashSet};

use kernel_args::__build::without_tags;
use kernel_args::{Image, Signature};

use crate::builder::Build;
use crate::compile::{self, Compiled, Pass};
use crate::emit::Usage;
use crate::error::{Error, Result, bail};
use crate::files::{File, Kind};
use crate::model::{self, Unit};
use crate::nvcc::{
    self, Cache, Compiler, Linked, Nvcc, Object, Targets, Toolchain, host, in_parallel,
    why_unlinked,
};
use crate::probe::{self, Exports};
use crate::state::{State, refuse_copies, refuse_host_copies, state_of};

/// The sources of a build after nvcc.
pub(crate) struct Sources<'f> {
    pub tools: Toolchain,
    /// Empty unless kernels are bound.
    pub compiled: Vec<(&'f File<'f>, Compiled)>,
    /// Empty unless launchers are.
    pub objects: Vec<(&'f File<'f>, Object)>,
}

/// What a build makes of its sources.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    pub images: bool,
    pub objects: bool,
}

/// What one module is made from.
pub(crate) struct Module<'f> {
    pub file: &'f File<'f>,
    /// With its extension. A module of launchers alone has none.
    pub image: Option<(Vec<u8>, &'static str)>,
    /// Why the image cannot be loaded until the program has linked it, if that is so.
    pub unlinked: Option<String>,
    pub unit: Unit,
    /// One a line.
    pub warnings: String,
    state: BTreeSet<State<'f>>,
}

impl<'f> Sources<'f> {
    /// Compiles them side by side. `None` if there is none, so that images need no nvcc.
    pub fn compile(
        build: &Build,
        files: &'f [File],
        cache: Cache,
        wanted: Wanted,
    ) -> Result<Option<Self>> {
        let is_source = |file: &&File| matches!(file.kind, Kind::Source | Kind::LinkedSource);
        let sources: Vec<_> = files.iter().filter(is_source).collect();
        if wanted.objects && sources.len() < files.len() {
            bail!(
                "launchers are compiled from CUDA sources: give images and libraries a build of their own"
            );
        }
        if sources.is_empty() {
            return Ok(None);
        }
        let targets = Targets::new(build.format, &build.archs)?;
        let compiler = Compiler::new(Nvcc::find(build.nvcc.as_deref())?, &build.options)?;
        let tools =
            Toolchain::new(compiler, targets, cache, !build.linked.is_empty(), wanted.objects)?;
        let object = |plan, file: &File| {
            host::object(&tools, plan, file.path, file.stem)
                .map_err(|error| error.about(file.path.display()))
        };
        let objects =
            tools.host.as_ref().map(|plan| in_parallel(&sources, |file| object(plan, file)));
        let objects =
            sources.iter().copied().zip(objects.transpose()?.unwrap_or_default()).collect();
        if !wanted.images {
            return Ok(Some(Self { tools, compiled: Vec::new(), objects }));
        }
        let instances: Vec<_> = build.instances.iter().map(String::as_str).collect();
        let compiled = in_parallel(&sources, |file| {
            compile::compile(&tools, file, &instances, sources.len() == 1)
                .map_err(|error| error.about(file.path.display()))
        })?;
        let made: HashSet<_> = compiled.iter().flat_map(|file| file.instances.lines()).collect();
        if let Some(instance) = instances.iter().find(|instance| !made.contains(*instance)) {
            bail!("no source defines the kernel template of `{instance}`");
        }
        Ok(Some(Self { tools, compiled: sources.into_iter().zip(compiled).collect(), objects }))
    }

    /// `None` for a file with nothing to bind, whose code may serve the others.
    fn module(
        &self,
        file: &'f File,
        files: &'f [File],
        usage: &mut Usage,
    ) -> Result<Option<Module<'f>>> {
        let kernels = self.kernels(file, files, usage)?;
        let has_kernels = kernels.is_some();
        let mut module = kernels.unwrap_or_else(|| Module::new(file, None, Unit::default()));
        for (part, object) in self.objects.iter().filter(|(other, _)| is_part(other, file)) {
            let wanted = |name: &str| usage.selects_launcher(name);
            let exports = Exports::read(object).map_err(|error| error.about(part.name))?;
            probe::add_launchers(&mut module.unit, &exports, wanted)?;
        }
        let has_launchers = !module.unit.launchers.is_empty();
        if has_launchers {
            refuse_host_copies(&module.unit.variables)?;
        }
        Ok((has_kernels || has_launchers).then_some(module))
    }

    /// `None` for a file that only holds device code for the others, or host code.
    fn kernels(
        &self,
        file: &'f File,
        files: &'f [File],
        usage: &mut Usage,
    ) -> Result<Option<Module<'f>>> {
        let (mut parts, others): (Vec<_>, Vec<_>) =
            self.compiled.iter().partition(|(other, _)| is_part(other, file));
        // A link adds kernels of the libraries and of the device runtime, which are not bound.
        let (mut own, mut has_kernels) = (HashMap::new(), false);
        for (part, compiled) in &parts {
            let image = parse(&compiled.image)?;
            let kernels = image.signatures().iter().map(|it| it.symbol());
            let symbols = kernels.chain(image.variables().iter().map(|it| it.symbol()));
            own.extend(symbols.map(|symbol| (symbol.to_owned(), part.name)));
            has_kernels |= !image.signatures().is_empty();
        }
        let serves_others = self.tools.is_relocatable && !others.is_empty();
        if !has_kernels && (serves_others || !self.objects.is_empty()) {
            return Ok(None);
        }
        let passes: Vec<_> = parts.iter().flat_map(|(_, compiled)| &compiled.passes).collect();
        let (extension, mut state) = (self.tools.targets.extension(), BTreeSet::new());
        let (bytes, imports) = if self.tools.is_relocatable {
            let mut inputs: Vec<_> = parts.iter().map(|(_, it)| (extension, &*it.image)).collect();
            for library in files {
                let Kind::Library(extension) = library.kind else { continue };
                inputs.push((extension, &library.bytes));
                // If it cannot be read, the linker has the last word on it.
                let image = Image::parse(&library.bytes);
                let symbols = image.iter().flat_map(Image::variables).map(|it| it.symbol());
                state.extend(symbols.map(|symbol| (symbol.to_owned(), Some(library.path))));
            }
            let images: Vec<_> = others.iter().map(|(_, compiled)| &*compiled.image).collect();
            let defines = |at: usize, symbol: &str| {
                others[at].1.passes.iter().any(|pass| pass.symbols.exports.contains(symbol))
            };
            let Linked { image, imports, others: added } =
                nvcc::link(&self.tools, file.stem, inputs, &images, defines)?;
            parts.extend(added.into_iter().map(|at| others[at]));
            state.extend(parts.iter().flat_map(|(part, compiled)| state_of(part.path, compiled)));
            (image, imports)
        } else {
            // In machine code, ptxas has refused them.
            let imports = passes.iter().flat_map(|pass| pass.symbols.imports.clone());
            (parts[0].1.image.clone(), imports.filter(|_| self.tools.targets.has_ptx()).collect())
        };
        let image = parse(&bytes)?;
        let kernels = select(&image, |symbol| own.contains_key(symbol), usage)?;
        let reports: Vec<_> = passes.iter().map(|pass| (pass.capability, &pass.report)).collect();
        let variables = model::variables(&image, |symbol| own.contains_key(symbol));
        let mut unit = probe::from_source(&kernels, variables, &reports)?;
        unit.tell_namesakes_apart(|symbol| own[symbol]);
        let warnings = unit.kernels.iter().filter_map(|it| idle_warning(it, &passes)).collect();
        let unlinked = why_unlinked(&imports);
        Ok(Some(Module { file, image: Some((bytes, extension)), unlinked, unit, warnings, state }))
    }
}

impl<'f> Module<'f> {
    fn new(file: &'f File, image: Option<(Vec<u8>, &'static str)>, unit: Unit) -> Self {
        let (unlinked, warnings, state) = Default::default();
        Self { file, image, unlinked, unit, warnings, state }
    }
}

/// Whether the code of `part` is in the module of `file`.
fn is_part(part: &File, file: &File) -> bool {
    part.path == file.path || part.kind == Kind::LinkedSource
}

/// A line for a kernel whose body the source leaves out on some architectures.
fn idle_warning(kernel: &model::Kernel, passes: &[&Pass]) -> Option<String> {
    let symbol = kernel.signature.symbol();
    let archs = |works: bool| {
        let passes = passes.iter().filter(|pass| pass.symbols.kernels.get(symbol) == Some(&works));
        let archs: BTreeSet<_> = passes.map(|pass| format!("sm_{}", pass.capability)).collect();
        (!archs.is_empty()).then(|| Vec::from_iter(archs).join(", "))
    };
    let (idle, working, name) = (archs(false)?, archs(true)?, without_tags(&kernel.name));
    Some(format!("kernel `{name}` does nothing on {idle}, but has a body on {working}\n"))
}

/// The modules of a build, of which there is at least one if every rule finds what it names.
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
                let unit = parse(&file.bytes)
                    .and_then(|image| model::from_image(&select(&image, |_| true, usage)?, &image));
                unit.map(|unit| {
                    Some(Module::new(file, Some((file.bytes.clone(), extension)), unit))
                })
            }
            _ => continue,
        };
        modules.extend(module.map_err(|error| error.about(file.path.display()))?);
    }
    // Otherwise a launcher's name fits nothing, which has an error of its own.
    if modules.is_empty() && sources.is_none_or(|it| it.objects.is_empty()) {
        bail!("{}: {NO_KERNELS}", files[0].path.display());
    }
    refuse_copies(modules.iter().map(|module| (module.file.path, &module.state)))?;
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
