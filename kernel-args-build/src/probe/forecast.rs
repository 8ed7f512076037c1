//! Foresees the questions that a debug build will raise, from the structs in the lowered C of the
//! real build. A wrong forecast costs another round, but changes no type.

use std::collections::{HashMap, HashSet};

use super::listing::{Listed, declared_name};
use super::walk::{Member, is_nameable, walk};
use crate::spelling::{split_outside_brackets, tokens};

#[derive(Default)]
pub(super) struct Forecast {
    pub questions: Vec<String>,
    /// The names of the parameters that are structs. The debug information leaves some of those
    /// out unless they are used.
    pub struct_params: HashSet<String>,
    /// Whether a pointer leads to a struct that no question can complete. It is then described
    /// only if the kernels' bodies use it.
    pub needs_bodies: bool,
}

/// The struct or union that a declaration holds or points to, if any.
#[derive(Clone, Copy, Default)]
struct Target<'t> {
    tag: Option<&'t str>,
    is_pointer: bool,
}

#[derive(Default)]
struct Types<'t> {
    /// The text between the braces of each struct and union, by its tag.
    bodies: HashMap<&'t str, &'t str>,
    typedefs: HashMap<&'t str, &'t str>,
}

pub(super) fn forecast(
    kernels: &[Listed],
    variables: &[(&str, String)],
    lowered: &str,
) -> Forecast {
    // Types come before the first kernel.
    let lines = lowered.lines().filter(|line| !line.starts_with('#'));
    let text =
        lines.take_while(|line| !line.starts_with("__global__")).collect::<Vec<_>>().join(" ");
    let types = Types::new(&text);

    let mut forecast = Forecast::default();
    let mut params = Vec::new();
    for param in kernels.iter().flat_map(|kernel| &kernel.params) {
        let target =
            types.target(param.declaration.split("__val_param").next().unwrap_or_default());
        if target.tag.is_some() && !target.is_pointer {
            forecast.struct_params.extend(param.name.clone());
            forecast.questions.extend(is_nameable(&param.spelling).then(|| param.spelling.clone()));
        }
        params.push((param.spelling.as_str(), target));
    }
    // ` __constant__  __var_used__ struct S s[2];`
    let definitions = lowered.lines().filter(|_| !variables.is_empty());
    let definitions =
        definitions.filter_map(|line| line.split_once("__var_used__ ")?.1.split(['=', ';']).next());
    let definitions: HashMap<_, _> =
        definitions.filter_map(|text| Some((declared_name(text)?, text))).collect();
    for (symbol, spelling) in variables {
        forecast.questions.push(spelling.clone());
        let declaration =
            definitions.get(*symbol).map_or("", |text| text.trim_start_matches("static "));
        params.push((spelling, types.target(declaration)));
    }
    let mut seen = HashSet::new();
    walk(params, |name, target| {
        // An enum may be lowered to an integer, so anything may be one.
        forecast.questions.extend(name.map(String::from));
        let mut members = Vec::new();
        if let Some(tag) = target.tag {
            let is_new = name.is_some() && seen.insert((tag, true));
            if is_new || (!seen.contains(&(tag, true)) && seen.insert((tag, false))) {
                types.add_members(types.bodies[tag], false, &mut members);
                let is_virtual = members.iter().any(|member| member.name == "__vptr");
                forecast.needs_bodies |= target.is_pointer && (name.is_none() || is_virtual);
            }
        }
        members.retain(|member| member.name != "__vptr");
        members
    });
    forecast
}

impl<'t> Types<'t> {
    fn new(text: &'t str) -> Self {
        let mut types = Self::default();
        for statement in statements(text) {
            let mut words = statement.split([' ', '{']);
            match (words.next(), words.next(), braced(statement)) {
                // `__T0` is nvcc's own struct for a pointer to a member function.
                (Some("struct" | "union"), Some(tag), Some(body)) if !is_invented(tag) => {
                    types.bodies.insert(tag, body);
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

    fn target(&self, declaration: &str) -> Target<'t> {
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
                    target.tag = self.bodies.get_key_value(tag).map(|(tag, _)| *tag);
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
            match (self.without_bases(&name), target.tag) {
                ("", Some(tag)) => self.add_members(self.bodies[tag], true, members),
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
