//! Adds launchers to the kernels of a module, so that a type which both use is one Rust type.

use super::Exports;
use crate::error::{Result, bail};
use crate::model::{Definitions, Shape, Type, Unit};
use crate::spelling::without_arguments;

pub(crate) fn add_launchers(
    unit: &mut Unit,
    exports: &Exports,
    wanted: impl FnMut(&str) -> bool,
) -> Result<()> {
    let (launchers, own) = exports.launchers(wanted);
    let earlier: Vec<_> = unit.definitions.keys().cloned().collect();
    for launcher in launchers {
        let mut launcher = launcher?;
        for param in launcher.params.iter_mut().chain([&mut launcher.result]) {
            adopt(&mut param.ty, &own, &mut unit.definitions, &earlier)
                .map_err(|error| error.about(format_args!("launcher `{}`", launcher.name)))?;
            for ty in param.ty.reachable(&unit.definitions) {
                if let Type::Defined(name) = ty {
                    unit.variable_types.remove(name);
                }
            }
        }
        unit.launchers.push(launcher);
    }
    Ok(())
}

/// Makes `ty`, whose definitions are in `own`, a type of the `module`.
fn adopt(
    ty: &mut Type,
    own: &Definitions,
    module: &mut Definitions,
    earlier: &[String],
) -> Result<()> {
    let name = match ty {
        Type::Array(ty, _) | Type::Alias(_, ty) | Type::Pointer { to: ty, .. } => {
            return adopt(ty, own, module, earlier);
        }
        Type::Defined(name) => name,
        _ => return Ok(()),
    };
    let definition = &own[name];
    let is_twin = |other: &String| is_laid_out_alike((name, own), (other, module));
    // The two compilers spell template arguments differently.
    let has_stem = |other: &&String| without_arguments(other) == without_arguments(name);
    let twins: Vec<_> = earlier.iter().filter(has_stem).filter(|it| is_twin(it)).collect();
    match (module.get(name), &twins[..]) {
        (Some(_), _) if definition.shape == Shape::Incomplete => return Ok(()),
        (Some(old), _) if old.shape == Shape::Incomplete => {}
        (Some(_), _) if !earlier.contains(name) || is_twin(name) => return Ok(()),
        (Some(_), _) => bail!("`{name}` differs between the host and the device, or between files"),
        (None, [twin]) => {
            name.clone_from(twin);
            return Ok(());
        }
        (None, _) => {}
    }
    // It may point to itself.
    let mut definition = definition.clone();
    module.insert(name.clone(), definition.clone());
    definition.members.iter_mut().try_for_each(|it| adopt(&mut it.ty, own, module, earlier))?;
    module.insert(name.clone(), definition);
    Ok(())
}

type Side<'a, T> = (&'a T, &'a Definitions);

fn is_laid_out_alike((a, ours): Side<String>, (b, theirs): Side<String>) -> bool {
    let (a, b) = (&ours[a], &theirs[b]);
    let mut pairs = a.members.iter().zip(&b.members);
    a.size == b.size
        && (a.shape != Shape::Struct
            || b.shape != Shape::Struct
            || a.members.len() == b.members.len()
                && pairs.all(|(a, b)| {
                    (&a.name, a.offset) == (&b.name, b.offset)
                        && is_alike((&a.ty, ours), (&b.ty, theirs))
                }))
}

fn is_alike((a, ours): Side<Type>, (b, theirs): Side<Type>) -> bool {
    match (a.without_aliases(), b.without_aliases()) {
        (Type::Defined(a), Type::Defined(b)) => is_laid_out_alike((a, ours), (b, theirs)),
        (Type::Array(a, len), Type::Array(b, other)) => {
            len == other && is_alike((a, ours), (b, theirs))
        }
        // A struct may point to itself.
        (Type::Pointer { to: a, .. }, Type::Pointer { to: b, .. }) => {
            a.find(ours, |ty| matches!(ty, Type::Defined(_))).is_some()
                || is_alike((a, ours), (b, theirs))
        }
        (a, b) => a == b,
    }
}
