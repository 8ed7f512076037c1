//! Adds what only the source knows to an image's signatures.

use std::collections::HashSet;
use std::ops::Range;

use super::catalog::Image;
use super::check::{ConstSignature, contradiction};
use super::names::without_tags;
use crate::{Error, ErrorKind, Result};

impl Image {
    /// Gives every later check the source's parameter names, types and constness, and the members
    /// of its structs. That holds for `extern "C"` kernels too, of which an image knows little more
    /// than sizes. It also marks the variables that are `const`, which then cannot be set.
    ///
    /// `signatures` is `signatures::ALL`, from the build step or from
    /// `kernel-args bind --signatures-only`. A kernel that only one side has is left as it is,
    /// since a source may leave kernels out for some architectures.
    ///
    /// ```
    /// use kernel_args::{DeviceAddr, Image, KernelArgs};
    /// # mod signatures {
    /// #     use kernel_args::{__v1::Known, ConstSignature, Slot};
    /// #     pub const ALL: &[ConstSignature] = &[ConstSignature::__new("copy", 90, &[
    /// #         Slot::__new(Some("to"), 0, 8, Some(8), Known::POINTER),
    /// #         Slot::__new(Some("from"), 8, 8, Some(8), Known::POINTER),
    /// #     ])];
    /// # }
    /// # let ptx = b".version 8.0 .target sm_75 .entry copy(.param .u64 a, .param .u64 b) { ret; }";
    ///
    /// // extern "C" __global__ void copy(float *to, const float *from)
    /// #[derive(KernelArgs)]
    /// struct Swapped { from: DeviceAddr<f32>, to: DeviceAddr<f32> }
    ///
    /// let image = Image::parse(ptx)?;
    /// assert!(image.check::<Swapped>("copy").is_ok());
    /// assert!(image.with_signatures(signatures::ALL)?.check::<Swapped>("copy").is_err());
    /// # Ok::<(), kernel_args::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Mismatch`] if the signatures are stale: if one contradicts its kernel, if a
    /// kernel's mangled name has changed, or if the image has none of their kernels.
    pub fn with_signatures(mut self, signatures: &[ConstSignature]) -> Result<Self> {
        let (mut described, mut absent) = (HashSet::new(), Vec::new());
        for source in signatures {
            let Some(kernel) = self.described_by(source) else {
                absent.push(source);
                continue;
            };
            described.insert(kernel.start);
            for signature in &mut self.contents.signatures[kernel] {
                if let Some(reason) = contradiction(source, signature.arch, &signature.params) {
                    return Err(stale(source, &format!("{reason} ({})", signature.arch)));
                }
                for (slot, declared) in signature.params.iter_mut().zip(source.params()) {
                    slot.learn(declared);
                }
            }
        }
        let constants = signatures.iter().flat_map(|source| source.constants);
        let constants = constants.filter_map(|name| self.find_variable(name).ok());
        let constants: HashSet<_> = constants.map(|found| found[0].symbol.clone()).collect();
        for variable in &mut self.contents.variables {
            variable.is_const |= constants.contains(&variable.symbol);
        }
        for source in &absent {
            // Other parameter types give a C++ kernel another symbol, under the same name.
            let namesakes = self.index().fits(source.name()).into_iter();
            let mut new = namesakes.map(|symbol| self.positions(symbol).start);
            let is_new = |&at: &usize| {
                let name = without_tags(&self.signatures()[at].name());
                !described.contains(&at) && name == without_tags(source.name())
            };
            if let Some(at) = new.find(is_new).filter(|_| source.symbol.is_some()) {
                let found = self.signatures()[at].declaration();
                return Err(stale(source, &format!("the image has `{found}` in its place")));
            }
        }
        match absent[..] {
            [first, ..] if described.is_empty() && self.unread().is_empty() => {
                Err(stale(first, "the image has neither it nor any other kernel of the list"))
            }
            _ => Ok(self),
        }
    }

    /// Where the signatures of the one kernel that `source` describes are.
    fn described_by(&self, source: &ConstSignature) -> Option<Range<usize>> {
        let key = source.symbol.unwrap_or(source.name());
        let exact = self.positions(key);
        if !exact.is_empty() {
            return Some(exact);
        }
        // Only a symbol that the compiler made up can differ between builds.
        if source.symbol == Some(source.name()) {
            return None;
        }
        match self.index().fits(key)[..] {
            [symbol] => Some(self.positions(symbol)),
            _ => None,
        }
    }
}

fn stale(source: &ConstSignature, reason: &str) -> Error {
    let message = format!(
        "the signature of kernel `{}` is stale: {reason}; generate the signatures again, from the \
         source and the flags that built this image",
        source.name(),
    );
    Error::new(ErrorKind::Mismatch, message)
}
