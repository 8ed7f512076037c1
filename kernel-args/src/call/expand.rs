//! Turns each pointer list of a call into plain pointer arguments.

use super::args::{Encoding, Place};
use super::packed::{Call, Pointer};
use crate::{Error, ErrorKind, Result};

impl<'c> Call<'c> {
    /// Hands `consume` this call, with each list replaced by its table and its members.
    #[inline(always)]
    pub(crate) fn expanded<R>(
        &mut self,
        consume: impl FnOnce(&mut Call<'_>) -> Result<R>,
    ) -> Result<R> {
        if !self.pointers.iter().any(|pointer| matches!(pointer.source.place, Place::List(_))) {
            return consume(self);
        }
        let pointers = self.expand()?;
        consume(&mut Call {
            memory: self.memory,
            callee: self.callee,
            pointers: &pointers,
            params: self.params,
        })
    }

    #[inline(never)]
    fn expand(&self) -> Result<Vec<Pointer<'c>>> {
        let mut pointers = Vec::new();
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
                pointers.push(Pointer { source, encoding: Some(&Encoding::Listed), offset });
            }
        }
        Ok(pointers)
    }
}
