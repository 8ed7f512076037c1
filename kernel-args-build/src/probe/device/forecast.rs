//! Foresees the questions that a debug build will raise, from the structs in the lowered C of the
//! real build. A wrong forecast costs another round, but changes no type.

use std::collections::{HashMap, HashSet};

use super::listing::{Listed, RealBuild, declared_name};
use super::lowered::{Lowered, Target};
use super::walk::{Root, is_nameable, walk};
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
        roots.push(Root { spelling: &param.spelling, is_struct, target });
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
        let target = types.target(declaration);
        roots.push(Root { spelling, is_struct: false, target });
    }

    let mut seen = HashSet::new();
    walk(roots, |name, Target { tag, is_pointer }| {
        // An enum may be lowered to an integer, so anything may be one.
        forecast.questions.extend(name.map(String::from));
        let is_new = |&tag: &_| !seen.contains(&(tag, true)) && seen.insert((tag, name.is_some()));
        let Some(mut members) = tag.filter(is_new).and_then(|tag| types.members(tag)) else {
            return Vec::new();
        };
        let is_virtual = members.iter().any(|member| member.name == "__vptr");
        forecast.needs_bodies |= is_pointer && (name.is_none() || is_virtual);
        members.retain(|member| member.name != "__vptr");
        members
    });
    forecast
}
