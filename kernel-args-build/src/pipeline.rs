//! Runs a build, and hands over its results: as files and cargo directives, or as text.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::builder::Build;
use crate::declarations;
use crate::emit::{self, Contents, Embedded, Usage};
use crate::error::{Error, Result, bail, printable};
use crate::files::files;
use crate::modules::{Module, Sources, Wanted, modules};
use crate::nvcc::{Cache, Store, hash, host, path_text};
use crate::probe::Exports;
use crate::watch::watch;

impl Build {
    /// Compiles what has changed, writes `NAME.rs` and its image for each file, and tells cargo
    /// what to watch. With [launchers](Self::launcher), it also has cargo link the host code.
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
            Sources::compile(self, &files, self.cache(out.join("kernel-args")), self.wanted()?)?;

        sources.iter().flat_map(|it| &it.compiled).for_each(|(_, it)| warn(&it.warnings));
        let objects = || sources.iter().flat_map(|it| &it.objects).map(|(_, object)| object);
        objects().for_each(|object| warn(&object.warnings));
        let structs = !self.signatures_only;
        let mut outputs = Vec::new();
        for module in modules(&files, sources.as_ref(), &mut usage)? {
            let Module { file, image, unlinked, unit, warnings, .. } = module;
            warn(&warnings);
            let image =
                image.map(|(bytes, extension)| (format!("{}.{extension}", file.stem), bytes));
            let embedded =
                image.as_ref().map(|(file, _)| Embedded { file, unlinked: unlinked.as_deref() });
            let contents = Contents { source: file.name, image: embedded, structs };
            let code = emit::generate(&unit, contents, &mut usage)?;
            outputs.extend(image.into_iter().chain([(format!("{}.rs", file.stem), code.into())]));
        }
        warn(&usage.missed_stream.take().unwrap_or_default());
        usage.finish()?;
        if let Some(Sources { tools, .. }) = &sources
            && let Some(plan) = &tools.host
        {
            let (stem, objects) = (files[0].stem, Vec::from_iter(objects().map(|it| &*it.bytes)));
            // The linker finds it by its name, in any of the folders that it is told of.
            let name = format!("launchers-{:x}", hash((&out, stem)));
            outputs.push((format!("lib{name}.a"), host::archive(tools, stem, &objects)?));
            let (folders, libraries) = plan.libraries(tools);
            for folder in [&out].into_iter().chain(&folders) {
                println!("cargo::rustc-link-search=native={}", path_text(folder)?);
            }
            println!("cargo::rustc-link-lib=static={name}");
            libraries.iter().for_each(|name| println!("cargo::rustc-link-lib={}", printable(name)));
        }
        for (name, bytes) in outputs {
            let path = out.join(name);
            fs::write(&path, bytes).map_err(Error::io(&path))?;
        }
        watch(files.iter().map(|file| file.path), sources.as_ref())
    }

    /// The bindings of the one file, as code to check in. It embeds no image, nothing is printed,
    /// and nothing is left on disk but in the [`cache_dir`](Self::cache_dir).
    ///
    /// It is the text that `kernel-args bind` prints, so a test can check that a copy is fresh:
    ///
    /// ```no_run
    /// # fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let fresh = kernel_args_build::Build::new().file("saxpy.cu").arch("sm_90").bindings()?;
    /// assert_eq!(fresh, std::fs::read_to_string("src/saxpy.rs")?);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`compile`](Self::compile), or if there is not exactly one file.
    pub fn bindings(&self) -> Result<String, Error> {
        self.bind(false).map(|(code, _)| code)
    }

    /// For the command, which shows the warnings about the bindings. They take a line each.
    #[doc(hidden)]
    pub fn __bindings_and_warnings(&self) -> Result<(String, String), Error> {
        self.bind(self.rules.launchers.is_empty())
    }

    /// Compares the `extern "C"` blocks of a Rust file with the launchers of the sources. It needs
    /// no GPU, and binds and links nothing.
    ///
    /// ```no_run
    /// kernel_args_build::Build::new().file("norm.cu").arch("sm_90").check_declarations("src/ffi.rs")?;
    /// # Ok::<(), kernel_args_build::Error>(())
    /// ```
    ///
    /// It takes every function of the file, or those that [`launcher`](Self::launcher) names.
    ///
    /// # Errors
    ///
    /// With a table for each declaration that differs from its C++. Also if no source defines a
    /// function, if a type is not understood, or if nvcc fails.
    pub fn check_declarations(&self, rust: impl AsRef<Path>) -> Result<(), Error> {
        let (files, rust) = (files(self)?, rust.as_ref());
        let temporary = tempfile::tempdir().map_err(Error::io(&env::temp_dir()))?;
        let out = self.out_dir.clone().or_else(|| env::var_os("OUT_DIR").map(PathBuf::from));
        let work = out.map_or(temporary.path().into(), |out| out.join("kernel-args"));
        let wanted = Wanted { images: false, objects: true };
        let sources = Sources::compile(self, &files, self.cache(work), wanted)?;
        let objects = sources.iter().flat_map(|it| &it.objects);
        let exports =
            objects.map(|(_, object)| Exports::read(object)).collect::<Result<Vec<_>>>()?;
        declarations::check(rust, &exports, &self.rules)?;
        watch(files.iter().map(|file| file.path).chain([rust]), sources.as_ref())
    }

    /// The code and the warnings, which may tell of launchers that are left out.
    fn bind(&self, tells_of_launchers: bool) -> Result<(String, String)> {
        let mut usage = Usage::new(&self.rules)?;
        let files = files(self)?;
        if self.files.len() != 1 {
            bail!("`bindings` takes 1 file, but {} are given", self.files.len())
        }
        let work = tempfile::tempdir().map_err(Error::io(&env::temp_dir()))?;
        let sources =
            Sources::compile(self, &files, self.cache(work.path().into()), self.wanted()?)?;
        let sources = sources.as_ref();
        let hint =
            sources.filter(|_| tells_of_launchers).and_then(launcher_hint).unwrap_or_default();
        let modules = modules(&files, sources, &mut usage);
        let mut modules = modules.map_err(|error| Error::new(format!("{error}\n{hint}")))?;
        let Some(Module { file, unit, warnings, .. }) = modules.pop() else {
            return usage.finish().map(|()| Default::default());
        };
        if let Some(kernel) = unit.kernels.iter().find(|kernel| kernel.file.is_some()) {
            bail!(
                "several sources have a private kernel `{}`, which code to check in cannot tell \
                 apart: rename one, or use a build script",
                kernel.declaration
            );
        }
        let structs = !self.signatures_only;
        let contents = Contents { source: file.name, image: None, structs };
        let code = emit::generate(&unit, contents, &mut usage)?;
        let warnings = warnings + &hint + &usage.missed_stream.take().unwrap_or_default();
        usage.finish().map(|()| (code, warnings))
    }

    /// A build with launchers binds kernels only where it names some.
    fn wanted(&self) -> Result<Wanted> {
        let objects = !self.rules.launchers.is_empty();
        if objects && self.signatures_only {
            bail!(
                "a launcher has no signature: to check hand-written code, use `check_declarations`"
            );
        }
        let names_kernels = !self.rules.kernels.is_empty() || !self.instances.is_empty();
        Ok(Wanted { images: !objects || names_kernels, objects })
    }

    fn cache(&self, work: PathBuf) -> Cache {
        Cache::new(work, self.cache_dir.clone().map_or(Store::Own, Store::Shared))
    }
}

/// A line that tells of the source's launchers, if it has any.
fn launcher_hint(Sources { tools, compiled, .. }: &Sources) -> Option<String> {
    let (file, compiled) = compiled.first()?;
    // Most sources have no host code, and are spared the look.
    let launches = |path: &PathBuf| {
        let is_foreign = path.starts_with(&tools.plan.bin) || path.starts_with("/usr/include");
        let text =
            (!is_foreign).then(|| fs::read_to_string(path).ok()).flatten().unwrap_or_default();
        ["<<<", "cudaStream_t", "cudaLaunch"].iter().any(|word| text.contains(word))
    };
    compiled.inputs.iter().any(launches).then_some(())?;
    let names = host::likely_launchers(tools, file.path).ok()?;
    let (source, first) = (file.name, names.first()?);
    Some(format!(
        "{source} has host launchers, such as `{first}`: bind them with `--launcher '*'`\n"
    ))
}

fn warn(text: &str) {
    for line in text.lines().filter(|line| !line.is_empty()) {
        println!("cargo::warning={}", printable(line));
    }
}
