//! Links relocatable device code, which the driver would otherwise fail on when it is loaded.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::cache::Entry;
use super::imports::{NO_PTX, list};
use super::run::read_output;
use super::toolchain::{Toolchain, folder_name};
use crate::error::{Error, Result, bail};

const OUTPUT: &str = "linked";

/// The image of `source`, and its imports. `images` are its own and then those of the linked
/// sources. `others` are those of the build's other files, which are added only if a symbol is
/// missing without them. Each of the `libraries` comes with its extension.
pub(crate) fn link(
    tools: &Toolchain,
    source: &Path,
    images: Vec<Vec<u8>>,
    libraries: &[(&str, &Path)],
    others: &[Vec<u8>],
) -> Result<(Vec<u8>, Vec<String>)> {
    let mut files: Vec<_> =
        images.into_iter().map(|image| (tools.targets.extension(), image)).collect();
    for &(extension, path) in libraries {
        files.push((extension, fs::read(path).map_err(Error::io(path))?));
    }
    let has_ptx = tools.targets.has_ptx();
    if has_ptx && files.len() > 1 {
        bail!("{NO_PTX}");
    }
    let command = (tools.compiler.identity(), tools.targets.arguments(), &files, others);
    let entry = tools.cache.get(&format!("{}-link", folder_name(source)), command, |folder| {
        let mut outcome = run(tools, folder, &files)?;
        if outcome.is_err() && !others.is_empty() && !has_ptx {
            let others = others.iter().map(|image| (tools.targets.extension(), image.to_vec()));
            outcome = run(tools, folder, &files.iter().cloned().chain(others).collect::<Vec<_>>())?;
        }
        let outputs = match outcome {
            _ if has_ptx => {
                let imports = undefined(&outcome.err().unwrap_or_default());
                vec![files[0].1.clone(), imports.join("\n").into()]
            }
            Ok(linked) => vec![linked, Vec::new()],
            Err(messages) => bail!("{}", explain(&messages)),
        };
        Ok(Entry { inputs: BTreeSet::new(), outputs })
    })?;
    let [image, imports] = entry.outputs.try_into().unwrap_or_default();
    Ok((image, String::from_utf8_lossy(&imports).lines().map(String::from).collect()))
}

/// The linked image, or the linker's errors. `files` are extensions and contents.
fn run(
    tools: &Toolchain,
    folder: &Path,
    files: &[(&str, Vec<u8>)],
) -> Result<Result<Vec<u8>, String>> {
    let folder = folder.join("link");
    let names: Vec<_> = files
        .iter()
        .enumerate()
        .map(|(n, (extension, _))| format!("input{n}.{extension}"))
        .collect();
    let files: Vec<_> = names.iter().zip(files).map(|(name, file)| (&**name, &*file.1)).collect();
    let mut arguments = tools.targets.link_arguments();
    arguments.extend(["-dlink", "-o", OUTPUT].map(String::from));
    if tools.targets.has_ptx() {
        arguments.push("-cudadevrt=none".to_owned());
    } else {
        // The toolkit from pip keeps the device runtime where nvcc does not look. A dry run says
        // where nvcc is, even behind a wrapper.
        let dry = [&arguments[..], &["--dryrun".to_owned()]].concat();
        let plan = tools.compiler.run(&folder, &files, &dry)?.messages;
        let bin = plan.lines().find_map(|line| line.strip_prefix("#$ _HERE_="));
        arguments.extend(bin.map(|bin| format!("-L{bin}/../lib")));
    }
    let run = tools.compiler.run(&folder, &files, &arguments)?;
    if run.success { read_output(&folder, OUTPUT).map(Ok) } else { Ok(Err(run.messages)) }
}

/// The symbols that the linker misses.
fn undefined(messages: &str) -> Vec<String> {
    let references = messages.split("Undefined reference to '").skip(1);
    references.filter_map(|rest| Some(rest.split_once('\'')?.0.to_owned())).collect()
}

fn explain(messages: &str) -> String {
    match list(&undefined(messages)) {
        missing if missing.is_empty() => format!("the device code cannot be linked:\n{messages}"),
        missing => format!(
            "no linked file defines {missing}: add the file with `--link`, or `link` in a build script"
        ),
    }
}
