//! Where the pointer arguments are: their addresses, and whether they overlap.

use std::any::Any;

use smallvec::SmallVec;

use super::breach::{blame, breach, path, terms_at};
use crate::__private::Terms;
use crate::call::args::{MapSource, Place, Source};
use crate::{KernelArgs, Layout, Result};

/// `None` for memory that gets its address at launch.
#[inline(always)]
pub(super) fn address_of(source: &Source<'_>) -> Option<u64> {
    match &source.place {
        Place::Ours(region) => Some(region.address),
        Place::Address { address, .. } => Some(*address),
        Place::Cudarc(slice) => Some(slice.address()),
        Place::Host { .. } | Place::Pinned { .. } | Place::Scratch { .. } | Place::List(_) => None,
    }
}

/// Refuses two arguments that overlap, if one is written. For a launch that is not safe, one of
/// them must also be `restrict`. A safe launch is refused any kind of memory that is not listed
/// here. The pairs of offsets that are `in_place` may overlap, if they start at the same address.
#[inline(always)]
pub(super) fn check_places<A: KernelArgs>(
    args: &mut A,
    is_safe: bool,
    in_place: &[[usize; 2]],
) -> Result<()> {
    let mut all_apart = true;
    args.__pointers(&mut |_, value| all_apart &= value.downcast_ref().is_some_and(is_apart));
    if all_apart { Ok(()) } else { list_and_compare(args, is_safe, in_place) }
}

/// Whether Rust's borrows, or a copy of its own, keep it from overlapping in a way that matters.
#[inline(always)]
fn is_apart(source: &Source<'static>) -> bool {
    matches!(source.place, Place::Ours(region) if region.unsplit) || is_copied(source)
}

#[inline(always)]
fn is_copied(source: &Source<'_>) -> bool {
    source.is_on_host() || matches!(source.place, Place::Scratch { .. })
}

#[inline(never)]
fn list_and_compare<A: KernelArgs>(
    args: &mut A,
    is_safe: bool,
    in_place: &[[usize; 2]],
) -> Result<()> {
    let mut values = SmallVec::<[(usize, &dyn Any); 32]>::new();
    args.__pointers(&mut |at, value| values.push((at, value)));
    compare(const { &A::LAYOUT }, &values, is_safe, in_place)
}

/// The device memory of the argument at offset `at`.
#[derive(Clone, Copy)]
struct Extent {
    start: u64,
    end: u64,
    at: usize,
    writes: bool,
    restrict: bool,
}

fn compare(
    layout: &Layout,
    values: &[(usize, &dyn Any)],
    is_safe: bool,
    in_place: &[[usize; 2]],
) -> Result<()> {
    let mut sources = SmallVec::<[(usize, &Source<'static>); 32]>::new();
    for &(at, value) in values {
        let plain = value.downcast_ref::<Source<'static>>();
        let is_known = plain.is_some_and(|source| {
            is_copied(source)
                || matches!(source.place, Place::Ours(_) | Place::Cudarc(_) | Place::Address { .. })
        });
        if is_safe && !is_known {
            let message = format_args!("a safe launch cannot take this kind of memory");
            return Err(blame(layout, at, breach(message)));
        }
        let source = plain.or_else(|| value.downcast_ref::<MapSource>().map(|map| &map.source));
        sources.extend(source.filter(|source| source.bytes > 0).map(|source| (at, source)));
    }

    let mut extents = SmallVec::<[Extent; 32]>::new();
    for &(at, source) in &sources {
        extents.extend(address_of(source).map(|start| Extent {
            start,
            end: start.saturating_add(source.bytes as u64),
            at,
            writes: source.direction.writes(),
            restrict: is_safe || terms_at(layout, at).has(Terms::RESTRICT),
        }));
    }
    let Some([first, second]) = conflict(&mut extents, in_place) else { return Ok(()) };
    let bytes = first.end.min(second.end) - second.start;
    let rule = match is_safe {
        true => "a safe launch takes no aliases",
        false => "the kernel declares one `__restrict__`",
    };
    let [a, b] = [first.at.min(second.at), first.at.max(second.at)].map(|at| path(layout, at, ""));
    Err(breach(format_args!(
        "fields `{a}` and `{b}` share {bytes} bytes and one is written, but {rule}"
    )))
}

/// Two extents that overlap, of which one is written and one is `restrict`, by rising start.
fn conflict(extents: &mut [Extent], in_place: &[[usize; 2]]) -> Option<[Extent; 2]> {
    let is_allowed = |a: &Extent, b: &Extent| {
        a.start == b.start && in_place.iter().any(|&it| it == [a.at, b.at] || it == [b.at, a.at])
    };
    extents.sort_unstable_by_key(|extent| extent.start);
    extents.iter().enumerate().find_map(|(index, &first)| {
        let overlapping = extents[index + 1..].iter().take_while(|it| it.start < first.end);
        overlapping
            .filter(|it| !is_allowed(&first, it))
            .find(|it| (first.writes || it.writes) && (first.restrict || it.restrict))
            .map(|&second| [first, second])
    })
}
