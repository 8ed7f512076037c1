//! `kernel-args inspect`: lists kernels with their parameters, and variables.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kernel_args::{Arch, Image, Signature, Variable};
use kernel_args_build::__is_from_toolkit as is_from_toolkit;

use crate::{Outcome, report};

/// Show each kernel's architecture, size and parameters, and each variable.
#[derive(clap::Args)]
pub struct Inspect {
    /// Cubins, fatbins, PTX, or host objects, libraries and executables
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Show only the kernels and variables whose C++ name or symbol contains this text
    #[arg(long, short, value_name = "TEXT")]
    name: Option<String>,

    /// Print tab-separated rows: symbol, architecture, total, and offset:size pairs
    #[arg(long)]
    tsv: bool,

    /// Show only variables, also those of CUDA's headers. With --tsv, the rows are: symbol,
    /// architecture, space and size
    #[arg(long)]
    variables: bool,
}

impl Inspect {
    pub fn run(&self, out: &mut impl Write) -> Outcome {
        let images = self.files.iter().map(|file| read(file)).collect::<Outcome<Vec<_>>>()?;
        let mut variables: Vec<_> = images.iter().flat_map(Image::variables).collect();
        variables.sort_by_key(|variable| variable.symbol());
        variables.retain(|variable| self.selects(variable.symbol(), || variable.name()));
        if self.variables {
            return self.only_variables(&variables, out);
        }
        // Rows of kernels are a table of their own.
        variables.retain(|variable| !self.tsv && !is_from_toolkit(&variable.name()));

        let mut signatures: Vec<_> = images.iter().flat_map(Image::signatures).collect();
        signatures.sort_by_key(|signature| signature.symbol());
        let mut kernels: Vec<_> = signatures.chunk_by(|a, b| a.symbol() == b.symbol()).collect();
        let total = kernels.len();
        kernels.retain(|kernel| self.selects(kernel[0].symbol(), || kernel[0].name()));
        if let (Some(name), [], []) = (&self.name, &kernels[..], &variables[..]) {
            return Err(format!("no kernel has {name:?} in its name ({total} searched)").into());
        }

        if self.tsv {
            writeln!(out, "kernel\tarch\ttotal\tparams")?;
            kernels.iter().copied().flatten().try_for_each(|signature| row(signature, out))?;
        } else if kernels.is_empty() && variables.is_empty() {
            writeln!(out, "no kernels")?;
        } else {
            for (index, kernel) in kernels.iter().enumerate() {
                out.write_all(if index == 0 { b"" } else { b"\n" })?;
                describe(kernel, out)?;
            }
        }
        out.write_all(if kernels.is_empty() || variables.is_empty() { b"" } else { b"\n" })?;
        Ok(describe_variables(&variables, out)?)
    }

    fn only_variables(&self, variables: &[&Variable], out: &mut impl Write) -> Outcome {
        match (&self.name, variables) {
            (Some(name), []) => return Err(format!("no variable has {name:?} in its name").into()),
            _ if self.tsv => {
                writeln!(out, "variable\tarch\tspace\tsize")?;
                for v in variables {
                    writeln!(out, "{}\t{}\t{}\t{}", v.symbol(), v.arch(), v.space(), v.size())?;
                }
            }
            (_, []) => writeln!(out, "no variables")?,
            _ => describe_variables(variables, out)?,
        }
        Ok(())
    }

    fn selects(&self, symbol: &str, name: impl Fn() -> String) -> bool {
        let Some(text) = &self.name else { return true };
        let text = text.replace(' ', "");
        symbol.contains(&text) || name().replace(' ', "").contains(&text)
    }
}

fn read(file: &Path) -> Outcome<Image> {
    // Quoted and escaped, so that no file name can break the line or drive the terminal.
    let about = |message: &dyn std::fmt::Display| format!("{file:?}: {message}");
    let bytes = fs::read(file).map_err(|error| about(&error))?;
    let image = Image::parse(&bytes).map_err(|error| about(&error))?;
    if let ([], [entry, ..]) = (image.signatures(), image.unread()) {
        return Err(about(&format_args!("no kernel could be read: {entry}")).into());
    }
    for entry in image.unread() {
        report("warning", about(&format_args!("not listed: {entry}")));
    }
    Ok(image)
}

