//! Collects what the readers find, and holds what they share.

use std::fmt::{self, Display};

use crate::image::{Arch, Signature, Variable};
use crate::ptx::Text;
use crate::{Error, ErrorKind, Result};

/// The most memory that signatures may take, beyond [`RETAINED_PER_BYTE`] for each byte of the
/// file. Without it, a few kilobytes could unpack to a hundred million kernels.
const RETAINED: usize = 256 << 20;
const RETAINED_PER_BYTE: usize = 16;

/// What a file holds.
#[derive(Clone, Default)]
pub(in crate::image) struct Contents {
    /// What the file is, unless it is the one cubin, fatbin or PTX text that a driver loads.
    pub unloadable: Option<&'static str>,
    pub signatures: Vec<Signature>,
    pub variables: Vec<Variable>,
    /// The architecture of every cubin and PTX text, with or without kernels.
    pub code: Vec<Arch>,
    pub unread: Vec<UnreadEntry>,
    retained: usize,
    /// The bytes of PTX, which have a `limit` of their own.
    kept: usize,
    limit: usize,
}

/// A part of an [`Image`](crate::Image) in a form that this crate cannot read, such as LTO IR.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct UnreadEntry {
    pub(in crate::image) scope: Scope,
    pub(in crate::image) description: String,
}

/// What an [`UnreadEntry`] may hide.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::image) enum Scope {
    /// Any kernel, for this compute capability if that is known.
    Code(Option<u32>),
    /// One kernel, in code that was otherwise read.
    Kernel(Box<[u8]>),
}

/// Says where the entry is and why it could not be read, in one line.
impl Display for UnreadEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

impl Contents {
    pub(super) fn for_file(size: usize) -> Self {
        let limit = size.saturating_mul(RETAINED_PER_BYTE).saturating_add(RETAINED);
        Self { limit, ..Self::default() }
    }

    pub(super) fn append(&mut self, part: Self) -> Result<()> {
        self.retain(part.retained)?;
        self.signatures.extend(part.signatures);
        self.variables.extend(part.variables);
        self.code.extend(part.code);
        self.unread.extend(part.unread);
        Ok(())
    }

    pub(super) fn add(&mut self, signature: Signature) -> Result<()> {
        let params = size_of_val(signature.params.as_slice());
        self.retain(size_of::<Signature>() + signature.symbol.len() + params)?;
        self.signatures.push(signature);
        Ok(())
    }

    /// A copy of PTX for later analyses. Past the limit it is empty, and they tell nothing.
    pub(super) fn keep(&mut self, text: &[u8]) -> Text {
        self.kept = self.kept.saturating_add(text.len());
        Text::new(if self.kept > self.limit { b"" } else { text })
    }

    pub(super) fn add_variable(&mut self, variable: Option<Variable>) -> Result<()> {
        let Some(variable) = variable else { return Ok(()) };
        self.retain(size_of::<Variable>() + variable.symbol.len())?;
        self.variables.push(variable);
        Ok(())
    }

    /// Notes a part that is [`unreadable`] and goes on, or says where the damage is.
    pub(super) fn note_unread(
        &mut self,
        outcome: Result<()>,
        part: impl Display,
        scope: impl FnOnce() -> Scope,
    ) -> Result<()> {
        let Err(error) = outcome else { return Ok(()) };
        let description = format!("{part}: {error}");
        if error.kind() != ErrorKind::Unverifiable {
            return Err(damaged(description));
        }
        self.retain(size_of::<UnreadEntry>() + description.len())?;
        self.unread.push(UnreadEntry { scope: scope(), description });
        Ok(())
    }

    fn retain(&mut self, bytes: usize) -> Result<()> {
        self.retained += bytes;
        if self.retained > self.limit {
            let limit = self.limit;
            return Err(damaged(format!("the signatures pass the limit of {limit} bytes")));
        }
        Ok(())
    }
}

/// The file is cut, contradicts itself or passes a limit. Reading stops.
pub(super) fn damaged(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidImage, message)
}

/// A part may well be sound, but is in a form that is not known here. Reading goes on.
pub(super) fn unreadable(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unverifiable, message)
}

/// The `size` bytes of `what` at `offset`.
pub(super) fn span<'a>(bytes: &'a [u8], offset: u64, size: u64, what: &str) -> Result<&'a [u8]> {
    let end = offset.saturating_add(size);
    if end > bytes.len() as u64 {
        let len = bytes.len();
        return Err(damaged(format!("cut short: {what} ends at byte {end}, but there are {len}")));
    }
    Ok(&bytes[offset as usize..end as usize])
}

/// The little-endian number in `bytes`, of which there are at most 8.
pub(super) fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Bounds the bytes that a file's tables lead to. They can all point at the same ones, which
/// would take quadratic time.
pub(super) struct Visits(usize);

impl Visits {
    pub(super) fn of(file: &[u8]) -> Self {
        Self(file.len().saturating_mul(4))
    }

    pub(super) fn count<'a>(&mut self, bytes: &'a [u8]) -> Result<&'a [u8]> {
        self.0 = self.0.checked_sub(bytes.len()).ok_or_else(|| damaged("its tables overlap"))?;
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_past_the_memory_limit_are_refused() {
        let arch = Arch { sm: 75, suffix: crate::image::arch::Suffix::None, isa: None };
        let mut contents = Contents { limit: 1000, ..Contents::default() };
        let error = (0..100).try_for_each(|_| contents.add(Signature::new("k", arch))).unwrap_err();
        assert!(error.to_string().ends_with("pass the limit of 1000 bytes"), "{error}");
    }
}
