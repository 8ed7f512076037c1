//! The types of the kernels and variables that are asked for, on one architecture.

use kernel_args::__build::declaration;

use super::report::Report;
use crate::error::{Result, bail};
use crate::model::{Param, Type};
use crate::probe::dwarf::Reader;

impl Report {
    pub(in crate::probe) fn reader(&self) -> Reader<'_> {
        Reader::new(&self.tree, &self.answers.facts, self.is_from_unknown_nvcc)
    }

    /// The kernel's parameters, or `None` if this architecture lacks it.
    pub(in crate::probe) fn params(
        &self,
        reader: &mut Reader,
        symbol: &str,
        declaration: &str,
    ) -> Result<Option<Vec<Param>>> {
        let Some(kernel) = self.kernels.iter().find(|kernel| kernel.symbol == symbol) else {
            return Ok(None);
        };
        let mut params = Vec::new();
        for (index, param) in kernel.params.iter().enumerate() {
            let (size, align) = param.extent;
            let bytes = |why| Type::Bytes { size, align, why };
            let context = param.listed.name.clone().unwrap_or_else(|| format!("arg{index}"));
            let mut ty = match param.ty {
                Some(id) => reader.complete(id, declaration, &context),
                None => bytes("nvcc gives no details of its type"),
            };
            if ty.find(&reader.definitions, |ty| *ty == Type::LongDouble).is_some() {
                bail!(
                    "parameter `{context}` uses `long double`, which nvcc lays out in two ways \
                     that contradict each other: use `double`"
                );
            }
            if ty.find(&reader.definitions, |ty| *ty == Type::Unknown).is_some() {
                bail!(
                    "parameter `{context}` uses a type that nvcc describes in a way that is not \
                     known here: use an older nvcc, or select the other kernels"
                );
            }
            if let Type::Defined(name) = ty.without_aliases()
                && let Some(definition) = reader.definitions.get_mut(name)
                && !definition.measured
            {
                (definition.align, definition.measured) = (align, true);
            }
            if size % align != 0 {
                bail!(
                    "parameter `{context}` has size {size} and alignment {align}, which no Rust \
                     type has: move `aligned` from the typedef to the struct"
                );
            }
            if ty.extent(&reader.definitions) != param.extent {
                ty = bytes("it is passed with another size or alignment than its type has");
            }
            let spelling = Some(param.listed.spelling.clone());
            params.push(Param {
                name: param.listed.name.clone(),
                spelling,
                ty,
                is_reference: false,
                unknown: None,
            });
        }
        Ok(Some(params))
    }

    /// A variable's type, if this architecture has it and Rust can mirror it.
    pub(in crate::probe) fn variable(&self, reader: &mut Reader, symbol: &str) -> Option<Type> {
        let name = declaration(symbol);
        let ty = reader.complete(*self.variables.get(symbol)?, &name, &name);
        ty.find(&reader.definitions, Type::has_no_mirror).is_none().then_some(ty)
    }
}
