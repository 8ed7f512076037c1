//! Turns steps into graphs, and keeps those up to date.

pub(super) mod cache;
pub(super) mod edges;
pub(super) mod order;
pub(super) mod steps;
