//! All that a kernel may do with memory, in any launch.

use super::access::Access;
use super::body::Body;
use super::flow::{Reach, Reached, bit};

/// What a kernel may do with 8 bytes of a parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Word {
    /// The kernel may take it for an address, or for the handle of a texture. A count, a stride or
    /// an index is none. A tensor map has its address in its first word.
    pub is_address: bool,
    /// If it is a pointer, what may be done to its memory. Both, if the value is stored to memory
    /// or passed to code that is not at hand.
    pub access: Access,
    /// What may be done through the addresses that are loaded from its memory.
    pub listed: Access,
}

/// Which addresses a kernel may use, apart from its parameters' and its module's variables'.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Follows {
    Nothing,
    /// Those in the memory of the words that have a [`Word::listed`], which it does not write.
    Lists,
    Anything,
}

#[derive(Debug)]
pub(crate) struct Effects {
    pub follows: Follows,
    /// The module's `__device__`, `__managed__` and `__constant__` variables, as one.
    pub variables: Access,
    /// The number of each parameter's first word.
    first_words: Vec<usize>,
    reached: Reached,
}

impl Effects {
    /// `None` if values pass through too many loops to be followed.
    pub(super) fn of(body: &Body) -> Option<Self> {
        let mut first_words = vec![0_usize];
        for param in &body.symbols[..body.params] {
            let words = u16::try_from(param.size?.div_ceil(8)).ok()?;
            first_words.push(words.checked_add(*first_words.last()? as u16)?.into());
        }
        let reached = Reached::by(body, &first_words)?;
        let Reached { read, written, .. } = reached;
        let bases = read.bases.or(written.bases);
        let follows = match bases.lists {
            lists if bases.foreign || lists & written.traces != 0 => Follows::Anything,
            0 => Follows::Nothing,
            _ => Follows::Lists,
        };
        let reaches = |it: Reach| it.bases.variable || it.bases.foreign;
        let variables = Access { read: reaches(read), written: reaches(written) };
        Some(Self { follows, variables, first_words, reached })
    }

    /// The 8 bytes at `offset` in the parameter with the index `param`.
    pub fn word(&self, param: usize, offset: usize) -> Word {
        let first = self.first_words.get(param).copied().unwrap_or_default();
        let words = bit(first + offset / 8) | bit(first + offset.div_ceil(8));
        let Reached { read, written, escaped } = self.reached;
        let access = |of: fn(Reach) -> u128| Access {
            read: of(read) & words != 0,
            written: of(written) & words != 0,
        };
        // What was stored to memory may come back as an address.
        let comes_back = self.follows != Follows::Nothing && escaped & words != 0;
        Word {
            is_address: access(|reach| reach.bases.words).any() || comes_back,
            access: access(|reach| reach.traces),
            listed: access(|reach| reach.bases.lists),
        }
    }
}
