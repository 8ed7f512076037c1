//! Which public types can cross threads, and which can be cloned. The build checks all of this.

use std::fmt::Debug;

use kernel_args::tiled::Tiled;
use kernel_args::*;
use static_assertions::{assert_impl_all, assert_not_impl_any};
use support::kernels::Mix;

macro_rules! all_implement {
    ($traits:tt: $($ty:ty),* $(,)?) => { $(all_implement!(@ $ty, $traits);)* };
    (@ $ty:ty, [$($trait:path),*]) => { assert_impl_all!($ty: $($trait),*); };
}

all_implement!([Send, Sync, Unpin, Debug, Clone]:
    Runtime, RuntimeBuilder, Module, Kernel<Mix<'static>>, HostAllocator, HostAllocatorBuilder,
    Fallback, Error, Function, SafeKernel<Mix<'static>>, In<'static, u32>, Scratch<u32>,
);
all_implement!([Send, Sync, Unpin, Debug, Copy]:
    Launch, Tiled, AllocationMode, MemoryStats, SequenceStats, ErrorKind, DeviceView<'static, u32>,
);
all_implement!([Send, Sync, Unpin, Debug]:
    DeviceBuffer<u32>, DeviceViewMut<'static, u32>, PinnedBuffer<u32>, Out<'static, u32>,
    InOut<'static, u32>, TensorMap<'static>, Pending<'static>, Sequence,
);

// A handle holds no arguments, so it crosses threads whatever they are.
assert_impl_all!(Kernel<*const ()>: Send, Sync);
assert_impl_all!(Error: std::error::Error);

// A clone of one of these would be a second exclusive borrow.
assert_not_impl_any!(Out<'static, u32>: Clone);
assert_not_impl_any!(InOut<'static, u32>: Clone);
assert_not_impl_any!(DeviceViewMut<'static, u32>: Clone);
assert_not_impl_any!(TensorMap<'static>: Clone);
assert_not_impl_any!(Pending<'static>: Clone);
assert_not_impl_any!(Run<'static, 'static>: Sync, Clone);
