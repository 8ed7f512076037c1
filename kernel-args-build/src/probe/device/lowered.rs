//! Structs as nvcc's front end lowers them to C. It defines only those that the device code needs.

use std::collections::{HashMap, HashSet};

use super::listing::declared_name;
use super::walk::Member;
use crate::spelling::{split_outside_brackets, tokens};

/// The struct or union that a declaration holds or points to, if any.
#[derive(Clone, Copy, Default)]
pub(super) struct Target<'t> {
    pub tag: Option<&'t str>,
    pub is_pointer: bool,
}

#[derive(Default)]
pub(super) struct Lowered<'t> {
    /// The text between the braces of each struct and union, by its tag.
    bodies: HashMap<&'t str, &'t str>,
    /// The tags that are declared, with or without a body.
    tags: HashSet<&'t str>,
    typedefs: HashMap<&'t str, &'t str>,
}

impl<'t> Lowered<'t> {
    pub fn new(text: &'t str) -> Self {
        let mut types = Self::default();
        for statement in statements(text) {
            let mut words = statement.split([' ', '{']);
            match (words.next(), words.next(), braced(statement)) {
                // `__T0` is nvcc's own struct for a pointer to a member function.
                (Some("struct" | "union"), Some(tag), body) if !is_invented(tag) => {
                    types.tags.insert(tag);
                    types.bodies.extend(body.map(|body| (tag, body)));
                }
                (Some("typedef"), _, None) => {
                    let statement = without_attributes(statement);
                    let name =
                        tokens(statement.split([')', '[']).next().unwrap_or_default()).last();
                    types.typedefs.extend(name.map(|name| (name, statement)));
                }
                _ => {}
            }
        }
        types
    }

    pub fn target(&self, declaration: &str) -> Target<'t> {
        let mut target = Target::default();
        let mut declaration = without_attributes(declaration);
        // The limit is for a typedef that has the name of what it stands for.
        for _ in 0..self.typedefs.len().min(64) + 1 {
            // A function has parentheses, and so has a pointer to an array.
            if declaration.contains('(') && !declaration.contains(")[") {
                break;
            }
            target.is_pointer |= declaration.contains('*');
            let mut words = tokens(declaration)
                .filter(|word| !matches!(*word, " " | "typedef" | "const" | "volatile"));
            match (words.next(), words.next()) {
                (Some("struct" | "union"), Some(tag)) => {
                    target.tag = self.tags.get(tag).copied();
                    break;
                }
                (Some(name), _) if self.typedefs.contains_key(name) => {
                    declaration = self.typedefs[name]
                }
                _ => break,
            }
        }
        target
    }

    /// `None` if the struct is only declared.
    pub fn members(&self, tag: &str) -> Option<Vec<Member<Target<'t>>>> {
        let mut members = Vec::new();
        self.add_members(self.bodies.get(tag)?, false, &mut members);
        Some(members)
    }

    fn add_members(
        &self,
        body: &'t str,
        is_inherited: bool,
        members: &mut Vec<Member<Target<'t>>>,
    ) {
        for declaration in statements(body) {
            if let Some(anonymous) = braced(declaration) {
                self.add_members(anonymous, is_inherited, members);
                continue;
            }
            let is_bit_field = declaration.contains(':');
            let Some(name) = declared_name(declaration).filter(|_| !is_bit_field) else { continue };
            let target = self.target(declaration);
            match (self.without_bases(&name), target.tag.and_then(|tag| self.bodies.get(tag))) {
                ("", Some(base)) => self.add_members(base, true, members),
                (own, _)
                    if ["__b_", "__v_", "__dummy_", "__nv_"]
                        .iter()
                        .any(|made| own.starts_with(made)) => {}
                ("", None) => {}
                (own, _) => {
                    let is_inherited = is_inherited || own != name;
                    members.push(Member { name: own.to_owned(), is_inherited, target })
                }
            }
        }
    }

    /// A base is a member `__b_<mangled name>`, which leaves nothing. If its tail is reused, its
    /// members are listed instead, each as `__b_<mangled name>_<member>`.
    fn without_bases<'n>(&self, name: &'n str) -> &'n str {
        let Some(rest) = name.strip_prefix("__b_") else { return name };
        let is_type = |mangled: &str| {
            let plain = mangled.trim_start_matches(|c: char| c.is_ascii_digit());
            mangled[..mangled.len() - plain.len()].parse() == Ok(plain.len())
                || self.bodies.contains_key(&*format!("_Z{mangled}"))
        };
        let mut ends = rest.match_indices('_').map(|(at, _)| at).chain([rest.len()]);
        let end = ends.find(|&end| is_type(&rest[..end]));
        end.map_or(name, |end| self.without_bases(rest.get(end + 1..).unwrap_or_default()))
    }
}

fn is_invented(tag: &str) -> bool {
    tag.strip_prefix("__T").is_some_and(|number| number.parse::<u32>().is_ok())
}

/// The pieces between the semicolons that no braces enclose.
fn statements(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let pieces = text.split(move |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ';' && depth == 0
    });
    pieces.map(str::trim).filter(|statement| !statement.is_empty())
}

fn braced(statement: &str) -> Option<&str> {
    Some(statement.split_once('{')?.1.rsplit_once('}')?.0)
}

fn without_attributes(declaration: &str) -> &str {
    split_outside_brackets(declaration, " __attribute__")[0]
}
