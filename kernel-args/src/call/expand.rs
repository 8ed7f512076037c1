//! Gives a call a plain pointer for each member of its lists, and one for its kernel's variables.

use smallvec::SmallVec;

use super::args::{Encoding, Place, Source};
use super::packed::{Call, Callee, Pointer};
use crate::driver::UserStream;
use crate::{Error, ErrorKind, Result};

impl Call<'_> {
    #[inline(always)]
    pub(super) fn may_use_variables(&self) -> bool {
        matches!(self.callee, Callee::Kernel(kernel, _) if kernel.variables.is_some())
    }

    /// Hands `consume` this call, with those pointers.
    #[inline(always)]
    pub(super) fn expanded<R>(
        &mut self,
        on: &UserStream<'_>,
        mut consume: impl FnMut(&mut Call<'_>) -> Result<R>,
    ) -> Result<R> {
        let is_list = |pointer: &Pointer<'_>| matches!(pointer.source.place, Place::List(_));
        if self.may_use_variables() || self.pointers.iter().any(is_list) {
            return self.expand(*on, &mut consume);
        }
        consume(self)
    }

    #[inline(never)]
    fn expand<R>(
        &mut self,
        on: UserStream<'_>,
        consume: &mut dyn FnMut(&mut Call<'_>) -> Result<R>,
    ) -> Result<R> {
        let variables = match self.callee {
            Callee::Kernel(kernel, _) => kernel
                .use_of_variables()
                .map(|(all, direction)| Source::ours(all.region(&kernel.memory, on), direction)),
            _ => None,
        };
        let (mut pointers, listed) = (SmallVec::<[_; 32]>::new(), Some(&Encoding::Listed));
        for pointer @ &Pointer { source, encoding, offset } in self.pointers {
            let Place::List([table, members @ ..]) = source.place else {
                pointers.push(Pointer { source, encoding, offset });
                continue;
            };
            pointers.push(Pointer { source: table, encoding, offset });
            for (index, source) in members.iter().enumerate() {
                if source.context().is_none() {
                    let message = format!(
                        "member {index} of the list is not a device buffer: upload it first"
                    );
                    return Err(self.blame(pointer, Error::new(ErrorKind::InvalidValue, message)));
                }
                pointers.push(Pointer { source, encoding: listed, offset });
            }
        }
        let offset = self.params.len();
        pointers.extend(variables.iter().map(|source| Pointer {
            source,
            encoding: listed,
            offset,
        }));
        let Self { memory, callee, caller, .. } = *self;
        consume(&mut Call { memory, callee, caller, pointers: &pointers, params: self.params })
    }
}
