//! Compares what is inside a parameter, where the source's types are known.
//!
//! Only scalars count, by offset, size and kind: how they are grouped into structs, arrays and
//! vectors does not. Every scalar of the kernel's needs a scalar or opaque bytes on the Rust side,
//! but Rust may fill the kernel's padding. Each function that finds a difference writes it to
//! `text`, and returns true.

use super::part::Part;
use super::text::{Text, same};
use super::types::{advise_on_constness, member_fits};
use crate::__private::{Kind, Parts, Type};

/// Compares the bytes that `rust` and `c` share. It calls itself directly, since const evaluation
/// allows only 128 frames.
pub(super) const fn differ(rust: &Part, c: &Part, text: &mut Text) -> bool {
    let is_opaque = is_opaque(rust, c);
    let settled = match (rust.ty.kind, c.ty.kind) {
        (Kind::Named(ours), Kind::Named(theirs)) => same(ours, theirs) && rust.coincides(c),
        // A union may be given as one of its smaller variants, and a lambda may be empty.
        (Kind::Void, Kind::Opaque) => !rust.contains(c) || c.ty.size == 1,
        (_, Kind::Opaque) => is_opaque || c.contains(rust),
        _ => is_opaque && rust.contains(c),
    };
    match (rust.ty.parts, c.ty.parts) {
        _ if settled => false,
        (Parts::Members(..), _) => {
            let (mut rest, mut end) = (rust.members_from(c.at), rust.at);
            if let Parts::Members(_, all) = rust.ty.parts
                && let [.., before] = all.split_at(all.len() - rest.len()).0
            {
                end = rust.member(before).end();
            }
            while end < c.end() {
                let next = if let [next, ..] = rest { rust.member(next).at } else { rust.end() };
                let padding = Type::new(next - end, 1, Kind::Void);
                if next > end && next > c.at && differ(&rust.inner(&padding, end), c, text) {
                    return true;
                }
                let [member, tail @ ..] = rest else { break };
                let field = rust.member(member);
                if field.at < c.end()
                    && (is_misplaced(member.name(), &field, rust, c, text)
                        || differ(&field, c, text))
                {
                    return true;
                }
                (rest, end) = (tail, field.end());
            }
            false
        }
        (_, Parts::Members(..)) => {
            let mut rest = c.members_from(rust.at);
            while let [member, tail @ ..] = rest
                && c.at + member.offset() < rust.end()
            {
                if differ(rust, &c.member(member), text) {
                    return true;
                }
                rest = tail;
            }
            false
        }
        (Parts::Items(item), _) if !is_opaque && item.size >= stride(c.ty) => {
            let mut indices = Indices::new(rust, item, c);
            while let Some(index) = indices.next() {
                if differ(&rust.item(item, index), c, text) {
                    return true;
                }
            }
            false
        }
        (_, Parts::Items(item)) => {
            let mut indices = Indices::new(c, item, rust);
            while let Some(index) = indices.next() {
                if differ(rust, &c.item(item, index), text) {
                    return true;
                }
            }
            false
        }
        _ if rust.coincides(c) && scalar_fits(rust, c) => pointees_differ(rust, c, text),
        _ => {
            if let Kind::Void = rust.ty.kind {
                rust.write_path(text).str(" has only padding where the kernel's ");
            } else {
                rust.describe_rust(text);
                text.str(", but the kernel's ");
            }
            c.describe_c(text);
            advise_on_constness(&rust.ty.kind, &c.ty.kind, text);
            true
        }
    }
}

/// Whether `rust` is bytes that can stand for anything. An array of `u8` is, unless `c` is an
/// array of bytes in the same place, whose sign can be compared.
const fn is_opaque(rust: &Part, c: &Part) -> bool {
    match (rust.ty.kind, rust.ty.parts) {
        (Kind::Opaque, _) | (Kind::Struct, Parts::None) => true,
        (Kind::Array(_), _) if is_byte(rust.ty.item()) => !(rust.coincides(c) && stride(c.ty) == 1),
        _ => false,
    }
}

const fn is_byte(ty: &Type) -> bool {
    matches!(ty.kind, Kind::Int { signed: false, bytes: 1 })
}

/// The size of an item, or 0 for a type that has none.
const fn stride(ty: &Type) -> usize {
    if let Parts::Items(item) = ty.parts { item.size } else { 0 }
}

