//! Foresees the questions that a debug build will raise, from the structs in the lowered C of the
//! real build, and else in the source. A wrong forecast costs another round, but changes no type.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use kernel_args::__build::declaration;

use super::listing::{Listed, declared_name};
use super::lowered::{Lowered, Target};
use super::rounds::RealBuild;
use super::walk::{Member, Root, is_nameable, walk};
use super::written::{self, Words, Written};
use crate::spelling::is_word;

#[derive(Default)]
pub(super) struct Forecast {
    pub questions: Vec<String>,
    /// The names of the parameters that are structs. The debug information leaves some of those
    /// out unless they are used.
    pub struct_params: HashSet<String>,
    /// The addresses of the kernels that device code launches. A template among them has no
    /// instance without the body that launches it, unless its address is taken.
    pub launched: Vec<String>,
    /// Whether a pointer leads to a struct that no question can complete, which is described only
    /// if the kernels' bodies use it, or C++ has no way to name a launched kernel.
    pub needs_bodies: bool,
}

/// The most structs to take from the source's text, and the most words in the type of one. A
/// template can lead to new ones for ever.
const MOST_WRITTEN: usize = 256;
const LONGEST_WRITTEN: usize = 48;

/// Where the members of a type are to be found.
enum Lead<'t> {
    Lowered(Target<'t>),
    Written(Words<'t>),
}

pub(super) fn forecast(
    kernels: &[Listed],
    variables: &[(&str, String)],
    real: &RealBuild,
) -> Forecast {
    let lowered = &real.lowered;
    // Types come before the first kernel.
    let lines = lowered.lines().filter(|line| !line.starts_with('#'));
    let text =
        lines.take_while(|line| !line.starts_with("__global__")).collect::<Vec<_>>().join(" ");
    let types = Lowered::new(&text);
    // Most sources need none of this.
    let written = LazyCell::new(|| Written::new(&real.preprocessed));
    let names = LazyCell::new(|| -> HashMap<_, _> {
        types.tags().map(|tag| (tag, declaration(tag))).collect()
    });

    let mut forecast = Forecast::default();
    let casts = lowered.split("(void *)").skip(1).filter(|_| real.is_relocatable);
    let launched: HashSet<_> =
        casts.filter_map(|rest| rest.split(|c| !is_word(c)).next()).collect();
    for kernel in kernels.iter().filter(|kernel| launched.contains(&*kernel.symbol)) {
        forecast.needs_bodies |= !is_nameable(&kernel.address);
        forecast.launched.push(kernel.address.clone());
    }

    let mut roots = Vec::new();
    for param in kernels.iter().flat_map(|kernel| &kernel.params) {
        let target =
            types.target(param.declaration.split("__val_param").next().unwrap_or_default());
        let is_struct = target.tag.is_some() && !target.is_pointer;
        if is_struct {
            forecast.struct_params.extend(param.name.clone());
        }
        roots.push(Root { spelling: &param.spelling, is_struct, target: Lead::Lowered(target) });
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
        let target = Lead::Lowered(types.target(declaration));
        roots.push(Root { spelling, is_struct: false, target });
    }

    let (mut seen, mut seen_written) = (HashSet::new(), HashSet::new());
    walk(roots, |name, lead| {
        // An enum may be lowered to an integer, so anything may be one.
        forecast.questions.extend(name.map(String::from));
        let ty = match lead {
            Lead::Written(ty) => ty,
            Lead::Lowered(Target { tag: None, .. }) => return Vec::new(),
            Lead::Lowered(Target { tag: Some(tag), is_pointer }) => {
                if seen.contains(&(tag, true)) || !seen.insert((tag, name.is_some())) {
                    return Vec::new();
                }
                if let Some(mut members) = types.members(tag) {
                    let is_virtual = members.iter().any(|member| member.name == "__vptr");
                    forecast.needs_bodies |= is_pointer && (name.is_none() || is_virtual);
                    members.retain(|member| member.name != "__vptr");
                    return leads(members, Lead::Lowered);
                }
                written::words(names[tag].lines())
            }
        };
        let is_wanted =
            name.is_some() && ty.len() <= LONGEST_WRITTEN && seen_written.len() < MOST_WRITTEN;
        match is_wanted && seen_written.insert(ty.clone()) {
            true => leads(written.members(&ty), Lead::Written),
            false => Vec::new(),
        }
    });
    forecast
}

fn leads<'t, T>(members: Vec<Member<T>>, lead: fn(T) -> Lead<'t>) -> Vec<Member<Lead<'t>>> {
    let convert =
        |Member { name, is_inherited, target }| Member { name, is_inherited, target: lead(target) };
    members.into_iter().map(convert).collect()
}
