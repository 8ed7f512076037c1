//! Which registers can be known in some launch, and which host tables they can point into.

use super::control::Effort;
use super::program::{Op, Program, Seed, Step};

/// `None` for a register that is never known. Or else the [tables](table) that it can point into.
pub(super) type Known = Option<u64>;

/// A parameter, which can be loaded from as a table can.
const PARAM: u64 = 1;
/// It is made from an address.
pub(super) const ADDRESS: u64 = 2;

/// The bit for one of the program's tables. Those that share one are both taken for used.
pub(super) fn table(index: usize) -> u64 {
    4 << (index % 62)
}

/// `code.tables` is sorted.
pub(super) fn registers(code: &Program, effort: &mut Effort) -> Option<Vec<Known>> {
    let seeds = code.seeds.iter().map(|seed| match seed {
        Seed::Unknown => None,
        Seed::Input(input) if input.is_address => {
            Some(ADDRESS | code.tables.binary_search(input).map_or(0, table))
        }
        Seed::Param(_) => Some(PARAM),
        _ => Some(0),
    });
    let mut known: Vec<_> = seeds.collect();
    loop {
        let mut changed = false;
        effort.spend(code.steps.len())?;
        for step in &code.steps {
            let result = either(known[step.to as usize], result(step, &known));
            changed |= std::mem::replace(&mut known[step.to as usize], result) != result;
        }
        if !changed {
            return Some(known);
        }
    }
}

pub(super) fn result(step: &Step, known: &[Known]) -> Known {
    let [a, b, c] = step.from.map(|register| known[register as usize]);
    match step.op {
        Op::Select => c.and(either(a, b)),
        Op::And | Op::Or if step.width == 1 => a.or(b).map(|_| 0),
        Op::Load => a.filter(|&tables| tables & !ADDRESS != 0).map(|_| 0),
        Op::Convert | Op::Window | Op::Add | Op::Subtract => Some(a? | b?),
        Op::And | Op::Or | Op::Xor => Some((a? | b?) & ADDRESS),
        _ => a.and(b).and(c).map(|_| 0),
    }
}

fn either(a: Known, b: Known) -> Known {
    a.or(b).map(|_| a.unwrap_or(0) | b.unwrap_or(0))
}
