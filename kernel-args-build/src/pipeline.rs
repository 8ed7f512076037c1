//! Runs a build, and hands over its results: as files and cargo directives, or as text.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::builder::Build;
use crate::compile::Compiled;
use crate::emit::{self, Contents, Embedded, Usage};
use crate::error::{Error, Result, bail, printable};
use crate::files::files;
use crate::modules::{Module, Sources, modules};
use crate::nvcc::{Cache, Store, path_text};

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

        let structs = !self.signatures_only;
        let watched: BTreeSet<_> = files.iter().map(|file| file.path).collect();
        let mut outputs = Vec::new();
        for module in modules(&files, sources.as_ref(), &mut usage)? {
            let Module { file, image, extension, unlinked, unit } = module;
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
        tell_cargo(watched, sources.as_ref())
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
        let mut usage = Usage::new(&self.rules)?;
        let files = files(self)?;
        if self.files.len() != 1 {
            bail!("`bindings` takes 1 file, but {} are given", self.files.len())
        }
        let work = tempfile::tempdir().map_err(Error::io(&env::temp_dir()))?;
        let sources = Sources::compile(self, &files, self.cache(work.path().into()))?;
        let Module { file, unit, .. } = modules(&files, sources.as_ref(), &mut usage)?.remove(0);
        let structs = !self.signatures_only;
        let contents = Contents { source: file.name, image: None, structs };
        let code = emit::generate(&unit, contents, &mut usage);
        usage.finish()?;
        Ok(code)
    }

    fn cache(&self, work: PathBuf) -> Cache {
        Cache::new(work, self.cache_dir.clone().map_or(Store::Own, Store::Shared))
    }
}

/// Passes nvcc's warnings on, and says what to watch: these files, and all that nvcc depends on.
fn tell_cargo<'p>(mut watched: BTreeSet<&'p Path>, sources: Option<&'p Sources>) -> Result<()> {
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
