//! Keeps the accesses whose addresses can be known, and what decides those and whether they happen.

use super::control::{Effort, Graph, in_order};
use super::known::{self, Known};
use super::program::{Block, Op, Program, STOP, Seed, Step, UNKNOWN};
use crate::ptx::body::Register;

pub(super) fn program(mut code: Program, graph: &Graph, effort: &mut Effort) -> Option<Program> {
    if code.blocks.is_empty() || graph.joins[0] == STOP {
        return Some(Program::default());
    }
    code.tables.sort_unstable();
    code.tables.dedup();
    let known = known::registers(&code, effort)?;
    // A run never goes between a branch that cannot be known and its join.
    let edges = code.blocks.iter().enumerate().map(|(index, block)| match graph.joins[index] {
        STOP => Vec::new(),
        _ if known[block.predicate as usize].is_some() => graph.successors[index].clone(),
        join => vec![join],
    });
    let order = in_order(0, &edges.chain([Vec::new()]).collect::<Vec<_>>());
    let mut slice = Slice {
        is_run: vec![false; code.blocks.len() + 1],
        matters: vec![false; code.blocks.len() + 1],
        branches: vec![false; code.blocks.len() + 1],
        names: vec![UNKNOWN; code.seeds.len()],
        needed: vec![UNKNOWN],
        code: &code,
        graph,
        known,
    };
    order.iter().for_each(|&block| slice.is_run[block] = true);
    slice.mark();
    let program = slice.assemble(&order, effort)?;
    Some(Program { sites: code.sites, shared: code.shared, ..program })
}

struct Slice<'a> {
    code: &'a Program,
    graph: &'a Graph,
    known: Vec<Known>,
    /// By block: a run can come to it; it has something of the slice; its branch is kept.
    is_run: Vec<bool>,
    matters: Vec<bool>,
    branches: Vec<bool>,
    /// The registers of the slice, and the place of each among them.
    needed: Vec<Register>,
    names: Vec<Register>,
}

