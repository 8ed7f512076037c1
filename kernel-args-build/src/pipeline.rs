//! Runs a build, and hands over its results: as files and cargo directives, or as text.

use std::path::PathBuf;
use std::{env, fs};

use crate::builder::Build;
use crate::emit::{self, Contents, Embedded, Usage};
use crate::error::{Error, Result, bail, printable};
use crate::files::files;
use crate::modules::{Module, Sources, modules};
use crate::nvcc::{Cache, Store};
use crate::watch::watch;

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
        let sources = Sources::compile(self, &files, self.cache(out.join("kernel-args")))?;

        sources.iter().flat_map(|it| &it.compiled).for_each(|(_, it)| warn(&it.warnings));
        let structs = !self.signatures_only;
        let mut outputs = Vec::new();
        for module in modules(&files, sources.as_ref(), &mut usage)? {
            let Module { file, image, extension, unlinked, unit, warnings, .. } = module;
            warn(&warnings);
            let name = format!("{}.{extension}", file.stem);
            let embedded = Some(Embedded { file: &name, unlinked: unlinked.as_deref() });
            let contents = Contents { source: file.name, image: embedded, structs };
            let code = emit::generate(&unit, contents, &mut usage);
            outputs.extend([(name, image), (format!("{}.rs", file.stem), code.into())]);
        }
        usage.finish()?;
        for (name, bytes) in outputs {
            let path = out.join(name);
            fs::write(&path, bytes).map_err(Error::io(&path))?;
        }
        watch(&files, sources.as_ref())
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
        self.__bindings_and_warnings().map(|(code, _)| code)
    }

    /// For the command, which shows the warnings about the bindings. They take a line each.
    #[doc(hidden)]
    pub fn __bindings_and_warnings(&self) -> Result<(String, String), Error> {
        let mut usage = Usage::new(&self.rules)?;
        let files = files(self)?;
        if self.files.len() != 1 {
            bail!("`bindings` takes 1 file, but {} are given", self.files.len())
        }
        let work = tempfile::tempdir().map_err(Error::io(&env::temp_dir()))?;
        let sources = Sources::compile(self, &files, self.cache(work.path().into()))?;
        let Module { file, unit, warnings, .. } =
            modules(&files, sources.as_ref(), &mut usage)?.remove(0);
        if let Some(kernel) = unit.kernels.iter().find(|kernel| kernel.file.is_some()) {
            bail!(
                "several sources have a private kernel `{}`, which code to check in cannot tell \
                 apart: rename one, or use a build script",
                kernel.declaration
            );
        }
        let structs = !self.signatures_only;
        let contents = Contents { source: file.name, image: None, structs };
        let code = emit::generate(&unit, contents, &mut usage);
        usage.finish()?;
        Ok((code, warnings))
    }

    fn cache(&self, work: PathBuf) -> Cache {
        Cache::new(work, self.cache_dir.clone().map_or(Store::Own, Store::Shared))
    }
}

fn warn(text: &str) {
    for line in text.lines().filter(|line| !line.is_empty()) {
        println!("cargo::warning={}", printable(line));
    }
}
