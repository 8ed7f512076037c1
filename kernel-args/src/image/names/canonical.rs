//! One spelling for all the ways in which C++ can write a list of types and literals.

use super::tags::is_word;

/// The 64-bit integer that `<stdint.h>` picks. Device code follows the host in this.
const WIDE: &str = if cfg!(windows) { "long long" } else { "long" };

/// The words that make up the name of an integer type, in any order.
const INTEGER_WORDS: [&str; 7] = ["signed", "unsigned", "char", "short", "int", "long", "__int128"];

/// Words that are no part of a mangled type.
const IGNORED: [&str; 8] =
    ["struct", "class", "enum", "union", "typename", "restrict", "__restrict", "__restrict__"];

/// `text` with typedefs resolved, qualifiers after their type, integers in decimal, and spaces only
/// between words: `<unsigned int const*,16>` for `<const std::uint32_t *, 0x10u>`.
pub(super) fn canonical(text: &str) -> String {
    let (mut writer, mut rest) = (Writer::default(), text);
    while let Some(token) = next_token(&mut rest) {
        match token {
            // The demangler prints a literal without its type.
            "(" if writer.starts_an_argument() && skip_cast(&mut rest) => {}
            "+" if writer.starts_an_argument() => {}
            _ => writer.token(token),
        }
    }
    writer.end_type();
    writer.out.replace("(void)", "()")
}

#[derive(Default)]
struct Writer<'a> {
    out: String,
    /// The words so far of an integer type.
    integer: Vec<&'a str>,
    /// Whether the type so far is `const`, and whether it is `volatile`.
    qualifiers: [bool; 2],
    /// The qualifiers that wait outside each open bracket, and whether it is a parenthesis.
    open: Vec<([bool; 2], bool)>,
}

impl<'a> Writer<'a> {
    fn token(&mut self, token: &'a str) {
        if let Some(words) = typedef(token).filter(|_| self.leave_std()) {
            return words.into_iter().flat_map(str::split_whitespace).for_each(|w| self.word(w));
        }
        match token {
            "<" => self.open.push((std::mem::take(&mut self.qualifiers), false)),
            "," | ")" | ">" => {
                // A parameter's own qualifiers are no part of a function's type.
                if matches!(self.open.last(), Some((_, true))) {
                    self.qualifiers = [false; 2];
                }
                self.end_type();
            }
            "*" | "&" | "(" | "[" => self.end_type(),
            _ => return self.word(token),
        }
        match token {
            "(" => self.open.push(([false; 2], true)),
            ")" | ">" => self.qualifiers = self.open.pop().unwrap_or_default().0,
            _ => {}
        }
        self.write(token);
    }

    fn word(&mut self, word: &'a str) {
        match word {
            "const" => self.qualifiers[0] = true,
            "volatile" => self.qualifiers[1] = true,
            _ if INTEGER_WORDS.contains(&word) => self.integer.push(word),
            _ if IGNORED.contains(&word) => {}
            _ => {
                self.end_integer();
                self.write(literal(word).map(|value| value.to_string()).as_deref().unwrap_or(word));
            }
        }
    }

    /// Takes back a `std::` or `::` that was just written. False if another scope is open.
    fn leave_std(&mut self) -> bool {
        let scopes = ["::cuda::std::", "cuda::std::", "::std::", "std::", "::", ""];
        let before = scopes.iter().find_map(|scope| self.out.strip_suffix(scope));
        let before = before.filter(|before| before.len() == self.out.len() || !is_scope(before));
        before.map(str::len).map(|len| self.out.truncate(len)).is_some()
    }

    fn starts_an_argument(&self) -> bool {
        self.integer.is_empty() && self.out.ends_with(['<', ','])
    }

    fn end_type(&mut self) {
        self.end_integer();
        let [constant, volatile] = std::mem::take(&mut self.qualifiers);
        let words = [constant.then_some("const"), volatile.then_some("volatile")];
        words.into_iter().flatten().for_each(|word| self.write(word));
    }

    fn end_integer(&mut self) {
        let words = std::mem::take(&mut self.integer);
        let count = |word: &str| words.iter().filter(|other| **other == word).count();
        let base = ["char", "short", "__int128"].into_iter().find(|word| count(word) > 0);
        if count("unsigned") > 0 {
            self.write("unsigned");
        } else if count("signed") > 0 && base == Some("char") {
            self.write("signed");
        }
        if !words.is_empty() {
            self.write(base.unwrap_or(["int", "long", "long long"][count("long").min(2)]));
        }
    }

