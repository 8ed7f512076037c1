//! `kernel-args inspect`: lists kernels and their parameters.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kernel_args::{Image, Signature};

use crate::{Outcome, report};

/// Show each kernel's architecture, size and parameters.
#[derive(clap::Args)]
pub struct Inspect {
    /// Cubins, fatbins, PTX, or host objects, libraries and executables
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Show only the kernels whose C++ name or symbol contains this text
    #[arg(long, short, value_name = "TEXT")]
    name: Option<String>,

    /// Print tab-separated rows: symbol, architecture, total, and offset:size pairs
    #[arg(long)]
    tsv: bool,
}

impl Inspect {
    pub fn run(&self, out: &mut impl Write) -> Outcome {
        let images = self.files.iter().map(|file| read(file)).collect::<Outcome<Vec<_>>>()?;
        let mut signatures: Vec<_> = images.iter().flat_map(Image::signatures).collect();
        signatures.sort_by_key(|signature| signature.symbol());
        let mut kernels: Vec<_> = signatures.chunk_by(|a, b| a.symbol() == b.symbol()).collect();
        let total = kernels.len();
        kernels.retain(|kernel| self.selects(kernel[0]));
        if let (Some(name), []) = (&self.name, &kernels[..]) {
            return Err(format!("no kernel has {name:?} in its name ({total} searched)").into());
        }

        if self.tsv {
            writeln!(out, "kernel\tarch\ttotal\tparams")?;
            kernels.iter().copied().flatten().try_for_each(|signature| row(signature, out))?;
        } else if kernels.is_empty() {
            writeln!(out, "no kernels")?;
        } else {
            for (index, kernel) in kernels.iter().enumerate() {
                out.write_all(if index == 0 { b"" } else { b"\n" })?;
                describe(kernel, out)?;
            }
        }
        Ok(())
    }

    fn selects(&self, signature: &Signature) -> bool {
        let Some(text) = &self.name else { return true };
        let text = text.replace(' ', "");
        signature.symbol().contains(&text) || signature.name().replace(' ', "").contains(&text)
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
    for alike in kernel.chunk_by(|a, b| cells(a).eq(cells(b))) {
        let mut archs: Vec<_> =
            alike.iter().map(|signature| signature.arch().to_string()).collect();
        archs.dedup();
        let size = alike[0].size();
        writeln!(out, "  {}: {size} byte{}", archs.join(", "), if size == 1 { "" } else { "s" })?;
        table(alike[0], out)?;
    }
    Ok(())
}

/// What a table shows of each parameter: offset, size, type, and an alignment above 16.
fn cells(
    signature: &Signature,
) -> impl Iterator<Item = (usize, usize, Option<String>, Option<usize>)> {
    signature.params().iter().map(|param| {
        (param.offset(), param.size(), param.type_name(), param.align().filter(|&align| align > 16))
    })
}

fn table(signature: &Signature, out: &mut impl Write) -> io::Result<()> {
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
        // Only PTX has alignments, and its offsets here are just those of its own target.
        if let Some(align) = align {
            write!(out, "  (aligned to {align}: offsets depend on the GPU)")?;
        }
        writeln!(out)?;
        end = offset + size;
    }
    Ok(())
}
