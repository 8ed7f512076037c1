//! What the runtime asks of an image: whether this GPU can run it, and where a kernel's
//! parameters are there.

use super::arch::{Arch, Suffix};
use super::catalog::{Image, list};
use super::check::{self, Arguments, Known};
use super::names::{self, Types};
use super::read::{self, Scope, UnreadEntry};
use super::signature::{Bounds, Signature, Slot};
use crate::__private::{Constness, Kind};
use crate::{Error, ErrorKind, Result, ptx};

/// A GPU and its driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    /// 90 for compute capability 9.0.
    pub sm: u32,
    /// As `cuDriverGetVersion` gives it: 13000 for CUDA 13.0.
    pub driver_version: u32,
}

const TEGRA: [u32; 6] = [53, 62, 72, 87, 101, 110];

impl Target {
    /// Whether the GPU can run the code, given a driver that is new enough.
    fn suits(self, code: Arch) -> bool {
        // CUDA 13 renamed sm_101 to sm_110, and its driver still compiles PTX for the old name.
        let renamed = code.is_ptx() && (code.sm, self.sm) == (101, 110);
        let sm = if renamed { self.sm } else { code.sm };
        match code.suffix {
            Suffix::Exact => sm == self.sm,
            Suffix::None if code.is_ptx() => sm <= self.sm,
            // Tegra has no binary compatibility with other GPUs.
            _ if TEGRA.contains(&sm) || TEGRA.contains(&self.sm) => sm == self.sm,
            _ => sm <= self.sm && sm / 10 == self.sm / 10,
        }
    }

    fn runs(self, code: Arch) -> bool {
        self.suits(code) && code.isa.is_none_or(|isa| first_driver(isa) <= self.driver_version)
    }
}

/// The oldest driver that reads a PTX ISA version. Since PTX 7.0 and CUDA 11.0 the two have moved
/// in step, and the ISA has at most fallen behind, so this never asks too much of a future driver.
fn first_driver((major, minor): (u32, u32)) -> u32 {
    let cuda_minor = match (major, minor) {
        (..=6, _) => 0,
        (8, 6..) => minor + 1,
        _ => minor,
    };
    (major + 4) * 1000 + cuda_minor.min(99) * 10
}

/// Validates an image for `target`, and makes the [copy](nul_ended) that the driver loads.
pub(crate) fn prepare(bytes: &[u8], target: Target) -> Result<(Image, Vec<u64>)> {
    let image = Image::parse(bytes)?;
    if let Some(what) = image.contents.unloadable {
        let message = format!(
            "this is {what}, but the driver loads only one cubin, fatbin or PTX file; build the \
             kernels with `nvcc -fatbin`"
        );
        return Err(Error::new(ErrorKind::InvalidImage, message));
    }
    image.require_code_for(target)?;

    Ok((image, nul_ended(read::without_bom(bytes))))
}

/// An aligned copy with a NUL after it, since `cuModuleLoadData` takes no length.
pub(crate) fn nul_ended(bytes: &[u8]) -> Vec<u64> {
    let (words, rest) = bytes.as_chunks();
    let mut last = [0; 8];
    last[..rest.len()].copy_from_slice(rest);
    words.iter().chain([&last]).map(|word| u64::from_ne_bytes(*word)).collect()
}

impl Image {
    /// The symbol of a kernel, by its symbol or C++ name.
    pub(crate) fn symbol(&self, name: &str) -> Result<&str> {
        Ok(self.find(name)?[0].symbol())
    }

    /// The signature that the driver would run: the closest cubin, or else the closest PTX.
    pub(crate) fn signature_for(&self, symbol: &str, target: Target) -> Option<&Signature> {
        let runnable = self.with_symbol(symbol).iter().filter(|s| target.runs(s.arch));
        runnable.max_by_key(|s| (!s.arch.is_ptx(), s.arch.sm, s.arch.suffix))
    }

    /// The PTX of the code that the driver would run, if the image has it. Nothing is parsed until
    /// the result is asked something.
    pub(crate) fn ptx_for(&self, symbol: &str, target: Target) -> Option<ptx::Kernel> {
        let chosen = self.signature_for(symbol, target)?;
        let may_run_instead = |entry: &UnreadEntry| match &entry.scope {
            Scope::Code(sm) => sm.is_none_or(|sm| sm <= target.sm && sm != chosen.arch.sm),
            Scope::Kernel(other) => **other == *symbol.as_bytes(),
        };
        chosen.ptx().filter(|_| !self.unread().iter().any(may_run_instead))
    }

    /// How many parameters a kernel has, if that is the same in whatever code the driver picks.
    pub(crate) fn param_count(&self, symbol: &str) -> Option<usize> {
        let mut counts = self.with_symbol(symbol).iter().map(|signature| signature.params.len());
        counts.next().filter(|&first| self.unread().is_empty() && counts.all(|it| it == first))
    }

