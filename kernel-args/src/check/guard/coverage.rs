//! Counts the launches that the guard could not cover, and tells of them as the process exits. A
//! runtime is often in a static, and never dropped.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::{self, Write};
use std::sync::{Mutex, Once};

use crate::Result;
use crate::call::{BARE, Call, Callee};
use crate::driver::{Current, at_exit, lock};
use crate::ptx::Follows;

const MOST_NAMES: usize = 4;

static COVERAGE: Mutex<Coverage> = Mutex::new(Coverage { launches: 0, gaps: BTreeMap::new() });

struct Coverage {
    launches: u64,
    /// For each reason, how many launches it held for, and their names.
    gaps: BTreeMap<&'static str, (u64, BTreeSet<String>)>,
}

/// Counts a launch, with the first reason why some of its memory is not guarded.
pub(super) fn count(call: &Call<'_>, gap: Option<&'static str>) {
    // A logger may be gone by then.
    extern "C" fn tell() {
        _ = writeln!(io::stderr(), "kernel-args: {}", lock(&COVERAGE));
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| at_exit(tell));
    let mut coverage = lock(&COVERAGE);
    coverage.launches += 1;
    if let Some(reason) = gap {
        let (count, names) = coverage.gaps.entry(reason).or_default();
        *count += 1;
        names.insert(call.name().into());
    }
}

/// How the call may reach memory that is none of its pointer arguments.
pub(super) fn other_memory(call: &Call<'_>, current: Current<'_>) -> Result<Option<&'static str>> {
    if call.has_bare_address(current)? {
        return Ok(Some(BARE));
    }
    let Callee::Kernel(kernel, _) = call.callee else { return Ok(None) };
    let follows = kernel.effects().is_some_and(|it| it.follows != Follows::Nothing);
    Ok(follows.then_some("it follows addresses that it loads"))
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (all, missed) = (self.launches, self.gaps.values().map(|it| it.0).sum::<u64>());
        let launches = if all == 1 { "launch" } else { "launches" };
        if missed == 0 {
            return write!(f, "the guard covered {all} of {all} {launches}");
        }
        write!(f, "the guard could not fully cover {missed} of {all} {launches}")?;
        for (reason, (count, names)) in &self.gaps {
            let shown = Vec::from_iter(names.iter().take(MOST_NAMES).map(|it| format!("`{it}`")));
            write!(f, "\n  {count} of {}", shown.join(", "))?;
            if names.len() > MOST_NAMES {
                write!(f, " and {} more", names.len() - MOST_NAMES)?;
            }
            write!(f, ": {reason}")?;
        }
        Ok(())
    }
}