/// The items of an array that need comparing with another part.
struct Indices {
    next: usize,
    last: usize,
    /// The last item of the leading ones, after which all but `last` are left out.
    skip_after: usize,
}

impl Indices {
    /// Where both sides repeat in step, one whole item and the two ends prove the rest.
    const fn new(array: &Part, item: &Type, other: &Part) -> Self {
        let end = if other.end() < array.end() { other.end() } else { array.end() };
        let next = other.at.saturating_sub(array.at) / item.size;
        let (mut repeated, mut period) = (other.ty, 1);
        while let Parts::Items(inner) = repeated.parts {
            (repeated, period) = (inner, inner.size);
        }
        let skip_after = if item.size.is_multiple_of(period) { next + 1 } else { usize::MAX };
        Self { next, last: (end - 1 - array.at) / item.size, skip_after }
    }

    const fn next(&mut self) -> Option<usize> {
        let index = self.next;
        self.next =
            if index == self.skip_after && index < self.last { self.last } else { index + 1 };
        if index <= self.last { Some(index) } else { None }
    }
}

const fn scalar_fits(rust: &Part, c: &Part) -> bool {
    match (rust.ty.kind, c.ty.kind) {
        // A struct around an unsigned integer may be another's `__half`, as `cutlass::half_t` is.
        (Kind::Named(_), Kind::Int { signed: false, .. }) => c.wrappers() > rust.wrappers(),
        (Kind::Int { signed: false, .. }, Kind::Named(_)) if rust.wrappers() > c.wrappers() => true,
        _ => member_fits(&rust.ty.kind, &c.ty.kind),
    }
}

/// Whether the kernel has the name of `field` for another part of what `owner` holds.
const fn is_misplaced(name: &str, field: &Part, owner: &Part, c: &Part, text: &mut Text) -> bool {
    if matches!(name.as_bytes(), [b'0'..=b'9', ..]) || c.has(name, field.at) {
        return false;
    }
    let mut rest = c.members_from(owner.at);
    while let [member, tail @ ..] = rest {
        if same(member.name(), name) {
            let namesake = c.member(member);
            // Where the two sides group their members differently, one name can serve at two
            // depths.
            let is_nested = matches!(namesake.ty.kind, Kind::Struct) && namesake.contains(field)
                || matches!(field.ty.kind, Kind::Struct) && field.contains(&namesake);
            if owner.contains(&namesake) && !is_nested && !owner.has(name, namesake.at) {
                field.write_path(text).str(" is at offset ").number(field.at);
                namesake.write_path(text.str(", but the kernel's "));
                text.str(" is at offset ").number(namesake.at);
                return true;
            }
        }
        rest = tail;
    }
    matches!(c.child(field.at), Some(child) if is_misplaced(name, field, owner, &child, text))
}

/// Compares what two pointers point to, if both sides tell.
const fn pointees_differ(rust: &Part, c: &Part, text: &mut Text) -> bool {
    let (Parts::Pointee(whole), Parts::Pointee(c_whole)) = (rust.ty.parts, c.ty.parts) else {
        return false;
    };
    let (item, record) = (whole.item(), c_whole.item());
    let is_scalar =
        matches!(item.parts, Parts::None | Parts::Pointee(_)) && !matches!(item.kind, Kind::Opaque);
    // A buffer of scalars may stand for records that hold nothing else.
    let run = Type::new(record.size, 1, Kind::Array(&item.kind)).with(Parts::Items(item));
    let (ours, theirs) = match item.size {
        _ if is_byte(item) => return false,
        size if size == record.size => (item, record),
        size if size == c_whole.size => (item, c_whole),
        _ if whole.size == record.size => (whole, record),
        size if is_scalar
            && record.size.is_multiple_of(size)
            && (whole.size == size || whole.size.is_multiple_of(record.size)) =>
        {
            (&run, record)
        }
        _ => {
            rust.write_path(text).str(" points to elements of ").count(whole.size, "byte");
            c.write_path(text.str(", but the kernel's "));
            text.str(" points to elements of ").count(c_whole.size, "byte");
            return true;
        }
    };
    differ(&rust.inner(ours, 0), &c.inner(theirs, 0), text)
}
