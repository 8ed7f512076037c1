//! Sets, parses and validates a host allocator's settings.

use std::str::FromStr;

use super::allocator::{Fallback, HostAllocatorBuilder};
use crate::{Error, ErrorKind, Result};

const VARIABLE: &str = "KERNEL_ARGS_HOST_ALLOCATOR";

impl Default for HostAllocatorBuilder {
    fn default() -> Self {
        Self {
            pinned: true,
            write_combined: false,
            alignment: 1,
            pool_size: usize::MAX,
            fallback: Fallback::Ordinary,
        }
    }
}

impl HostAllocatorBuilder {
    /// Whether to pin the memory. The default is `true`.
    pub fn pinned(self, pinned: bool) -> Self {
        Self { pinned, ..self }
    }

    /// Whether pinned memory is write-combined, which makes the CPU's reads very slow and suits
    /// only uploads. The default is `false`.
    ///
    /// # Safety
    ///
    /// Such memory has only its pinned address, and a copy of it returns before it has run. So after
    /// a slice of a buffer has gone to one of cudarc's copies, nothing touches or drops the buffer until
    /// that stream was waited for. Giving cudarc the buffer itself needs no such care.
    pub unsafe fn write_combined(self, write_combined: bool) -> Self {
        Self { write_combined, ..self }
    }

    /// The least alignment in bytes, a power of two. The default is that of the element.
    pub fn alignment(self, alignment: usize) -> Self {
        Self { alignment, ..self }
    }

    /// The most bytes in live buffers, counted as requested. The default is no limit.
    pub fn pool_size(self, pool_size: usize) -> Self {
        Self { pool_size, ..self }
    }

    /// What to do when a request cannot be met. The default is [`Fallback::Ordinary`].
    pub fn fallback(self, fallback: Fallback) -> Self {
        Self { fallback, ..self }
    }

    pub(crate) fn from_environment() -> Result<Self> {
        let text = std::env::var_os(VARIABLE).unwrap_or_default();
        text.to_string_lossy().parse().map_err(|error: Error| error.about(VARIABLE))
    }

    pub(crate) fn validate(self) -> Result<Self> {
        if !self.alignment.is_power_of_two() {
            return Err(invalid(format!(
                "`alignment` is {}, but must be a power of two",
                self.alignment
            )));
        }
        if self.write_combined && !self.pinned {
            return Err(invalid(
                "`write_combined` is true, which needs `pinned` to be true".into(),
            ));
        }
        Ok(self)
    }

    fn set(self, name: &str, value: &str) -> Result<Self> {
        let wrong =
            |required: &str| invalid(format!("`{name}` is {value:?}, but must be {required}"));
        let flag = || value.parse().map_err(|_| wrong("true or false"));
        let size = || {
            parse_size(value).ok_or_else(|| wrong("a number of bytes, with K, M or G if you like"))
        };
        Ok(match name {
            "pinned" => self.pinned(flag()?),
            "alignment" => self.alignment(size()?),
            "pool_size" => self.pool_size(size()?),
            "fallback" => self.fallback(match value {
                "ordinary" | "default_mem_fb" => Fallback::Ordinary,
                "error" | "null_fb" => Fallback::Error,
                "abort" | "abort_fb" => Fallback::Abort,
                _ => return Err(wrong("ordinary, error or abort")),
            }),
            _ => {
                let known = "pinned, alignment, pool_size and fallback";
                return Err(invalid(format!("{name:?} is no trait: the traits are {known}")));
            }
        })
    }
}

impl FromStr for HostAllocatorBuilder {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut settings = text.split(',').filter(|setting| !setting.trim().is_empty());
        let apply = |traits: Self, setting: &str| {
            let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
            traits.set(name.trim(), value.trim())
        };
        settings.try_fold(Self::default(), apply)?.validate()
    }
}

fn parse_size(text: &str) -> Option<usize> {
    let suffixes = [(['K', 'k'], 10), (['M', 'm'], 20), (['G', 'g'], 30)];
    let scaled =
        suffixes.into_iter().find_map(|(suffix, shift)| Some((text.strip_suffix(suffix)?, shift)));
    let (digits, shift) = scaled.unwrap_or((text, 0));
    digits.parse::<usize>().ok()?.checked_mul(1 << shift)
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidValue, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traits_parse_from_text() {
        let traits: HostAllocatorBuilder =
            " pinned=false, pool_size = 256M,alignment=4k,fallback=null_fb,".parse().unwrap();
        assert_eq!((traits.pinned, traits.pool_size, traits.alignment), (false, 256 << 20, 4096));
        assert!(matches!(traits.fallback, Fallback::Error));
        assert!("".parse::<HostAllocatorBuilder>().unwrap().pinned);
    }

    #[test]
    fn a_bad_setting_is_named_with_its_value() {
        for (text, expected) in [
            ("pinned=yes", "`pinned` is \"yes\", but must be true or false"),
            ("pinned", "`pinned` is \"\""),
            ("pool_size=12Q", "`pool_size` is \"12Q\""),
            ("pool_size=-1", "`pool_size` is \"-1\""),
            ("pool_size=99999999999999G", "`pool_size` is \"99999999999999G\""),
            ("alignment=48", "`alignment` is 48, but must be a power of two"),
            ("alignment=0", "`alignment` is 0"),
            ("fallback=retry", "`fallback` is \"retry\""),
            ("write_combined=true", "is no trait"),
            ("pined=true", "\"pined\" is no trait"),
        ] {
            let error = text.parse::<HostAllocatorBuilder>().unwrap_err();
            assert!(error.to_string().contains(expected), "{text}: {error}");
        }
    }
}
