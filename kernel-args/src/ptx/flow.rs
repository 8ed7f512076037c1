//! Follows every value through a body, in no order, and notes which reach memory.

use super::access::Access;
use super::body::{Address, Body, Class, Instruction, Operand, Space, Symbol};
use super::origins::{Bases, Frames, Origins, Place, Words};

/// Real kernels settle in a few passes.
const MOST_PASSES: usize = 100;
/// No allocation lies below this address.
const SMALL: u64 = 1 << 20;

pub(super) fn bit(word: usize) -> Words {
    1 << (word % Words::BITS as usize)
}

/// The addresses of the reads, or of the writes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reach {
    pub traces: Words,
    pub bases: Bases,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reached {
    pub read: Reach,
    pub written: Reach,
    /// The words that are stored to memory.
    pub escaped: Words,
}

impl Reached {
    pub fn by(body: &Body, first_words: &[usize]) -> Option<Self> {
        let mut flow = Flow {
            body,
            registers: vec![Origins::default(); body.widths.len()],
            frames: Frames::default(),
            reached: Self::default(),
            prints_strings: body.symbols.iter().any(|symbol| symbol.may_print_strings),
            grew: false,
        };
        for (param, words) in first_words.windows(2).enumerate() {
            for (index, word) in (words[0]..words[1]).enumerate() {
                let value = Origins::loose(Bases { words: bit(word), ..Bases::default() });
                let value = if body.symbols[param].is_pointer { value.firmed() } else { value };
                flow.frames.store(Place::At(param as u32, 8 * index as i64), 8, value);
            }
        }
        (0..MOST_PASSES).find_map(|_| {
            body.instructions.iter().for_each(|instruction| flow.step(instruction));
            (!std::mem::take(&mut flow.grew)).then_some(flow.reached)
        })
    }
}

struct Flow<'a> {
    body: &'a Body<'a>,
    registers: Vec<Origins>,
    frames: Frames,
    reached: Reached,
    prints_strings: bool,
    grew: bool,
}