impl<'a> Slice<'a> {
    fn steps(&self, block: usize) -> &'a [Step] {
        &self.code.steps[self.code.blocks[block].steps.clone()]
    }

    fn can_know(&self, step: &Step) -> bool {
        known::result(step, &self.known).is_some()
    }

    fn is_access(&self, step: &Step) -> bool {
        matches!(step.op, Op::Access(_)) && self.can_know(step)
    }

    fn need(&mut self, registers: &[Register]) {
        for &register in registers {
            if self.known[register as usize].is_some() && self.names[register as usize] == UNKNOWN {
                self.names[register as usize] = self.needed.len() as Register;
                self.needed.push(register);
            }
        }
    }

    fn keep_branch(&mut self, block: usize) {
        self.branches[block] = true;
        if self.is_run[block] {
            self.need(&[self.code.blocks[block].predicate]);
        }
    }

    /// Keeps the branches that decide whether a block runs, and those that decide that, and so on.
    fn keep(&mut self, block: usize) {
        let mut blocks = vec![block];
        while let Some(block) = blocks.pop() {
            if !std::mem::replace(&mut self.matters[block], true) {
                self.graph.deciders[block].iter().for_each(|&branch| self.keep_branch(branch));
                blocks.extend(&self.graph.deciders[block]);
            }
        }
    }

    fn mark(&mut self) {
        let mut assignments = Vec::new();
        for &block in &self.graph.from_end[1..] {
            for step in self.steps(block) {
                if self.is_run[block] && self.is_access(step) {
                    self.need(&step.from);
                    self.keep(block);
                } else if self.known[step.to as usize].is_some() {
                    assignments.push((step, block));
                }
            }
            // A thread that is known to fail an assertion makes none of the later accesses.
            let Block { next, predicate, .. } = self.code.blocks[block];
            let may_fail = next[0] != next[1] && self.graph.successors[block].len() == 1;
            if may_fail && self.is_run[block] && self.known[predicate as usize].is_some() {
                self.keep_branch(block);
                self.keep(block);
            }
        }
        assignments.sort_unstable_by_key(|(step, _)| step.to);
        let mut done = 1;
        while let Some(&register) = self.needed.get(done) {
            done += 1;
            let first = assignments.partition_point(|(step, _)| step.to < register);
            for &(step, block) in assignments[first..].iter().take_while(|it| it.0.to == register) {
                self.keep(block);
                if self.is_run[block] && self.can_know(step) {
                    self.need(&step.from);
                }
            }
        }
    }

    fn assemble(&self, order: &[usize], effort: &mut Effort) -> Option<Program> {
        let kept: Vec<_> = order.iter().copied().filter(|&block| self.matters[block]).collect();
        // For each block, the first kept one that it must come to.
        let mut places = vec![STOP; self.matters.len()];
        kept.iter().enumerate().for_each(|(place, &block)| places[block] = place);
        for &block in &self.graph.from_end[1..] {
            if !self.matters[block] {
                places[block] = places[self.graph.joins[block]];
            }
        }
        let place = |block: usize| places.get(block).copied().unwrap_or(STOP);
        let name = |register: Register| self.names[register as usize];

        let mut program = Program { start: place(0), ..Program::default() };
        let (mut tables, mut visits) = (0, vec![STOP; self.matters.len()]);
        for &block in &kept {
            let start = program.steps.len();
            for step in self.steps(block) {
                let (to, from) = (name(step.to), step.from.map(name));
                if self.is_access(step) || to != UNKNOWN && self.can_know(step) {
                    program.steps.push(Step { to, from, ..*step });
                    let [a, b, _] = step.from.map(|it| self.known[it as usize].unwrap_or(0));
                    match step.op {
                        Op::Load => tables |= a,
                        Op::And | Op::Remainder => {
                            program.tests_alignment |= (a | b) & known::ADDRESS != 0
                        }
                        _ => {}
                    }
                } else if to != UNKNOWN {
                    program.steps.push(Step { op: Op::Convert, to, from: [UNKNOWN; 3], ..*step });
                }
            }
            let (old, join) = (&self.code.blocks[block], place(self.graph.joins[block]));
            let is_kept = self.branches[block];
            program.blocks.push(Block {
                steps: start..program.steps.len(),
                predicate: if is_kept { name(old.predicate) } else { UNKNOWN },
                next: old.next.map(place),
                join,
                forgotten: match is_kept && join != STOP {
                    true => self.assigned_before_join(block, &mut visits, effort)?,
                    false => Vec::new(),
                },
            });
        }
        program.seeds = self.needed.iter().map(|&it| self.code.seeds[it as usize]).collect();
        let is_read = |&(index, _): &(usize, _)| tables & known::table(index) != 0;
        program.tables =
            self.code.tables.iter().enumerate().filter(is_read).map(|it| *it.1).collect();
        for seed in &program.seeds {
            match *seed {
                Seed::Input(input) => program.inputs.push(input),
                Seed::Param(param) => {
                    let all = &self.code.inputs;
                    let words = &all[all.partition_point(|it| it.param < param)..];
                    program.inputs.extend(words.iter().take_while(|it| it.param == param));
                }
                _ => {}
            }
        }
        program.inputs.sort_unstable();
        program.inputs.dedup();
        Some(program)
    }

    /// `visits` holds the last branch from which each block was found.
    fn assigned_before_join(
        &self,
        branch: usize,
        visits: &mut [usize],
        effort: &mut Effort,
    ) -> Option<Vec<Register>> {
        let (mut assigned, mut blocks) = (Vec::new(), self.graph.successors[branch].clone());
        visits[self.graph.joins[branch]] = branch;
        while let Some(block) = blocks.pop() {
            if std::mem::replace(&mut visits[block], branch) != branch {
                effort.spend(1 + self.steps(block).len())?;
                let names = self.steps(block).iter().map(|step| self.names[step.to as usize]);
                assigned.extend(names.filter(|&name| name != UNKNOWN));
                blocks.extend(&self.graph.successors[block]);
            }
        }
        assigned.sort_unstable();
        assigned.dedup();
        Some(assigned)
    }
}
