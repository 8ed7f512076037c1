//! Splits PTX into tokens. It works on bytes, since comments and file names may be in any encoding.

use crate::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(crate) struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%')
}

/// Whether a token is an identifier.
pub(super) fn is_name(token: &[u8]) -> bool {
    token.first().is_some_and(|&first| is_word(first) && !first.is_ascii_digit())
}

/// The value of an integer literal.
pub(super) fn integer(token: &[u8]) -> Option<u64> {
    let token = str::from_utf8(token).ok()?.trim_end_matches('U');
    let (digits, radix) = match token.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&token[2..], 16),
        [b'0', b'b' | b'B', ..] => (&token[2..], 2),
        [b'0', ..] => (token, 8),
        _ => (token, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}

impl<'a> Lexer<'a> {
    pub(crate) fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    /// The next directive, name, number, string or sign. Empty at the end of the text.
    pub(crate) fn next(&mut self) -> &'a [u8] {
        while let Some(&first) = self.text.get(self.at) {
            let start = self.at;
            self.at += 1;
            match first {
                _ if first.is_ascii_whitespace() => continue,
                b'/' | b'#' if self.skip_comment(first) => continue,
                b'"' => self.skip_string(),
                b'0'..=b'9' => self.skip_while(|byte| is_word(byte) || byte == b'.'),
                _ if first == b'.' || is_word(first) => self.skip_while(is_word),
                _ => {}
            }
            return &self.text[start..self.at];
        }
        b""
    }

    /// Takes the next token if it is `token`.
    pub(crate) fn eat(&mut self, token: &[u8]) -> bool {
        let mut ahead = self.clone();
        let found = ahead.next() == token;
        if found {
            *self = ahead;
        }
        found
    }

    /// The next token, which stays in place.
    pub(crate) fn peek(&self) -> &'a [u8] {
        self.clone().next()
    }

    /// How many bytes have been taken.
    pub(super) fn position(&self) -> usize {
        self.at
    }

    /// Takes an integer literal.
    pub(crate) fn integer(&mut self) -> Option<u32> {
        integer(self.next())?.try_into().ok()
    }

    /// Skips to the end of a block whose `{` was just taken. Nearly all of a file is skipped here.
    pub(crate) fn skip_block(&mut self) -> Result<()> {
        let mut depth = 1_usize;
        while depth > 0 {
            // Whole chunks first, in a form that compiles to vector instructions.
            let plain =
                |byte: u8| (byte != b'{') & (byte != b'}') & (byte != b'/') & (byte != b'"');
            let all_plain = |chunk: &&[u8; 16]| chunk.iter().fold(true, |all, &b| all & plain(b));
            self.at += 16 * self.text[self.at..].as_chunks().0.iter().take_while(all_plain).count();
            self.skip_while(plain);
            let &sign = self.text.get(self.at).ok_or_else(|| self.cut())?;
            self.at += 1;
            match sign {
                b'{' => depth += 1,
                b'}' => depth -= 1,
                b'"' => self.skip_string(),
                _ => _ = self.skip_comment(sign),
            }
        }
        Ok(())
    }

    /// The error for a text that ends too early.
    pub(crate) fn cut(&self) -> Error {
        let line = 1 + self.text.iter().filter(|&&byte| byte == b'\n').count();
        let message = format!("cut short: it ends inside a declaration, at line {line}");
        Error::new(ErrorKind::InvalidImage, message)
    }

    fn skip_while(&mut self, skip: impl Fn(u8) -> bool) {
        let rest = &self.text[self.at..];
        self.at += rest.iter().position(|&byte| !skip(byte)).unwrap_or(rest.len());
    }

    /// Skips a comment or a preprocessor line, if the byte just taken starts one.
    fn skip_comment(&mut self, first: u8) -> bool {
        match (first, &self.text[self.at..]) {
            (b'#', _) | (_, [b'/', ..]) => self.skip_while(|byte| !matches!(byte, b'\n' | b'\r')),
            (_, [b'*', rest @ ..]) => {
                let length = rest.windows(2).position(|pair| pair == b"*/");
                self.at += 1 + length.map_or(rest.len(), |length| length + 2);
            }
            _ => return false,
        }
        true
    }

    /// PTX strings have no escapes: a Windows path may end in a backslash.
    fn skip_string(&mut self) {
        self.skip_while(|byte| !matches!(byte, b'"' | b'\n'));
        self.at = self.text.len().min(self.at + 1);
    }
}
