//! Compiles sources into objects, and puts those in a library that a Rust program can link.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::cache::Entry;
use super::functions::c_functions;
use super::jobs::in_parallel;
use super::plan::values;
use super::preprocessed::{fingerprint, included_files};
use super::run::{Compiler, UNIT, path_text, read_output, read_text, words};
use super::target::Targets;
use super::toolchain::Toolchain;
use crate::error::{Error, Result, bail};
use crate::spelling::split_outside_brackets;

/// In this version, neither GCC nor Clang keeps a name anywhere but in the table of strings.
/// The user's own `-O` comes later, and wins.
const HOST_FLAGS: &str = "-Xcompiler=-O2,-fPIC,-gdwarf-4";

/// A source as the host's linker takes it, with its kernels inside.
pub(crate) struct Object {
    pub bytes: Vec<u8>,
    /// The symbols of its kernels. The host has a function of the same name for each.
    pub kernels: BTreeSet<String>,
    pub warnings: String,
    /// The source and every header that it included, in any pass.
    pub inputs: BTreeSet<PathBuf>,
}

/// What nvcc would do to make a program of a source.
pub(crate) struct HostPlan {
    /// The lines of the dry run that decide an object and its libraries.
    pub(super) text: String,
    search_path: String,
    /// The commands that preprocess a source, first for the host. `nvcc -E` never runs that one.
    passes: Vec<Vec<String>>,
    link: Vec<String>,
}

impl HostPlan {
    pub(super) fn new(
        compiler: &Compiler,
        targets: &Targets,
        is_relocatable: bool,
        folder: &Path,
    ) -> Result<Self> {
        let mut text =
            compiler.dry_run(folder, "cu", arguments(compiler, targets, is_relocatable))?;
        let lines = || text.lines().filter_map(|line| line.strip_prefix("#$ "));
        let search_path = lines().find_map(|line| line.strip_prefix("PATH=")).unwrap_or_default();
        let mut passes: Vec<_> =
            lines().map(words).filter(|it| it.contains(&"-E".into())).collect();
        passes.sort_by_key(|words| !output_of(words).ends_with(".cpp4.ii"));
        if passes.is_empty() {
            bail!("nvcc's dry run shows no preprocessor:\n{text}");
        }
        let search_path = search_path.to_owned();
        let link = compiler.dry_run(folder, "o", targets.gencodes())?;
        let link = link.lines().rfind(|line| line.starts_with("#$ ")).unwrap_or_default();
        text += link;
        Ok(Self { text, search_path, passes, link: words(link) })
    }

    fn preprocess(
        &self,
        tools: &Toolchain,
        folder: &Path,
        source: &Path,
        pass: &[String],
    ) -> Result<String> {
        let folder = folder.join(format!("preprocess-{}", output_of(pass)));
        let unit = (&*format!("{UNIT}.cu"), &*include(source)?.into_bytes());
        tools.compiler.run_step(&folder, &[unit], pass, &self.search_path)?;
        read_text(&folder, output_of(pass))
    }

    /// The folders and the names of the libraries that nvcc would link, the user's among them.
    pub fn libraries(&self, tools: &Toolchain) -> (Vec<PathBuf>, Vec<&str>) {
        // The toolkit from pip keeps them where nvcc does not look.
        let folders =
            values(&self.link, &["-L"]).map(PathBuf::from).chain([tools.plan.bin.join("../lib")]);
        let names = values(&self.link, &["-l"]).chain(["stdc++"]);
        (folders.filter(|it| it.is_dir()).collect(), names.collect())
    }
}

fn arguments(compiler: &Compiler, targets: &Targets, is_relocatable: bool) -> Vec<String> {
    // Both passes must give an anonymous namespace the same name.
    let same_name = format!("-Xcudafe=--orig_src_path_name,{}.cu", compiler.name);
    let mut arguments =
        [targets.gencodes(), vec!["-c".into(), HOST_FLAGS.into(), same_name]].concat();
    arguments.extend(is_relocatable.then(|| "-rdc=true".to_owned()));
    arguments
}

fn output_of(command: &[String]) -> &str {
    command.last().map_or("", String::as_str)
}

/// The text of the file that nvcc compiles in place of the user's.
pub(crate) fn include(source: &Path) -> Result<String> {
    Ok(format!("#include \"{}\"\n", path_text(source)?))
}

