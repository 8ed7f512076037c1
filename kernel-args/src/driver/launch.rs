//! The launch calls.

use std::ffi::{c_int, c_void};
use std::ptr::{null, without_provenance};

use smallvec::SmallVec;

use super::api::call;
use super::function::Function;
use super::stream::Stream;
use super::sys::{Attribute, Geometry, LaunchConfig, Pointers};
use crate::Result;

// From `CUlaunchAttributeID`.
pub(super) const COOPERATIVE: c_int = 2;
const CLUSTER_DIMENSION: c_int = 4;
const PROGRAMMATIC_STREAM_SERIALIZATION: c_int = 6;
const PRIORITY: c_int = 8;
pub(super) const DEVICE_UPDATABLE: c_int = 13;

// The keys of an `extra` list.
const BUFFER_POINTER: *const c_void = without_provenance(1);
const BUFFER_SIZE: *const c_void = without_provenance(2);

/// A `Launch` in the driver's terms, which is within every limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Config {
    pub geometry: Geometry,
    pub attributes: Attributes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Attributes {
    pub cluster: Option<[u32; 3]>,
    pub priority: Option<i32>,
    pub cooperative: bool,
    pub programmatic: bool,
}

impl Attribute {
    /// The most words that a value has: those of an access policy window.
    pub const LONGEST: usize = 8;

    fn new(id: c_int, words: &[u32]) -> Self {
        let mut value = [0; 16];
        value[..words.len()].copy_from_slice(words);
        Self { id, padding: 0, value }
    }

    pub fn cluster(sides: [u32; 3]) -> Self {
        Self::new(CLUSTER_DIMENSION, &sides)
    }
}

impl Attributes {
    #[inline]
    fn any(&self) -> bool {
        self.cluster.is_some() | self.priority.is_some() | self.cooperative | self.programmatic
    }

    fn list(&self) -> SmallVec<[Attribute; 4]> {
        let all = [
            self.cooperative.then(|| Attribute::new(COOPERATIVE, &[1])),
            self.cluster.map(Attribute::cluster),
            self.programmatic.then(|| Attribute::new(PROGRAMMATIC_STREAM_SERIALIZATION, &[1])),
            self.priority.map(|priority| Attribute::new(PRIORITY, &[priority.cast_unsigned()])),
        ];
        all.into_iter().flatten().collect()
    }
}

/// Calls `launch` with the `extra` list that hands `params` to the driver.
#[inline]
pub(super) fn with_extra<R>(params: &[u8], launch: impl FnOnce(Pointers) -> R) -> R {
    let (start, size) = (params.as_ptr().cast(), params.len());
    let extra = [BUFFER_POINTER, start, BUFFER_SIZE, (&raw const size).cast(), null()];
    launch(if params.is_empty() { null() } else { extra.as_ptr() })
}

/// The parameters in an `extra` list.
///
/// # Safety
///
/// The list is null, or it and its buffer are valid for `'a`.
pub(super) unsafe fn bytes_in_extra<'a>(mut extra: Pointers) -> &'a [u8] {
    let (mut start, mut size) = (null(), 0);
    // SAFETY: each key but the last, which is null, has a value behind it.
    unsafe {
        while !extra.is_null() && !(*extra).is_null() {
            if *extra == BUFFER_POINTER {
                start = *extra.add(1);
            } else if *extra == BUFFER_SIZE {
                size = *(*extra.add(1)).cast();
            }
            extra = extra.add(2);
        }
        if start.is_null() { &[] } else { std::slice::from_raw_parts(start.cast(), size) }
    }
}

impl Function {
    /// # Safety
    ///
    /// `params` holds the kernel's parameters at `offsets`, and running it on them is sound.
    #[inline(always)]
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        config: &Config,
        params: &[u8],
        offsets: &[usize],
    ) -> Result<()> {
        if config.attributes.any() {
            super::seldom();
            // SAFETY: it needs what this function does.
            return unsafe { self.launch_ex(stream, config, params, offsets) };
        }
        let Geometry { grid: [gx, gy, gz], block: [bx, by, bz], shared_memory } = config.geometry;
        // SAFETY: the handles are alive, the driver copies the parameters during the call, and
        // running the kernel on them is sound.
        with_extra(params, |extra| unsafe {
            call! { self.context, cuLaunchKernel(
                self.handle, gx, gy, gz, bx, by, bz, shared_memory, stream.handle, null(), extra
            ) }
        })
    }

    /// # Safety
    ///
    /// `params` holds the kernel's parameters at `offsets`, and running it on them is sound.
    #[inline(never)]
    unsafe fn launch_ex(
        &self,
        stream: Stream<'_>,
        &Config { geometry, attributes }: &Config,
        params: &[u8],
        offsets: &[usize],
    ) -> Result<()> {
        let (list, stream) = (attributes.list(), stream.handle);
        let config =
            LaunchConfig { geometry, stream, attributes: list.as_ptr(), count: list.len() as u32 };
        // SAFETY: as in `launch`; the attribute list outlives the call.
        let launch = |pointers, extra| unsafe {
            call!(self.context, cuLaunchKernelEx(&config, self.handle, pointers, extra))
        };
        if attributes.cooperative && !params.is_empty() {
            // The driver documents no `extra` for cooperative launches.
            let pointers: SmallVec<[*const c_void; 64]> =
                offsets.iter().map(|&at| params[at..].as_ptr().cast()).collect();
            launch(pointers.as_ptr(), null())
        } else {
            with_extra(params, |extra| launch(null(), extra))
        }
    }
}
