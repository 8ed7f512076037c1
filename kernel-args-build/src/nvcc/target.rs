//! The architectures to compile for, and the kind of image that holds them.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result, bail};

/// The kind of image that nvcc produces.
///
/// ```no_run
/// use kernel_args_build::{Build, Format};
///
/// // `IMAGE` is PTX, which the driver compiles for any GPU from sm_80 on.
/// Build::new().file("saxpy.cu").arch("compute_80").format(Format::Ptx).compile()?;
/// # Ok::<(), kernel_args_build::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Machine code for each `sm_NN` of the list, and PTX for each `sm_NN` and `compute_NN`. The
    /// PTX lets launches be checked for buffers that are too short.
    #[default]
    Fatbin,
    /// The same, with PTX only for each `compute_NN`. Launches of the machine code are then not
    /// checked against their footprints.
    FatbinWithoutPtx,
    /// Machine code for one `sm_NN`.
    Cubin,
    /// PTX for one architecture.
    Ptx,
}

/// A compute capability with its suffix, such as `90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Capability {
    pub number: u16,
    suffix: Option<char>,
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.number, String::from_iter(self.suffix))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Arch {
    capability: Capability,
    prefix: &'static str,
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |prefix| {
            let rest = text.strip_prefix(prefix)?.strip_prefix('_')?;
            let digits = rest.strip_suffix(['a', 'f']).unwrap_or(rest);
            let number = digits.parse().ok().filter(|number| (10..1000).contains(number))?;
            let suffix = rest[digits.len()..].chars().next();
            Some(Self { capability: Capability { number, suffix }, prefix })
        };
        ["sm", "compute"].into_iter().find_map(parse).ok_or_else(|| {
            Error::new(format!(
                "{text:?} is not an architecture: write `sm_90` or `sm_90a` for machine code, \
                 and `compute_90` for PTX"
            ))
        })
    }
}

/// A format with a list of architectures that it can hold.
#[derive(Debug)]
pub(crate) struct Targets {
    format: Format,
    archs: BTreeSet<Arch>,
}

impl Targets {
    pub fn new(format: Format, names: &[String]) -> Result<Self> {
        let archs = names.iter().map(|name| name.parse()).collect::<Result<BTreeSet<Arch>>>()?;
        match (format, archs.first()) {
            (_, None) => bail!("no architecture is given: name one, such as `sm_90`"),
            (Format::Cubin | Format::Ptx, _) if archs.len() > 1 => bail!(
                "`Format::{format:?}` holds 1 architecture, but {} are given: use `Format::Fatbin`",
                archs.len()
            ),
            (Format::Cubin, Some(Arch { prefix: "compute", capability })) => {
                bail!(
                    "a cubin holds machine code: write `sm_{capability}` for `compute_{capability}`"
                )
            }
            _ => Ok(Self { format, archs }),
        }
    }

    /// The extension of the image's file.
    pub fn extension(&self) -> &'static str {
        match self.format {
            Format::Fatbin | Format::FatbinWithoutPtx => "fatbin",
            Format::Cubin => "cubin",
            Format::Ptx => "ptx",
        }
    }

    /// Each way in which nvcc reads the source.
    pub fn capabilities(&self) -> Vec<Capability> {
        let mut capabilities: Vec<_> = self.archs.iter().map(|arch| arch.capability).collect();
        capabilities.dedup();
        capabilities
    }

    /// Whether PTX was asked for. That which only serves the checks may be lost to the linker.
    pub fn has_ptx(&self) -> bool {
        self.format == Format::Ptx || self.archs.iter().any(|arch| arch.prefix == "compute")
    }

    pub fn arguments(&self) -> Vec<String> {
        self.arguments_with(|prefix| match self.format {
            Format::Ptx => vec!["compute"],
            Format::Fatbin => vec!["compute", prefix],
            _ => vec![prefix],
        })
    }

    /// The architectures alone.
    pub fn gencodes(&self) -> Vec<String> {
        self.arguments().split_off(1)
    }

    /// The linker gives only machine code.
    pub fn link_arguments(&self) -> Vec<String> {
        [self.arguments_with(|_| vec!["sm"]), vec!["-dlink".to_owned()]].concat()
    }

    /// The architectures, for `-E`. That reads the source for the first, and lists all in a macro.
    pub fn starting_with(&self, first: Capability) -> Vec<String> {
        let mut gencodes = self.gencodes();
        gencodes.sort_by_key(|gencode| !gencode.ends_with(&format!("_{first}")));
        gencodes
    }

    fn arguments_with(&self, codes: impl Fn(&'static str) -> Vec<&'static str>) -> Vec<String> {
        let gencodes = self.archs.iter().flat_map(|&Arch { capability, prefix }| {
            let gencode =
                move |code| format!("-gencode=arch=compute_{capability},code={code}_{capability}");
            codes(prefix).into_iter().map(gencode)
        });
        // With `-ptx`, nvcc would not write its list of kernels. It keeps the PTX of a fatbin.
        let output = if self.format == Format::Cubin { "-cubin" } else { "-fatbin" };
        let mut arguments: Vec<_> = [output.to_owned()].into_iter().chain(gencodes).collect();
        arguments.dedup();
        arguments
    }
}
