//! The launchers of one object.

use std::collections::HashMap;

use super::facts::{facts, is_aligned_pair, is_plain_data};
use super::sections::{self, Contents};
use super::spelling::spell;
use crate::error::{Error, Result, bail};
use crate::model::{Definitions, Launcher, Param, Type};
use crate::nvcc::Object;
use crate::probe::dwarf::{Id, Reader, Tree};

const BY_REFERENCE: &str = "C++ passes it by a hidden reference, since it has a copy constructor, \
                            a destructor or virtual functions";
const ALIGNED_PAIR: &str = "its member that is aligned to 16 moves it to other registers on ARM";

pub(crate) struct Exports {
    tree: Tree,
    files: Vec<String>,
    /// Each one's name, and the entry of its definition if there is one.
    functions: Vec<(String, Option<Id>)>,
}

impl Exports {
    pub fn read(object: &Object) -> Result<Self> {
        let Contents { symbols, tree, files } = sections::read(&object.bytes).map_err(|error| {
            Error::new(format!(
                "the host compiler's object must be ELF, with plain DWARF in it: {error}"
            ))
        })?;
        let definition = |&id: &Id| {
            let (own, declared) = (&tree[id], tree.declaration(id));
            let symbol = declared.symbol.as_deref().or(declared.name.as_deref())?;
            (declared.is_external && !own.is_declaration).then_some((symbol, id))
        };
        let definitions: HashMap<_, _> = tree.functions.iter().filter_map(definition).collect();
        // nvcc gives a `__device__` function a body that only exits, with a variable of this name.
        let is_on_device = |id| {
            tree.children(id, gimli::DW_TAG_variable).any(|it| it.name.as_deref() == Some("___"))
        };
        let functions = symbols.into_iter().filter(|name| !object.kernels.contains(name));
        let mut functions: Vec<_> =
            functions.map(|name| (name.clone(), definitions.get(&*name).copied())).collect();
        functions.retain(|(_, id)| !id.is_some_and(is_on_device));
        Ok(Self { tree, files, functions })
    }

    /// The launchers whose names are `wanted`, and the types that they use.
    pub fn launchers(
        &self,
        mut wanted: impl FnMut(&str) -> bool,
    ) -> (Vec<Result<Launcher>>, Definitions) {
        let chosen: Vec<_> = self.functions.iter().filter(|(name, _)| wanted(name)).collect();
        let facts = facts(&self.tree, chosen.iter().filter_map(|(_, id)| *id));
        let mut reader = Reader::new(&self.tree, &facts, false);
        let launchers = chosen.into_iter().map(|(name, id)| {
            let launcher = self.launcher(name, *id, &mut reader);
            launcher.map_err(|error| error.about(format_args!("launcher `{name}`")))
        });
        (launchers.collect(), reader.definitions)
    }

    fn launcher(&self, name: &str, id: Option<Id>, reader: &mut Reader) -> Result<Launcher> {
        let tree = &self.tree;
        let Some(id) = id else {
            bail!("the host compiler recorded no types for it: remove flags such as `-g0`")
        };
        if tree.children(id, gimli::DW_TAG_unspecified_parameters).next().is_some() {
            bail!("it takes any number of arguments");
        }
        let (own, declared) = (&tree[id], tree.declaration(id));
        let mut read = |label: Option<&String>, context: &str, ty: Option<Id>| {
            let read = ty.map_or(Type::Void, |ty| reader.complete(ty, name, context));
            let spelling = spell(tree, ty);
            if read.find(&reader.definitions, Type::has_no_mirror).is_some() {
                bail!("`{context}` has the type `{spelling}`, which Rust cannot mirror");
            }
            let unknown = match ty {
                Some(ty) if !is_plain_data(tree, ty) => Some(BY_REFERENCE),
                Some(ty) if is_aligned_pair(tree, ty) => Some(ALIGNED_PAIR),
                _ => None,
            };
            let is_reference = ty.is_some_and(|ty| tree[tree.bare(ty)].is_reference());
            Ok(Param {
                name: label.cloned(),
                spelling: Some(spelling),
                ty: read,
                is_reference,
                unknown,
            })
        };
        let params = tree.children(id, gimli::DW_TAG_formal_parameter).enumerate();
        let params = params.map(|(index, param)| {
            let context = param.name.clone().unwrap_or_else(|| format!("arg{index}"));
            read(param.name.as_ref(), &context, param.ty)
        });
        let params = params.collect::<Result<_>>()?;
        let file = own.file.or(declared.file).and_then(|index| self.files.get(index));
        let line = own.line.or(declared.line).unwrap_or_default();
        Ok(Launcher {
            name: name.to_owned(),
            params,
            result: read(None, "result", own.ty.or(declared.ty))?,
            place: format!("{}:{line}", file.map_or("", String::as_str)),
        })
    }
}
