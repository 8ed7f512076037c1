//! Finds the PTX of a signature, and tells in words what that does.

use std::collections::HashMap;

use super::arch::Suffix;
use super::check::Known;
use super::signature::{Signature, Slot};
use crate::__private::Kind;
use crate::ptx::{self, Effects, Follows};

/// Gives each cubin of one kernel the PTX that it was compiled from. That of another architecture may
/// differ, through `__CUDA_ARCH__`.
pub(super) fn share(kernel: &mut [Signature]) {
    let target = |Signature { arch, virtual_sm, .. }: &Signature| {
        (if arch.is_ptx() { Some(arch.sm) } else { *virtual_sm }, arch.suffix == Suffix::Exact)
    };
    let mut sources = HashMap::new();
    for (index, signature) in kernel.iter().enumerate().filter(|(_, it)| it.arch.is_ptx()) {
        // Two kernels of one name and architecture cannot be told apart.
        sources.entry(target(signature)).and_modify(|it| *it = None).or_insert(Some(index));
    }
    for index in 0..kernel.len() {
        let sizes = |index: usize| kernel[index].params.iter().map(Slot::size);
        if let Some(&Some(source)) = sources.get(&target(&kernel[index]))
            && sizes(source).eq(sizes(index))
        {
            kernel[index].text = kernel[source].text.clone();
        }
    }
}

impl Signature {
    /// The kernel's PTX, which is parsed when it is first asked something.
    pub(crate) fn ptx(&self) -> Option<ptx::Kernel> {
        Some(ptx::Kernel::new(self.text.clone()?, self.symbol.clone()))
    }

    /// For `kernel-args inspect`: what the kernel does with each parameter, and notes on the whole.
    #[doc(hidden)]
    pub fn __behaviour(&self) -> (Vec<String>, Vec<String>) {
        let unchecked = |reason: &str| format!("no footprint check, since {reason}");
        let Some(kernel) = self.ptx() else {
            return (
                Vec::new(),
                vec![unchecked("the image lacks the PTX that it was compiled from")],
            );
        };
        let mut notes = Vec::from_iter(kernel.program().as_ref().err().map(|it| unchecked(it)));
        let Some(effects) = kernel.effects() else { return (Vec::new(), notes) };
        let params = self.params.iter().enumerate();
        if effects.follows == Follows::Anything {
            notes.push("may follow addresses that are not among its arguments".into());
        } else if effects.variables.any() {
            notes.push(format!("variables are {}", effects.variables));
        }
        (params.map(|(index, slot)| describe(effects, index, slot)).collect(), notes)
    }
}

fn describe(effects: &Effects, index: usize, slot: &Slot) -> String {
    let is_pointer = matches!(slot.known, Known::Is(Kind::Pointer { .. }));
    let words = (0..slot.size / 8).map(|word| (8 * word, effects.word(index, 8 * word)));
    let pointers = words.filter(|(_, word)| word.is_address || is_pointer).map(|(offset, word)| {
        let place = if slot.size > 8 { format!("at {offset}: ") } else { String::new() };
        match word.listed {
            listed if listed.any() => format!("{place}{}; lists what is {listed}", word.access),
            _ => format!("{place}{}", word.access),
        }
    });
    pointers.collect::<Vec<_>>().join(", ")
}