pub(crate) fn object(
    tools: &Toolchain,
    plan: &HostPlan,
    source: &Path,
    stem: &str,
) -> Result<Object> {
    let (compiler, code) = (tools.compiler.for_source(stem), include(source)?);
    let is_fresh = |folder: &Path, entry: &Entry| {
        let now = in_parallel(&plan.passes, |pass| {
            Ok(fingerprint(&plan.preprocess(tools, folder, source, pass)?))
        });
        now.is_ok_and(|now| entry.first() == Some(&now.concat()))
    };
    let fill = |folder: &Path| {
        let arguments = arguments(&compiler, &tools.targets, tools.is_relocatable);
        let unit = (&*format!("{UNIT}.cu"), code.as_bytes());
        let warnings = compiler.run(folder, &[unit], &arguments)?.checked()?;
        let (mut hashes, mut inputs) = (Vec::new(), BTreeSet::new());
        for pass in &plan.passes {
            let text = read_text(folder, output_of(pass))?;
            hashes.extend(fingerprint(&text));
            inputs.extend(included_files(&text));
        }
        let texts = [kernels(folder)?, warnings, Vec::from_iter(inputs).join("\n")];
        let object = read_output(folder, &format!("{UNIT}.o"))?;
        Ok([hashes, object].into_iter().chain(texts.map(Vec::from)).collect())
    };
    let name = compiler.name.clone() + "-host";
    let entry = tools.cache.get(&name, ("host", tools.identity(), &code), is_fresh, fill)?;
    let [_, bytes, texts @ ..]: [_; 5] = entry.try_into().unwrap_or_default();
    let [kernels, warnings, inputs] = texts.map(|it| String::from_utf8_lossy(&it).into_owned());
    let kernels = kernels.lines().map(String::from).collect();
    Ok(Object { bytes, kernels, warnings, inputs: inputs.lines().map(PathBuf::from).collect() })
}

/// The symbols that the stubs in `folder` register, one a line.
fn kernels(folder: &Path) -> Result<String> {
    let mut symbols = String::new();
    for file in folder.read_dir().map_err(Error::io(folder))?.flatten() {
        let Some(name) = file.file_name().into_string().ok().filter(|it| it.ends_with(".stub.c"))
        else {
            continue;
        };
        for text in read_text(folder, &name)?.split("__cudaRegisterEntry(").skip(1) {
            let symbol = split_outside_brackets(text, ",").get(2).copied().unwrap_or_default();
            symbols.extend([symbol.trim(), "\n"]);
        }
    }
    Ok(symbols)
}

/// A static library of the objects, with their device code linked if that is relocatable.
pub(crate) fn archive(tools: &Toolchain, stem: &str, objects: &[&[u8]]) -> Result<Vec<u8>> {
    let fill = |folder: &Path| {
        let names: Vec<_> = (0..objects.len()).map(|index| format!("host{index}.o")).collect();
        let files: Vec<_> = names.iter().map(String::as_str).zip(objects.iter().copied()).collect();
        let run = |more: &[&str]| {
            let arguments = [tools.targets.gencodes(), more.iter().map(|&it| it.into()).collect()];
            tools.compiler.run(folder, &files, &arguments.concat())?.checked()
        };
        let mut arguments = vec!["-lib", "-o", "host.a"];
        if tools.is_relocatable {
            run(&["-dlink", "-Xcompiler=-fPIC", &tools.plan.library_flag(), "-o", "device.o"])?;
            arguments.push("device.o");
        }
        run(&arguments)?;
        Ok(vec![read_output(folder, "host.a")?])
    };
    let name = tools.compiler.for_source(stem).name + "-archive";
    Ok(tools.cache.get(&name, ("archive", tools.identity(), objects), |_, _| true, fill)?.concat())
}

/// The launchers that a look at the host's text finds. It takes no compiler, and may miss some.
pub(crate) fn likely_launchers(tools: &Toolchain, source: &Path) -> Result<Vec<String>> {
    let folder = tools.cache.scratch()?;
    let plan = HostPlan::new(&tools.compiler, &tools.targets, tools.is_relocatable, folder.path())?;
    Ok(c_functions(&plan.preprocess(tools, folder.path(), source, &plan.passes[0])?))
}
