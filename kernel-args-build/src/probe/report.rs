//! All that the probe has learnt so far, read from its folder.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::path::Path;

use kernel_args::Image;

use super::answers::Answers;
use super::dwarf::{Id, Tree};
use super::listing::{self, Listed, ListedParam};
use super::ptx;
use crate::error::{Error, Result, bail};

pub(super) const STUBS: &str = "stubs.txt";
pub(super) const LOWERED: &str = "lowered.txt";
pub(super) const PTX: &str = "probe.ptx";

pub(crate) struct Report {
    pub(super) tree: Tree,
    pub(super) kernels: Vec<Kernel>,
    pub(super) answers: Answers,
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
    pub fn read(folder: &Path) -> Result<Self> {
        let read = |name| {
            let path = folder.join(name);
            let bytes = fs::read(&path).map_err(Error::io(&path))?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        let text = read(PTX)?;
        let unreadable = |error: &dyn std::error::Error| {
            Error::new(format!("cannot read nvcc's debug build: {error}"))
        };
        let image = Image::parse(text.as_bytes()).map_err(|error| unreadable(&error))?;
        let tree =
            Tree::parse(&ptx::section(&text, ".debug_info"), &ptx::section(&text, ".debug_abbrev"))
                .map_err(|error| unreadable(&error))?;

        let symbol = |id: Id| tree[id].symbol.as_ref().or(tree[id].name.as_ref());
        let functions: HashMap<_, _> =
            tree.functions.iter().filter_map(|&id| Some((symbol(id)?, id))).collect();
        let (mut answers, mut values, mut kernels) =
            (Answers::new(&tree), VecDeque::new(), Vec::new());
        for Listed { symbol, params } in listing::kernels(&read(STUBS)?, &read(LOWERED)?)? {
            let slots = image.find(&symbol).map_err(|error| unreadable(&error))?[0].params();
            // Full debug information gives even a kernel a return type.
            let Some(&function) = functions.get(&symbol).filter(|&&id| tree[id].ty.is_some())
            else {
                bail!("nvcc recorded no types for `{symbol}`: remove flags such as `-dopt`");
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
                let ty = entry
                    .and_then(|entry| entry.ty)
                    .or_else(|| Some(answers.get(listed.spelling.clone())?.entry));
                values.extend(ty.map(|ty| (ty, format!("ka_value< {} >()", listed.spelling))));
                Param {
                    listed: listed.clone(),
                    ty,
                    extent: (slot.size(), slot.align().unwrap_or(1)),
                }
            });
            kernels.push(Kernel { params: params.collect(), symbol });
        }
        answers.follow(&tree, values);
        Ok(Self { tree, kernels, answers })
    }
}
