//! Turns a body into a *program*: the few integer *steps* that decide which addresses it accesses.
//!
//! `lower` makes steps of all instructions, `control` finds the blocks and where branches join, and
//! `slice` keeps what the addresses depend on. Whatever is not modelled assigns an unknown value.

mod arithmetic;
mod cells;
mod control;
mod known;
mod lower;
mod memory;
mod program;
mod slice;

use control::{Effort, Graph};
pub(crate) use program::Program;
#[cfg(feature = "runtime")]
pub(super) use program::{Input, Op, Relation, STOP, Seed, Site, Step};

use super::body::{Body, Unreadable};
use super::effects::Effects;

impl Program {
    pub(in crate::ptx) fn of(body: &Body, effects: Option<&Effects>) -> Result<Self, Unreadable> {
        let too_tangled = || "its branches and loops are too tangled".to_owned();
        let effects = effects.ok_or_else(too_tangled)?;
        let code = lower::code(body, effects)?;
        let effort = &mut Effort::for_size(code.steps.len() + code.blocks.len());
        let graph = Graph::of(&code.blocks, effort).ok_or_else(too_tangled)?;
        slice::program(code, &graph, effort).ok_or_else(too_tangled)
    }
}
