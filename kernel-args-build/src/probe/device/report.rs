//! All that the probe has learnt so far.

use std::collections::{HashMap, HashSet};

use kernel_args::__build::{declaration, without_tags};
use kernel_args::Image;

use super::answers::Answers;
use super::listing::{self, Listed, ListedParam};
use super::ptx;
use super::walk::{Root, is_nameable};
use crate::error::{Error, Result, bail};
use crate::nvcc::release;
use crate::probe::dwarf::{Id, Sections, Tree};
use crate::spelling::{split_outside_brackets, unqualified};

/// The newest release of nvcc whose debug information the tests have seen.
const NEWEST_KNOWN: (u32, u32) = (13, 5);

/// What is kept of nvcc's output.
#[derive(Clone)]
pub(crate) struct Probe {
    /// The host stubs of the real build.
    pub stubs: String,
    /// The heads of the kernels in its lowered C.
    pub heads: String,
    /// The symbols of its `const` variables, one a line.
    pub constants: String,
    /// The bare names of its kernels with default arguments, one a line.
    pub defaulted: String,
    /// The last debug build. A source with no kernels and no variables needs none.
    pub ptx: String,
}

impl Probe {
    /// For the cache.
    pub fn into_parts(self) -> [String; 5] {
        [self.stubs, self.heads, self.constants, self.defaulted, self.ptx]
    }

    pub fn from_parts(mut next: impl FnMut() -> String) -> Self {
        Self { stubs: next(), heads: next(), constants: next(), defaulted: next(), ptx: next() }
    }
}

#[derive(Default)]
pub(crate) struct Report {
    constants: HashSet<String>,
    defaulted: HashSet<String>,
    pub(super) tree: Tree,
    pub(super) kernels: Vec<Kernel>,
    /// The type of each variable, by its symbol.
    pub(super) variables: HashMap<String, Id>,
    pub(super) answers: Answers,
    pub(super) is_from_unknown_nvcc: bool,
}

pub(super) struct Kernel {
    pub symbol: String,
    pub params: Vec<Param>,
}

pub(super) struct Param {
    pub listed: ListedParam,
    pub ty: Option<Id>,
    /// The size and alignment of the parameter itself.
    pub extent: (usize, usize),
}

impl Report {
    pub fn is_const(&self, variable: &str) -> bool {
        self.constants.contains(variable)
    }

    /// Whether a kernel of this name, in any namespace, has a default argument other than zero.
    pub fn has_defaults(&self, kernel: &str) -> bool {
        self.defaulted.contains(split_outside_brackets(unqualified(kernel), "<")[0])
    }

    pub fn read(probe: &Probe) -> Result<Self> {
        let listed = listing::kernels(&probe.stubs, &probe.heads)?;
        let [constants, defaulted] =
            [&probe.constants, &probe.defaulted].map(|it| it.lines().map(String::from).collect());
        if probe.ptx.is_empty() && listed.is_empty() {
            return Ok(Self { constants, ..Self::default() });
        }
        let unreadable = |error: &dyn std::error::Error| {
            Error::new(format!("cannot read nvcc's debug build: {error}"))
        };
        let (code, sections) = ptx::split(&probe.ptx);
        let image = Image::parse(code.as_bytes()).map_err(|error| unreadable(&error))?;
        let section = |name| ptx::section(sections, name).map_err(|error| unreadable(&error));
        let (info, abbreviations) = (section(".debug_info")?, section(".debug_abbrev")?);
        let debug_info = gimli::DebugInfo::new(&info, gimli::LittleEndian);
        let debug_abbrev = gimli::DebugAbbrev::new(&abbreviations, gimli::LittleEndian);
        let tree = Tree::parse(&Sections { debug_info, debug_abbrev, ..Sections::default() })
            .map_err(|error| unreadable(&error))?;

        let symbol = |id: Id| tree[id].symbol.as_deref().or(tree[id].name.as_deref());
        let functions: HashMap<_, _> =
            tree.functions.iter().filter_map(|&id| Some((symbol(id)?, id))).collect();
        let (mut answers, mut kernels) = (Answers::new(&tree, code), Vec::new());
        for Listed { symbol, params, .. } in listed {
            // Its symbol may have another tag here.
            let twin = &image.find(&symbol).map_err(|error| unreadable(&error))?[0];
            let slots = twin.params();
            // Full debug information gives even a kernel a return type.
            let Some(&function) = functions.get(twin.symbol()).filter(|&&id| tree[id].ty.is_some())
            else {
                let name = without_tags(&declaration(&symbol));
                bail!("nvcc recorded no types for `{name}`: remove flags such as `-dopt`");
            };
            let own: Vec<_> = tree.children(function, gimli::DW_TAG_formal_parameter).collect();
            let params = params.iter().zip(slots).enumerate().map(|(p, (listed, slot))| {
                // Some unused parameters have no entry. Then only a unique name finds the others.
                let is_unique =
                    || params.iter().filter(|other| other.name == listed.name).count() == 1;
                let entry = match own.len() == params.len() {
                    true => own.get(p),
                    false => own.iter().find(|entry| entry.name == listed.name && is_unique()),
                };
                let ty = entry.and_then(|entry| entry.ty).or_else(|| {
                    let spelling = Some(&listed.spelling).filter(|ty| is_nameable(ty))?;
                    Some(answers.get(spelling)?.entry)
                });
                Param {
                    listed: listed.clone(),
                    ty,
                    extent: (slot.size(), slot.align().unwrap_or(1)),
                }
            });
            kernels.push(Kernel { params: params.collect(), symbol });
        }
        let params = kernels.iter().flat_map(|kernel: &Kernel| &kernel.params);
        let params = params.filter_map(|param| {
            let (spelling, ty) = (&param.listed.spelling, tree.bare(param.ty?));
            let is_struct =
                tree[ty].is_definition() && tree[ty].tag != gimli::DW_TAG_enumeration_type;
            Some(Root { spelling, is_struct, target: tree.target(ty) })
        });
        let listed = listing::variables(&probe.stubs);
        let typed =
            listed.iter().filter_map(|(symbol, ty)| Some((*symbol, &**ty, answers.get(ty)?.entry)));
        let typed: Vec<_> = typed.collect();
        let root =
            |&(_, spelling, id)| Root { spelling, is_struct: false, target: tree.target(id) };
        answers.follow(&tree, params.chain(typed.iter().map(root)));
        let variables = typed.iter().map(|&(symbol, _, id)| (symbol.to_owned(), id)).collect();
        let is_from_unknown_nvcc = release(&probe.ptx).is_none_or(|release| release > NEWEST_KNOWN);
        Ok(Self { constants, defaulted, tree, kernels, variables, answers, is_from_unknown_nvcc })
    }
}
