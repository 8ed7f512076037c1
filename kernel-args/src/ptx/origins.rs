//! Where a value may come from, in any thread of any launch.
//!
//! An address is a *base* plus offsets. What has been multiplied, or is narrower than an address,
//! is no base. In a sum of two candidates, one that is *firm*, because the code has called it a
//! pointer, makes the other an offset. What is known of a register only grows, so repeating
//! the operations comes to an end.

use std::collections::HashMap;

/// A set of words. Past 128 words they share bits, which only claims more of each.
pub(super) type Words = u128;

/// What a base may be.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Bases {
    pub words: Words,
    /// Loaded from the memory that one of these words points to.
    pub lists: Words,
    pub variable: bool,
    /// Shared memory, or a table that nobody writes.
    pub harmless: bool,
    pub foreign: bool,
}

impl Bases {
    pub fn or(self, other: Self) -> Self {
        Self {
            words: self.words | other.words,
            lists: self.lists | other.lists,
            variable: self.variable | other.variable,
            harmless: self.harmless | other.harmless,
            foreign: self.foreign | other.foreign,
        }
    }
}

/// Where in the frames a value may point.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) enum Place {
    #[default]
    Nowhere,
    At(u32, i64),
    In(u32),
    Anywhere,
}

impl Place {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nowhere, it) | (it, Self::Nowhere) => it,
            _ if self == other => self,
            _ if self.blurred() == other.blurred() => self.blurred(),
            _ => Self::Anywhere,
        }
    }

    pub fn blurred(self) -> Self {
        if let Self::At(frame, _) = self { Self::In(frame) } else { self }
    }

    pub fn plus(self, bytes: i64) -> Self {
        if let Self::At(frame, at) = self { Self::At(frame, at.wrapping_add(bytes)) } else { self }
    }
}

/// The default is a value that nothing has been assigned to.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Origins {
    /// The words that have any part in it, also as an offset.
    pub traces: Words,
    pub firm: Bases,
    pub loose: Bases,
    pub place: Place,
    /// It may have no firm base.
    pub may_be_loose: bool,
    /// It may be a number that is too small for an address, such as null.
    pub may_be_small: bool,
    /// It may be any number, with no base.
    pub may_be_computed: bool,
}

impl Origins {
    pub fn small() -> Self {
        Self { may_be_loose: true, may_be_small: true, ..Self::default() }
    }

    pub fn computed(traces: Words) -> Self {
        Self { traces, may_be_loose: true, may_be_computed: true, ..Self::default() }
    }

    pub fn loose(loose: Bases) -> Self {
        Self { traces: loose.words, loose, may_be_loose: true, ..Self::default() }
    }

    pub fn foreign() -> Self {
        Self::loose(Bases { foreign: true, ..Bases::default() })
    }

    pub fn harmless() -> Self {
        Self { firm: Bases { harmless: true, ..Bases::default() }, ..Self::default() }
    }

    pub fn variable() -> Self {
        Self { firm: Bases { variable: true, ..Bases::default() }, ..Self::default() }
    }

    /// The bases that it has if it is an address.
    pub fn bases(self) -> Bases {
        self.firm.or(self.loose).or(Bases { foreign: self.may_be_computed, ..Bases::default() })
    }

    /// The same value, once the code has called it a pointer.
    pub fn firmed(self) -> Self {
        Self { traces: self.traces, firm: self.bases(), place: self.place, ..Self::default() }
    }

    /// What is left of it in a product, or in a part of its bits.
    pub fn scrambled(self) -> Self {
        Self::computed(self.traces)
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            traces: self.traces | other.traces,
            firm: self.firm.or(other.firm),
            loose: self.loose.or(other.loose),
            place: self.place.or(other.place),
            may_be_loose: self.may_be_loose | other.may_be_loose,
            may_be_small: self.may_be_small | other.may_be_small,
            may_be_computed: self.may_be_computed | other.may_be_computed,
        }
    }

    pub fn plus(self, other: Self) -> Self {
        let either = self.or(other);
        let may_be_loose = self.may_be_loose && other.may_be_loose;
        // An index is added to a pointer that may be null only where it is not.
        let is_pointer = |it: Self| it.bases() != Bases::default() || it.place != Place::Nowhere;
        let is_number = |it: Self| it.may_be_computed || it.may_be_small && !is_pointer(it);
        Self {
            loose: if may_be_loose { either.loose } else { Bases::default() },
            place: either.place.blurred(),
            may_be_loose,
            may_be_small: self.may_be_small && other.may_be_small,
            may_be_computed: either.may_be_computed && is_number(self) && is_number(other),
            ..either
        }
    }

    /// Adds `other`, and tells whether that was news.
    pub fn grow(&mut self, other: Self) -> bool {
        let grown = self.or(other);
        std::mem::replace(self, grown) != grown
    }
}

/// What the frames may hold, for each 8 bytes.
#[derive(Default)]
pub(super) struct Frames {
    /// What was stored with just this knowledge of its place.
    stored: HashMap<Place, Origins>,
    /// All that was stored in a frame, and in any.
    within: HashMap<Place, Origins>,
}

impl Frames {
    fn cells(place: Place, bytes: u64) -> impl Iterator<Item = Place> {
        let (first, count) = match place {
            Place::Nowhere => (place, 0),
            Place::At(frame, at) => {
                (Place::At(frame, at & !7), ((at & 7) as u64 + bytes).div_ceil(8))
            }
            _ => (place, 1),
        };
        (0..count).map(move |cell| first.plus(8 * cell as i64))
    }

    /// Tells whether that was news.
    pub fn store(&mut self, place: Place, bytes: u64, value: Origins) -> bool {
        let mut grew = false;
        for cell in Self::cells(place, bytes) {
            grew |= self.stored.entry(cell).or_default().grow(value);
            self.within.entry(cell.blurred()).or_default().grow(value);
            self.within.entry(Place::Anywhere).or_default().grow(value);
        }
        grew
    }

    pub fn load(&self, place: Place, bytes: u64) -> Origins {
        let values = Self::cells(place, bytes).flat_map(|cell| {
            let stored = [cell, cell.blurred(), Place::Anywhere].map(|it| self.stored.get(&it));
            stored.into_iter().chain([self.within.get(&cell)]).flatten()
        });
        values.fold(Origins::default(), |all, value| all.or(*value))
    }
}
