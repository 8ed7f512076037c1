//! The only place that calls libcuda.
//!
//! What a call needs is a value that it takes: a [`Current`] shows that the context is current on
//! this thread, and a [`Relaxed`] that the call can spoil nobody's stream capture.
//!
//! No owner of a handle calls the driver as it drops: that may be inside a host callback, during a
//! capture or at exit. Each hands its handle to a [`deferred`] queue instead.

mod api;
mod capture;
mod captured;
mod captured_kernel;
mod context;
mod copy_kernel;
pub(crate) mod deferred;
mod deferred_value;
mod event;
mod function;
mod graph;
mod last_drop;
mod launch;
mod limits;
mod lock;
mod memory;
mod module;
mod process_exit;
mod read_back;
mod relaxed;
mod release;
mod seldom;
mod shared_event;
mod status;
mod stream;
mod sys;
mod tensor_map;
mod texture;
mod thread_exit;
mod update_kernel;
mod virtual_memory;

pub(crate) use api::ContextId;
pub(crate) use capture::Capture;
pub(crate) use captured::{Captured, CapturedNode};
pub(crate) use captured_kernel::CapturedKernel;
pub(crate) use context::{Context, Current, make_current};
pub(crate) use copy_kernel::CopyKernel;
pub(crate) use deferred_value::Deferred;
pub(crate) use event::{Event, RawEvent, Timestamp};
pub use function::KernelAttributes;
pub(crate) use function::{Function, FunctionLimits};
pub(crate) use graph::{DeviceNode, Executable, Graph, Node, Work};
pub(crate) use last_drop::LastDrop;
pub(crate) use launch::{Attributes, Config};
pub(crate) use limits::Limits;
pub(crate) use lock::lock;
pub(crate) use memory::{HostPtr, MemoryPool, PinnedMemory, Registration};
pub(crate) use module::LoadedModule;
pub(crate) use process_exit::at_exit;
pub(crate) use read_back::Layouts;
pub(crate) use relaxed::Relaxed;
pub(crate) use seldom::seldom;
pub(crate) use shared_event::SharedEvent;
pub(crate) use status::{NOT_FOUND, is_fault};
pub(crate) use stream::{OwnedStream, Stream, StreamKey, UserStream};
pub(crate) use sys::Geometry;
pub(crate) use tensor_map::TiledDescriptor;
pub(crate) use texture::{DriverTexture, TextureDescriptor};
pub(crate) use update_kernel::{Batch, Piece, UpdateKernel};
pub(crate) use virtual_memory::Mapping;
