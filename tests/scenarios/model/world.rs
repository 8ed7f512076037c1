//! The buffers and the streams that the threads share.

use std::ops::Range;
use std::sync::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};

use cudarc::driver::CudaSlice;

use crate::scenarios::*;

/// A wrong result is an error. Any other failure panics.
pub type Outcome = std::result::Result<(), String>;

pub const DEVICE_BUFFERS: usize = 6;

pub struct Slot<B> {
    pub buffer: B,
    pub expected: Vec<u32>,
}

pub type DeviceSlot = Slot<DeviceBuffer<u32>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Tracking {
    On,
    /// The control: some launches get bare addresses. No buffer is dropped while work is in flight.
    Off,
}

pub struct World<'a> {
    pub rig: &'a Rig,
    pub len: usize,
    pub tracking: Tracking,
    pub slow_mix: Kernel<SlowMix<'static>>,
    pub bare_mix: Kernel<BareMix>,
    pub library: Library,
    /// Of the sequences that have ended.
    pub stats: Mutex<Vec<SequenceStats>>,
    pub device: Vec<RwLock<DeviceSlot>>,
    /// Their locks are taken after those of the device buffers.
    pub pinned: Vec<Mutex<Slot<PinnedBuffer<u32>>>>,
    /// A run that gets its lock at once holds it.
    pub slice: Mutex<Slot<CudaSlice<u32>>>,
    /// The variable that `add_offset` adds, with its value.
    pub offset: Mutex<(Global<u32>, u32)>,
    pub add_offset: Kernel<AddOffset<'static>>,
    pub created: [Stream; 2],
    /// These are used only through wrappers that borrow them.
    pub raw: [Stream; 2],
}

#[derive(KernelArgs)]
pub struct AddOffset<'a>(pub usize, pub InOut<'a, u32>);

/// The parameters of `slow_mix`.
#[derive(KernelArgs)]
pub struct BareMix(pub usize, pub u32, pub u32, pub DeviceAddr<u32>, pub DeviceAddr<u32>);

pub fn compare(what: &str, actual: &[u32], expected: &[u32]) -> Outcome {
    assert_eq!(actual.len(), expected.len());
    match actual.iter().zip(expected).position(|(actual, expected)| actual != expected) {
        Some(at) => Err(format!("word {at} of {what} is {}, not {}", actual[at], expected[at])),
        None => Ok(()),
    }
}

impl DeviceSlot {
    pub fn check(&self, on: &Stream, range: Range<usize>) -> Outcome {
        let actual = self.buffer.slice(range.clone()).unwrap().to_vec(on).unwrap();
        compare("a device buffer", &actual, &self.expected[range])
    }
}

impl<'a> World<'a> {
    pub fn new(rig: &'a Rig, len: usize, tracking: Tracking) -> Self {
        let device = (0..DEVICE_BUFFERS as u32).map(|seed| {
            let expected = words(len, seed);
            RwLock::new(Slot { buffer: rig.upload(&rig.stream, &expected).unwrap(), expected })
        });
        let pinned = [rig.host_allocator().zeros(len), rig.pin(&mut vec![0; len])]
            .map(|buffer| Mutex::new(Slot { buffer: buffer.unwrap(), expected: vec![0; len] }));
        let module = rig.load(support::prebuilt!("reach.fatbin")).unwrap();
        let slice = Slot { buffer: rig.stream.alloc_zeros(len).unwrap(), expected: vec![0; len] };
        let world = Self {
            slice: Mutex::new(slice),
            offset: Mutex::new((module.global("offset").unwrap(), 0)),
            add_offset: module.kernel::<AddOffset>("add_offset").unwrap(),
            rig,
            len,
            tracking,
            slow_mix: rig.kernel::<SlowMix>("slow_mix"),
            bare_mix: rig.kernel::<BareMix>("slow_mix"),
            library: Library::new(rig),
            stats: Mutex::default(),
            device: device.collect(),
            pinned: pinned.into(),
            created: [rig.stream.clone(), rig.new_stream()],
            raw: [rig.new_stream(), rig.new_stream()],
        };
        if tracking == Tracking::Off {
            rig.stream.synchronize().unwrap();
        }
        world
    }

    /// Two different buffers, one to read and one to write. The lower lock is taken first.
    pub fn lock(
        &self,
        [x, y]: [usize; 2],
    ) -> (RwLockReadGuard<'_, DeviceSlot>, RwLockWriteGuard<'_, DeviceSlot>) {
        let early = (x < y).then(|| self.device[x].read().unwrap());
        let y = self.device[y].write().unwrap();
        (early.unwrap_or_else(|| self.device[x].read().unwrap()), y)
    }

    pub fn check_all(&self) -> Outcome {
        for slot in &self.device {
            slot.read().unwrap().check(&self.rig.stream, 0..self.len)?;
        }
        let slice = self.slice.lock().unwrap();
        compare("the slice", &read_slice(&self.rig.stream, &slice.buffer), &slice.expected)?;
        self.pinned.iter().try_for_each(|slot| {
            let slot = slot.lock().unwrap();
            compare("a pinned buffer", &slot.buffer, &slot.expected)
        })
    }
}

impl Drop for World<'_> {
    fn drop(&mut self) {
        _ = self.rig.context().synchronize();
        // The runtime must forget the borrowed streams before they are destroyed.
        self.device.clear();
        self.pinned.clear();
        _ = self.rig.trim();
    }
}
