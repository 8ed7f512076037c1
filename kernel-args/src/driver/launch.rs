//! The launch calls.

use std::ffi::{c_int, c_void};
use std::ptr;

use smallvec::SmallVec;

use super::api::{Handle, call};
use super::{Function, Stream};
use crate::Result;

/// In the order that the driver's structs have these fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_memory: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Attributes {
    pub cluster: Option<[u32; 3]>,
    pub priority: Option<i32>,
    pub cooperative: bool,
    pub programmatic: bool,
}

/// `CUlaunchConfig`.
#[repr(C)]
pub(super) struct LaunchConfig {
    geometry: Geometry,
    stream: Handle,
    attributes: *const Attribute,
    count: u32,
}

/// `CUlaunchAttribute`.
#[repr(C)]
pub(super) struct Attribute {
    pub id: c_int,
    pub value: AttributeValue,
}

#[repr(C, align(8))]
pub(super) struct AttributeValue([u32; 16]);

impl Attribute {
    fn new(id: c_int, words: &[u32]) -> Self {
        let mut value = [0; 16];
        value[..words.len()].copy_from_slice(words);
        Self { id, value: AttributeValue(value) }
    }

    pub fn cluster(sides: [u32; 3]) -> Self {
        Self::new(4, &sides)
    }
}

impl Attributes {
    #[inline]
    fn any(&self) -> bool {
        self.cluster.is_some() | self.priority.is_some() | self.cooperative | self.programmatic
    }

    fn list(&self) -> SmallVec<[Attribute; 4]> {
        let all = [
            self.cooperative.then(|| Attribute::new(2, &[1])),
            self.cluster.map(Attribute::cluster),
            self.programmatic.then(|| Attribute::new(6, &[1])),
            self.priority.map(|priority| Attribute::new(8, &[priority.cast_unsigned()])),
        ];
        all.into_iter().flatten().collect()
    }
}

/// Calls `launch` with the `extra` list that hands `params` to the driver.
#[inline]
pub(super) fn with_extra<R>(params: &[u8], launch: impl FnOnce(*const *const c_void) -> R) -> R {
    const BUFFER_POINTER: *const c_void = ptr::without_provenance(1);
    const BUFFER_SIZE: *const c_void = ptr::without_provenance(2);
    let size = params.len();
    let extra = [
        BUFFER_POINTER,
        params.as_ptr().cast(),
        BUFFER_SIZE,
        (&raw const size).cast(),
        ptr::null(),
    ];
    launch(if params.is_empty() { ptr::null() } else { extra.as_ptr() })
}

impl Function {
    /// # Safety
    ///
    /// `params` holds the kernel's parameters at `offsets`, and running it on them is sound.
    #[inline(always)]
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        geometry: &Geometry,
        attributes: &Attributes,
        params: &[u8],
        offsets: &[usize],
    ) -> Result<()> {
        if attributes.any() {
            // SAFETY: as the caller promises.
            return unsafe { self.launch_ex(stream, geometry, attributes, params, offsets) };
        }
        let Geometry { grid: [gx, gy, gz], block: [bx, by, bz], shared_memory } = *geometry;
        // SAFETY: the handles are alive, the driver copies the parameters during the call, and the
        // caller vouches for the kernel.
        with_extra(params, |extra| unsafe {
            call!(
                self.device,
                cuLaunchKernel(
                    self.handle,
                    gx,
                    gy,
                    gz,
                    bx,
                    by,
                    bz,
                    shared_memory,
                    stream.handle,
                    ptr::null(),
                    extra
                )
            )
        })
    }

    #[inline(never)]
    unsafe fn launch_ex(
        &self,
        stream: Stream<'_>,
        geometry: &Geometry,
        attributes: &Attributes,
        params: &[u8],
        offsets: &[usize],
    ) -> Result<()> {
        let list = attributes.list();
        let config = LaunchConfig {
            geometry: *geometry,
            stream: stream.handle,
            attributes: list.as_ptr(),
            count: list.len() as u32,
        };
        // SAFETY: as in `launch`; the attribute list outlives the call.
        let launch = |pointers, extra| unsafe {
            call!(self.device, cuLaunchKernelEx(&config, self.handle, pointers, extra))
        };
        if attributes.cooperative && !params.is_empty() {
            // The driver documents no `extra` for cooperative launches.
            let pointers: SmallVec<[*const c_void; 64]> =
                offsets.iter().map(|&at| params[at..].as_ptr().cast()).collect();
            launch(pointers.as_ptr(), ptr::null())
        } else {
            with_extra(params, |extra| launch(ptr::null(), extra))
        }
    }
}
