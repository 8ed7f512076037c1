//! A hint for the layout of the launch path.

/// Moves the branch that calls this out of the way. Each launch finds that the driver has pushed our
/// jumps out of the processor's predictor, so the common case should run straight through.
#[cold]
#[inline]
pub(crate) fn seldom() {}
