//! Loads and stores: the accesses that they make, and the values that they move.

use super::arithmetic::integer;
use super::cells::{lanes, parts};
use super::lower::{Lowering, unsigned};
use super::program::{Input, Op, Seed, Site, UNKNOWN};
use crate::ptx::body::{Address, Instruction, Operand, Register, Space, Type};

impl Lowering<'_> {
    /// The value of each result.
    pub fn memory(&mut self, it: &Instruction) -> Option<Vec<Register>> {
        match (it.opcode, &it.modifiers[..], &it.addresses[..]) {
            _ if it.is_inexact => None,
            (b"ld" | b"ldu" | b"st" | b"atom" | b"red", _, &[address]) => {
                let bytes = it.ty()?.bytes() * lanes(it) as u64;
                // The lanes of a wider one can be left out.
                if (1..=16).contains(&bytes) {
                    let writes = !it.opcode.starts_with(b"ld") && !it.has(b"cas");
                    self.access(it, 0, Operand::Number(bytes), bytes as u8, writes);
                }
                match it.opcode {
                    b"ld" | b"ldu" => self.load(it, address),
                    b"st" => self.store(it, address).and(None),
                    _ => None,
                }
            }
            (b"cp", [b"async", b"ca" | b"cg", ..], [_, _]) => {
                let policy = usize::from(it.has(b"cache_hint"));
                let sizes = &it.sources[..it.sources.len().checked_sub(policy)?];
                let &whole @ Operand::Number(bytes @ (4 | 8 | 16)) = sizes.first()? else {
                    return None;
                };
                self.access(it, 0, whole, bytes as u8, true);
                // A second size tells how much is read. As a predicate, it tells the opposite.
                let read = *sizes.last().filter(|&&size| self.width(size) != Some(1))?;
                self.access(it, 1, read, bytes as u8, false);
                None
            }
            _ => None,
        }
    }

    fn access(&mut self, it: &Instruction, index: usize, size: Operand, align: u8, writes: bool) {
        let (Address { base, offset }, space) = (it.addresses[index], it.space(index));
        if !matches!(space, Space::Generic | Space::Global | Space::Shared) {
            return;
        }
        let one = self.number(1);
        let predicate = match it.guard {
            None => one,
            Some((predicate, true)) => 1 + predicate,
            Some((predicate, false)) => self.plain(Op::Xor, unsigned(1), &[1 + predicate, one]),
        };
        let from = [self.operand(base), predicate, self.operand(size)];
        self.plain(Op::Access(self.code.sites.len() as u32), unsigned(64), &from);
        self.code.sites.push(Site { space, offset, align, writes, line: it.line });
    }

    fn load(&mut self, it: &Instruction, address: Address) -> Option<Vec<Register>> {
        let ty = it.modifiers.last().and_then(|it| integer(it))?;
        let lanes = parts(it, address)?.zip(&it.results).map(|((offset, _), &result)| {
            let value = self.loaded(address.base, offset, it.space(0), ty);
            match value.zip(self.width(result)) {
                Some((value, width)) => self.step(Op::Convert, ty, width, &[value]),
                None => UNKNOWN,
            }
        });
        Some(lanes.collect())
    }

    fn loaded(&mut self, base: Operand, offset: i64, space: Space, ty: Type) -> Option<Register> {
        match (base, space) {
            (Operand::Symbol(param), Space::Param) if (param as usize) < self.body.params => {
                let input = self.input(param as usize, offset.try_into().ok()?, ty.bytes())?;
                Some(self.constant(Seed::Input(input)))
            }
            (Operand::Symbol(symbol), Space::Param) => self.cell(symbol, offset),
            (_, Space::Param | Space::Global | Space::Generic) => {
                let from = [self.operand(base), self.number(offset as u64)];
                Some(self.plain(Op::Load, ty, &from))
            }
            _ => None,
        }
    }

    pub fn input(&mut self, param: usize, offset: u16, bytes: u64) -> Option<Input> {
        (u64::from(offset) + bytes <= self.body.symbols[param].size?).then_some(())?;
        let word = self.effects.word(param, offset.into());
        let is_address = bytes == 8 && word.is_address;
        let input = Input { param: param.try_into().ok()?, offset, bytes: bytes as u8, is_address };
        if is_address && !word.access.written {
            self.code.tables.push(input);
        }
        Some(input)
    }

    fn store(&mut self, it: &Instruction, address: Address) -> Option<()> {
        let Operand::Symbol(symbol) = address.base else { return None };
        let is_integer = it.modifiers.last().and_then(|it| integer(it)).is_some();
        for ((offset, bytes), &source) in parts(it, address)?.zip(&it.sources) {
            let value = if is_integer { self.operand(source) } else { UNKNOWN };
            let cell = self.cell(symbol, offset)?;
            self.assign(cell, 8 * bytes as u8, value, it.guard);
        }
        Some(())
    }

    fn cell(&mut self, symbol: u32, offset: i64) -> Option<Register> {
        let is_param = self.body.symbols[symbol as usize].space == Space::Param;
        (is_param && !self.cells.mixed.contains(&symbol)).then_some(())?;
        Some(self.cells.registers.get(&(symbol, offset)).copied().unwrap_or_else(|| {
            let register = self.new_register(Seed::Unknown);
            self.cells.registers.insert((symbol, offset), register);
            register
        }))
    }
}
