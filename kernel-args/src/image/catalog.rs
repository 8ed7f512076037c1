//! All the signatures of one file, by kernel.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::arch::Arch;
use super::bodies;
use super::names::{self, Index};
use super::read::{self, Contents, Scope, UnreadEntry};
use super::signature::Signature;
use super::variable::Variable;
use crate::{Error, ErrorKind, KernelArgs, Result};

/// The kernel signatures in a cubin, a fatbin, PTX, or a host object, library or executable.
///
/// It needs no driver and no toolkit, so a plain test can hold a struct against its kernel:
///
/// ```
/// use kernel_args::{DeviceAddr, Image, KernelArgs};
///
/// #[derive(KernelArgs)]
/// struct Fill { out: DeviceAddr<f32>, value: f32 }
///
/// let ptx = ".version 8.0 .target sm_75 .entry fill(.param .u64 out, .param .f32 value) { ret; }";
/// Image::parse(ptx.as_bytes())?.check::<Fill>("fill")?;
/// # Ok::<(), kernel_args::Error>(())
/// ```
#[derive(Clone)]
pub struct Image {
    /// Its signatures and variables are sorted by symbol.
    pub(super) contents: Contents,
    /// Made on the first lookup that needs it, since demangling a whole library is slow.
    index: OnceLock<Index>,
    variable_index: OnceLock<Index>,
}

