//! Links relocatable device code, which the driver would otherwise fail on when it is loaded.

use std::path::Path;

use super::run::read_output;
use super::symbols::{NO_PTX, list};
use super::toolchain::Toolchain;
use crate::error::{Result, bail};

const OUTPUT: &str = "linked";

pub(crate) struct Linked {
    pub image: Vec<u8>,
    /// The symbols that an image with PTX lacks.
    pub imports: Vec<String>,
    /// The positions of the other images that it needed.
    pub others: Vec<usize>,
}

/// Links `files`, which are extensions and contents, for the source with this stem. An image among
/// the `others` is added only if it `defines` a symbol that is missing.
pub(crate) fn link<'f>(
    tools: &Toolchain,
    stem: &str,
    mut files: Vec<(&str, &'f [u8])>,
    others: &[&'f [u8]],
    defines: impl Fn(usize, &str) -> bool,
) -> Result<Linked> {
    let has_ptx = tools.targets.has_ptx();
    if has_ptx && files.len() > 1 {
        bail!("{NO_PTX}");
    }
    let name = tools.compiler.for_source(stem).name + "-link";
    let command = (tools.identity(), files.clone(), others);
    let fill = |folder: &Path| {
        let mut added = Vec::new();
        let (image, imports) = loop {
            let messages = match run(tools, folder, &files)? {
                outcome if has_ptx => {
                    break (files[0].1.to_vec(), undefined(&outcome.err().unwrap_or_default()));
                }
                Ok(image) => break (image, Vec::new()),
                Err(messages) => messages,
            };
            let missing = undefined(&messages);
            let helps = |at: &usize| missing.iter().any(|symbol| defines(*at, symbol));
            let Some(at) = (0..others.len()).filter(|at| !added.contains(at)).find(helps) else {
                bail!("{}", explain(&messages));
            };
            added.push(at);
            files.push((tools.targets.extension(), others[at]));
        };
        let is_added = (0..others.len()).map(|at| u8::from(added.contains(&at)));
        Ok(vec![image, imports.join("\n").into(), is_added.collect()])
    };
    let entry = tools.cache.get(&name, command, |_, _| true, fill)?;
    let [image, imports, is_added] = entry.try_into().unwrap_or_default();
    let imports = String::from_utf8_lossy(&imports).lines().map(String::from).collect();
    let others = (0..is_added.len()).filter(|&at| is_added[at] != 0).collect();
    Ok(Linked { image, imports, others })
}

/// The linked image, or the linker's errors.
fn run(
    tools: &Toolchain,
    folder: &Path,
    files: &[(&str, &[u8])],
) -> Result<Result<Vec<u8>, String>> {
    let names: Vec<_> = files
        .iter()
        .enumerate()
        .map(|(n, (extension, _))| format!("input{n}.{extension}"))
        .collect();
    let files: Vec<_> = names.iter().zip(files).map(|(name, file)| (&**name, file.1)).collect();
    let mut arguments = tools.targets.link_arguments();
    arguments.extend(["-o", OUTPUT].map(String::from));
    if tools.targets.has_ptx() {
        arguments.push("-cudadevrt=none".to_owned());
    } else {
        arguments.push(tools.plan.library_flag());
    }
    let run = tools.compiler.run(folder, &files, &arguments)?;
    if run.success { read_output(folder, OUTPUT).map(Ok) } else { Ok(Err(run.messages)) }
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
