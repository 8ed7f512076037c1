//! The files of a build, checked before anything runs.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use crate::builder::Build;
use crate::error::{Error, Result, bail};
use crate::nvcc::path_text;

const IMAGE_EXTENSIONS: [&str; 3] = ["cubin", "fatbin", "ptx"];
/// What nvcc links without compiling it.
const LIBRARY_EXTENSIONS: [&str; 7] = ["a", "lib", "o", "obj", "cubin", "fatbin", "ptx"];

pub(crate) struct File<'b> {
    pub path: &'b Path,
    pub name: &'b str,
    pub stem: &'b str,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// It is compiled, and becomes a module.
    Source,
    /// It becomes a module as it is. This is its extension.
    Image(&'static str),
    /// It is compiled, and becomes a part of the module of each source.
    LinkedSource,
    /// It is linked as it is into the image of each source. This is its extension.
    Library(&'static str),
}

pub(crate) fn files(build: &Build) -> Result<Vec<File<'_>>> {
    if build.files.is_empty() {
        bail!("no file is given");
    }
    let extension = |path: &Path, list: &[&'static str]| {
        list.iter().copied().find(|&extension| path.extension() == Some(extension.as_ref()))
    };
    let bound = build.files.iter().map(|path| {
        File::new(path, extension(path, &IMAGE_EXTENSIONS).map_or(Kind::Source, Kind::Image))
    });
    let linked = build.linked.iter().map(|path| {
        let library = extension(path, &LIBRARY_EXTENSIONS);
        File::new(path, library.map_or(Kind::LinkedSource, Kind::Library))
    });
    let files = bound.chain(linked).collect::<Result<Vec<_>>>()?;

    let mut stems = HashMap::new();
    let named = files.iter().filter(|file| !matches!(file.kind, Kind::Library(_)));
    for File { path, stem, kind, .. } in named {
        // Some file systems ignore case.
        let Some(other) = stems.insert(stem.to_lowercase(), path) else { continue };
        let (other, path) = (other.display(), path.display());
        if *kind == Kind::LinkedSource {
            bail!(
                "{other} and {path} have the same name, but the sources of a build need their own"
            );
        }
        bail!(
            "{other} and {path} would both become {stem}.rs: rename one, or give each its own `out_dir`"
        );
    }
    let needs_source = !build.linked.is_empty() || !build.instances.is_empty();
    if needs_source && files.iter().all(|file| file.kind != Kind::Source) {
        bail!("`link` and `instantiate` need a CUDA source, but every file is an image already");
    }
    Ok(files)
}

impl<'b> File<'b> {
    fn new(path: &'b Path, kind: Kind) -> Result<Self> {
        path_text(path)?;
        let is_file = fs::metadata(path).map_err(Error::io(path))?.is_file();
        let text = |part: Option<&'b OsStr>| part.and_then(OsStr::to_str).filter(|_| is_file);
        let (Some(name), Some(stem)) = (text(path.file_name()), text(path.file_stem())) else {
            bail!("{} is not a file", path.display());
        };
        Ok(Self { path, name, stem, kind })
    }
}
