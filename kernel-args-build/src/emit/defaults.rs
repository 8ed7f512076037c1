//! `Default` for a generated struct.

use super::rust_type::{OWN_DEFAULT, RustType};
use super::text::Field;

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
        "#[automatically_derived]\n#[rustfmt::skip]\n\
         impl{} ::core::default::Default for {}{clause}{{\n    fn default() -> Self {{\n        \
         Self {{\n{}        }}\n    }}\n}}\n",
        if ty.borrows { "<'a>" } else { "" },
        ty.text,
        values.collect::<String>(),
    );
    ("", text)
}
