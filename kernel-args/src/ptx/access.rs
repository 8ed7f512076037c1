//! Reading, writing, both or neither.

use std::fmt;

/// What may be done to some memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Access {
    pub read: bool,
    pub written: bool,
}

impl Access {
    pub(super) const READ: Self = Self { read: true, written: false };
    pub(super) const WRITTEN: Self = Self { read: false, written: true };
    pub(super) const BOTH: Self = Self { read: true, written: true };

    pub fn any(self) -> bool {
        self.read || self.written
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match (self.read, self.written) {
            (true, true) => "read and written",
            (true, false) => "read",
            (false, true) => "written",
            (false, false) => "not used",
        })
    }
}
