//! The arguments that a builder has collected.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use super::arg_type::ArgType;
use crate::call::args::{MapSource, Source};

/// Each pointer and map comes with its position in the list.
#[derive(Default)]
pub(super) struct Contents {
    pub types: Vec<ArgType>,
    /// The plain values, at the kernel's offsets.
    pub params: Vec<u8>,
    pub sources: Vec<(usize, Source<'static>)>,
    pub maps: Vec<(usize, MapSource)>,
}

/// Its contents go back to the thread when it drops, so a warm list of any length allocates nothing.
///
/// It has no lifetime, so that a builder's borrows end at its last use, and not when it drops.
pub(super) struct List(Option<Box<Contents>>);

thread_local! {
    #[allow(clippy::vec_box, reason = "they move in and out on every launch")]
    static SPARE: RefCell<Vec<Box<Contents>>> = const { RefCell::new(Vec::new()) };
}

impl List {
    /// An empty list, with `size` bytes of zeroed parameters.
    #[inline]
    pub fn new(size: usize) -> Self {
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop());
        let mut contents = spare.ok().flatten().unwrap_or_default();
        contents.params.resize(size, 0);
        Self(Some(contents))
    }
}

impl Deref for List {
    type Target = Contents;

    #[inline]
    fn deref(&self) -> &Contents {
        self.0.as_ref().expect("taken only at the end")
    }
}

impl DerefMut for List {
    #[inline]
    fn deref_mut(&mut self) -> &mut Contents {
        self.0.as_mut().expect("taken only at the end")
    }
}

impl Drop for List {
    #[inline]
    fn drop(&mut self) {
        let Contents { types, params, sources, maps } = &mut **self;
        types.clear();
        params.clear();
        sources.clear();
        maps.clear();
        // A thread that is exiting has no use for them.
        _ = SPARE.try_with(|spare| spare.borrow_mut().extend(self.0.take()));
    }
}
