//! Derive macros for `kernel-args`.
