//! Compiles one source, and probes each of its architectures.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::files::File;
use crate::nvcc::{
    Capability, Compiler, Entry, Symbols, Toolchain, UNIT, fingerprint, host, in_parallel,
    included_files, instances, read_output, read_text,
};
use crate::probe::{self, Probe, RealBuild, Report};

pub(crate) struct Compiled {
    pub image: Vec<u8>,
    pub warnings: String,
    /// The user's instances that were made here, one a line.
    pub instances: String,
    pub passes: Vec<Pass>,
    /// The source and every header that it included, on any architecture.
    pub inputs: BTreeSet<PathBuf>,
}

/// The source on one architecture.
pub(crate) struct Pass {
    pub capability: Capability,
    pub report: Report,
    pub symbols: Symbols,
}

/// A source that `is_alone` in its build gets all of the `instances`. Any other gets those whose
/// templates it defines.
pub(crate) fn compile(
    tools: &Toolchain,
    file: &File,
    instances: &[&str],
    is_alone: bool,
) -> Result<Compiled> {
    let include = host::include(file.path)?;
    let source = Source { tools, compiler: tools.compiler.for_source(file.stem), include };
    let command = (
        (tools.identity(), &source.include),
        (instances::source(instances)?, is_alone || instances.is_empty()),
    );
    let mut reports = Vec::new();
    let is_fresh = |folder: &Path, entry: &Entry| source.is_fresh(folder, entry);
    let entry = tools.cache.get(&source.compiler.name, command, is_fresh, |folder| {
        let entry;
        (entry, reports) = match instances {
            [_, ..] if !is_alone => source.build(folder, &source.own_instances(folder, instances)?),
            _ => source.build(folder, instances),
        }?;
        Ok(entry)
    })?;

    let (mut parts, mut reports) = (entry.into_iter().skip(1), reports.into_iter());
    let text = |part: Vec<u8>| String::from_utf8_lossy(&part).into_owned();
    let instances = text(parts.next().unwrap_or_default());
    let image = parts.next().unwrap_or_default();
    let mut next = || text(parts.next().unwrap_or_default());
    let (warnings, inputs) = (next(), next().lines().map(PathBuf::from).collect());
    let pass = |capability| {
        let (symbols, probe) = (Symbols::of(&next()), Probe::from_parts(&mut next));
        let report = reports.next().map_or_else(|| Report::read(&probe), Ok)?;
        Ok(Pass { capability, report, symbols })
    };
    let passes = tools.targets.capabilities().into_iter().map(pass).collect::<Result<_>>()?;
    Ok(Compiled { image, warnings, instances, passes, inputs })
}

struct Source<'t> {
    tools: &'t Toolchain,
    compiler: Compiler,
    /// The line that includes the user's file.
    include: String,
}

impl Source<'_> {
    /// Returns nvcc's warnings.
    fn run(&self, folder: &Path, instances: &[&str], mut arguments: Vec<String>) -> Result<String> {
        let code = self.include.clone() + &instances::source(instances)?;
        arguments.extend(self.tools.is_relocatable.then(|| "-rdc=true".to_owned()));
        self.compiler
            .run(folder, &[(&format!("{UNIT}.cu"), code.as_bytes())], &arguments)?
            .checked()
    }

    fn preprocess(&self, folder: &Path, instances: &[&str], on: Capability) -> Result<String> {
        let folder = folder.join(format!("preprocess-{on}"));
        let output = ["-E", "-o", "unit.ii"].map(String::from);
        self.run(
            &folder,
            instances,
            [&output[..], &self.tools.targets.starting_with(on)].concat(),
        )?;
        read_text(&folder, "unit.ii")
    }

    /// Whether the source gives the text that the entry was compiled from. Unlike a list of the
    /// files that were read, this sees a new header and another host compiler.
    fn is_fresh(&self, folder: &Path, entry: &Entry) -> bool {
        let [then, instances, ..] = &entry[..] else { return false };
        let instances = String::from_utf8_lossy(instances);
        let instances: Vec<_> = instances.lines().collect();
        let now = in_parallel(&self.tools.targets.capabilities(), |&capability| {
            Ok(fingerprint(&self.preprocess(folder, &instances, capability)?))
        });
        now.is_ok_and(|now| now.concat() == *then)
    }

    fn own_instances<'i>(&self, folder: &Path, instances: &[&'i str]) -> Result<Vec<&'i str>> {
        let capabilities = self.tools.targets.capabilities();
        let text = self.preprocess(folder, &[], capabilities[capabilities.len() - 1])?;
        Ok(instances::defined_in(&text, instances))
    }

    /// The entry's parts are in the order in which [`Self::is_fresh`] and [`compile`] take them.
    /// The report of each architecture comes along, since reading one again is slow.
    fn build(&self, folder: &Path, instances: &[&str]) -> Result<(Entry, Vec<Report>)> {
        let Toolchain { targets, is_relocatable, .. } = self.tools;
        let image_folder = folder.join("image");
        let warnings = self.run(&image_folder, instances, targets.arguments())?;
        let image = read_output(&image_folder, &format!("{UNIT}.{}", targets.extension()))?;

        let capabilities = targets.capabilities();
        let passes = in_parallel(&capabilities, |&capability| {
            let stem = match capabilities.len() {
                1 => UNIT.to_owned(),
                _ => format!("{UNIT}.compute_{capability}"),
            };
            let read = |extension| read_text(&image_folder, &format!("{stem}.{extension}"));
            let real = RealBuild {
                capability,
                is_relocatable: *is_relocatable,
                preprocessed: read("cpp1.ii")?,
                stubs: read("cudafe1.stub.c")?,
                lowered: read("cudafe1.gpu")?,
            };
            let probe_folder = folder.join(format!("probe-{capability}"));
            Ok((probe::run(&self.compiler, &probe_folder, &real)?, read("ptx")?, real.preprocessed))
        })?;
        let (mut hashes, mut inputs, mut texts, mut reports) =
            (Vec::new(), BTreeSet::new(), Vec::new(), Vec::new());
        for ((probe, report), ptx, preprocessed) in passes {
            hashes.extend(fingerprint(&preprocessed));
            inputs.extend(included_files(&preprocessed));
            texts.extend([ptx].into_iter().chain(probe.into_parts()));
            reports.push(report);
        }
        let mut entry = vec![hashes, instances.join("\n").into(), image, warnings.into()];
        entry.push(Vec::from_iter(inputs).join("\n").into());
        entry.extend(texts.into_iter().map(Vec::from));
        Ok((entry, reports))
    }
}
