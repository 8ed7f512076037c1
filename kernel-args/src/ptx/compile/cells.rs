//! Which parameters of inlined calls can live in registers.

use std::collections::{HashMap, HashSet};

use crate::ptx::body::{Address, Body, Instruction, Operand, Register};

/// The parameters of inlined calls, whose parts become registers.
pub(super) struct Cells {
    /// The symbols that cannot: their address is taken, or their parts overlap.
    pub mixed: HashSet<u32>,
    pub registers: HashMap<(u32, i64), Register>,
}

impl Cells {
    pub fn of(body: &Body) -> Self {
        let symbol = |it: &Operand| if let Operand::Symbol(it) = *it { Some(it) } else { None };
        let (mut mixed, mut sizes) = (HashSet::new(), HashMap::new());
        // A load may take less than was stored, so the stores come first.
        let stores_first = [true, false].into_iter().flat_map(|is_store| {
            body.instructions.iter().filter(move |it| (it.opcode == b"st") == is_store)
        });
        for it in stores_first {
            mixed.extend(it.sources.iter().chain(&it.results).filter_map(symbol));
            for address in &it.addresses {
                let Some(symbol) = symbol(&address.base) else { continue };
                let fits = |(offset, bytes): (i64, i64)| {
                    let stored = *sizes.entry((symbol, offset >> 3)).or_insert(bytes);
                    offset % stored == 0
                        && (bytes == stored || bytes < stored && it.opcode == b"ld")
                };
                let is_plain = matches!(it.opcode, b"ld" | b"st") && !it.is_inexact;
                if !(is_plain && parts(it, *address).is_some_and(|mut parts| parts.all(fits))) {
                    mixed.insert(symbol);
                }
            }
        }
        Self { mixed, registers: HashMap::new() }
    }
}

pub(super) fn lanes(it: &Instruction) -> usize {
    [(b"v2", 2), (b"v4", 4), (b"v8", 8)].iter().find(|lanes| it.has(lanes.0)).map_or(1, |it| it.1)
}

/// The offset and the size of each lane of a load or a store, if each has an operand.
pub(super) fn parts(
    it: &Instruction,
    address: Address,
) -> Option<impl Iterator<Item = (i64, i64)>> {
    let bytes = Some(it.ty()?.bytes() as i64).filter(|bytes| (1..=8).contains(bytes))?;
    let operands = if it.opcode == b"st" { &it.sources } else { &it.results };
    let offset = move |lane| address.offset.wrapping_add(lane as i64 * bytes);
    (operands.len() == lanes(it)).then(|| (0..lanes(it)).map(move |lane| (offset(lane), bytes)))
}
