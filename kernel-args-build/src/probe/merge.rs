//! Kernels from the probes of a source, which must agree with each other and with the image.

use std::collections::BTreeSet;

use kernel_args::Signature;

use super::device::Report;
use super::dwarf::Reader;
use crate::error::{Result, bail};
use crate::model::{DEPENDS, Definition, Definitions, Kernel, Param, Shape, Type, Unit, Variable};
use crate::nvcc::Capability;

/// `kernels` has each kernel's signatures in the image. `reports` has one for each file and
/// architecture.
pub(crate) fn from_source(
    kernels: &[&[Signature]],
    variables: Vec<Variable>,
    reports: &[(Capability, &Report)],
) -> Result<Unit> {
    let mut readers: Vec<_> =
        reports.iter().map(|(arch, report)| (*arch, *report, report.reader())).collect();
    let mut unit = Unit::default();
    for signatures in kernels {
        let declaration = signatures[0].declaration();
        let mut kernel = kernel(signatures, &declaration, &mut readers)
            .map_err(|error| error.about(format_args!("kernel `{declaration}`")))?;
        kernel.has_defaults = reports.iter().any(|(_, report)| report.has_defaults(&kernel.name));
        unit.kernels.push(kernel);
    }
    for (.., reader) in &readers {
        for (name, definition) in &reader.definitions {
            if clashes(&unit.definitions, name, definition) {
                bail!("`{name}` differs between the linked files or between the architectures");
            }
            add(&mut unit.definitions, name, definition);
        }
    }
    for mut variable in variables {
        let symbol = variable.entry.symbol();
        variable.is_const = reports.iter().any(|(_, report)| report.is_const(symbol));
        let found = readers.iter_mut().find_map(|(_, report, reader)| {
            Some((report.variable(reader, symbol)?, &reader.definitions))
        });
        if let Some((ty, definitions)) = found
            && ty.extent(definitions).0 == variable.entry.size()
        {
            variable.ty = adopt(&mut unit, ty, definitions);
        }
        unit.variables.push(variable);
    }
    unit.origins.extend(readers.into_iter().flat_map(|(.., reader)| reader.origins));
    Ok(unit)
}

/// Adds the definitions that a variable's type needs. If one of them clashes, that costs only this
/// variable its type.
fn adopt(unit: &mut Unit, ty: Type, definitions: &Definitions) -> Option<Type> {
    let needed = ty.reachable(definitions).filter_map(|ty| match ty {
        Type::Defined(name) => definitions.get_key_value(name),
        _ => None,
    });
    let needed: Vec<_> = needed.collect();
    if needed.iter().any(|(name, new)| clashes(&unit.definitions, name, new)) {
        return None;
    }
    for (name, new) in needed {
        if !unit.definitions.contains_key(name) {
            unit.variable_types.insert(name.clone());
        }
        add(&mut unit.definitions, name, new);
    }
    Some(ty)
}

/// A module has one Rust type for each name, whichever file or architecture it comes from.
fn clashes(definitions: &Definitions, name: &str, new: &Definition) -> bool {
    definitions.get(name).is_some_and(|old| {
        old.shape != Shape::Incomplete
            && new.shape != Shape::Incomplete
            && (old.size, &old.shape, &old.members) != (new.size, &new.shape, &new.members)
    })
}

/// A mere declaration never replaces a definition.
fn add(definitions: &mut Definitions, name: &str, new: &Definition) {
    if new.shape != Shape::Incomplete || !definitions.contains_key(name) {
        let mut new = new.clone();
        // Private types of two files can differ in their initialisers alone.
        let old = definitions.get(name).filter(|old| old.shape != Shape::Incomplete);
        new.initial.take_if(|initial| old.is_some_and(|old| old.initial.as_ref() != Some(initial)));
        definitions.insert(name.to_owned(), new);
    }
}

fn kernel(
    signatures: &[Signature],
    declaration: &str,
    readers: &mut [(Capability, &Report, Reader)],
) -> Result<Kernel> {
    let mut views: Vec<View> = Vec::new();
    let everywhere = readers.iter().map(|(arch, ..)| *arch).collect::<BTreeSet<_>>().len();
    for (arch, report, reader) in readers {
        // Several files can have an instance of one template.
        if views.iter().all(|view| view.0 != *arch)
            && let Some(params) = report.params(reader, signatures[0].symbol(), declaration)?
        {
            views.push((*arch, params, &reader.definitions));
        }
    }
    let Some((_, params, definitions)) = views.first() else {
        bail!("it is in the image, but not in nvcc's list of kernels");
    };
    for other in &views[1..] {
        agree(&views[0], other).map_err(|error| error.about(DEPENDS))?;
    }
    let sizes: Vec<_> = params.iter().map(|param| param.ty.extent(definitions).0).collect();
    for signature in signatures {
        let real: Vec<_> = signature.params().iter().map(|slot| slot.size()).collect();
        if real != sizes {
            bail!(
                "its parameters have sizes {real:?} on {}, but {sizes:?} in a debug build",
                signature.arch()
            );
        }
    }
    Ok(Kernel {
        signature: signatures[0].clone(),
        name: signatures[0].name(),
        declaration: declaration.to_owned(),
        params: params.clone(),
        everywhere: views.len() == everywhere,
        is_from_source: true,
        has_defaults: false,
        file: None,
    })
}

/// A kernel's parameters on one architecture.
type View<'a> = (Capability, Vec<Param>, &'a Definitions);

fn agree((a, params, types): &View, (b, others, other_types): &View) -> Result<()> {
    let (count, other_count) = (params.len(), others.len());
    if count != other_count {
        bail!("the number of parameters is {count} on sm_{a} and {other_count} on sm_{b}");
    }
    let differs =
        |ty: &Type| matches!(ty, Type::Defined(name) if types.get(name) != other_types.get(name));
    for (index, (param, other)) in params.iter().zip(others).enumerate() {
        let label = param.name.as_ref().map_or(index.to_string(), |name| format!("`{name}`"));
        if param.ty != other.ty || param.name != other.name {
            let (here, there) = (describe(param, types), describe(other, other_types));
            bail!("parameter {label} is {here} on sm_{a} and {there} on sm_{b}");
        }
        if let Some(Type::Defined(name)) = param.ty.find(types, differs) {
            bail!("`{name}`, which parameter {label} uses, differs between sm_{a} and sm_{b}");
        }
    }
    Ok(())
}

/// The declaration, and what a typedef in it stands for.
fn describe(param: &Param, definitions: &Definitions) -> String {
    let spelling = param.spelling.as_deref().unwrap_or_default();
    let name = param.name.as_deref().unwrap_or_default();
    format!(
        "`{spelling} {name}` ({}, {} bytes)",
        resolved(&param.ty),
        param.ty.extent(definitions).0
    )
}

fn resolved(ty: &Type) -> String {
    match ty {
        Type::Alias(name, inner)
            if matches!(**inner, Type::Bool | Type::Int { .. } | Type::Float { .. }) =>
        {
            name.clone()
        }
        Type::Alias(_, inner) => resolved(inner),
        Type::Defined(name) => name.clone(),
        Type::Pointer { to, constant } => {
            format!("{}{}*", resolved(to), if *constant { " const" } else { "" })
        }
        Type::Array(item, len) => format!("{}[{len}]", resolved(item)),
        _ => "void".to_owned(),
    }
}
