//! Turns steps into graphs, and keeps those up to date.
//!
//! A part's *shape* is all that a graph cannot change once it is built: the kinds of its nodes,
//! their kernels and attributes, and their edges. A part whose shape is cached only updates the
//! nodes that differ, from the host or in *pieces* from the device. In a *chain* each step follows
//! the one before. A parallel run has an *order* instead, whose edges come from the memory that the
//! steps touch.

mod built;
mod cache;
mod device_updates;
mod edges;
mod order;
mod steps;
mod trial;

pub(super) use built::Built;
pub(super) use cache::{Build, GraphCache, RUNS_KEPT};
pub(super) use edges::Touch;
pub(super) use order::Order;
pub(super) use steps::Plan;
pub(super) use trial::Trial;
