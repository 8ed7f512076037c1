//! The integer instructions, in terms of a few operations. A form that is not listed is unknown.

use super::lower::{Lowering, unsigned};
use super::program::{Op, Relation};
use crate::ptx::body::{Class, Instruction, Operand, Register, Type};

pub(super) fn integer(modifier: &[u8]) -> Option<Type> {
    Type::named(modifier).filter(|ty| ty.class != Class::Float && ty.bits <= 64)
}

impl Lowering<'_> {
    /// The value of each result.
    pub fn arithmetic(&mut self, it: &Instruction) -> Option<Vec<Register>> {
        let (last, modifiers) = it.modifiers.split_last()?;
        let ty = integer(last).filter(|_| !it.is_inexact)?;
        let operands = it.sources.iter().map(|&source| match source {
            Operand::Number(number) if ty.bits == 1 => self.number((number != 0).into()),
            _ => self.operand(source),
        });
        let from: Vec<_> = operands.collect();
        match (it.opcode, modifiers, &it.results[..], &from[..]) {
            (_, _, &[result], _) => Some(vec![self.single(it, modifiers, ty, result, &from)?]),
            (b"mov", [], [_, _], &[whole]) if ty.bits >= 32 => {
                let (half, by) = (unsigned(ty.bits / 2), self.number((ty.bits / 2).into()));
                let high = self.plain(Op::ShiftRight, unsigned(ty.bits), &[whole, by]);
                Some([whole, high].map(|it| self.plain(Op::Convert, half, &[it])).into())
            }
            _ => None,
        }
    }

    fn single(
        &mut self,
        it: &Instruction,
        modifiers: &[&[u8]],
        ty: Type,
        result: Operand,
        from: &[Register],
    ) -> Option<Register> {
        Some(match (it.opcode, modifiers, from) {
            (b"mov", [], &[value]) => value,
            (b"mov", [], &[low, high]) if ty.bits >= 32 => {
                self.insert(ty, [high, low], (ty.bits / 2).into(), (ty.bits / 2).into())
            }
            (b"cvta", [b"global"] | [b"to", b"global"], &[address]) => address,
            (b"cvta", [.., b"shared" | b"param"], [_]) => self.plain(Op::Window, ty, from),
            (b"cvt", [to], [_]) => {
                let (to, width) = (integer(to)?, self.width(result)?);
                let value = self.step(Op::Convert, ty, to.bits, from);
                if width == to.bits { value } else { self.step(Op::Convert, to, width, &[value]) }
            }
            (b"mul", [part], [_, _]) => self.product(part, ty, from)?.0,
            (b"mad", [part], &[a, b, c]) => {
                let (product, ty) = self.product(part, ty, &[a, b])?;
                self.plain(Op::Add, ty, &[product, c])
            }
            (b"neg", [], &[value]) => self.taken_from(0, ty, value),
            (b"not", [], &[value]) => self.taken_from(u64::MAX, ty, value),
            (b"abs", [], &[value]) => {
                let negated = self.taken_from(0, ty, value);
                self.if_less(ty, [value, negated], [negated, value])
            }
            (b"min", [], &[a, b]) => self.if_less(ty, [a, b], [a, b]),
            (b"max", [], &[a, b]) => self.if_less(ty, [a, b], [b, a]),
            (b"selp", [], [_, _, _]) => self.plain(Op::Select, ty, from),
            (b"setp", [relation], &[a, b]) => self.compare(relation, ty, [a, b])?,
            (b"clz", [], [_]) => self.step(Op::LeadingZeros, ty, 32, from),
            (b"popc", [], [_]) => self.step(Op::CountOnes, ty, 32, from),
            (b"bfe", [], &[value, _, _]) => {
                let (start, length) = field(it, ty)?;
                let bits = u64::from(ty.bits);
                let [up, down] = [bits - start - length, bits - length].map(|it| self.number(it));
                let raised = self.plain(Op::ShiftLeft, ty, &[value, up]);
                self.plain(Op::ShiftRight, ty, &[raised, down])
            }
            (b"bfi", [], &[part, into, _, _]) => {
                let (start, length) = field(it, ty)?;
                self.insert(ty, [part, into], start, length)
            }
            (opcode, [], [_, _]) => self.plain(binary(opcode)?, ty, from),
            _ => return None,
        })
    }

    fn product(&mut self, part: &[u8], ty: Type, from: &[Register]) -> Option<(Register, Type)> {
        let (op, bits) = match part {
            b"lo" => (Op::Multiply, ty.bits),
            b"hi" => (Op::MultiplyHigh, ty.bits),
            b"wide" if ty.bits <= 32 => (Op::Multiply, 2 * ty.bits),
            _ => return None,
        };
        Some((self.step(op, ty, bits, from), Type { bits, ..ty }))
    }

    fn taken_from(&mut self, number: u64, ty: Type, value: Register) -> Register {
        let number = self.number(number);
        self.plain(Op::Subtract, ty, &[number, value])
    }

    fn if_less(&mut self, ty: Type, compared: [Register; 2], [yes, no]: [Register; 2]) -> Register {
        let is_less = self.step(Op::Compare(Relation::Less), ty, 1, &compared);
        self.plain(Op::Select, ty, &[yes, no, is_less])
    }

    fn compare(&mut self, relation: &[u8], ty: Type, [a, b]: [Register; 2]) -> Option<Register> {
        let is_unsigned = ty.class == Class::Unsigned;
        let (relation, from) = match (relation, is_unsigned) {
            (b"eq", _) => (Relation::Equal, [a, b]),
            (b"ne", _) => (Relation::Unequal, [a, b]),
            (b"lt", _) | (b"lo", true) => (Relation::Less, [a, b]),
            (b"le", _) | (b"ls", true) => (Relation::AtMost, [a, b]),
            (b"gt", _) | (b"hi", true) => (Relation::Less, [b, a]),
            (b"ge", _) | (b"hs", true) => (Relation::AtMost, [b, a]),
            _ => return None,
        };
        Some(self.step(Op::Compare(relation), ty, 1, &from))
    }

    /// Puts the low `length` bits of one value into another.
    fn insert(
        &mut self,
        ty: Type,
        [part, into]: [Register; 2],
        start: u64,
        length: u64,
    ) -> Register {
        let mask = u64::MAX >> (64 - length) << start;
        let [start, inside, outside] = [start, mask, !mask].map(|it| self.number(it));
        let moved = self.plain(Op::ShiftLeft, ty, &[part, start]);
        let parts = [[moved, inside], [into, outside]].map(|it| self.plain(Op::And, ty, &it));
        self.plain(Op::Or, ty, &parts)
    }
}

fn binary(opcode: &[u8]) -> Option<Op> {
    Some(match opcode {
        b"add" => Op::Add,
        b"sub" => Op::Subtract,
        b"div" => Op::Divide,
        b"rem" => Op::Remainder,
        b"shl" => Op::ShiftLeft,
        b"shr" => Op::ShiftRight,
        b"and" => Op::And,
        b"or" => Op::Or,
        b"xor" => Op::Xor,
        _ => return None,
    })
}

/// The start and the length of a bit field, if they are literals and it lies inside the type.
fn field(it: &Instruction, ty: Type) -> Option<(u64, u64)> {
    let [.., Operand::Number(start), Operand::Number(length @ 1..)] = it.sources[..] else {
        return None;
    };
    (start.checked_add(length)? <= ty.bits.into()).then_some((start, length))
}
