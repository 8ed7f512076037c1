//! A file's kernels, variables and types, as plain data.

use std::collections::{BTreeMap, HashMap, HashSet};

use kernel_args::__build::without_tags;
use kernel_args::Signature;

use crate::error::printable;

/// The struct behind `CUtensorMap`, and its size, which is also its alignment in CUDA 13.
pub(crate) const TENSOR_MAP: &str = "CUtensorMap_st";
pub(crate) const TENSOR_MAP_SIZE: usize = 128;

/// Why a kernel is refused whose parameters differ between the architectures.
pub(crate) const DEPENDS: &str = "its signature depends on the architecture, so no one struct fits";

/// The kernels and launchers of one file, and the types that they use.
#[derive(Default)]
pub(crate) struct Unit {
    pub kernels: Vec<Kernel>,
    pub launchers: Vec<Launcher>,
    pub variables: Vec<Variable>,
    pub definitions: Definitions,
    /// The keys of the definitions that only variables use.
    pub variable_types: HashSet<String>,
    pub origins: Origins,
}

/// Where each type was first met whose qualified name is not known, by its key in [`Definitions`].
pub(crate) type Origins = BTreeMap<String, String>;

pub(crate) struct Variable {
    /// On one of the image's architectures.
    pub entry: kernel_args::Variable,
    /// `None` if only its size is known.
    pub ty: Option<Type>,
    /// nvcc may have put the value of such a variable into the code.
    pub is_const: bool,
    /// Its file, if a linked one has a private variable of the same name.
    pub file: Option<String>,
}

pub(crate) struct Kernel {
    /// Where the image has the parameters, on one of its architectures.
    pub signature: Signature,
    /// The signature's name and declaration, which are slow to demangle.
    pub name: String,
    pub declaration: String,
    pub params: Vec<Param>,
    /// Whether every architecture of the image has the kernel.
    pub everywhere: bool,
    pub is_from_source: bool,
    /// Whether a parameter has a default argument other than zero.
    pub has_defaults: bool,
    /// Its file, if a linked one has a private kernel of the same name.
    pub file: Option<String>,
}

