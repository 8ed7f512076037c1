//! Structs as the source writes them, for the forecast of those that the real build leaves out.
//!
//! This is no C++ parser. It knows a struct by its bare name, and says nothing of a name that has
//! several meanings.

use std::collections::HashMap;

use super::walk::Member;
use crate::nvcc::users_lines;
use crate::spelling::{is_word, tokens};

/// Bounds the typedefs and bases that are followed in a row, which may go round in a circle.
const DEEPEST: usize = 8;

/// C++ text as tokens, without spaces.
pub(super) type Words<'t> = Vec<&'t str>;

#[derive(Clone, PartialEq)]
enum Meaning<'t> {
    Struct { params: Words<'t>, bases: Words<'t>, body: Words<'t> },
    Alias(Words<'t>),
    Several,
}

#[derive(Default)]
pub(super) struct Written<'t>(HashMap<&'t str, Meaning<'t>>);

impl<'t> Written<'t> {
    pub fn new(preprocessed: &'t str) -> Self {
        let words = words(users_lines(preprocessed));
        let mut written = Self::default();
        for (at, word) in words.iter().enumerate() {
            let (before, after) = (&words[..at], &words[at + 1..]);
            let found = match *word {
                "struct" | "class" | "union" => structure(before, after),
                "typedef" | "using" => alias(word, after).map(|(name, ty)| (vec![name], ty)),
                _ => None,
            };
            let Some((names, new)) = found else { continue };
            for name in names {
                let meaning = written.0.entry(name).or_insert_with(|| new.clone());
                if *meaning != new {
                    *meaning = Meaning::Several;
                }
            }
        }
        written
    }

    /// The data members of the struct that `ty` holds or points to, each with its own type.
    pub fn members(&self, ty: &[&'t str]) -> Vec<Member<Words<'t>>> {
        let mut members = Vec::new();
        self.add_members(ty, false, DEEPEST, &mut members);
        members
    }

    fn add_members(
        &self,
        ty: &[&'t str],
        is_inherited: bool,
        depth: usize,
        members: &mut Vec<Member<Words<'t>>>,
    ) {
        let (Some((name, arguments)), Some(depth)) = (named(ty), depth.checked_sub(1)) else {
            return;
        };
        let (params, bases, body) = match self.0.get(name) {
            Some(Meaning::Struct { params, bases, body }) => (params, bases, body),
            Some(Meaning::Alias(ty)) => return self.add_members(ty, is_inherited, depth, members),
            _ => return,
        };
        let substitute = |ty: &[&'t str]| -> Words<'t> {
            let argument = |word| arguments.get(params.iter().position(|param| param == word)?);
            ty.iter()
                .flat_map(|word| argument(word).map_or(vec![*word], |it| it.to_vec()))
                .collect()
        };
        for base in split(bases, ",") {
            self.add_members(&substitute(base), true, depth, members);
        }
        for (name, ty) in statements(body).iter().flat_map(|statement| data_members(statement)) {
            members.push(Member { name: name.to_owned(), is_inherited, target: substitute(&ty) });
        }
    }
}

pub(super) fn words<'t>(lines: impl Iterator<Item = &'t str>) -> Words<'t> {
    lines.flat_map(tokens).filter(|word| !word.starts_with(char::is_whitespace)).collect()
}

/// The names and the meaning of a definition, from the words around its keyword.
fn structure<'t>(before: &[&'t str], after: &[&'t str]) -> Option<(Words<'t>, Meaning<'t>)> {
    let open = after.iter().position(|word| matches!(*word, "{" | ";"))?;
    if after[open] == ";" || matches!(before.last(), Some(&("enum" | "<" | "," | "("))) {
        return None;
    }
    let head = without_attributes(&after[..open]);
    let (name, bases) = head.split_at(head.iter().position(|w| *w == ":").unwrap_or(head.len()));
    let mut names = match *name {
        [] => Vec::new(),
        [name] | [name, "final"] => vec![name],
        // A specialisation.
        [name, "<", ..] => return Some((vec![name], Meaning::Several)),
        _ => return None,
    };
    let close = open + group_length(&after[open..], "{", "}")?;
    if let (Some(&"typedef"), [name, ";", ..]) = (before.last(), &after[close..]) {
        names.push(name);
    }
    let mut params = Vec::new();
    if let Some((&">", before)) = before.split_last() {
        let list = before.get(before.iter().rposition(|word| *word == "template")? + 2..)?;
        params.extend(split(list, ",").filter_map(|param| split(param, "=").next()?.last()));
    }
    let (bases, body) = (bases.to_vec(), after[open + 1..close - 1].to_vec());
    Some((names, Meaning::Struct { params, bases, body }))
}

/// The name and the meaning of a `typedef` or a `using`, from the words after that keyword.
fn alias<'t>(keyword: &str, after: &[&'t str]) -> Option<(&'t str, Meaning<'t>)> {
    let end = after.iter().position(|word| matches!(*word, "{" | ";"))?;
    let (name, ty) = match (keyword, &after[..=end]) {
        ("typedef", [ty @ .., name, ";"]) | ("using", [name, "=", ty @ .., ";"]) => (*name, ty),
        _ => return None,
    };
    // `typedef struct Node Node;` says nothing new.
    (named(ty)?.0 != name).then(|| (name, Meaning::Alias(ty.to_vec())))
}

