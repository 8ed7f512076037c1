//! The runs of nvcc that make up a probe.

use std::path::Path;

use super::forecast::forecast;
use super::listing::RealBuild;
use super::questions::Questions;
use super::report::{Probe, Report};
use super::{listing, shorten};
use crate::error::{Result, bail};
use crate::nvcc::{Compiler, UNIT, kernels_with_defaults, read_text};

/// Each round follows pointers to at least one more struct, and a template can go on for ever.
const ROUNDS: usize = 8;

/// What to keep of nvcc's output, and the report that it gives.
pub(crate) fn run(compiler: &Compiler, folder: &Path, real: &RealBuild) -> Result<(Probe, Report)> {
    let heads = listing::heads(&real.lowered);
    let kernels = listing::kernels(&real.stubs, &heads)?;
    let constants = listing::constants(&real.lowered).join("\n");
    let defaulted = kernels_with_defaults(&real.preprocessed).join("\n");
    let listed =
        Probe { stubs: real.stubs.clone(), heads, constants, defaulted, ptx: String::new() };
    let variables = listing::variables(&real.stubs);
    if kernels.is_empty() && variables.is_empty() {
        return Report::read(&listed).map(|report| (listed, report));
    }
    let forecast = forecast(&kernels, &variables, real);
    let ask = |source: &str| {
        let (mut probe, mut questions) = (listed.clone(), Questions::default());
        let mut report = Report::default();
        questions.ask(forecast.questions.clone());
        for _ in 0..ROUNDS {
            probe.ptx = debug_build(compiler, folder, real, source, &mut questions)?;
            report = Report::read(&probe)?;
            if !questions.ask(report.answers.open.clone()) {
                break;
            }
        }
        Ok((probe, report))
    };
    let source = shorten::without_forced_inlining(&real.preprocessed);
    if !forecast.needs_bodies {
        let short = shorten::without_library_bodies(&source);
        let mut short = shorten::without_kernel_bodies(&short, &forecast.struct_params);
        for (index, address) in forecast.launched.iter().enumerate() {
            short += &format!("void *ka_launched_{index} = (void *){address};\n");
        }
        // It fails if a kernel has no instance without the bodies after all.
        if let Ok(found) = ask(&short) {
            return Ok(found);
        }
    }
    ask(&source)
}

/// The PTX of `source` with as many of the questions as compile.
fn debug_build(
    compiler: &Compiler,
    folder: &Path,
    real: &RealBuild,
    source: &str,
    questions: &mut Questions,
) -> Result<String> {
    let gencode = format!("-gencode=arch=compute_{0},code=compute_{0}", real.capability);
    // Since 13.0, nvcc has ptxas check the PTX. Nothing runs this PTX, so `--version` skips that.
    let mut arguments =
        ["-ptx", &gencode, "-G", "-w", "-Xptxas=--version"].map(String::from).to_vec();
    // An answer holds the value that a constructor gives, even one for the host.
    arguments.push("--expt-relaxed-constexpr".to_owned());
    // Windows has no attribute that keeps the answers, which nothing calls. Relocatable code does.
    arguments.extend((real.is_relocatable || cfg!(windows)).then(|| "-rdc=true".to_owned()));
    loop {
        let text = source.to_owned() + &questions.source();
        // By this extension nvcc knows that it is preprocessed.
        let run = compiler.run(folder, &[(&format!("{UNIT}.cup"), text.as_bytes())], &arguments)?;
        if run.success {
            return read_text(folder, &format!("{UNIT}.ptx"));
        }
        if !questions.withdraw_blamed(&run.messages) {
            bail!("nvcc failed in the debug build that reads the types:\n{}", run.messages);
        }
    }
}
