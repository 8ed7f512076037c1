//! A kernel's instructions, as plain data.

/// Why a kernel is not analysed, as a clause for people to read.
pub(crate) type Unreadable = String;

/// An index into [`Body::widths`].
pub(super) type Register = u32;

#[derive(Default)]
pub(super) struct Body<'a> {
    pub instructions: Vec<Instruction<'a>>,
    /// The bits of each register. Zero for a vector.
    pub widths: Vec<u8>,
    /// The kernel's parameters come first, in order.
    pub symbols: Vec<Symbol>,
    pub params: usize,
}

/// A variable that the body names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Symbol {
    pub space: Space,
    /// `None` for an array of no stated length, such as dynamic shared memory.
    pub size: Option<u64>,
    pub align: u64,
    /// It is a parameter with `.ptr`.
    pub is_pointer: bool,
    /// It is a table of CUDA's mathematical functions, which nobody writes.
    pub is_builtin: bool,
    /// As a format of `printf`, it may have a `%s`.
    pub may_print_strings: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Space {
    Generic,
    Global,
    Constant,
    Shared,
    Local,
    Param,
}

impl Space {
    pub fn named(directive: &[u8]) -> Option<Self> {
        Some(match directive {
            b"global" | b"tex" => Self::Global,
            b"const" => Self::Constant,
            b"shared" => Self::Shared,
            b"local" => Self::Local,
            b"param" => Self::Param,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type {
    pub class: Class,
    pub bits: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    /// Also untyped bits, and predicates.
    Unsigned,
    Signed,
    Float,
}

impl Type {
    pub fn named(modifier: &[u8]) -> Option<Self> {
        let (class, bits) = match modifier {
            b"pred" => (Class::Unsigned, &b"1"[..]),
            b"bf16" => (Class::Float, &b"16"[..]),
            b"f16x2" | b"bf16x2" | b"tf32" => (Class::Float, &b"32"[..]),
            [b'b' | b'u', bits @ ..] => (Class::Unsigned, bits),
            [b's', bits @ ..] => (Class::Signed, bits),
            [b'f', bits @ ..] => (Class::Float, bits),
            _ => return None,
        };
        let widths: [(&[u8], u8); 6] =
            [(b"32", 32), (b"64", 64), (b"1", 1), (b"16", 16), (b"8", 8), (b"128", 128)];
        Some(Self { class, bits: widths.iter().find(|(name, _)| *name == bits)?.1 })
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.bits / 8)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    Register(Register),
    /// An integer literal.
    Number(u64),
    /// The address of one of [`Body::symbols`].
    Symbol(u32),
    /// One of [`SPECIAL`].
    Special(u8),
    /// A float, a function, `_`, or anything else that has no value here.
    Unknown,
}

/// The special registers that follow from a launch. The first six tell the thread.
pub(super) const SPECIAL: [(&str, &str); 14] = [
    ("%tid", ".x"),
    ("%tid", ".y"),
    ("%tid", ".z"),
    ("%ctaid", ".x"),
    ("%ctaid", ".y"),
    ("%ctaid", ".z"),
    ("%ntid", ".x"),
    ("%ntid", ".y"),
    ("%ntid", ".z"),
    ("%nctaid", ".x"),
    ("%nctaid", ".y"),
    ("%nctaid", ".z"),
    ("%laneid", ""),
    ("%dynamic_smem_size", ""),
];

/// The number of a source file, and a line of it.
pub(crate) type Line = (u32, u32);

/// `[base + offset]`
#[derive(Clone, Copy, Debug)]
pub(super) struct Address {
    pub base: Operand,
    pub offset: i64,
}

/// The predicate of `@p` or `@!p`, and the value at which the instruction runs.
pub(super) type Guard = (Register, bool);

#[derive(Clone, Default)]
pub(super) struct Instruction<'a> {
    /// For a call that is not inlined, `call` with the callee as its only modifier.
    pub opcode: &'a [u8],
    /// Without their dots. `.shared::cta` is two.
    pub modifiers: Vec<&'a [u8]>,
    pub guard: Option<Guard>,
    /// The lanes of a vector follow one another, here and in `sources`.
    pub results: Vec<Operand>,
    pub sources: Vec<Operand>,
    pub addresses: Vec<Address>,
    /// An operand is more than it shows: a part of a register, a negation or an expression.
    pub is_inexact: bool,
    /// The index of the instruction that a `bra` goes to.
    pub target: usize,
    pub line: Option<Line>,
}

impl Instruction<'_> {
    pub fn has(&self, modifier: &[u8]) -> bool {
        self.modifiers.contains(&modifier)
    }

    /// The last type, which for a conversion is that of the source.
    pub fn ty(&self) -> Option<Type> {
        self.modifiers.iter().rev().find_map(|modifier| Type::named(modifier))
    }

    /// The space of one of the `addresses`. A copy names the destination's and then the source's.
    pub fn space(&self, address: usize) -> Space {
        let mut spaces = self.modifiers.iter().filter_map(|modifier| Space::named(modifier));
        match (self.opcode, address) {
            (b"cp", 0 | 1) => spaces.nth(address),
            // A barrier, which is where the destination is.
            (b"cp" | b"st" | b"red", _) | (_, 0) => spaces.next(),
            _ => None,
        }
        .unwrap_or(Space::Generic)
    }
}

impl Operand {
    pub fn register(&self) -> Option<Register> {
        if let Self::Register(register) = *self { Some(register) } else { None }
    }
}
