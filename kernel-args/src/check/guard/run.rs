//! One guarded launch: move the arguments, run, wait, look, and copy the results back.

use std::ops::Range;

use super::groups::{Group, Member, groups};
use super::unwritten::{Unwritten, Verdict};
use super::{coverage, report};
use crate::Result;
use crate::call::args::{Direction, Encoding, Place};
use crate::call::{BARE, Call, Callee, LibraryCall, Pointer, resolve};
use crate::driver::{HostPtr, Mapping, Relaxed, Stream};
use crate::memory::{Comparison, Expected, Fences, Guard, Span, Way, copy_directly};

// Why an argument stays in place: as its warning says it, and as the closing count does.
const ENCODED: (&str, &str) = (
    "its address is inside a value that was encoded before the launch",
    "it takes a texture, a raw tensor map or a list",
);
const POINTED_AT: (&str, &str) = ("a bare address among the parameters points into it", BARE);
const NO_ROOM: (&str, &str) =
    ("the device has no room for a copy of it", "the device has no room for its copies");

const ONE_RUN: &str =
    "only a second run could tell, and it may write memory that the guard cannot restore";

/// A group in its mapping.
struct Moved {
    group: Group,
    mapping: Mapping,
    start: u64,
    poison: u8,
}

impl Moved {
    fn address(&self, member: &Member) -> u64 {
        self.start + (member.range.start - self.group.range.start)
    }

    fn margins(&self) -> [Range<u64>; 2] {
        [self.mapping.start..self.start, self.start + self.group.bytes()..self.mapping.end()]
    }
}

/// As floats of any width these are small and negative, so that adding to one changes it. They
/// differ between groups, so that a copy from one margin to another shows.
fn poison(group: usize) -> u8 {
    0xA1 + (group % 15) as u8
}

/// A host `Out`, which the kernel must write in full.
struct HostOutput {
    index: usize,
    address: u64,
    unwritten: Unwritten,
}

struct Guarded<'a, 'c> {
    call: &'a mut Call<'c>,
    guard: &'a Guard,
    fences: &'a mut Fences,
    on: Stream<'a>,
    relaxed: &'a Relaxed,
    moved: Vec<Moved>,
    /// Whether it may write an argument that was left in place, or memory that is no argument.
    writes_in_place: bool,
    /// The first reason why some memory that it reaches is not guarded.
    gap: Option<&'static str>,
}

/// Runs the call and waits for it. `addresses` are those of its pointers.
///
/// # Safety
///
/// As for [`Call::launch`], and the stream is not capturing.
#[cold]
#[inline(never)]
pub(crate) unsafe fn launch(
    guard: &Guard,
    call: &mut Call<'_>,
    addresses: &[u64],
    on: Stream<'_>,
) -> Result<()> {
    // A fault up to here is another launch's.
    let relaxed = &Relaxed::enter()?;
    on.synchronize(relaxed)?;
    if let Callee::Library(LibraryCall { launcher: None, .. }) = call.callee {
        // The closure may launch kernels of its own, so it cannot hold the fences.
        let callee = call.subject();
        guard.warn(format!("{callee}: the guard waits for it, but does not check its accesses"));
        coverage::count(call, Some("it is a library call"));
        // SAFETY: it needs what this function does.
        let ran = unsafe { call.launch(on) }.and_then(|()| on.synchronize(relaxed));
        return ran.map_err(|error| report::own_fault(call, error));
    }
    let fences = &mut *guard.fences();
    on.current.context().enter()?;

    let members = call.pointers.iter().zip(addresses.iter().copied()).enumerate();
    let members = members.filter(|(_, (_, start))| *start != 0).map(|(index, (pointer, start))| {
        let range = start..start + pointer.source.bytes as u64;
        Member { index, range, writes: pointer.source.direction.writes() }
    });
    let groups = groups(members.collect());
    let gap = coverage::other_memory(call, on.current)?;
    let mut this = Guarded {
        call,
        guard,
        fences,
        on,
        relaxed,
        moved: Vec::new(),
        writes_in_place: gap.is_some(),
        gap,
    };
    let placed = this.place(groups).inspect(|()| coverage::count(this.call, this.gap));
    // SAFETY: the arguments are ready, and the mappings are kept until the stream is idle.
    let ran = placed.and_then(|()| unsafe { this.run() });
    if ran.is_ok() || on.drain() {
        this.fences.put(this.moved.into_iter().map(|moved| moved.mapping));
    } else {
        std::mem::forget(this.moved);
    }
    ran
}

#[cold]
pub(crate) fn warn_of_capture(guard: &Guard, call: &Call<'_>) {
    let callee = call.subject();
    guard.warn(format!("{callee} is not guarded inside a stream capture, nor at the replays"));
    coverage::count(call, Some("it is in a stream capture"));
}