impl Image {
    /// Reads every signature in a file's bytes. Time and memory are linear in their length.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidImage`] if the file is cut, damaged or foreign, if one entry unpacks to
    /// more than 1 GiB, or if all together unpack to more than 1 GiB plus 64 times the file.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut contents = read::file(bytes)?;
        contents.signatures.sort_by(|a, b| a.symbol.cmp(&b.symbol));
        for kernel in contents.signatures.chunk_by_mut(|a, b| a.symbol == b.symbol) {
            let symbol = Arc::clone(&kernel[0].symbol);
            let types = names::Types::of(&symbol);
            bodies::share(kernel);
            for signature in kernel {
                signature.symbol = Arc::clone(&symbol);
                types.annotate(&mut signature.params);
            }
        }
        contents.variables.sort_by(|a, b| a.symbol.cmp(&b.symbol));
        Ok(Self { contents, index: OnceLock::new(), variable_index: OnceLock::new() })
    }

    /// One signature per kernel and piece of code, sorted by symbol and then in the file's order.
    pub fn signatures(&self) -> &[Signature] {
        &self.contents.signatures
    }

    /// The entries that could not be read. Their kernels are missing from
    /// [`signatures`](Self::signatures).
    pub fn unread(&self) -> &[UnreadEntry] {
        &self.contents.unread
    }

    /// The signatures of one kernel, at least one.
    ///
    /// `name` is a symbol or a C++ name such as `ns::scale<float>`. Parameter types pick an
    /// overload: `fill(int*)`. Namespaces and template arguments can be left out as long as only
    /// one kernel fits. What nvcc and CUB put into a name that differs between builds, such as
    /// `_INTERNAL_<hash>::` or the list of architectures, does not count.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::UnknownKernel`] with the near names, [`ErrorKind::AmbiguousKernel`] with the
    /// candidates, or [`ErrorKind::Unverifiable`] if the kernel may be in an unread entry.
    pub fn find(&self, name: &str) -> Result<&[Signature]> {
        let exact = self.with_symbol(name);
        if !exact.is_empty() {
            return Ok(exact);
        }
        match (self.index().resolve(name), self.unread().first()) {
            (Ok(symbol), _) => Ok(self.with_symbol(symbol)),
            (Err(error), Some(entry)) if error.kind() == ErrorKind::UnknownKernel => {
                let message = format!("{error}\nit may be in what could not be read: {entry}");
                Err(Error::new(ErrorKind::Unverifiable, message))
            }
            (Err(error), _) => Err(error),
        }
    }

    /// One entry per variable and piece of code, sorted by symbol and then in the file's order.
    /// String literals and the static variables of functions are left out.
    pub fn variables(&self) -> &[Variable] {
        &self.contents.variables
    }

    /// The entries of one variable, at least one. `name` is a symbol or a C++ name, as for
    /// [`find`](Self::find).
    ///
    /// # Errors
    ///
    /// [`ErrorKind::UnknownVariable`], with the near names or the candidates.
    pub fn find_variable(&self, name: &str) -> Result<&[Variable]> {
        let all = || self.variables().chunk_by(|a, b| a.symbol == b.symbol);
        let with_symbol = |symbol: &str| all().find(|variable| variable[0].symbol() == symbol);
        if let Some(exact) = with_symbol(name) {
            return Ok(exact);
        }
        let symbols = all().map(|variable| &variable[0].symbol);
        match self.variable_index.get_or_init(|| Index::new("variable", symbols)).resolve(name) {
            Ok(symbol) => Ok(with_symbol(symbol).unwrap_or_default()),
            Err(error) => Err(Error::new(ErrorKind::UnknownVariable, error.to_string())),
        }
    }

    /// Checks `T` against a kernel, on every architecture in the image.
    ///
    /// Offsets and sizes are always compared; float against integer where there is PTX; scalar,
    /// pointer and pointee types and constness where the name is mangled. Only
    /// [the source's signatures](Self::with_signatures) tell two swapped fields of one type apart,
    /// and look inside structs.
    ///
    /// # Errors
    ///
    /// Those of [`find`](Self::find); [`ErrorKind::Mismatch`], with both sides in a table;
    /// [`ErrorKind::Unverifiable`] if some architecture has only code that could not be read.
    pub fn check<T: KernelArgs>(&self, name: &str) -> Result<()> {
        let kernel = self.find(name)?;
        kernel.iter().try_for_each(Signature::check::<T>)?;
        let checked: HashSet<_> = kernel.iter().map(|signature| signature.arch.sm).collect();
        let may_differ = |entry: &&UnreadEntry| match &entry.scope {
            Scope::Code(sm) => sm.is_none_or(|sm| !checked.contains(&sm)),
            Scope::Kernel(symbol) => **symbol == *kernel[0].symbol.as_bytes(),
        };
        match self.unread().iter().find(may_differ) {
            None => Ok(()),
            Some(entry) => {
                let message = format!(
                    "`{}` matches kernel `{}` on {}, but part of the image could not be read: \
                     {entry}; `Signature::check` checks one architecture",
                    T::LAYOUT.name(),
                    kernel[0].name(),
                    list(kernel.iter().map(Signature::arch)),
                );
                Err(Error::new(ErrorKind::Unverifiable, message))
            }
        }
    }

    pub(super) fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let kernels = self.signatures().chunk_by(|a, b| a.symbol == b.symbol);
            Index::new("kernel", kernels.map(|kernel| &kernel[0].symbol))
        })
    }

    pub(super) fn with_symbol(&self, symbol: &str) -> &[Signature] {
        &self.signatures()[self.positions(symbol)]
    }

    /// Where the signatures of a symbol are among all.
    pub(super) fn positions(&self, symbol: &str) -> Range<usize> {
        let all = self.signatures();
        all.partition_point(|s| *s.symbol < *symbol)..all.partition_point(|s| *s.symbol <= *symbol)
    }
}

/// Each architecture once, cubins first.
pub(super) fn list(archs: impl Iterator<Item = Arch>) -> String {
    let mut archs: Vec<_> = archs.collect();
    archs.sort_by_key(|arch| (arch.is_ptx(), arch.sm, arch.suffix));
    let mut names: Vec<_> = archs.iter().map(Arch::to_string).collect();
    names.dedup();
    names.join(", ")
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Image")
            .field("architectures", &list(self.contents.code.iter().copied()))
            .field("signatures", &self.signatures().len())
            .field("unread", &self.unread())
            .finish()
    }
}

static_assertions::assert_impl_all!(Image: Send, Sync);
