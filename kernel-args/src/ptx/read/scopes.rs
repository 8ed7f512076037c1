//! What names mean, in the nested blocks of one function.

use std::collections::HashMap;

use super::lexer::integer;
use crate::ptx::body::{Body, Operand};

#[derive(Default)]
pub(super) struct Scope<'a> {
    pub names: HashMap<&'a [u8], Operand>,
    /// `%r<8>` by its prefix: the count, and the width. Each gets a register when it is first used.
    pub families: HashMap<&'a [u8], (u64, u8)>,
    /// The index of the instruction after each.
    pub labels: HashMap<&'a [u8], usize>,
    /// The branches whose labels have not been found yet.
    pub branches: Vec<(&'a [u8], usize)>,
}

impl Body<'_> {
    pub(super) fn new_register(&mut self, width: u8) -> Operand {
        self.widths.push(width);
        Operand::Register(self.widths.len() as u32 - 1)
    }
}

impl<'a> Scope<'a> {
    pub fn find(&mut self, name: &'a [u8], body: &mut Body) -> Option<Operand> {
        if let Some(&operand) = self.names.get(name) {
            return Some(operand);
        }
        let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let (prefix, number) = name.split_at(name.len() - digits);
        let &(count, width) = self.families.get(prefix)?;
        // With a leading zero, it would be a second name for a register.
        if integer(number)? >= count || matches!(number, [b'0', _, ..]) {
            return None;
        }
        Some(*self.names.entry(name).or_insert(body.new_register(width)))
    }

    /// Points the branches at this scope's labels, and returns those that go further out.
    pub fn close(mut self, body: &mut Body) -> Vec<(&'a [u8], usize)> {
        self.branches.retain(|&(label, branch)| {
            self.labels.get(label).map(|&to| body.instructions[branch].target = to).is_none()
        });
        self.branches
    }
}
