//! Turns calls into steps, and keeps their memory until they are queued.
//!
//! Any thread may flush a scope, so its [`State`](state::State) is behind a lock. Waiting for a
//! buffer can flush another scope, so that is done before the lock is taken. Graphs are launched on
//! a *private stream* that follows the user's, and that the user's then waits for. So a flush works
//! while a library call is being captured, and no wait on the user's stream can be lost beside a
//! graph launch, as it can with driver 580.

mod calls;
mod cutting;
mod drawing;
mod library;
mod part;
mod pause;
mod recorder;
mod state;
mod unseen;

pub(super) use drawing::Drawing;
pub(super) use recorder::Recorder;
