//! Instances of kernel templates that the source does not ask for itself.

use super::functions::kernel_definitions;
use crate::error::{Result, bail};
use crate::spelling::{tokens, unqualified};

/// C++ that makes nvcc instantiate each of these kernels, by taking its address.
pub(crate) fn source(instances: &[&str]) -> Result<String> {
    let mut text = String::new();
    for (index, instance) in instances.iter().enumerate() {
        let (name, params) = split(instance)?;
        let cast = if params.is_empty() { String::new() } else { format!("(void (*){params})") };
        // nvcc's errors then say `instantiate(1): error: ...`, and show the line.
        text += &format!(
            "#line {} \"instantiate\"\nvoid *ka_instance_{index} = (void *){cast}&{name};\n",
            index + 1
        );
    }
    Ok(text)
}

/// The instances whose templates a preprocessed source defines.
pub(crate) fn defined_in<'i>(preprocessed: &str, instances: &[&'i str]) -> Vec<&'i str> {
    let heads: Vec<_> =
        kernel_definitions(preprocessed).into_iter().map(|k| &preprocessed[k.head]).collect();
    let is_defined = |instance: &&str| {
        let own = unqualified(instance.split('<').next().unwrap_or_default()).trim();
        heads.iter().any(|head| {
            let words: Vec<_> = tokens(head).filter(|word| !word.trim().is_empty()).collect();
            words.windows(2).any(|pair| pair == [own, "("])
        })
    };
    instances.iter().copied().filter(is_defined).collect()
}

/// The name with its template arguments, and any parameter list, which picks an overload.
fn split(instance: &str) -> Result<(&str, &str)> {
    // From the end, since a template argument can be any expression.
    let mut depth = 0;
    let params = instance.rfind(|c| {
        depth += i32::from(c == ')') - i32::from(c == '(');
        depth == 0
    });
    let name = &instance[..params.filter(|_| instance.ends_with(')')).unwrap_or(instance.len())];
    let is_one_name = !instance.contains(|c: char| c.is_control() || c == ';');
    if !is_one_name || !name.trim_end().ends_with('>') {
        bail!("{instance:?} is not an instance of a template, such as `scale<float>`");
    }
    Ok(instance.split_at(name.len()))
}
