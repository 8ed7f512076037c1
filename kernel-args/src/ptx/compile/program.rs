//! A program, as plain data.

use std::ops::Range;

use crate::ptx::body::{Line, Register, Space, Symbol, Type};

/// In place of a block: the thread ends, or nothing more is known of it.
pub(in crate::ptx) const STOP: usize = usize::MAX;

/// A register that is never known.
pub(super) const UNKNOWN: Register = 0;

/// What a register holds when a thread starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::ptx) enum Seed {
    Unknown,
    Number(u64),
    Special(u8),
    Input(Input),
    /// The address of one of [`Program::shared`].
    Shared(u16),
    /// The address of a parameter.
    Param(u16),
}

/// Some bytes of a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Input {
    pub param: u16,
    pub offset: u16,
    /// At most 8.
    pub bytes: u8,
    /// It is a whole word, which the kernel may take for an address.
    pub is_address: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ptx) enum Relation {
    Equal,
    Unequal,
    Less,
    AtMost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ptx) enum Op {
    /// Extends or cuts a value to the width of the result.
    Convert,
    /// Between a generic address and one in shared memory or the parameters.
    Window,
    Add,
    Subtract,
    /// The result may be twice as wide as the operands.
    Multiply,
    MultiplyHigh,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    LeadingZeros,
    CountOnes,
    Compare(Relation),
    /// The first operand if the third holds, or else the second.
    Select,
    /// From a parameter or a host table.
    Load,
    /// One of [`Program::sites`], with its address, its predicate and its size. It has no result.
    Access(u32),
}

#[derive(Clone, Copy, Debug)]
pub(in crate::ptx) struct Step {
    pub op: Op,
    /// Of the operands.
    pub ty: Type,
    /// The bits of the result.
    pub width: u8,
    pub to: Register,
    /// Those that the operation does not take repeat the first.
    pub from: [Register; 3],
}

/// An instruction that accesses memory.
#[derive(Clone, Copy, Debug)]
pub(in crate::ptx) struct Site {
    pub space: Space,
    pub offset: i64,
    pub align: u8,
    pub writes: bool,
    pub line: Option<Line>,
}

#[derive(Clone, Debug)]
pub(in crate::ptx) struct Block {
    pub steps: Range<usize>,
    pub predicate: Register,
    /// Where to go if the predicate is false, and if it is true.
    pub next: [usize; 2],
    /// Where to go if it is unknown, and what may have been assigned on the way.
    pub join: usize,
    pub forgotten: Vec<Register>,
}

#[derive(Default)]
pub(crate) struct Program {
    /// Only the edges that close a loop lead to an earlier block, or to the same.
    pub(in crate::ptx) blocks: Vec<Block>,
    pub(in crate::ptx) start: usize,
    pub(in crate::ptx) steps: Vec<Step>,
    /// One for each register.
    pub(in crate::ptx) seeds: Vec<Seed>,
    pub(in crate::ptx) sites: Vec<Site>,
    pub(in crate::ptx) shared: Vec<Symbol>,
    /// All of the parameters that a footprint can depend on, in order.
    pub inputs: Vec<Input>,
    /// The pointers whose memory it can depend on. The kernel writes through none of them.
    pub tables: Vec<Input>,
    /// Whether it can depend on the low bits of addresses.
    pub tests_alignment: bool,
}