    fn write(&mut self, token: &str) {
        if self.out.ends_with(is_word) && token.starts_with(is_word) {
            self.out.push(' ');
        }
        self.out.push_str(token);
    }
}

/// Whether a `::` after `text` would continue a name.
fn is_scope(text: &str) -> bool {
    text.ends_with(|c| is_word(c) || c == '>' || c == ':')
}

/// The sign and the type that a common typedef stands for.
fn typedef(name: &str) -> Option<[&'static str; 2]> {
    let signed = name.strip_prefix('u').unwrap_or(name);
    let sign = if signed.len() < name.len() { "unsigned" } else { "signed" };
    Some(match (name, signed) {
        (_, "int8_t" | "int_least8_t") | ("uchar", _) => [sign, "char"],
        (_, "int16_t" | "int_least16_t") | ("ushort", _) => [sign, "short"],
        (_, "int32_t" | "int_least32_t") | ("uint", _) => [sign, "int"],
        (_, "int64_t" | "int_least64_t" | "intptr_t" | "intmax_t") => [sign, WIDE],
        ("ptrdiff_t" | "ssize_t", _) => ["", WIDE],
        ("size_t", _) => ["unsigned", WIDE],
        ("ulong", _) => [sign, "long"],
        ("__int128_t", _) => ["", "__int128"],
        ("__uint128_t", _) => ["unsigned", "__int128"],
        ("half" | "nv_half", _) => ["", "__half"],
        ("half2" | "nv_half2", _) => ["", "__half2"],
        ("nv_bfloat16", _) => ["", "__nv_bfloat16"],
        ("nv_bfloat162", _) => ["", "__nv_bfloat162"],
        ("CUtensorMap", _) => ["", "CUtensorMap_st"],
        _ => return None,
    })
}

/// The value of an integer, `bool` or character literal.
fn literal(token: &str) -> Option<u128> {
    let number = |digits: &str, radix| u128::from_str_radix(digits, radix).ok();
    let character = |from: usize| token.get(from..token.len() - 1);
    match token.as_bytes() {
        b"false" => Some(0),
        b"true" => Some(1),
        [b'0'..=b'9', ..] => {
            let digits = token.replace('\'', "").to_ascii_lowercase();
            let digits = digits.trim_end_matches(['u', 'l', 'z']);
            match digits.as_bytes() {
                [b'0', b'x', ..] => number(&digits[2..], 16),
                [b'0', b'b', ..] => number(&digits[2..], 2),
                [b'0', ..] => number(digits, 8),
                _ => number(digits, 10),
            }
        }
        [b'\'', b'\\', b'x', .., b'\''] => number(character(3)?, 16),
        [b'\'', b'\\', b'0'..=b'7', .., b'\''] => number(character(2)?, 8),
        br"'\t'" => Some(9),
        br"'\n'" => Some(10),
        br"'\r'" => Some(13),
        [b'\'', byte, b'\''] | [b'\'', b'\\', byte, b'\''] => Some((*byte).into()),
        _ => None,
    }
}

/// Takes the rest of a cast such as `(char)97`, if that is what follows the parenthesis.
fn skip_cast(rest: &mut &str) -> bool {
    let after = rest.trim_start_matches(|c| is_word(c) || c == ':' || c == ' ').strip_prefix(')');
    let is_literal = |text: &&str| text.starts_with(|c| is_word(c) || c == '-' || c == '\'');
    after.map(str::trim_start).filter(is_literal).map(|after| *rest = after).is_some()
}

/// Takes a word, a literal or one sign.
fn next_token<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let text = rest.trim_start();
    let first = text.chars().next()?;
    let length = match first {
        // The character after the quote may be an escape, so the literal ends no sooner.
        '\'' => {
            let from = if text.starts_with(r"'\") { 3 } else { 2 };
            text.get(from..).and_then(|after| after.find('\'')).map(|at| from + at + 1)
        }
        '0'..='9' => text.find(|c| !is_word(c) && c != '\''),
        _ if is_word(first) => text.find(|c| !is_word(c)),
        _ => Some(first.len_utf8()),
    };
    let token;
    (token, *rest) = text.split_at(length.unwrap_or(text.len()));
    Some(token)
}
