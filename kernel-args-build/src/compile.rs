//! Compiles one source, and probes each of its architectures.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::error::{Result, bail};
use crate::nvcc::{
    Capability, Entry, Toolchain, UNIT, folder_name, imports, in_parallel, included_files,
    instances, path_text, read_output,
};
use crate::probe::{self, Probe, RealBuild, Report};

pub(crate) struct Compiled {
    pub image: Vec<u8>,
    pub warnings: String,
    /// The user's instances that were made here, one a line.
    pub instances: String,
    /// The symbols that its PTX lacks, one a line, unless it is relocatable.
    pub imports: String,
    pub reports: Vec<(Capability, Report)>,
    /// The source and every header that it included, on any architecture.
    pub inputs: BTreeSet<PathBuf>,
}

/// A source that `is_alone` in its build gets all of the `instances`. Any other gets those whose
/// templates it defines.
pub(crate) fn compile(
    tools: &Toolchain,
    path: &Path,
    instances: &[&str],
    is_alone: bool,
) -> Result<Compiled> {
    let include = format!("#include \"{}\"\n", path_text(path)?);
    let source = Source { tools, include };
    let command = (
        tools.compiler.identity(),
        (&source.include, source.arguments(), tools.targets.extension()),
        (instances::source(instances)?, is_alone || instances.is_empty()),
    );
    let mut reports = None;
    let entry = tools.cache.get(&folder_name(path), command, |folder| {
        let (entry, fresh) = match instances {
            [_, ..] if !is_alone => source.build(folder, &source.own_instances(folder, instances)?),
            _ => source.build(folder, instances),
        }?;
        reports = Some(fresh);
        Ok(entry)
    })?;

    let mut outputs = entry.outputs.into_iter();
    let image = outputs.next().unwrap_or_default();
    let mut next = || text(outputs.next().unwrap_or_default());
    let (warnings, instances, imports) = (next(), next(), next());
    let capabilities = tools.targets.capabilities();
    let read = |_| Report::read(&Probe { stubs: next(), heads: next(), ptx: next() });
    let reports = match reports {
        Some(fresh) => fresh,
        None => capabilities.iter().map(read).collect::<Result<_>>()?,
    };
    let reports = capabilities.into_iter().zip(reports).collect();
    Ok(Compiled { image, warnings, instances, imports, reports, inputs: entry.inputs })
}

struct Source<'t> {
    tools: &'t Toolchain,
    /// The line that includes the user's file.
    include: String,
}

impl Source<'_> {
    fn arguments(&self) -> Vec<String> {
        let mut arguments = self.tools.targets.arguments();
        arguments.extend(self.tools.is_relocatable.then(|| "-rdc=true".to_owned()));
        arguments
    }

    /// Returns nvcc's warnings.
    fn run(&self, folder: &Path, code: &str, arguments: &[String]) -> Result<String> {
        let unit = format!("{UNIT}.cu");
        let run = self.tools.compiler.run(folder, &[(&unit, code.as_bytes())], arguments)?;
        if !run.success {
            bail!("nvcc failed:\n{}", run.messages);
        }
        Ok(run.messages)
    }

    fn own_instances<'i>(&self, folder: &Path, instances: &[&'i str]) -> Result<Vec<&'i str>> {
        let folder = folder.join("preprocess");
        let newest = self.tools.targets.capabilities().pop_last();
        let mut arguments = ["-E", "-o", "unit.ii"].map(String::from).to_vec();
        arguments.extend(
            newest.map(|newest| format!("-gencode=arch=compute_{newest},code=compute_{newest}")),
        );
        self.run(&folder, &self.include, &arguments)?;
        Ok(instances::defined_in(&text(read_output(&folder, "unit.ii")?), instances))
    }

    /// The outputs are in the order in which [`compile`] takes them. The report of each
    /// architecture comes along, since reading one again is slow.
    fn build(&self, folder: &Path, instances: &[&str]) -> Result<(Entry, Vec<Report>)> {
        let Toolchain { compiler, targets, is_relocatable, .. } = self.tools;
        let image_folder = folder.join("image");
        let code = self.include.clone() + &instances::source(instances)?;
        let warnings = self.run(&image_folder, &code, &self.arguments())?;
        let image = read_output(&image_folder, &format!("{UNIT}.{}", targets.extension()))?;

        let capabilities = Vec::from_iter(targets.capabilities());
        let probes = in_parallel(&capabilities, |&capability| {
            let stem = match capabilities.len() {
                1 => UNIT.to_owned(),
                _ => format!("{UNIT}.compute_{capability}"),
            };
            let read =
                |extension| read_output(&image_folder, &format!("{stem}.{extension}")).map(text);
            let may_import = !is_relocatable && targets.has_ptx();
            let imports = if may_import { imports::of_ptx(&read("ptx")?) } else { Vec::new() };
            let real = RealBuild {
                capability,
                is_relocatable: *is_relocatable,
                preprocessed: read("cpp1.ii")?,
                stubs: read("cudafe1.stub.c")?,
                lowered: read("cudafe1.gpu")?,
            };
            let probe = probe::run(compiler, &folder.join(format!("probe-{capability}")), &real)?;
            Ok((probe, included_files(&real.preprocessed), imports))
        })?;
        let imports: Vec<_> = probes.iter().flat_map(|(.., imports)| imports).cloned().collect();
        let texts = [warnings, instances.join("\n"), imports.join("\n")];
        let mut outputs: Vec<_> = [image].into_iter().chain(texts.map(Vec::from)).collect();
        let (mut inputs, mut reports) = (BTreeSet::new(), Vec::new());
        for ((Probe { stubs, heads, ptx }, report), files, _) in probes {
            reports.push(report);
            outputs.extend([stubs, heads, ptx].map(Vec::from));
            inputs.extend(files.into_iter().map(|name| image_folder.join(name)));
        }
        inputs.retain(|path| !path.starts_with(folder) && path.is_file());
        Ok((Entry { inputs, outputs }, reports))
    }
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).into_owned()
}
