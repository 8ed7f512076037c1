//! `Default` for a generated struct. It never gives another value than C++ does.

use super::cuda;
use super::lower::Lowering;
use super::rust_type::{OWN_DEFAULT, RustType};
use super::text::Field;
use crate::model::{Shape, Type, part_of};

/// For the docs of a type or a kernel whose values in C++ cannot be given here.
pub(super) const CONTRADICTED: &str = "It has no `Default`: C++ may not start it with zeros.";

/// How the struct `ty` gets `Default`, if it can: a word for its derives, and else an impl. It gets
/// neither if that `is_left_out` for the user to write.
pub(super) fn implement(
    ty: &mut RustType,
    fields: &[Field],
    is_left_out: bool,
) -> (&'static str, String) {
    if is_left_out {
        // Only rustc knows whether the user has written one.
        (ty.default, ty.unproven) = (Some(OWN_DEFAULT.to_owned()), [ty.text.clone()].into());
        return ("", String::new());
    }
    let values = fields.iter().filter_map(|field| Some((&field.name, field.ty.default.as_ref()?)));
    if ty.default.is_none() {
        return ("", String::new());
    } else if ty.unproven.is_empty() && values.clone().all(|(_, value)| value == OWN_DEFAULT) {
        return ("Default, ", String::new());
    }
    let values = values.map(|(name, value)| format!("            {name}: {value},\n"));
    // With `for`, a bound that does not hold only takes the impl away.
    let bounds =
        ty.unproven.iter().map(|ty| format!("    for<'any> {ty}: ::core::default::Default,\n"));
    let clause = match bounds.collect::<String>() {
        bounds if bounds.is_empty() => " ".to_owned(),
        bounds => format!("\nwhere\n{bounds}"),
    };
    let text = format!(
        "#[automatically_derived]\n#[allow(clippy::approx_constant)]\n#[rustfmt::skip]\n\
         impl{} ::core::default::Default for {}{clause}{{\n    fn default() -> Self {{\n        \
         Self {{\n{}        }}\n    }}\n}}\n",
        if ty.borrows { "<'a>" } else { "" },
        ty.text,
        values.collect::<String>(),
    );
    ("", text)
}

impl Lowering<'_, '_> {
    /// An expression for the `ty` at `offset` in the initial `bytes` of a struct, if there is one.
    pub(super) fn initial_value(
        &mut self,
        ty: &Type,
        offset: usize,
        bytes: &[u8],
    ) -> Option<String> {
        let size = ty.extent(self.definitions).0;
        let own = part_of(bytes, offset, size);
        let bits = || own.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        let integer = |signed: bool| match 128 - 8 * size {
            unused if signed => ((bits() << unused).cast_signed() >> unused).to_string(),
            _ => bits().to_string(),
        };
        let is_default = match ty.without_aliases() {
            Type::Array(item, len) => {
                let values =
                    (0..*len).map(|at| self.initial_value(item, offset + at * size / len, bytes));
                let values = values.collect::<Option<Vec<_>>>()?;
                if values.iter().any(|value| value != OWN_DEFAULT) {
                    let is_own = !self.is_replaced(ty);
                    return is_own.then(|| format!("[{}]", values.join(", ")));
                }
                true
            }
            Type::Defined(name) => match &self.definitions[name] {
                definition if matches!(definition.shape, Shape::Enum { .. }) => own.is_empty(),
                definition => definition.is_empty() || definition.initial.as_deref() == Some(own),
            },
            _ => own.is_empty(),
        };
        Some(match ty.without_aliases() {
            _ if is_default => OWN_DEFAULT.to_owned(),
            _ if self.is_replaced(ty) => return None,
            Type::Bool => "true".to_owned(),
            Type::Int { signed, .. } => integer(*signed),
            Type::Float { .. } => {
                let (single, double) =
                    (f32::from_bits(bits() as u32), f64::from_bits(bits() as u64));
                match size {
                    4 if single.is_finite() => format!("{single:?}"),
                    8 if double.is_finite() => format!("{double:?}"),
                    _ => format!("f{}::from_bits({:#x})", 8 * size, bits()),
                }
            }
            Type::Defined(name) => {
                let Shape::Enum { signed, .. } = self.definitions[name].shape else { return None };
                format!("{}({})", self.names[&**name].camel(), integer(signed))
            }
            _ => return None,
        })
    }

    /// Whether its Rust type is one of the user's or a handle, which takes no literal.
    fn is_replaced(&mut self, ty: &Type) -> bool {
        match ty {
            Type::Alias(name, _) | Type::Defined(name) if self.usage.mapped(name).is_some() => true,
            Type::Alias(name, inner) => {
                cuda::typedef(name).is_some_and(|rust| rust.starts_with("::"))
                    || self.is_replaced(inner)
            }
            _ => false,
        }
    }
}
