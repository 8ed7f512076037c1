//! The files of a build, checked before anything runs.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use kernel_args::__build::extension_for;

use crate::builder::Build;
use crate::error::{Error, Result, bail};
use crate::nvcc::{UTF_16, path_text};

const IMAGE_EXTENSIONS: [&str; 3] = ["cubin", "fatbin", "ptx"];
/// Host files of Windows, which the readers of images do not know.
const COFF_EXTENSIONS: [&str; 2] = ["lib", "obj"];

pub(crate) struct File<'b> {
    pub path: &'b Path,
    pub name: &'b str,
    pub stem: &'b str,
    pub kind: Kind,
    pub bytes: Vec<u8>,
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
    let bound = build.files.iter().map(|path| File::new(path, false));
    let linked = build.linked.iter().map(|path| File::new(path, true));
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
    fn new(path: &'b Path, is_linked: bool) -> Result<Self> {
        path_text(path)?;
        let is_file = fs::metadata(path).map_err(Error::io(path))?.is_file();
        let text = |part: Option<&'b OsStr>| part.and_then(OsStr::to_str).filter(|_| is_file);
        let (Some(name), Some(stem)) = (text(path.file_name()), text(path.file_stem())) else {
            bail!("{} is not a file", path.display());
        };
        let bytes = fs::read(path).map_err(Error::io(path))?;
        if is_wide_text(&bytes) {
            bail!("{}: {UTF_16}", path.display());
        }
        let claims = |it: &&str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(it));
        let found = COFF_EXTENSIONS.into_iter().find(claims).or(extension_for(&bytes));
        // The content of a damaged image tells nothing.
        let kind = match (found.or(IMAGE_EXTENSIONS.into_iter().find(claims)), is_linked) {
            (None, false) => Kind::Source,
            (None, true) => Kind::LinkedSource,
            (Some(extension), true) => Kind::Library(extension),
            (Some(extension), _) if IMAGE_EXTENSIONS.contains(&extension) => Kind::Image(extension),
            _ => bail!("{} is a host file: it can be linked, but not bound", path.display()),
        };
        Ok(Self { path, name, stem, kind, bytes })
    }
}

/// It starts with a byte order mark, or with two characters of ASCII that take two bytes each.
fn is_wide_text(bytes: &[u8]) -> bool {
    matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, 0, 0xfe, 0xff, ..])
        || matches!(bytes, [1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, 1..=127, ..])
}
