//! Tells cargo when to run the build script again: whenever nvcc could give other output.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::error::{Error, Result};
use crate::modules::Sources;
use crate::nvcc::{hash, path_text};

/// A link that chooses a toolkit is at most this far above its programs, as in pip's
/// `cuda/nvidia/cu13/bin/nvcc`.
const TOOLKIT_DEPTH: usize = 5;

pub(crate) fn watch<'f>(
    files: impl Iterator<Item = &'f Path>,
    sources: Option<&Sources>,
) -> Result<()> {
    // Cargo gives every build script this folder.
    let Some(out) = env::var_os("OUT_DIR").map(PathBuf::from) else { return Ok(()) };
    let mut paths: BTreeSet<_> = files.map(PathBuf::from).collect();
    let mut links = BTreeSet::new();
    if let Some(Sources { tools, compiled, objects }) = sources {
        for variable in tools.compiler.variables() {
            println!("cargo::rerun-if-env-changed={variable}");
        }
        let inputs: BTreeSet<_> = (compiled.iter().map(|(_, it)| &it.inputs))
            .chain(objects.iter().map(|(_, it)| &it.inputs))
            .flatten()
            .collect();
        paths.extend(candidates(&inputs, &tools.plan.folders));
        paths.extend(
            inputs.into_iter().chain(&tools.plan.files).chain(&tools.plan.programs).cloned(),
        );
        for program in tools.plan.programs.iter().filter(|path| path.is_file()) {
            add_links(program, TOOLKIT_DEPTH, &mut links);
        }
        tools.plan.folders.iter().for_each(|folder| add_links(folder, 1, &mut links));
    }
    let (mut watched, absent): (BTreeSet<_>, _) = paths.into_iter().partition(|path| path.exists());
    // What the build script writes itself is always newer than its start.
    watched.retain(|path| path.is_file() && !path.starts_with(&out));
    watched.iter().for_each(|path| add_links(path, 2, &mut links));
    // A folder that holds the output changes in every build.
    let real_out = out.canonicalize().map_err(Error::io(&out))?;
    links.retain(|link| link.canonicalize().is_ok_and(|folder| !real_out.starts_with(folder)));
    watched.extend(links);

    let first_absent = |path: &PathBuf| {
        path.ancestors().take_while(|path| !path.exists()).last().map(PathBuf::from)
    };
    let absent = absent.iter().filter(|path| !path.starts_with(&out));
    let absent = absent.filter_map(first_absent).collect();
    let folder = out.join(format!("kernel-args/absent-{:x}", hash(&absent)));
    watched.extend(stand_ins(&absent, &folder).map_err(Error::io(&folder))?);
    for path in watched {
        println!("cargo::rerun-if-changed={}", path_text(&path)?);
    }
    Ok(())
}

/// Every place in which the preprocessor could find a header that one of the `inputs` names. A new
/// file there may hide the one in use.
fn candidates(inputs: &BTreeSet<&PathBuf>, folders: &[PathBuf]) -> BTreeSet<PathBuf> {
    let (mut candidates, mut names) = (BTreeSet::new(), BTreeSet::new());
    for input in inputs {
        let bytes = fs::read(input).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let directives = text.lines().filter(|line| line.trim_ascii_start().starts_with('#'));
        for (name, is_quoted) in directives.flat_map(header_names) {
            candidates.extend(is_quoted.then(|| input.with_file_name(name)));
            names.insert(PathBuf::from(name));
        }
        // For a header that a macro names.
        names.extend(input.file_name().map(PathBuf::from));
    }
    candidates.extend(folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))));
    candidates
}

/// The headers of an `#include` or a `__has_include`, and whether each is in quotes.
fn header_names(line: &str) -> impl Iterator<Item = (&str, bool)> {
    line.match_indices("include").filter_map(|(at, word)| {
        let rest = line[at + word.len()..].trim_start_matches("_next");
        let rest = rest.trim_start_matches([' ', '\t', '(']);
        let name = rest.strip_prefix(['<', '"'])?.split(['>', '"']).next()?;
        Some((name, rest.starts_with('"')))
    })
}

/// Cargo compares the time of what a link leads to, which is often older after a switch. It sees a
/// link's own time only in a watched folder. So this adds a folder for each link among the last
/// `depth` parts of `path`.
fn add_links(path: &Path, depth: usize, folders: &mut BTreeSet<PathBuf>) {
    for link in path.ancestors().take(depth) {
        let (Ok(target), Some(parent)) = (link.read_link(), link.parent()) else { continue };
        folders.insert(if link.is_dir() { link } else { parent }.to_owned());
        // A loop of links leads nowhere.
        if link.exists() {
            add_links(&parent.join(target), if link.is_dir() { 1 } else { depth }, folders);
        }
    }
}

/// What changes once one of the `absent` paths exists. Cargo takes a missing path for a changed
/// one, but passes over a dangling link in a folder.
#[cfg(unix)]
fn stand_ins(absent: &BTreeSet<PathBuf>, folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::create_dir_all(folder)?;
    for (index, path) in absent.iter().enumerate() {
        let link = folder.join(index.to_string());
        if !link.is_symlink() {
            std::os::unix::fs::symlink(path, link)?;
        }
    }
    fs::File::open(folder)?.set_modified(std::time::UNIX_EPOCH)?;
    Ok(vec![folder.to_owned()])
}

/// Without links, the folders of the headers stand in.
#[cfg(not(unix))]
fn stand_ins(absent: &BTreeSet<PathBuf>, _: &Path) -> io::Result<Vec<PathBuf>> {
    let headers = absent.iter().filter(|path| path.extension().is_none_or(|it| it != "exe"));
    Ok(headers.filter_map(|path| path.parent()).map(PathBuf::from).collect())
}
