//! A value somewhere inside a parameter, and the way to it.

use super::spelling::{write_c, write_rust};
use super::text::{Text, same};
use crate::__private::{Kind, Parts, Type};
use crate::Param;

/// A parameter, or a member, an item or a pointee in it, on the Rust side or the C side.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub(super) ty: &'a Type,
    /// The offset in the parameter, or in the pointee.
    pub(super) at: usize,
    step: Step<'a>,
    parent: Option<&'a Part<'a>>,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    /// The parameter at this position, and its name or "".
    Root(usize, &'a str),
    Member(&'a Param),
    Item(usize),
    /// A pointee or padding, which the path does not show.
    Inner,
}

impl<'a> Part<'a> {
    pub(super) const fn root(index: usize, name: &'a str, ty: &'a Type) -> Self {
        Self { ty, at: 0, step: Step::Root(index, name), parent: None }
    }

    pub(super) const fn member(&'a self, member: &'a Param) -> Self {
        let at = self.at + member.offset();
        Self { ty: member.__type(), at, step: Step::Member(member), parent: Some(self) }
    }

    pub(super) const fn item(&'a self, ty: &'a Type, index: usize) -> Self {
        Self { ty, at: self.at + index * ty.size, step: Step::Item(index), parent: Some(self) }
    }

    pub(super) const fn inner(&'a self, ty: &'a Type, at: usize) -> Self {
        Self { ty, at, step: Step::Inner, parent: Some(self) }
    }

    pub(super) const fn end(&self) -> usize {
        self.at + self.ty.size
    }

    pub(super) const fn contains(&self, other: &Part) -> bool {
        self.at <= other.at && other.end() <= self.end()
    }

    pub(super) const fn coincides(&self, other: &Part) -> bool {
        self.at == other.at && self.ty.size == other.ty.size
    }

    /// The members that end after `offset`.
    pub(super) const fn members_from(&self, offset: usize) -> &'static [Param] {
        let Parts::Members(_, members) = self.ty.parts else { return &[] };
        let (mut low, mut high) = (0, members.len());
        while low < high {
            let middle = (low + high) / 2;
            if self.at + members[middle].offset() + members[middle].size() > offset {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        members.split_at(low).1
    }

    /// The member or item that holds the byte at `offset`.
    pub(super) const fn child(&'a self, offset: usize) -> Option<Self> {
        match (self.ty.parts, self.members_from(offset)) {
            _ if offset < self.at || offset >= self.end() => None,
            (Parts::Items(item), _) => Some(self.item(item, (offset - self.at) / item.size)),
            (_, [member, ..]) if self.at + member.offset() <= offset => Some(self.member(member)),
            _ => None,
        }
    }

    /// Whether this, or a member at any depth, has this name and offset.
    pub(super) const fn has(&self, name: &str, offset: usize) -> bool {
        matches!(self.step, Step::Member(member) if self.at == offset && same(member.name(), name))
            || matches!(self.child(offset), Some(child) if child.has(name, offset))
    }

    /// How many structs around this hold nothing else.
    pub(super) const fn wrappers(&self) -> usize {
        match (self.step, self.parent) {
            (Step::Member(_), Some(parent)) if parent.coincides(self) => 1 + parent.wrappers(),
            _ => 0,
        }
    }

    /// `` `params.rows[1]` ``.
    pub(super) const fn write_path<'t>(&self, text: &'t mut Text) -> &'t mut Text {
        self.write_steps(text.str("`"));
        text.str("`")
    }

    const fn write_steps(&self, text: &mut Text) {
        if let Some(parent) = self.parent {
            parent.write_steps(text);
        }
        match self.step {
            Step::Root(index, name) if name.is_empty() => text.number(index),
            Step::Root(_, name) => text.str(name),
            Step::Member(member) if member.name().is_empty() => text.str(".(anonymous)"),
            Step::Member(member) => text.str(".").str(member.name()),
            Step::Item(index) => text.str("[").number(index).str("]"),
            Step::Inner => text,
        };
    }

    /// `` `params.rows` is `f32` at offset 4 ``.
    pub(super) const fn describe_rust(&self, text: &mut Text) {
        let written = if let Step::Member(member) = self.step { member.type_name() } else { "" };
        write_rust(written, self.ty, self.write_path(text).str(" is "));
        text.str(" at offset ").number(self.at);
    }

    /// `` `params.rows` is `int32_t` at offset 4 ``.
    pub(super) const fn describe_c(&self, text: &mut Text) {
        self.write_path(text).str(" is ");
        match self.ty.kind {
            Kind::Opaque => text.count(self.ty.size, "byte"),
            Kind::Enum { .. } => text.str("an enum of ").count(self.ty.size, "byte"),
            _ => write_c(&self.ty.kind, text.str("`")).str("`"),
        };
        text.str(" at offset ").number(self.at);
    }
}
