//! Whether a new capture has the same work as an earlier one, whose nodes then need no update.

use std::collections::HashMap;
use std::ffi::c_void;

use foldhash::fast::FixedState;

use super::captured::{Captured, CapturedKernel, CapturedNode};
use super::context::Current;
use super::function::params_of;

/// The offsets and sizes of the parameters of the functions met so far, where the driver tells.
#[derive(Default)]
pub(crate) struct Repeats(HashMap<usize, Option<Vec<(usize, usize)>>, FixedState>);

impl Repeats {
    /// In doubt, no.
    pub fn is_same(&mut self, current: Current<'_>, new: &Captured, old: &Captured) -> bool {
        use CapturedNode::{Copy, Fill, Kernel};
        new.nodes.len() == old.nodes.len()
            && new.nodes.iter().zip(&old.nodes).all(|pair| match pair {
                (Kernel(new), Kernel(old)) => self.is_same_kernel(current, new, old),
                (Fill { to, value, bytes }, Fill { to: at, value: with, bytes: len }) => {
                    (to, value, bytes) == (at, with, len)
                }
                (Copy { to, from, bytes }, Copy { to: at, from: of, bytes: len }) => {
                    (to, from, bytes) == (at, of, len)
                }
                _ => false,
            })
    }

    fn is_same_kernel(
        &mut self,
        on: Current<'_>,
        new: &CapturedKernel,
        old: &CapturedKernel,
    ) -> bool {
        let is_alike = new.shape().eq(old.shape());
        let (new, old) = (&new.params, &old.params);
        if !is_alike
            || new.geometry != old.geometry
            || new.pointers.is_null()
            || old.pointers.is_null()
        {
            return false;
        }
        // SAFETY: the function has just been launched.
        let ask = || unsafe { params_of(on.context(), new.function, None) }.ok().flatten();
        let Some(params) = self.0.entry(new.function.0).or_insert_with(ask) else { return false };
        params.iter().enumerate().all(|(index, &(_, size))| {
            // SAFETY: each graph is alive, and has the driver's copy of every parameter. C compares
            // them, since their padding need not be initialised.
            unsafe { memcmp(*new.pointers.add(index), *old.pointers.add(index), size) == 0 }
        })
    }
}

unsafe extern "C" {
    fn memcmp(a: *const c_void, b: *const c_void, bytes: usize) -> i32;
}