impl Flow<'_> {
    fn value(&self, operand: Operand) -> Origins {
        match operand {
            Operand::Register(register) => self.registers[register as usize],
            Operand::Number(number) if (number as i64).unsigned_abs() < SMALL => Origins::small(),
            Operand::Number(_) | Operand::Special(_) | Operand::Unknown => Origins::computed(0),
            Operand::Symbol(index) => match self.body.symbols[index as usize] {
                Symbol { space: Space::Param | Space::Local, .. } => {
                    Origins { place: Place::At(index, 0), ..Origins::default() }
                }
                Symbol { space: Space::Shared, .. } | Symbol { is_builtin: true, .. } => {
                    Origins::harmless()
                }
                _ => Origins::variable(),
            },
        }
    }

    fn any_of(&self, operands: &[Operand]) -> Origins {
        operands.iter().fold(Origins::default(), |all, operand| all.or(self.value(*operand)))
    }

    fn assign(&mut self, results: &[Operand], value: Origins) {
        for register in results.iter().filter_map(Operand::register) {
            // A predicate only chooses between values.
            if self.body.widths[register as usize] != 1 {
                self.grew |= self.registers[register as usize].grow(value);
            }
        }
    }

    fn step(&mut self, it: &Instruction) {
        match (it.opcode, &it.addresses[..]) {
            (b"call", _) => self.call(it),
            (_, []) if it.results.is_empty() => {}
            (_, []) => self.assign(&it.results, self.compute(it)),
            (b"ld" | b"ldu", &[address]) => self.load(it, address),
            (b"st", &[address]) => self.store(it, address),
            _ => self.other_access(it),
        }
    }

    fn compute(&self, it: &Instruction) -> Origins {
        use Operand::Number;
        let value = |operand: &Operand| self.value(*operand);
        let any = self.any_of(&it.sources);
        let is_wide = it.has(b"wide") || it.ty().is_some_and(|ty| ty.bits >= 64);
        let result = match (it.opcode, &it.sources[..]) {
            (b"mov" | b"selp" | b"slct", _) if !is_wide => any.scrambled(),
            _ if it.is_inexact => any.or(Origins::foreign()),
            (b"mov", [_]) | (b"min" | b"max", _) => any,
            (b"mapa", [a, _]) => value(a),
            (b"selp" | b"slct", [a, b, _]) => value(a).or(value(b)),
            _ if it.opcode != b"mov" && it.ty().is_some_and(|ty| ty.class == Class::Float) => {
                return Origins::computed(0);
            }
            (b"cvta", _) if it.has(b"shared") => Origins::harmless(),
            (b"cvta", _) => return any.firmed(),
            // The low bits of an address tell its alignment, and lead nowhere.
            (b"and" | b"rem", [_, Number(..=128)]) => return Origins::computed(0),
            _ if !is_wide => any.scrambled(),
            (b"add", [a, Number(bytes)]) => {
                let place = value(a).place.plus(*bytes as i64);
                return Origins { place, ..value(a).plus(value(&Number(*bytes))) };
            }
            // The distance between two pointers leads from either to the other.
            (b"sub", [_, b]) if value(b).firm != Bases::default() => {
                any.firmed().or(Origins::small())
            }
            (b"add" | b"sub" | b"or" | b"and" | b"xor", [a, b]) => value(a).plus(value(b)),
            (b"mad", [a, b, c]) => value(a).or(value(b)).scrambled().plus(value(c)),
            // Halves are put together.
            (b"mov" | b"bfi", _) | (b"shl", [_, Number(32..)]) => {
                any.scrambled().or(Origins::foreign())
            }
            _ => any.scrambled(),
        };
        // However an address in the frames is changed, it may come back.
        let is_copy = matches!(it.opcode, b"mov" | b"selp") && !it.is_inexact;
        Origins { place: if is_copy { any.place } else { any.place.blurred() }, ..result }
    }

    /// Notes an access, and returns its address.
    fn touch(&mut self, address: Origins, space: Space, access: Access) -> Origins {
        let address = match space {
            Space::Shared => Origins::harmless(),
            Space::Local | Space::Param => {
                let is_lost = address.bases() != Bases::default();
                let place = if is_lost { Place::Anywhere } else { address.place };
                Origins { place, ..Origins::default() }
            }
            Space::Constant => Origins::variable(),
            _ => address,
        };
        let Reached { read, written, .. } = &mut self.reached;
        // An offset into a frame leads to no other memory.
        let traces = if address.bases() == Bases::default() { 0 } else { address.traces };
        for (reach, _) in
            [(read, access.read), (written, access.written)].into_iter().filter(|it| it.1)
        {
            *reach =
                Reach { traces: reach.traces | traces, bases: reach.bases.or(address.bases()) };
        }
        address
    }

    fn load(&mut self, it: &Instruction, Address { base, offset }: Address) {
        let address = self.touch(self.value(base), it.space(0), Access::READ);
        let (bytes, from) = (it.ty().map_or(16, |ty| ty.bytes()), address.bases());
        let mut outside = Origins::default();
        if from != Bases::default() {
            let foreign = Bases { words: 0, ..from } != Bases::default();
            outside = Origins::loose(Bases { lists: from.words, foreign, ..Bases::default() });
        }
        for (lane, result) in it.results.iter().enumerate() {
            let place = address.place.plus(offset).plus(lane as i64 * bytes as i64);
            let value = self.frames.load(self.spread(place, *result), bytes).or(outside);
            self.assign(&[*result], if bytes < 8 { value.scrambled() } else { value });
        }
    }

    fn store(&mut self, it: &Instruction, Address { base, offset }: Address) {
        let address = self.touch(self.value(base), it.space(0), Access::WRITTEN);
        let bytes = it.ty().map_or(16, |ty| ty.bytes());
        for (lane, source) in it.sources.iter().enumerate() {
            let value = self.value(*source);
            if address.bases() != Bases::default() {
                self.escape(value);
            }
            let place = address.place.plus(offset).plus(lane as i64 * bytes as i64);
            let value = match it.ty() {
                // Or else an array of floats would spoil the pointers in its frame.
                Some(ty) if ty.class == Class::Float && value.traces == 0 => continue,
                _ if bytes < 8 => Origins { place: value.place, ..value.scrambled() },
                _ => value,
            };
            self.grew |= self.frames.store(self.spread(place, *source), bytes, value);
        }
    }

    /// A vector register covers more of a frame than its type tells.
    fn spread(&self, place: Place, operand: Operand) -> Place {
        let is_vector = operand.register().is_some_and(|it| self.body.widths[it as usize] == 0);
        if is_vector { place.blurred() } else { place }
    }

    /// The value goes where it cannot be followed.
    fn escape(&mut self, mut value: Origins) {
        if value.place != Place::Nowhere {
            let place = value.place.blurred();
            let inside = self.frames.load(place, 8);
            let place = if inside.place == Place::Nowhere { place } else { Place::Anywhere };
            self.grew |= self.frames.store(place, 8, Origins::foreign());
            value = value.or(self.frames.load(place, 8));
        }
        let bases = value.firm.or(value.loose);
        self.reached.escaped |= bases.words;
        for reach in [&mut self.reached.read, &mut self.reached.written] {
            reach.traces |= value.traces;
            reach.bases.variable |= bases.variable;
        }
    }

    fn other_access(&mut self, it: &Instruction) {
        for (index, address) in it.addresses.iter().enumerate() {
            let access = match it.opcode {
                // Their addresses are in tensor memory, or are only hints.
                b"tcgen05" | b"prefetch" | b"prefetchu" | b"createpolicy" | b"fence" => continue,
                b"tex" | b"tld4" | b"txq" | b"suld" | b"suq" | b"ldmatrix" => Access::READ,
                b"wmma" if it.has(b"load") => Access::READ,
                b"cp" if index == 1 || it.has(b"prefetch") => Access::READ,
                b"cp" if it.has(b"reduce") => Access::BOTH,
                b"cp" | b"wmma" | b"sust" | b"stmatrix" => Access::WRITTEN,
                _ => Access::BOTH,
            };
            let (mut value, space) = (self.value(address.base), it.space(index));
            if it.has(b"tensor") && space != Space::Shared {
                // The operand is a tensor map, which holds the address.
                let map = self.touch(value, Space::Generic, Access::READ);
                value = self.frames.load(map.place.plus(address.offset), 8);
                if map.bases() != Bases::default() {
                    value = value.or(Origins::foreign());
                }
            }
            let place = self.touch(value, space, access).place;
            self.escape(Origins { place, ..Origins::default() });
        }
        if it.opcode != b"cp" {
            self.escape(self.any_of(&it.sources));
        }
        let is_wide = it.ty().is_none_or(|ty| ty.bits >= 64);
        self.assign(&it.results, if is_wide { Origins::foreign() } else { Origins::computed(0) });
    }

    fn call(&mut self, it: &Instruction) {
        let held = |flow: &Self, at: Origins| flow.frames.load(at.place.blurred(), 8);
        match (&it.modifiers[..], &it.sources[..]) {
            ([b"__assertfail"], _) => {}
            ([b"vprintf"], &[format, values]) => {
                let format = held(self, self.value(format));
                let other = Origins { firm: Bases { variable: false, ..format.firm }, ..format };
                self.touch(other, Space::Generic, Access::READ);
                if self.prints_strings || other.bases() != Bases::default() {
                    let values = held(self, held(self, self.value(values)));
                    let strings = Origins { may_be_computed: false, ..values };
                    self.touch(strings, Space::Generic, Access::READ);
                }
            }
            _ => {
                self.escape(self.any_of(&it.sources).or(self.any_of(&it.results)));
                self.assign(&it.results, Origins::foreign());
                self.touch(Origins::foreign(), Space::Generic, Access::BOTH);
            }
        }
    }
}
