//! What a call's buffers hold before and after it, and whether it is the first to spoil one.

use std::sync::atomic::Ordering;

use super::describe::Described;
use crate::Result;
use crate::call::args::Place;
use crate::call::{Call, Pointer};
use crate::check::guard;
use crate::driver::UserStream;
use crate::memory::{Flaws, LaunchLog, Numbers, Reducer, Summary};

type Looks = fn(&Summary) -> Flaws;

/// A mask makes infinities on purpose, so the first NaN gets a mark of its own.
const MARKS: [(Looks, &str); 2] = [
    (Summary::flaws, "the first output that is not finite"),
    (|it| Flaws { infinite_ends: 0, ..it.flaws() }, "the first NaN"),
];

/// Logs the summaries from before and after `run`.
///
/// # Safety
///
/// As for [`launch`](super::launch).
pub(super) unsafe fn around(
    (log, reducer): (&LaunchLog, &Reducer),
    call: &mut Call<'_>,
    addresses: &[u64],
    on: UserStream<'_>,
    run: impl FnOnce(&mut Call<'_>) -> Result<()>,
) -> Result<()> {
    let all = call.pointers.iter().zip(addresses);
    let (pointers, ranges): (Vec<_>, Vec<_>) =
        all.filter_map(|(pointer, &start)| Some((pointer, numbers(pointer, start)?))).unzip();
    let pool = &call.memory.pool;
    // SAFETY: the ranges are the call's own.
    let measure = || unsafe { reducer.run(pool, on, &ranges) };
    let before = measure()?;
    // The stream was idle, so a fault is this call's.
    let after = run(call).and_then(|()| measure().map_err(|error| guard::own_fault(call, error)));

    let (described, mut lines) = (Described::new(call), Vec::new());
    for (index, pointer) in pointers.iter().enumerate() {
        let (before, writes) = (&before[index], pointer.source.direction.writes());
        let mut line = format!("\n    {}: {before}", described.path(pointer));
        match after.as_ref().map(|after| &after[index]) {
            Ok(after) if writes || after != before => line += &format!(" -> {after}"),
            Ok(_) => line += ", unchanged",
            Err(_) => {}
        }
        lines.push(line);
    }
    for ((flaw, mark), marked) in MARKS.iter().zip(&log.marked) {
        let has_flaw = |summary| flaw(summary) != Flaws::default();
        let was_given = |(pointer, before)| has_flaw(before) && described.is_read(pointer);
        if marked.load(Ordering::Relaxed) || pointers.iter().copied().zip(&before).any(was_given) {
            continue;
        }
        for ((before, after), line) in before.iter().zip(after.iter().flatten()).zip(&mut lines) {
            if flaw(after).exceed(flaw(before)) && !marked.swap(true, Ordering::Relaxed) {
                *line += &format!("  <- {mark}");
                break;
            } else if has_flaw(after) && flaw(after) != flaw(before) {
                // They are new, or are left from the memory's last use where the call did not write.
                *line += &format!("  <- perhaps {mark}");
            }
        }
    }
    if !lines.is_empty() {
        super::write(&format!("values of {}:{}", call.subject(), lines.concat()));
    }
    after.map(drop)
}

fn numbers(Pointer { source, .. }: &Pointer<'_>, start: u64) -> Option<Numbers> {
    let number = source.number.filter(|_| !matches!(source.place, Place::Scratch { .. }))?;
    let is_usable = start != 0 && source.bytes > 0 && start.is_multiple_of(number.bytes() as u64);
    is_usable.then_some(Numbers { number, start, bytes: source.bytes })
}
