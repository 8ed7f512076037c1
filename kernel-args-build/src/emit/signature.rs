//! The module `signatures`: a constant for each kernel, and the list of them all.

use kernel_args::__build::without_tags;
use kernel_args::__v1::Known;

use super::c_types::{self, CTypes, spell};
use super::lower::Lowering;
use super::naming::Name;
use super::text::code;
use crate::model::Kernel;

/// What the constant says of a parameter beyond its place.
pub(super) struct Detail {
    /// The source's name, as the generated field has it.
    pub name: Option<String>,
    /// Whether the user has put in a type of their own, which need not be of the same kind.
    pub is_mapped: bool,
}

/// The name of the list of every constant. It gives way to a kernel named `all`, and no kernel's
/// name ends in an underscore.
pub(super) fn list_name(kernels: &[Name]) -> &'static str {
    if kernels.iter().any(|name| name.words.screaming() == "ALL") { "ALL_" } else { "ALL" }
}

/// The constants so far.
#[derive(Default)]
pub(super) struct Signatures {
    names: Vec<String>,
    constants: Vec<String>,
    types: CTypes,
}

impl Signatures {
    /// Adds a kernel's constant, and returns its name.
    pub fn add(
        &mut self,
        names: &Name,
        kernel: &Kernel,
        details: &[Detail],
        lowering: &mut Lowering,
    ) -> String {
        let signature = &kernel.signature;
        let mut slots = String::new();
        for ((slot, param), detail) in signature.params().iter().zip(&kernel.params).zip(details) {
            let known = match (kernel.is_from_source && !detail.is_mapped, slot.__known()) {
                (true, _) => format!("Known::Is({})", c_types::kind(&param.ty, lowering)),
                (false, Known::Is(kind)) => format!("Known::Is({})", spell(&kind)),
                (false, other) => format!("Known::{other:?}"),
            };
            let (mut align, mut ty) = (slot.align(), None);
            if kernel.is_from_source {
                align = Some(param.ty.extent(lowering.definitions).1);
                ty = self.types.parameter(&param.ty, lowering);
            }
            let ty = ty.map(|ty| format!(".__with_type(&types::{ty})")).unwrap_or_default();
            let (name, offset, size) = (&detail.name, slot.offset(), slot.size());
            slots += &format!(
                "        Slot::__new({name:?}, {offset}, {size}, {align:?}, {known}){ty},\n"
            );
        }
        let name = names.words.screaming();
        self.constants.push(format!(
            "    /// The parameters of {}.\n    \
             pub const {name}: ConstSignature = ConstSignature::__new({:?}, {}, &[\n{slots}    ])\
             .__with_symbol({:?});\n",
            code(&kernel.name),
            without_tags(&kernel.name),
            signature.arch().sm(),
            signature.symbol(),
        ));
        self.names.push(name.clone());
        name
    }

    /// The module, if there is anything to put in it. `all` names its list of every constant, if it
    /// is to have one. That list also tells which variables are `constants`.
    pub fn module(mut self, all: Option<&str>, constants: &[String]) -> Option<String> {
        if let Some(all) = all {
            if let (Some(first), [_, ..]) = (self.names.first_mut(), constants) {
                *first += &format!(".__with_constants(&{constants:?})");
            }
            let list: String = self.names.iter().map(|name| format!("        {name},\n")).collect();
            self.constants.push(format!(
                "    /// Every kernel's signature, for `with_signatures`.\n    \
                 pub const {all}: &[ConstSignature] = &[\n{list}    ];\n"
            ));
        }
        let module = format!(
            "/// Each kernel's parameters, for `kernel_args::assert_signature!`.\n\
             #[allow(dead_code, unused_imports)]\n#[rustfmt::skip]\npub mod signatures {{\n    \
             use ::kernel_args::__v1::{{Constness, Kind, Known}};\n    \
             use ::kernel_args::{{ConstSignature, Slot}};\n\n{}{}}}\n",
            self.constants.join("\n"),
            self.types.module(),
        );
        (!self.constants.is_empty()).then_some(module)
    }
}