fn row(signature: &Signature, out: &mut impl Write) -> io::Result<()> {
    write!(out, "{}\t{}\t{}\t", signature.symbol(), signature.arch(), signature.size())?;
    for (index, param) in signature.params().iter().enumerate() {
        let comma = if index == 0 { "" } else { "," };
        write!(out, "{comma}{}:{}", param.offset(), param.size())?;
    }
    writeln!(out, "{}", if signature.params().is_empty() { "-" } else { "" })
}

/// One kernel, with one table for each run of architectures that agree.
fn describe(kernel: &[&Signature], out: &mut impl Write) -> io::Result<()> {
    let (declaration, symbol) = (kernel[0].declaration(), kernel[0].symbol());
    writeln!(out, "{declaration}")?;
    if declaration != symbol {
        writeln!(out, "  symbol {symbol}")?;
    }
    let mut kernel = kernel.to_vec();
    kernel.sort_by_key(|signature| (signature.arch().is_ptx(), signature.arch().sm()));
    let kernel: Vec<_> = kernel.into_iter().map(|it| (it, it.__behaviour())).collect();
    for alike in kernel.chunk_by(|a, b| cells(a.0).eq(cells(b.0)) && a.1.0 == b.1.0) {
        let (first, (accesses, _)) = &alike[0];
        size_line(alike.iter().map(|(signature, _)| signature.arch()), first.size(), out)?;
        table(first, accesses, out)?;
    }
    let mut notes = BTreeMap::<_, Vec<_>>::new();
    for (signature, (_, own)) in &kernel {
        own.iter().for_each(|note| notes.entry(note).or_default().push(signature.arch()));
    }
    notes.into_iter().try_for_each(|(note, archs)| writeln!(out, "  {}: {note}", list(archs)))
}

/// Each variable, with one line for each run of architectures that agree.
fn describe_variables(variables: &[&Variable], out: &mut impl Write) -> io::Result<()> {
    for variable in variables.chunk_by(|a, b| (a.symbol(), a.space()) == (b.symbol(), b.space())) {
        let (name, symbol) = (variable[0].name(), variable[0].symbol());
        writeln!(out, "{} {name}", variable[0].space())?;
        if name != symbol {
            writeln!(out, "  symbol {symbol}")?;
        }
        let mut variable = variable.to_vec();
        variable.sort_by_key(|entry| (entry.arch().is_ptx(), entry.arch().sm()));
        for alike in variable.chunk_by(|a, b| a.size() == b.size()) {
            size_line(alike.iter().map(|entry| entry.arch()), alike[0].size(), out)?;
        }
    }
    Ok(())
}

fn size_line(
    archs: impl Iterator<Item = Arch>,
    size: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    writeln!(out, "  {}: {size} byte{}", list(archs), if size == 1 { "" } else { "s" })
}

fn list(archs: impl IntoIterator<Item = Arch>) -> String {
    let mut archs: Vec<_> = archs.into_iter().map(|arch| arch.to_string()).collect();
    archs.dedup();
    archs.join(", ")
}

/// What a table shows of each parameter: offset, size, type, and an alignment above 16.
fn cells(
    signature: &Signature,
) -> impl Iterator<Item = (usize, usize, Option<String>, Option<usize>)> {
    signature.params().iter().map(|param| {
        (param.offset(), param.size(), param.type_name(), param.align().filter(|&align| align > 16))
    })
}

fn table(signature: &Signature, accesses: &[String], out: &mut impl Write) -> io::Result<()> {
    if !signature.params().is_empty() {
        writeln!(out, "      #  offset   size")?;
    }
    let mut end = 0;
    for (index, (offset, size, type_name, align)) in cells(signature).enumerate() {
        if offset > end {
            writeln!(out, "{end:15} {:6}  (padding)", offset - end)?;
        }
        write!(out, "{index:7} {offset:7} {size:6}")?;
        if let Some(name) = type_name {
            write!(out, "  {name}")?;
        }
        if let Some(access) = accesses.get(index).filter(|access| !access.is_empty()) {
            write!(out, "  ({access})")?;
        }
        // Only PTX has alignments, and its offsets here are just those of its own target.
        if let Some(align) = align {
            write!(out, "  (aligned to {align}: offsets depend on the GPU)")?;
        }
        writeln!(out)?;
        end = offset + size;
    }
    Ok(())
}
