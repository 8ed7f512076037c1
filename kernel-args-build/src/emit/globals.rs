//! `Globals`: a method for each variable, which gives its typed handle.

use kernel_args::__build::without_tags;

use super::cuda;
use super::lower::{Lowering, Place};
use super::names::{Scope, Words};
use super::naming::{self, Item};
use super::text::{self, code};
use crate::model::{Type, Unit, Variable};

/// The name of the struct and its text, if there is any variable.
pub(super) fn globals<'a>(
    unit: &'a Unit,
    lowering: &mut Lowering<'a, '_>,
) -> Option<(String, String)> {
    let is_empty = |variable: &&Variable| match &variable.ty {
        Some(Type::Defined(name)) => unit.definitions[name].is_empty(),
        _ => false,
    };
    let variables: Vec<_> = unit
        .variables
        .iter()
        .filter(|variable| variable.entry.size() > 0 && !is_empty(variable))
        .collect();
    variables.first()?;
    let items = variables.iter().map(|variable| Item {
        name: without_tags(&variable.entry.name()),
        params: String::new(),
        rename: None,
        origin: variable.file.as_deref(),
    });
    let items: Vec<_> = items.collect();
    let mut scope = Scope::new();
    scope.claim(&Words::of("from_module"));
    let [names, _] = naming::assign(&mut scope, &items, &[]);

    // A feature that no kernel needs is not asked for on account of a variable.
    let needs_feature = |ty: &Type| {
        matches!(ty, Type::Defined(name)
            if unit.variable_types.contains(name) && cuda::find(name).is_some_and(|ty| ty.optional.is_some()))
    };
    let mut methods = vec![FROM_MODULE.to_owned()];
    for ((variable, item), name) in variables.into_iter().zip(&items).zip(names) {
        let Variable { entry, ty, is_const, .. } = variable;
        let ty = ty.as_ref().filter(|ty| ty.find(&unit.definitions, needs_feature).is_none());
        let (rust, note) = match ty {
            Some(ty) => (lowering.ty(ty, Place::Memory, &[]).text, ""),
            None => (format!("[u8; {}]", entry.size()), ", as bytes"),
        };
        let (handle, conversion, qualifier) = match is_const {
            true => ("ConstGlobal", ".map(::kernel_args::Global::into_const)", " const"),
            false => ("Global", "", ""),
        };
        methods.push(format!(
            "    /// {}{note}.\n    \
             pub fn {}(&self) -> ::kernel_args::Result<::kernel_args::{handle}<{rust}>> {{\n        \
             self.0.global({:?}){conversion}\n    }}\n",
            code(&format!("{}{qualifier} {}", entry.space(), item.name)),
            name.words.snake(),
            key(variable),
        ));
    }
    let name = lowering.scope.claim(&Words::of("globals")).camel();
    let text = format!(
        "/// The variables of a loaded module. Each load of an image has its own.\n\
         #[derive(Clone, Debug)]\n{}\n\
         #[allow(dead_code, clippy::style, clippy::type_complexity)]\n#[rustfmt::skip]\n\
         impl {name} {{\n{}}}\n",
        text::item(&["dead_code"], &format!("pub struct {name}(::kernel_args::Module);\n")),
        methods.join("\n"),
    );
    Some((name, text))
}

/// What finds the variable in an image. Its symbol may hold a tag of this build.
pub(super) fn key(Variable { entry, file, .. }: &Variable) -> String {
    let name = without_tags(&entry.name());
    let is_tagged = name != entry.name() || entry.symbol().starts_with("__nv_static_");
    if is_tagged && file.is_none() { name } else { entry.symbol().to_owned() }
}

const FROM_MODULE: &str =
    "    /// The variables of a loaded module. Bind the kernels from the same one.
    pub fn from_module(module: &::kernel_args::Module) -> Self {
        Self(module.clone())
    }
";
