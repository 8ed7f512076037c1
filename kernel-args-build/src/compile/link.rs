//! Links relocatable device code, which the driver would otherwise fail on when it is loaded.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use kernel_args::__build::declaration;

use super::toolchain::{Toolchain, folder_name};
use crate::error::{Error, Result, bail};
use crate::nvcc::{Entry, read_output};
use crate::spelling::split_outside_brackets;

const OUTPUT: &str = "linked";

/// The image of `source`. `images` are its own and then those of the linked sources. `others` are
/// those of the build's other files, which are added only if a symbol is missing without them.
/// Each of the `libraries` comes with its extension.
pub(crate) fn link(
    tools: &Toolchain,
    source: &Path,
    images: Vec<Vec<u8>>,
    libraries: &[(&str, &Path)],
    others: &[Vec<u8>],
) -> Result<Vec<u8>> {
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
    let mut entry =
        tools.cache.get(&format!("{}-link", folder_name(source)), command, |folder| {
            let mut outcome = run(tools, folder, &files)?;
            if outcome.is_err() && !others.is_empty() && !has_ptx {
                let others = others.iter().map(|image| (tools.targets.extension(), image.to_vec()));
                outcome =
                    run(tools, folder, &files.iter().cloned().chain(others).collect::<Vec<_>>())?;
            }
            let image = match outcome {
                // It needs nothing from elsewhere, so it runs as it is and can keep its PTX.
                Ok(_) if has_ptx => files[0].1.clone(),
                Ok(linked) => linked,
                Err(messages) => bail!("{}", explain(&messages, has_ptx)),
            };
            Ok(Entry { inputs: BTreeSet::new(), outputs: vec![image] })
        })?;
    Ok(entry.outputs.pop().unwrap_or_default())
}

const NO_PTX: &str = "PTX cannot be linked: name only `sm_` architectures, in a fatbin or a cubin";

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
    } else if let Ok(nvcc) = tools.compiler.nvcc.path.canonicalize() {
        // The toolkit from pip keeps the device runtime where nvcc does not look.
        arguments.push(format!("-L{}", nvcc.with_file_name("../lib").display()));
    }
    let run = tools.compiler.run(&folder, &files, &arguments)?;
    if run.success { read_output(&folder, OUTPUT).map(Ok) } else { Ok(Err(run.messages)) }
}

/// Refuses PTX that is not relocatable and yet uses a symbol from elsewhere. For machine code,
/// ptxas does.
pub(super) fn require_no_imports(ptx: &str) -> Result<()> {
    let declarations = ptx.split("\n.extern .func").skip(1);
    // The name follows the return value, which is in parentheses.
    let names = declarations.filter_map(|text| {
        let rest = split_outside_brackets(text.split(';').next()?, " ").into_iter();
        rest.map(|word| word.split(['(', '\n']).next().unwrap_or(word))
            .find(|word| !word.is_empty())
    });
    let is_from_driver = |name: &str| {
        ["vprintf", "malloc", "free"].contains(&name)
            || name.starts_with("__")
            || name.starts_with("cuda")
    };
    let missing = names.filter(|name| !is_from_driver(name));
    match list(missing) {
        missing if missing.is_empty() => Ok(()),
        missing => bail!("it needs {missing} from elsewhere, but {NO_PTX}"),
    }
}

fn list<'s>(symbols: impl Iterator<Item = &'s str>) -> String {
    let names: BTreeSet<_> = symbols.map(|symbol| format!("`{}`", declaration(symbol))).collect();
    Vec::from_iter(names).join(", ")
}

fn explain(messages: &str, has_ptx: bool) -> String {
    let missing = messages.split("Undefined reference to '").skip(1);
    let missing = list(missing.filter_map(|rest| rest.split('\'').next()));
    match (missing.is_empty(), has_ptx) {
        (true, _) => format!("the device code cannot be linked:\n{messages}"),
        (false, true) => format!("it needs {missing} from elsewhere, but {NO_PTX}"),
        (false, false) => format!(
            "no linked file defines {missing}: add the file with `--link`, or `link` in a build script"
        ),
    }
}