/// The statements of a struct's body. Each ends at its semicolon, or after its braces. Of a nested
/// type, only the name is kept, for the members that follow its braces.
fn statements<'t>(mut body: &[&'t str]) -> Vec<Words<'t>> {
    let (mut all, mut nested) = (Vec::new(), None);
    while let Some(end) = body.iter().position(|word| matches!(*word, "{" | ";"))
        && let Some(length) = group_length(&body[end..], "{", "}")
    {
        let mut head = &body[..end];
        while let ["public" | "protected" | "private", ":", rest @ ..] = head {
            head = rest;
        }
        let statement = without_attributes(head);
        let declarators = nested.take().map(|name| [&[name], &statement[..]].concat());
        match statement[..] {
            // Its members are those of the struct around it.
            ["struct" | "union"] if body.get(end + length) == Some(&";") => {
                all.extend(statements(&body[end + 1..end + length]))
            }
            ["struct" | "class" | "union" | "enum", ..] if body[end] == "{" => {
                nested = statement.iter().take_while(|word| **word != ":").last().copied()
            }
            _ => all.push(declarators.unwrap_or(statement)),
        }
        body = &body[end + length..];
    }
    all
}

/// The name and the type of each data member that a statement declares.
fn data_members<'t>(statement: &[&'t str]) -> Vec<(&'t str, Words<'t>)> {
    let declarators: Vec<_> = split(statement, ",")
        .filter_map(|declarator| declarator.split(|word| matches!(*word, "=" | "[")).next())
        .collect();
    let others = ["(", "typedef", "using", "friend", "static", "template", "operator"];
    let ty = match declarators[0] {
        first if first.iter().any(|word| others.contains(word)) => return Vec::new(),
        // A nested type with no member of it.
        [] | [_] | ["struct" | "class" | "union", _] | ["enum", "class", ..] => return Vec::new(),
        [ty @ .., _] => ty,
    };
    let names = declarators.iter().filter_map(|declarator| match declarator {
        // The width of a bit-field.
        [.., word, ":", _] if *word != ":" => None,
        _ => declarator.last().filter(|name| is_name(name)),
    });
    names.map(|name| (*name, ty.to_vec())).collect()
}

/// The bare name in a type, and its template arguments.
fn named<'w, 't>(ty: &'w [&'t str]) -> Option<(&'t str, Vec<&'w [&'t str]>)> {
    let (mut found, mut rest) = (None, ty);
    while let [word, after @ ..] = rest {
        let length = if after.first() == Some(&"<") { group_length(after, "<", ">")? } else { 0 };
        if is_name(word) && !matches!(*word, "const" | "volatile" | "__restrict__" | "__restrict") {
            let arguments = if length == 0 { &[] } else { &after[1..length - 1] };
            found = Some((*word, split(arguments, ",").collect()));
        }
        rest = &after[length..];
    }
    found
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| is_word(c) && !c.is_ascii_digit())
}

fn without_attributes<'t>(mut words: &[&'t str]) -> Words<'t> {
    let mut kept = Vec::new();
    while let [word, after @ ..] = words {
        let is_attribute = matches!(*word, "__attribute__" | "__declspec" | "alignas");
        kept.extend((!is_attribute).then_some(word));
        let length = if is_attribute { group_length(after, "(", ")") } else { None };
        words = &after[length.unwrap_or(0)..];
    }
    kept
}

/// The number of words in the group that `words` starts with. Any other word is a group of one.
fn group_length(words: &[&str], open: &str, close: &str) -> Option<usize> {
    let mut depth = 0;
    let last = words.iter().position(|word| {
        depth += i32::from(*word == open) - i32::from(*word == close);
        depth == 0
    });
    last.map(|last| last + 1)
}

/// Splits at each `separator` that no bracket encloses.
fn split<'w, 't>(words: &'w [&'t str], separator: &str) -> impl Iterator<Item = &'w [&'t str]> {
    let mut depth = 0;
    words.split(move |word| {
        depth += i32::from(matches!(*word, "<" | "(")) - i32::from(matches!(*word, ">" | ")"));
        depth == 0 && *word == separator
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_data_members_are_listed_and_only_where_a_name_has_one_meaning() {
        let written = Written::new(
            "typedef struct { int base; } Base;
            template <class T, int N = 2> struct alignas(8) Box final : public Base {
                using Item = T; static int count; friend struct Other;
                enum class Kind : char { A }; struct Nested : Base { int hidden; };
                enum Color { Red } color; union { int whole; Part part; };
                Box(int n) : size(n) {} int get() const { return 1; } bool operator<(Box);
              private:
                const T *first, *rest[N]; int size = f(1, 2), bits : 3; ns::Map<int, T> map{};
            };
            using Boxed = ns::Box<Leaf>;
            struct Twice { int a; }; namespace ns { struct Twice { int b; }; }",
        );
        let members = written.members(&["const", "Boxed", "*"]);
        let members: Vec<_> =
            members.iter().map(|m| (&*m.name, named(&m.target).unwrap().0)).collect();
        let expected = [
            ("base", "int"),
            ("color", "Color"),
            ("whole", "int"),
            ("part", "Part"),
            ("first", "Leaf"),
            ("rest", "Leaf"),
            ("size", "int"),
            ("map", "Map"),
        ];
        assert_eq!(members, expected);
        assert!(written.members(&["Twice"]).is_empty());
    }
}
