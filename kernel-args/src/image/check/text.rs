//! Messages that can be put together during const evaluation.

/// A string of bounded length. Pieces that no longer fit are left out whole.
pub(super) struct Text {
    bytes: [u8; 1024],
    len: usize,
}

impl Text {
    pub(super) const fn new() -> Self {
        Self { bytes: [0; 1024], len: 0 }
    }

    pub(super) const fn str(&mut self, piece: &str) -> &mut Self {
        let free = self.bytes.split_at_mut(self.len).1;
        if let Some((place, _)) = free.split_at_mut_checked(piece.len()) {
            place.copy_from_slice(piece.as_bytes());
            self.len += piece.len();
        }
        self
    }

    pub(super) const fn number(&mut self, number: usize) -> &mut Self {
        if number >= 10 {
            self.number(number / 10);
        }
        self.str(["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"][number % 10])
    }

    /// `1 byte`, `2 bytes`.
    pub(super) const fn count(&mut self, number: usize, noun: &str) -> &mut Self {
        self.number(number).str(" ").str(noun).str(if number == 1 { "" } else { "s" })
    }

    pub(super) const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => unreachable!(),
        }
    }
}

/// The longest start of `text` that has at most `limit` bytes.
pub(super) const fn shortened(text: &str, limit: usize) -> &str {
    match text.split_at_checked(limit) {
        Some((start, _)) => start,
        None => shortened(text, if limit > text.len() { text.len() } else { limit - 1 }),
    }
}

/// `a == b`, which is not yet `const`.
pub(super) const fn same(a: &str, b: &str) -> bool {
    let (mut a, mut b) = (a.as_bytes(), b.as_bytes());
    while let ([x, a_rest @ ..], [y, b_rest @ ..]) = (a, b)
        && *x == *y
    {
        (a, b) = (a_rest, b_rest);
    }
    a.is_empty() && b.is_empty()
}