impl Guarded<'_, '_> {
    fn warn(&self, message: String) {
        self.guard.warn(format!("{}: {message}", self.call.subject()));
    }

    /// The words of the parameters that are not ours to fill in. Any of them may be an address.
    fn plain_words(&self) -> Vec<u64> {
        let mut params = self.call.params.to_vec();
        for pointer in self.call.pointers {
            params[pointer.offset..][..pointer.encoding.map_or(8, Encoding::bytes)].fill(0);
        }
        params.as_chunks().0.iter().copied().map(u64::from_ne_bytes).filter(|&it| it != 0).collect()
    }

    /// Gives each group that can move a mapping, and points the parameters there.
    fn place(&mut self, groups: Vec<Group>) -> Result<()> {
        let (words, pointers) = (self.plain_words(), self.call.pointers);
        for group in groups {
            let promised = group.members.iter().map(|it| 1 << pointers[it.index].source.align_log2);
            let alignment = promised.fold(self.guard.alignment, u64::max);
            let can_encode = |member: &Member| {
                matches!(pointers[member.index].encoding, None | Some(Encoding::Tiled { .. }))
            };
            let mapping = if !group.members.iter().all(can_encode) {
                Err(ENCODED)
            } else if words.iter().any(|it| (group.range.start..=group.range.end).contains(it)) {
                Err(POINTED_AT)
            } else {
                let room = group.room(alignment) as usize;
                let mapping = self.fences.take(self.on.current, self.relaxed, room)?;
                mapping.ok_or(NO_ROOM)
            };
            match mapping {
                Ok(mapping) => {
                    let start = group.start_in(&(mapping.start..mapping.end()), alignment);
                    let moved = Moved { group, mapping, start, poison: poison(self.moved.len()) };
                    for member in &moved.group.members {
                        resolve::set_address(
                            self.call,
                            &pointers[member.index],
                            moved.address(member),
                        )?;
                    }
                    self.moved.push(moved);
                }
                Err((reason, gap)) => {
                    self.gap.get_or_insert(gap);
                    self.writes_in_place |= group.is_written();
                    for member in &group.members {
                        let field = self.call.argument(&pointers[member.index]);
                        self.warn(format!("{field} is not guarded: {reason}"));
                    }
                }
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The arguments are ready in the order of the stream. They and the mappings stay allocated
    /// until the stream has run what this queues, which it has if this succeeds.
    unsafe fn run(&mut self) -> Result<()> {
        let mut outputs = self.host_outputs();
        let can_run_again = !outputs.is_empty() && self.can_run_again()?;
        // The only run must start from zeros if the kernel may add to them.
        for output in outputs.extract_if(.., |it| !can_run_again && self.may_read(it.index)) {
            let field = self.call.argument(&self.call.pointers[output.index]);
            self.warn(format!("{field} is not checked for unwritten elements: {ONE_RUN}"));
        }
        loop {
            // SAFETY: all of them need what this function does.
            let (mut findings, verdicts) = unsafe {
                self.fill(&outputs)?;
                let looked = self.call.launch(self.on).and_then(|()| self.stray_writes());
                let findings = looked.map_err(|error| report::own_fault(self.call, error))?;
                (findings, self.observe(&mut outputs)?)
            };
            let mut suspects = Vec::new();
            for (output, verdict) in outputs.iter().zip(verdicts) {
                match verdict {
                    Verdict::AllWritten => {}
                    Verdict::Suspect => suspects.push(output.index),
                    Verdict::Unwritten { first, count } => {
                        findings.push(report::unwritten(self.call, output.index, first, count));
                    }
                }
            }
            if !findings.is_empty() {
                return Err(report::findings(&findings));
            }
            if !outputs.is_empty() && can_run_again {
                // The result that counts starts from zeros, as it does without the guard.
                if suspects.is_empty() {
                    outputs.clear();
                }
                continue;
            }
            for index in suspects {
                let field = self.call.argument(&self.call.pointers[index]);
                self.warn(format!("{field} may have unwritten elements: {ONE_RUN}"));
            }
            // SAFETY: it needs what this function does.
            return unsafe { self.copy_back() };
        }
    }

    fn members(&self) -> impl Iterator<Item = (&Moved, &Member)> {
        self.moved.iter().flat_map(|moved| moved.group.members.iter().map(move |it| (moved, it)))
    }

    fn host_outputs(&self) -> Vec<HostOutput> {
        let output = |(moved, member): (&Moved, &Member)| {
            let source = self.call.pointers[member.index].source;
            (source.is_on_host() && source.direction == Direction::Out).then(|| HostOutput {
                index: member.index,
                address: moved.address(member),
                unwritten: Unwritten::new(source.bytes, source.element_size()),
            })
        };
        self.members().filter_map(output).collect()
    }

    /// Whether it may read through the pointer with this index, for all that its PTX tells.
    fn may_read(&self, index: usize) -> bool {
        let Callee::Kernel(kernel, _) = self.call.callee else { return true };
        kernel.may_read(self.call.pointers[index].offset)
    }

    /// Whether the kernel writes nothing but the copies, as far as can be told.
    fn can_run_again(&self) -> Result<bool> {
        // A launcher may keep anything on the host.
        let Callee::Kernel(kernel, _) = self.call.callee else { return Ok(false) };
        let is_table =
            |it: &Pointer<'_>| it.source.may_hold_addresses && it.source.direction.reads();
        let may_follow = kernel.effects().is_none() && self.call.pointers.iter().any(is_table);
        let mut writes_elsewhere = self.writes_in_place || kernel.may_have_variables || may_follow;
        for word in self.plain_words() {
            writes_elsewhere = writes_elsewhere || self.on.current.is_allocated(word)?;
        }
        Ok(!writes_elsewhere)
    }

    /// Poisons the margins, and copies the arguments in.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run).
    unsafe fn fill(&self, outputs: &[HostOutput]) -> Result<()> {
        for moved in &self.moved {
            // SAFETY: the margins and the group's copy are in the mapping.
            unsafe {
                for Range { start, end } in moved.margins() {
                    self.on.fill(start, moved.poison, (end - start) as usize)?;
                }
                self.copy(moved.start, &moved.group.range)?;
            }
        }
        for output in outputs {
            // SAFETY: the contents are as long as the output.
            unsafe { self.transfer(Way::Up, &mut output.unwritten.contents(), output.address) }?;
        }
        Ok(())
    }

    /// Waits for the kernel.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run).
    unsafe fn stray_writes(&mut self) -> Result<Vec<String>> {
        let (mut comparisons, mut owners) = (Vec::new(), Vec::new());
        for moved in &self.moved {
            let expected = Expected::Poison(moved.poison);
            comparisons.extend(moved.margins().map(|range| Comparison { range, expected }));
            comparisons.extend(moved.group.read_only(moved.start));
            owners.resize(comparisons.len(), moved);
        }
        if comparisons.is_empty() {
            self.on.synchronize(self.relaxed)?;
        }
        // SAFETY: the ranges are in the mappings, and their originals in the arguments.
        let found = unsafe { self.fences.compare(self.on, self.relaxed, &comparisons) }?;
        let describe = |(moved, address): (&Moved, Option<u64>)| {
            let member = moved.group.culprit(address?.wrapping_sub(moved.start).cast_signed());
            let offset = address?.wrapping_sub(moved.address(member)).cast_signed();
            Some(report::stray_write(self.call, member.index, offset))
        };
        Ok(owners.into_iter().zip(found).filter_map(describe).collect())
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run).
    unsafe fn observe(&self, outputs: &mut [HostOutput]) -> Result<Vec<Verdict>> {
        let observe = |output: &mut HostOutput| {
            let mut after = vec![0; self.call.pointers[output.index].source.bytes];
            // SAFETY: the vector is as long as the output.
            unsafe { self.transfer(Way::Down, &mut after, output.address) }?;
            Ok(output.unwritten.observe(&after))
        };
        outputs.iter_mut().map(observe).collect()
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run).
    unsafe fn copy_back(&self) -> Result<()> {
        for (moved, member) in self.members().filter(|(_, member)| member.writes) {
            if !matches!(self.call.pointers[member.index].source.place, Place::Scratch { .. }) {
                let (from, bytes) = (moved.address(member), member.range.end - member.range.start);
                // SAFETY: the call may write the argument, and its copy is in the mapping.
                unsafe { self.copy(member.range.start, &(from..from + bytes)) }?;
            }
        }
        self.on.synchronize(self.relaxed)
    }

    /// # Safety
    ///
    /// Both ranges stay allocated until the copy has run, and do not overlap.
    unsafe fn copy(&self, to: u64, from: &Range<u64>) -> Result<()> {
        if from.is_empty() {
            return Ok(());
        }
        // SAFETY: it needs what this function does.
        unsafe { self.on.copy(to, from.start, (from.end - from.start) as usize) }
    }

    /// # Safety
    ///
    /// As many bytes at `device` as `host` has stay allocated until the copy has run.
    unsafe fn transfer(&self, way: Way, host: &mut [u8], device: u64) -> Result<()> {
        let span = Span { bytes: host.len(), host: HostPtr::new(host.as_mut_ptr()), device };
        // SAFETY: the host range is borrowed, and the copy is done with it on return.
        unsafe { copy_directly(way, self.on, self.relaxed, &[span]) }
    }
}
