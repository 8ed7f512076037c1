//! Makes steps of every instruction, and blocks of the steps.

use std::collections::HashMap;

use super::cells::Cells;
use super::program::{Block, Input, Op, Program, STOP, Seed, Step, UNKNOWN};
use crate::ptx::body::{
    Body, Class, Guard, Instruction, Operand, Register, Space, Type, Unreadable,
};
use crate::ptx::effects::Effects;

/// In place of a block: the kernel fails there.
pub(super) const TRAP: usize = STOP - 1;

pub(super) const fn unsigned(bits: u8) -> Type {
    Type { class: Class::Unsigned, bits }
}

/// A program that has yet to be sliced. Its blocks are in the order of the text and have no joins,
/// and its `inputs` and `tables` are all that there might be.
pub(super) fn code(body: &Body, effects: &Effects) -> Result<Program, Unreadable> {
    let mut lowering = Lowering {
        body,
        effects,
        code: Program { seeds: vec![Seed::Unknown; 1 + body.widths.len()], ..Program::default() },
        constants: HashMap::new(),
        symbols: Vec::new(),
        cells: Cells::of(body),
    };
    lowering.seed_symbols();

    let count = body.instructions.len();
    let mut is_target = vec![false; count + 1];
    body.instructions.iter().for_each(|it| is_target[it.target] = true);
    let (mut block_at, mut start) = (vec![STOP; count + 1], 0);
    for (index, it) in body.instructions.iter().enumerate() {
        block_at[index] = lowering.code.blocks.len();
        let jump = jump(it)?;
        if jump.is_none() {
            lowering.instruction(it);
        }
        if jump.is_some() || is_target[index + 1] || index + 1 == count {
            let taken = jump.unwrap_or(index + 1);
            let (predicate, next) = match it.guard.filter(|_| jump.is_some()) {
                Some((predicate, true)) => (1 + predicate, [index + 1, taken]),
                Some((predicate, false)) => (1 + predicate, [taken, index + 1]),
                None => (UNKNOWN, [taken; 2]),
            };
            let steps = start..lowering.code.steps.len();
            start = steps.end;
            let block = Block { steps, predicate, next, join: STOP, forgotten: Vec::new() };
            lowering.code.blocks.push(block);
        }
    }
    for next in lowering.code.blocks.iter_mut().flat_map(|block| &mut block.next) {
        *next = block_at.get(*next).copied().unwrap_or(*next);
    }
    Ok(lowering.code)
}

/// The instruction that it goes to, if that is not the next.
fn jump(it: &Instruction) -> Result<Option<usize>, Unreadable> {
    Ok(match (it.opcode, &it.modifiers[..]) {
        (b"bra", _) => Some(it.target),
        (b"trap", _) | (b"call", [b"__assertfail"]) => Some(TRAP),
        (b"call", [b"vprintf" | b"malloc" | b"free"]) => None,
        // A callee that is not at hand may exit.
        (b"exit" | b"call", _) => Some(STOP),
        (b"brx", _) => return Err("it has an indirect branch".into()),
        (b"clusterlaunchcontrol", _) => return Err("it may cancel its own blocks".into()),
        _ => None,
    })
}

pub(super) struct Lowering<'b> {
    pub body: &'b Body<'b>,
    pub effects: &'b Effects,
    pub code: Program,
    constants: HashMap<Seed, Register>,
    /// The address of each of the body's symbols.
    symbols: Vec<Seed>,
    pub cells: Cells,
}

impl Lowering<'_> {
    fn seed_symbols(&mut self) {
        for (index, symbol) in self.body.symbols.iter().enumerate() {
            let seed = match symbol.space {
                _ if index < self.body.params => {
                    let size = symbol.size.unwrap_or(0).min(u16::MAX.into());
                    for offset in (0..size).step_by(8) {
                        let word = self.input(index, offset as u16, (size - offset).min(8));
                        self.code.inputs.extend(word.map(|it| Input { is_address: false, ..it }));
                    }
                    index.try_into().map(Seed::Param)
                }
                Space::Shared => {
                    self.code.shared.push(*symbol);
                    u8::try_from(self.code.shared.len() - 1).map(|it| Seed::Shared(it.into()))
                }
                _ => Ok(Seed::Unknown),
            };
            self.symbols.push(seed.unwrap_or(Seed::Unknown));
        }
    }

    fn instruction(&mut self, it: &Instruction) {
        let fresh = self.code.seeds.len() as Register;
        let values = if it.addresses.is_empty() { self.arithmetic(it) } else { self.memory(it) };
        let values = values.unwrap_or_default();
        // A copy of what was just computed is spared.
        if let ([value], &[result], None) = (&values[..], &it.results[..], it.guard)
            && let Some((to, width)) = result.register().zip(self.width(result))
            && let Some(last) = self.code.steps.last_mut()
            && (last.to, last.width) == (*value, width)
            && *value >= fresh
        {
            return last.to = 1 + to;
        }
        let mut values = values.into_iter();
        for &result in &it.results {
            let value = values.next().unwrap_or(UNKNOWN);
            if let Some((to, width)) = result.register().zip(self.width(result)) {
                self.assign(1 + to, width, value, it.guard);
            }
        }
    }

    pub fn assign(&mut self, to: Register, width: u8, value: Register, guard: Option<Guard>) {
        let (op, from) = match guard {
            None => (Op::Convert, [value; 3]),
            Some((predicate, true)) => (Op::Select, [value, to, 1 + predicate]),
            Some((predicate, false)) => (Op::Select, [to, value, 1 + predicate]),
        };
        self.code.steps.push(Step { op, ty: unsigned(width), width, to, from });
    }

    pub fn new_register(&mut self, seed: Seed) -> Register {
        self.code.seeds.push(seed);
        self.code.seeds.len() as Register - 1
    }

    /// A register that always holds its seed.
    pub fn constant(&mut self, seed: Seed) -> Register {
        self.constants.get(&seed).copied().unwrap_or_else(|| {
            let register = self.new_register(seed);
            self.constants.insert(seed, register);
            register
        })
    }

    pub fn number(&mut self, number: u64) -> Register {
        self.constant(Seed::Number(number))
    }

    pub fn operand(&mut self, operand: Operand) -> Register {
        match operand {
            Operand::Register(register) => 1 + register,
            Operand::Number(number) => self.number(number),
            Operand::Special(index) => self.constant(Seed::Special(index)),
            Operand::Symbol(index) => self.constant(self.symbols[index as usize]),
            Operand::Unknown => UNKNOWN,
        }
    }

    /// Adds a step, and returns the new register that holds its result.
    pub fn step(&mut self, op: Op, ty: Type, width: u8, from: &[Register]) -> Register {
        let to = self.new_register(Seed::Unknown);
        let from = [0, 1, 2].map(|index| *from.get(index).unwrap_or(&from[0]));
        self.code.steps.push(Step { op, ty, width, to, from });
        to
    }

    /// A [`step`](Self::step) whose result is as wide as its operands.
    pub fn plain(&mut self, op: Op, ty: Type, from: &[Register]) -> Register {
        self.step(op, ty, ty.bits, from)
    }

    /// The width of the register that a result goes to.
    pub fn width(&self, result: Operand) -> Option<u8> {
        Some(self.body.widths[result.register()? as usize]).filter(|it| (1..=64).contains(it))
    }
}
