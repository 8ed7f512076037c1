//! Kernels from an image alone: sizes always, and as much of the types as it records.

use std::collections::HashSet;

use kernel_args::__private::{Constness, Kind};
use kernel_args::__v1::Known;
use kernel_args::{__build::lay_out, Image, Signature, Slot};

use super::types::{
    DEPENDS, Definition, Definitions, Kernel, Param, Shape, TENSOR_MAP, TENSOR_MAP_SIZE, Type,
    Unit, Variable,
};
use crate::error::{Result, bail};
use crate::spelling::is_from_toolkit;

/// The largest alignment that `Opaque` has.
const MAX_ALIGN: usize = 16384;

/// `kernels` has each kernel's signatures in `image`.
pub(crate) fn from_image(kernels: &[&[Signature]], image: &Image) -> Result<Unit> {
    let archs =
        |signatures: &[Signature]| signatures.iter().map(|s| s.arch().sm()).collect::<HashSet<_>>();
    let all = archs(image.signatures());
    let mut unit = Unit { variables: variables(image, |_| true), ..Unit::default() };
    for signatures in kernels {
        let declaration = signatures[0].declaration();
        let params = params(signatures, &mut unit.definitions);
        let params = params.map_err(|error| error.about(format_args!("kernel `{declaration}`")))?;
        let signature = signatures[0].clone();
        unit.kernels.push(Kernel {
            name: signature.name(),
            declaration,
            signature,
            params,
            everywhere: archs(signatures) == all,
            is_from_source: false,
            has_defaults: false,
            file: None,
        });
    }
    Ok(unit)
}

/// The image's variables, with no types, but for those of the toolkit's headers.
pub(crate) fn variables(image: &Image, is_own: impl Fn(&str) -> bool) -> Vec<Variable> {
    let entries = image.variables().chunk_by(|a, b| a.symbol() == b.symbol()).map(|all| &all[0]);
    let entries = entries.filter(|entry| is_own(entry.symbol()) && !is_from_toolkit(&entry.name()));
    entries
        .map(|entry| Variable { entry: entry.clone(), ty: None, is_const: false, file: None })
        .collect()
}

fn params(signatures: &[Signature], definitions: &mut Definitions) -> Result<Vec<Param>> {
    // PTX knows more than a cubin.
    let best =
        signatures.iter().find(|signature| signature.arch().is_ptx()).unwrap_or(&signatures[0]);
    let facts = |signature: &Signature, as_ptx: bool| -> Vec<_> {
        let slots = signature.params().iter();
        slots
            .map(|slot| (slot.size(), as_ptx.then(|| (slot.align(), is_float(slot.__known())))))
            .collect()
    };
    for other in signatures {
        if facts(other, other.arch().is_ptx()) != facts(best, other.arch().is_ptx()) {
            bail!("{DEPENDS}: it differs between {} and {}", best.arch(), other.arch());
        }
    }
    let mut params = Vec::new();
    for (index, slot) in best.params().iter().enumerate() {
        let Some(align) = slot.align().or_else(|| fitting_alignment(signatures, index)) else {
            bail!("no alignment gives parameter {index} its offset, {}", slot.offset());
        };
        if slot.size() == 0 || slot.size() % align != 0 || align > MAX_ALIGN {
            bail!(
                "parameter {index} has size {} and alignment {align}, which no Rust type has",
                slot.size()
            );
        }
        let known = signatures
            .iter()
            .fold(slot.__known(), |known, other| known.or(other.params()[index].__known()));
        let (ty, unknown) =
            translate(known, slot.size(), align, slot.align().is_some(), definitions);
        let spelling = matches!(known, Known::Is(_)).then(|| slot.type_name()).flatten();
        params.push(Param { name: None, spelling, ty, is_reference: false, unknown });
    }
    Ok(params)
}

fn is_float(known: Known) -> bool {
    matches!(known, Known::Is(Kind::Float { .. }))
}