    fn require_code_for(&self, target: Target) -> Result<()> {
        let code = || self.contents.code.iter().copied();
        let unread_may_run = self.unread().iter().any(|entry| match entry.scope {
            Scope::Code(sm) => sm.is_none_or(|sm| sm <= target.sm),
            Scope::Kernel(_) => false,
        });
        if code().any(|arch| target.runs(arch)) || unread_may_run {
            return Ok(());
        }
        let sm = target.sm;
        let cuda = |version: u32| format!("{}.{}", version / 1000, version % 1000 / 10);
        let message = match code().filter(|arch| target.suits(*arch)).filter_map(|a| a.isa).min() {
            Some(isa) => format!(
                "the image's PTX is version {}.{}, which needs a driver for CUDA {}, but this \
                 driver is for CUDA {}; build a cubin for this GPU (`nvcc -cubin -arch=sm_{sm}`), \
                 or update the driver",
                isa.0,
                isa.1,
                cuda(first_driver(isa)),
                cuda(target.driver_version),
            ),
            None => format!(
                "this GPU is sm_{sm}, but the image has {}; build it with `-gencode \
                 arch=compute_{sm},code=sm_{sm}`",
                match (code().next(), self.unread().first()) {
                    (Some(_), _) => format!("code only for {}", list(code())),
                    (None, Some(entry)) => format!("no code for it ({entry})"),
                    (None, None) => "no code at all".into(),
                },
            ),
        };
        Err(Error::new(ErrorKind::IncompatibleImage, message))
    }
}

impl Signature {
    /// The only block size that the kernel accepts.
    pub(crate) fn required_block(&self) -> Option<[u32; 3]> {
        self.required_block
    }

    pub(crate) fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// Whether the kernel was declared with `__block_size__`.
    pub(crate) fn blocks_are_clusters(&self) -> bool {
        self.blocks_are_clusters
    }
}

/// What can tell a kernel's parameters on one GPU, apart from the driver.
#[derive(Clone, Copy)]
pub(crate) struct Parameters<'a> {
    pub symbol: Option<&'a str>,
    pub image: Option<&'a Image>,
    pub target: Target,
}

impl<'a> Parameters<'a> {
    /// How many there are, if the image is sure of that.
    pub fn count(self) -> Option<usize> {
        self.image?.param_count(self.symbol?)
    }

    /// The signature of the code that the driver would run.
    pub fn chosen(self) -> Option<&'a Signature> {
        self.image?.signature_for(self.symbol?, self.target)
    }

    /// See [`Image::ptx_for`].
    pub fn ptx(self) -> Option<ptx::Kernel> {
        self.image?.ptx_for(self.symbol?, self.target)
    }

    fn gpu(self) -> Arch {
        Arch { sm: self.target.sm, suffix: Suffix::None, isa: None }
    }

    /// Checks `arguments` against all that is known of the kernel, and returns the offset of each
    /// parameter. `from_driver` holds the offsets and sizes of `cuFuncGetParamInfo`.
    pub fn place(
        self,
        arguments: Arguments,
        from_driver: Option<&[(usize, usize)]>,
    ) -> Result<Vec<usize>> {
        // The image can show a mismatch even where nothing tells the offsets on this GPU.
        self.compare_with_image(arguments)?;
        let slots = self.slots(arguments, from_driver)?;
        check::compare(arguments, self.symbol, self.gpu(), &slots)?;
        Ok(slots.iter().map(Slot::offset).collect())
    }

    /// Compares `arguments` with the result of [`slots`](Self::slots).
    pub fn compare(self, arguments: Arguments, slots: &[Slot]) -> Result<()> {
        // The image first: it knows more, and so explains a mismatch better.
        self.compare_with_image(arguments)?;
        check::compare(arguments, self.symbol, self.gpu(), slots)
    }

    fn compare_with_image(self, arguments: Arguments) -> Result<()> {
        self.chosen().map_or(Ok(()), |signature| signature.compare(arguments))
    }

    /// Each parameter where the GPU has it, with all that is known of its type. An error speaks of
    /// `arguments`.
    pub fn slots(
        self,
        arguments: Arguments,
        from_driver: Option<&[(usize, usize)]>,
    ) -> Result<Vec<Slot>> {
        let Self { symbol, image, target } = self;
        let (kernel, chosen, gpu) = (image.zip(symbol), self.chosen(), self.gpu());
        let unverifiable = |reason: &str| {
            let kernel = names::subject(symbol);
            let message =
                format!("{} cannot be checked against {kernel}: {reason}", arguments.subject());
            Error::new(ErrorKind::Unverifiable, message)
        };
        let mut slots = match (from_driver, chosen) {
            (Some(table), _) => {
                let slot = |&(offset, size)| Slot::__new(None, offset, size, None, Known::Nothing);
                table.iter().map(slot).collect()
            }
            (None, Some(signature)) => {
                let mut slots = signature.params.clone();
                if signature.arch.is_ptx() && !check::lay_out(&mut slots, target.sm) {
                    return Err(unverifiable(&format!(
                        "a parameter is aligned above 16, PTX records no offsets, and neither this \
                         driver nor this crate knows them for {gpu}; load a cubin"
                    )));
                }
                slots
            }
            (None, None) => {
                return Err(unverifiable(
                    "the driver cannot list parameters (that needs CUDA 12.4), and there is no \
                     readable cubin or PTX of the kernel for this GPU",
                ));
            }
        };

        // Code for any architecture can tell floats from integers, if it has the same parameters.
        for other in kernel.map_or(&[][..], |(image, symbol)| image.with_symbol(symbol)) {
            if other.params.iter().map(Slot::size).eq(slots.iter().map(Slot::size)) {
                for (slot, from) in slots.iter_mut().zip(&other.params) {
                    slot.known = slot.known.or(from.known);
                    (slot.name, slot.ty) = (from.name, from.ty);
                }
            }
        }
        if let Some(symbol) = symbol {
            Types::of(symbol).annotate(&mut slots);
        }
        Ok(slots)
    }
}

impl Slot {
    /// Whether it is known to be a pointer to `const`.
    #[inline]
    pub(crate) fn points_to_const(&self) -> bool {
        matches!(self.known, Known::Is(Kind::Pointer { constness: Constness::Const, .. }))
    }
}

#[cfg(test)]
mod tests;
