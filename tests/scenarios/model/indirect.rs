//! The steps that reach memory by other ways than a buffer of ours.

use cudarc::driver::{DevicePtr, DevicePtrMut};

use super::actor::Actor;
use super::world::{AddOffset, BareMix, Outcome, compare};
use crate::scenarios::*;

impl Actor<'_> {
    /// A launch on addresses that cudarc's guards cover.
    pub fn bare_addresses(&mut self) {
        let (on, n, k, micros) = (self.stream(), self.world.len, self.values.u32(..), self.delay());
        let (x, mut y) = self.world.lock(self.pair());
        Mix::model(k, &x.expected, &mut y.expected);
        let ((from, _reads), (to, _writes)) =
            (x.buffer.device_ptr(&on), y.buffer.device_ptr_mut(&on));
        let args = BareMix(n, k, micros, DeviceAddr::new(from), DeviceAddr::new(to));
        unsafe { self.world.bare_mix.launch(&on, Launch::linear(n), args) }.unwrap();
    }

    pub fn variable(&mut self) {
        let (on, n, [y, _]) = (self.stream(), self.world.len, self.pair());
        let mut y = self.world.device[y].write().unwrap();
        let (offset, value) = &mut *self.world.offset.lock().unwrap();
        if self.plan.bool() {
            *value = self.values.u32(..);
            return offset.set(&on, value).unwrap();
        }
        let args = AddOffset(n, (&mut y.buffer).into());
        unsafe { self.world.add_offset.launch(&on, Launch::linear(n), args) }.unwrap();
        y.expected.iter_mut().for_each(|y| *y = y.wrapping_add(*value));
    }

    /// A step on the slice that the run holds.
    pub fn held(&mut self, view: &mut DeviceViewMut<'_, u32>, expected: &mut [u32]) -> Outcome {
        let (on, n) = (self.stream(), self.world.len);
        let (x, mut y) = self.world.lock(self.pair());
        match self.plan.u8(..5) {
            0 | 1 => Mix::model(self.mix(&on, n, &x.buffer, view), &x.expected, expected),
            2 | 3 => Mix::model(self.mix(&on, n, &*view, &mut y.buffer), expected, &mut y.expected),
            _ => return compare("the held slice", &read_slice(&on, view), expected),
        }
        Ok(())
    }
}