/// The type, and what it leaves unknown.
fn translate(
    known: Known,
    size: usize,
    align: usize,
    is_recorded: bool,
    definitions: &mut Definitions,
) -> (Type, Option<&'static str>) {
    match known {
        Known::Integral if size == align && size <= 8 => {
            let unknown = match size {
                8 => "its sign, and whether it is an integer, an enum or a pointer",
                _ => "its sign, and whether it is an integer, a `bool` or an enum",
            };
            return (Type::Int { signed: false, bytes: size }, Some(unknown));
        }
        Known::Is(Kind::Pointer { constness: Constness::Either, .. }) => {
            return (Type::Address, Some("what it points to, and whether the kernel writes there"));
        }
        Known::Is(Kind::Pointer { constness, pointee }) => {
            let to = leaf(pointee, 0, 1, definitions);
            let unknown = to.is_none().then_some("the layout of what it points to");
            let to = Box::new(to.unwrap_or(Type::Void));
            return (Type::Pointer { to, constant: constness == Constness::Const }, unknown);
        }
        Known::Is(kind) => {
            if let Some(ty) = leaf(&kind, size, align, definitions) {
                return (ty, None);
            }
        }
        _ => {}
    }
    let unknown = if is_recorded {
        "its type"
    } else {
        "its type and alignment; this one gives the recorded offset"
    };
    (Type::Bytes { size, align, why: "" }, Some(unknown))
}

fn leaf(kind: &Kind, size: usize, align: usize, definitions: &mut Definitions) -> Option<Type> {
    Some(match *kind {
        Kind::Void => Type::Void,
        Kind::Bool => Type::Bool,
        Kind::Int { signed, bytes } => Type::Int { signed, bytes: bytes.into() },
        Kind::Float { bytes } => Type::Float { bytes: bytes.into() },
        Kind::Named("char") => {
            Type::Alias("char".into(), Box::new(Type::Int { signed: true, bytes: 1 }))
        }
        Kind::Named(name) => {
            let (size, align) = match name {
                TENSOR_MAP => (TENSOR_MAP_SIZE, TENSOR_MAP_SIZE),
                _ if name.ends_with("_32a") => (32, 32),
                _ => (size, align),
            };
            let shape = Shape::Opaque("it is one of CUDA's types");
            let definition = Definition {
                size,
                align,
                measured: false,
                shape,
                members: Vec::new(),
                initial: None,
            };
            definitions.insert(name.into(), definition);
            Type::Defined(name.into())
        }
        Kind::Pointer { pointee, .. } => {
            let to = leaf(pointee, 0, 1, definitions).unwrap_or(Type::Void);
            Type::Pointer { to: Box::new(to), constant: false }
        }
        _ => return None,
    })
}

/// An alignment that gives parameter `index` its offset on every architecture.
fn fitting_alignment(signatures: &[Signature], index: usize) -> Option<usize> {
    let powers = 0..=signatures[0].params()[index].size().trailing_zeros().min(MAX_ALIGN.ilog2());
    // That of a scalar is the likeliest.
    let (small, large): (Vec<_>, Vec<_>) =
        powers.map(|power| 1 << power).partition(|&align| align <= 8);
    small.into_iter().rev().chain(large).find(|&align| {
        signatures.iter().all(|signature| {
            offset(signature, index, align) == Some(signature.params()[index].offset())
        })
    })
}

/// Where parameter `index` would go with alignment `align`.
fn offset(signature: &Signature, index: usize, align: usize) -> Option<usize> {
    let slots = signature.params();
    let end = slots[..index].last().map_or(0, |slot| slot.offset() + slot.size());
    // It can depend on the total size, so the later parameters count too.
    let rest = signature.size().checked_sub(slots[index].offset())?;
    let slot = |size, align| Slot::__new(None, 0, size, Some(align), Known::Nothing);
    let mut list = [slot(end, 1), slot(rest, align)];
    lay_out(&mut list, signature.arch().sm());
    Some(list[1].offset())
}