/// An `extern "C"` function on the host.
pub(crate) struct Launcher {
    pub name: String,
    pub params: Vec<Param>,
    pub result: Param,
    /// The file and the line of its definition.
    pub place: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Param {
    pub name: Option<String>,
    /// The type as the source spells it, where that is known.
    pub spelling: Option<String>,
    pub ty: Type,
    /// Known only of a launcher's.
    pub is_reference: bool,
    /// What an image does not tell about the type, or why Rust cannot hand it to a launcher.
    pub unknown: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    Void,
    Function,
    Bool,
    Int {
        signed: bool,
        bytes: usize,
    },
    Float {
        bytes: usize,
    },
    LongDouble,
    /// nvcc describes it in a way that is not known here.
    Unknown,
    /// Something of which only the size and alignment carry over, and why.
    Bytes {
        size: usize,
        align: usize,
        why: &'static str,
    },
    /// A pointer or a reference.
    Pointer {
        to: Box<Type>,
        constant: bool,
    },
    /// A pointer of which nothing more is known.
    Address,
    Array(Box<Type>, usize),
    /// A typedef, or the name of a built-in type.
    Alias(String, Box<Type>),
    /// A key of [`Definitions`].
    Defined(String),
}

/// Structs, unions and enums by their qualified names.
pub(crate) type Definitions = BTreeMap<String, Definition>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Definition {
    pub size: usize,
    pub align: usize,
    /// Whether nvcc reported `align`. Otherwise it is that of the members.
    pub measured: bool,
    pub shape: Shape,
    /// In order, with those of bases and anonymous structs in line.
    pub members: Vec<Member>,
    /// The bytes of `T{}`, less any zeros at the end. `None` unless that is a known constant.
    pub initial: Option<Vec<u8>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Shape {
    Struct,
    Enum {
        signed: bool,
        values: Vec<(String, i128)>,
    },
    /// Rust cannot mirror it, for this reason.
    Opaque(&'static str),
    /// It is declared and never defined.
    Incomplete,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    pub name: Option<String>,
    pub offset: usize,
    pub ty: Type,
}

/// The `size` bytes at `offset` of a definition's initial ones, less any zeros at the end.
pub(crate) fn part_of(initial: &[u8], offset: usize, size: usize) -> &[u8] {
    let part = initial.get(offset..initial.len().min(offset + size)).unwrap_or_default();
    &part[..part.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}

impl Unit {
    /// Notes the file of each kernel and variable that C++ spells like one of another file.
    pub fn tell_namesakes_apart<'f>(&mut self, file_of: impl Fn(&str) -> &'f str) {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for Kernel { declaration, signature, file, .. } in &mut self.kernels {
            let namesakes = by_name.entry(without_tags(declaration)).or_default();
            namesakes.push((file_of(signature.symbol()), file));
        }
        for Variable { entry, file, .. } in &mut self.variables {
            let namesakes = by_name.entry(without_tags(&entry.name())).or_default();
            namesakes.push((file_of(entry.symbol()), file));
        }
        by_name.retain(|_, all| all.iter().any(|(name, _)| *name != all[0].0));
        for (name, file) in by_name.into_values().flatten() {
            *file = Some(name.to_owned());
        }
    }
}

impl Param {
    /// For a launcher, whose spellings never enclose the name.
    pub fn declaration(&self) -> String {
        let parts = self.spelling.iter().chain(&self.name).map(|text| printable(text));
        parts.collect::<Vec<_>>().join(" ")
    }
}

impl Definition {
    /// Whether it is a plain empty struct, such as a functor or a tag.
    pub fn is_empty(&self) -> bool {
        self.shape == Shape::Struct && self.members.is_empty() && self.size == 1
    }
}

impl Member {
    pub fn largest_alignment(members: &[Self], definitions: &Definitions) -> usize {
        members.iter().map(|member| member.ty.extent(definitions).1).max().unwrap_or(1)
    }
}

impl Type {
    pub fn without_aliases(&self) -> &Self {
        match self {
            Self::Alias(_, ty) => ty.without_aliases(),
            _ => self,
        }
    }

    /// Whether it is [`Type::Unknown`], or an array of that.
    pub fn is_unknown(&self) -> bool {
        match self.without_aliases() {
            Self::Array(item, _) => item.is_unknown(),
            other => *other == Self::Unknown,
        }
    }

    /// Whether it is `cudaStream_t` or `CUstream`.
    pub fn is_stream(&self) -> bool {
        matches!(self.without_aliases(), Self::Pointer { to, .. }
            if matches!(to.without_aliases(), Self::Defined(name) if name == "CUstream_st"))
    }

    /// Whether no Rust type can stand for it, not even as bytes.
    pub fn has_no_mirror(&self) -> bool {
        matches!(self, Self::LongDouble | Self::Unknown)
    }

    /// What is left of it without arrays and plain structs, each with its offset.
    pub fn leaves<'a>(&'a self, definitions: &'a Definitions) -> Vec<(usize, &'a Self)> {
        let of_item = |(start, item): (usize, &'a Self)| match item {
            Self::Defined(name) if definitions[name].shape == Shape::Struct => {
                let leaves = |member: &'a Member| {
                    let moved = move |(offset, leaf)| (start + member.offset + offset, leaf);
                    member.ty.leaves(definitions).into_iter().map(moved)
                };
                definitions[name].members.iter().flat_map(leaves).collect()
            }
            _ => vec![(start, item)],
        };
        self.items(0, definitions).into_iter().flat_map(of_item).collect()
    }

    /// The size and the alignment.
    pub fn extent(&self, definitions: &Definitions) -> (usize, usize) {
        match self {
            Self::Void | Self::Function | Self::Unknown => (0, 1),
            Self::Bool => (1, 1),
            Self::Int { bytes, .. } | Self::Float { bytes } => (*bytes, *bytes),
            Self::LongDouble => (16, 16),
            Self::Bytes { size, align, .. } => (*size, *align),
            Self::Pointer { .. } | Self::Address => (8, 8),
            Self::Array(item, len) => {
                let (size, align) = item.extent(definitions);
                (size * len, align)
            }
            Self::Alias(_, ty) => ty.extent(definitions),
            Self::Defined(name) => (definitions[name].size, definitions[name].align),
        }
    }

    /// A value of this type at `offset`, or each innermost item if it is an array, without aliases.
    pub fn items(&self, offset: usize, definitions: &Definitions) -> Vec<(usize, &Self)> {
        let Self::Array(item, len) = self.without_aliases() else {
            return vec![(offset, self.without_aliases())];
        };
        let size = item.extent(definitions).0;
        (0..*len).flat_map(|index| item.items(offset + index * size, definitions)).collect()
    }

    /// The first that passes `test` of this type and those that it holds or points to.
    pub fn find<'a>(
        &'a self,
        definitions: &'a Definitions,
        test: impl Fn(&Self) -> bool,
    ) -> Option<&'a Self> {
        self.reachable(definitions).find(|ty| test(ty))
    }

    /// This type, and those that it holds or points to at any depth.
    pub fn reachable<'a>(&'a self, definitions: &'a Definitions) -> impl Iterator<Item = &'a Self> {
        let (mut open, mut seen) = (vec![self], HashSet::new());
        std::iter::from_fn(move || {
            let ty = open.pop()?;
            match ty {
                Self::Array(ty, _) | Self::Alias(_, ty) | Self::Pointer { to: ty, .. } => {
                    open.push(ty)
                }
                Self::Defined(name) if seen.insert(name) => {
                    open.extend(definitions[name].members.iter().map(|member| &member.ty));
                }
                _ => {}
            }
            Some(ty)
        })
    }
}
