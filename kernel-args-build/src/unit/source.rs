//! Kernels from the probes of a source, which must agree with each other and with the image.

use kernel_args::Signature;

use crate::c::{Definitions, Kernel, Param, Type, Unit};
use crate::error::{Result, bail};
use crate::probe::{Reader, Report};
use crate::target::Capability;

/// `kernels` has each kernel's signatures in the image.
pub(crate) fn from_source(
    kernels: &[&[Signature]],
    reports: &[(Capability, Report)],
) -> Result<Unit> {
    let mut readers: Vec<_> =
        reports.iter().map(|(arch, report)| (*arch, Reader::new(report))).collect();
    let mut unit = Unit { kernels: Vec::new(), definitions: Definitions::new() };
    for signatures in kernels {
        let name = signatures[0].declaration();
        let kernel = kernel(signatures, &mut readers);
        unit.kernels.push(kernel.map_err(|error| error.about(format_args!("kernel `{name}`")))?);
    }
    for (_, reader) in readers {
        unit.definitions.extend(reader.definitions);
    }
    Ok(unit)
}

fn kernel(signatures: &[Signature], readers: &mut [(Capability, Reader)]) -> Result<Kernel> {
    let mut views = Vec::new();
    let everywhere = readers.len();
    for (arch, reader) in readers {
        if let Some(params) = reader.params(signatures[0].symbol())? {
            views.push((*arch, params, &reader.definitions));
        }
    }
    let Some((first, params, definitions)) = views.first() else {
        bail!("the debug build that reads the types lacks it");
    };
    for (arch, others, other_definitions) in &views[1..] {
        let depends = "its signature depends on the architecture, so no one struct fits";
        if params.len() != others.len() {
            bail!(
                "{depends}: it has {} parameters on sm_{first} and {} on sm_{arch}",
                params.len(),
                others.len()
            );
        }
        let differs = |ty: &Type| matches!(ty, Type::Defined(name) if definitions.get(name) != other_definitions.get(name));
        for (index, (param, other)) in params.iter().zip(others).enumerate() {
            let label = param.name.as_ref().map_or(index.to_string(), |name| format!("`{name}`"));
            let (here, there) = (describe(param, definitions), describe(other, other_definitions));
            if param.ty != other.ty || param.name != other.name {
                bail!(
                    "{depends}: parameter {label} is {here} on sm_{first} and {there} on sm_{arch}"
                );
            }
            if param.ty.reaches(definitions, &differs) {
                bail!(
                    "{depends}: a type that parameter {label} uses is defined differently on sm_{first}, where it is {here}, and on sm_{arch}, where it is {there}"
                );
            }
        }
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
        params: params.clone(),
        everywhere: views.len() == everywhere,
        is_from_source: true,
    })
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
