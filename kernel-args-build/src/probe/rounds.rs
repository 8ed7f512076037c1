//! The runs of nvcc that make up a probe.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::questions::Questions;
use super::report::{self, Report};
use crate::error::{Error, Result, bail};
use crate::nvcc::{Compiler, UNIT};
use crate::target::Capability;

/// Each round follows pointers to one more struct, and a template can go on for ever.
const ROUNDS: usize = 8;

/// Fills `folder` with what [`Report::read`] takes, and returns the files that nvcc read.
pub(crate) fn run(
    compiler: &Compiler,
    folder: &Path,
    include: &str,
    capability: Capability,
    arch_list: &str,
) -> Result<BTreeSet<PathBuf>> {
    // The source must see what it sees in the real build. CUB puts the list into its symbols.
    let source = format!(
        "#undef __CUDACC_DEBUG__\n#undef __CUDA_ARCH_LIST__\n\
         #define __CUDA_ARCH_LIST__ {arch_list}\n{include}"
    );
    // With `-ptx`, nvcc would not write its list of kernels.
    let gencode = format!("-gencode=arch=compute_{capability},code=compute_{capability}");
    let arguments = ["-fatbin", &gencode, "-G", "-w"].map(String::from);
    let compile = |questions: &str| compiler.run(folder, &(source.clone() + questions), &arguments);
    let keep = |extension: &str, name: &str| {
        let path = folder.join(format!("{UNIT}.{extension}"));
        fs::rename(&path, folder.join(name)).map_err(Error::io(&path))
    };

    let first = compile("")?;
    if !first.success {
        bail!("nvcc failed in the debug build that reads the types:\n{}", first.messages);
    }
    keep("cudafe1.stub.c", report::STUBS)?;
    keep("cudafe1.gpu", report::LOWERED)?;
    keep("ptx", report::PTX)?;

    let mut questions = Questions::default();
    for _ in 0..ROUNDS {
        if !questions.ask(Report::read(folder)?.answers.open) {
            break;
        }
        loop {
            let run = compile(&questions.source())?;
            if run.success {
                break;
            }
            if !questions.withdraw_blamed(&run.messages) {
                bail!("nvcc failed in the build that measures the types:\n{}", run.messages);
            }
        }
        keep("ptx", report::PTX)?;
    }
    Ok(first.inputs)
}
