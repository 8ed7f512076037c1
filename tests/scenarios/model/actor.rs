//! One thread's random steps.

use std::ops::Range;

use fastrand::Rng;

use super::sequences::{Loop, Scope};
use super::world::{BareMix, DEVICE_BUFFERS, Outcome, Slot, Tracking, World, compare};
use crate::scenarios::*;

pub struct Actor<'a> {
    pub world: &'a World<'a>,
    /// Chooses the steps, and their buffers, ranges and streams.
    pub plan: Rng,
    /// Chooses the data and the delays.
    pub values: Rng,
    pub scope: Option<Scope>,
}

impl<'a> Actor<'a> {
    pub fn new(world: &'a World<'a>, seed: u64) -> Self {
        Self { world, plan: Rng::with_seed(seed), values: Rng::with_seed(!seed), scope: None }
    }

    pub fn act(&mut self, steps: usize) -> Outcome {
        let mut repeated = Loop::new(self);
        for step in 0..steps {
            let outcome = if self.plan.u8(..8) == 0 { repeated.run(self) } else { self.step() };
            outcome.map_err(|wrong| format!("step {step}: {wrong}"))?;
        }
        self.world.stats.lock().unwrap().push(repeated.sequence.stats());
        Ok(())
    }

    pub fn step(&mut self) -> Outcome {
        // Most steps in a scope are of the kinds that join its graph.
        let kinds = if self.scope.is_some() && self.plan.u8(..4) > 0 { 21 } else { 32 };
        match self.plan.u8(..kinds) {
            0..=6 => self.launch(),
            7 | 8 => self.halves(),
            9 => self.scratch(),
            10..=12 => self.temporary(),
            13 => self.replace(),
            14..=17 => self.overwrite(),
            18..=20 => self.library_call(),
            21 => return self.host_arguments(),
            22..=24 => return self.pinned(),
            25 => self.cudarc_copy(),
            26 | 27 => self.bare_addresses(),
            28 | 29 => self.variable(),
            _ => {
                let (on, range, [x, _]) = (self.stream(), self.range(), self.pair());
                return self.world.device[x].read().unwrap().check(&on, range);
            }
        }
        Ok(())
    }

    pub fn stream(&mut self) -> Stream {
        if let Some(scope) = self.scope.as_ref().filter(|_| self.plan.u8(..16) > 0) {
            return scope.stream.clone();
        }
        let (context, which) = (self.world.rig.context(), self.plan.usize(..2));
        // The check for races misses the waits of new streams, and those of the legacy one.
        match self.plan.u8(..if checks_races() { 10 } else { 16 }) {
            0..=5 => self.world.created[which].clone(),
            6..=9 => unsafe { context.wrap_borrowed_stream(self.world.raw[which].cu_stream()) },
            10..=13 => context.per_thread_stream(),
            14 => context.default_stream(),
            _ => self.world.rig.new_stream(),
        }
    }

    /// Two different device buffers.
    pub fn pair(&mut self) -> [usize; 2] {
        let x = self.plan.usize(..DEVICE_BUFFERS);
        [x, (x + self.plan.usize(1..DEVICE_BUFFERS)) % DEVICE_BUFFERS]
    }

    /// All of a buffer, or a part that is not empty.
    pub fn range(&mut self) -> Range<usize> {
        let (len, start) = (self.world.len, self.plan.usize(..self.world.len));
        if self.plan.bool() { 0..len } else { start..self.plan.usize(start + 1..=len) }
    }

    pub fn data(&mut self, len: usize) -> Vec<u32> {
        words(len, self.values.u32(..))
    }

    /// Launches `y = 3y + x + k`, and returns `k`. On a GPU one in four is slow, so that a use that
    /// does not wait for it overtakes it.
    pub fn mix<'b>(
        &mut self,
        on: &Stream,
        n: usize,
        x: impl Into<In<'b, u32>>,
        y: impl Into<InOut<'b, u32>>,
    ) -> u32 {
        let (k, micros) = (self.values.u32(..), self.delay());
        let args = SlowMix { n, k, micros, x: Some(x.into()), y: y.into() };
        unsafe { self.world.slow_mix.launch(on, Launch::linear(n), args) }.unwrap();
        k
    }

    pub fn delay(&mut self) -> u32 {
        if self.values.u8(..4) == 0 { self.values.u32(100..1000) } else { 0 }
    }

    /// A launch from a range of one buffer to a range of another.
    pub fn launch(&mut self) {
        let (on, to) = (self.stream(), self.range());
        let (n, start) = (to.len(), self.plan.usize(..=self.world.len - to.len()));
        let (x, mut y) = self.world.lock(self.pair());
        let from = x.buffer.slice(start..start + n).unwrap();
        let k = if self.world.tracking == Tracking::Off {
            let (k, y) = (self.values.u32(..), y.buffer.slice(to.clone()).unwrap());
            let args = BareMix(n, k, self.delay(), from.addr(), y.addr());
            unsafe { self.world.bare_mix.launch(&on, Launch::linear(n), args) }.unwrap();
            k
        } else if n == self.world.len {
            self.mix(&on, n, &x.buffer, &mut y.buffer)
        } else {
            self.mix(&on, n, from, y.buffer.slice_mut(to.clone()).unwrap())
        };
        Mix::model(k, &x.expected[start..], &mut y.expected[to]);
    }

    /// The halves of a buffer on two streams. The second may read the first.
    fn halves(&mut self) {
        let ([first, second], half) = ([self.stream(), self.stream()], self.world.len / 2);
        let (x, mut y) = self.world.lock(self.pair());
        let Slot { buffer, expected } = &mut *y;
        let (mut front, back) = buffer.split_at_mut(half).unwrap();
        let (expected_front, expected_back) = expected.split_at_mut(half);
        Mix::model(self.mix(&first, half, &x.buffer, &mut front), &x.expected, expected_front);
        if self.plan.bool() {
            Mix::model(self.mix(&second, half, &front, back), expected_front, expected_back);
        } else {
            Mix::model(self.mix(&second, half, &x.buffer, back), &x.expected, expected_back);
        }
    }

    fn scratch(&mut self) {
        let (on, range, [y, _], k) =
            (self.stream(), self.range(), self.pair(), self.values.u32(..));
        let mut y = self.world.device[y].write().unwrap();
        self.world
            .rig
            .add(&on, range.len(), k, y.buffer.slice_mut(range.clone()).unwrap())
            .unwrap();
        y.expected[range].iter_mut().for_each(|y| *y = y.wrapping_add(k));
    }

    /// A buffer that is made, written, read and dropped, each perhaps on another stream.
    fn temporary(&mut self) {
        let (rig, len) = (self.world.rig, self.world.len);
        let [home, writer, reader] = [(); 3].map(|()| self.stream());
        let (x, mut y) = self.world.lock(self.pair());
        let (temporary, expected) = if self.plan.bool() {
            let mut temporary = unsafe { rig.uninit(&home, len) }.unwrap();
            rig.copy(&writer, len, &x.buffer, &mut temporary).unwrap();
            (temporary, x.expected.clone())
        } else {
            let mut temporary = rig.zeros(&home, len).unwrap();
            let k = self.mix(&writer, len, &x.buffer, &mut temporary);
            (temporary, mixed(k, &x.expected, &vec![0; len]))
        };
        Mix::model(self.mix(&reader, len, &temporary, &mut y.buffer), &expected, &mut y.expected);
    }

    /// Drops a buffer with whatever work is in flight on it.
    fn replace(&mut self) {
        let (on, [y, _], expected) = (self.stream(), self.pair(), self.data(self.world.len));
        if self.world.tracking == Tracking::On {
            let buffer = self.world.rig.upload(&on, &expected).unwrap();
            *self.world.device[y].write().unwrap() = Slot { buffer, expected };
        }
    }

    fn overwrite(&mut self) {
        let (on, range) = (self.stream(), self.range());
        let (x, mut y) = self.world.lock(self.pair());
        let mut to = y.buffer.slice_mut(range.clone()).unwrap();
        let mut data = self.data(range.len());
        match self.plan.u8(..3) {
            0 => to.upload(&on, &data).unwrap(),
            1 => to.zero(&on).map(|()| data.fill(0)).unwrap(),
            _ => {
                data.copy_from_slice(&x.expected[range.clone()]);
                let from = x.buffer.slice(range.clone()).unwrap();
                to.copy_from(&on, from).unwrap();
            }
        }
        y.expected[range].copy_from_slice(&data);
    }

    fn host_arguments(&mut self) -> Outcome {
        let (on, len) = (self.stream(), self.world.len);
        let (x, mut y) = self.world.lock(self.pair());
        // Few enough inputs that some repeat, and are not sent again.
        let mut host = words(len, self.values.u32(..3));
        Mix::model(self.mix(&on, len, &host, &mut y.buffer), &host, &mut y.expected);
        if self.plan.bool() {
            return Ok(());
        }
        let mut expected = host.clone();
        Mix::model(self.mix(&on, len, &x.buffer, &mut host), &x.expected, &mut expected);
        compare("a host output", &host, &expected)
    }

    fn pinned(&mut self) -> Outcome {
        let (on, len) = (self.stream(), self.world.len);
        let (x, mut y) = self.world.lock(self.pair());
        let mut slot = self.world.pinned[self.plan.usize(..2)].lock().unwrap();
        let Slot { buffer: pinned, expected } = &mut *slot;
        match self.plan.u8(..11) {
            0 => Mix::model(self.mix(&on, len, &*pinned, &mut y.buffer), expected, &mut y.expected),
            1 => {
                let (k, micros) = (self.values.u32(..), self.delay());
                let args =
                    SlowMix { n: len, k, micros, x: Some((&x.buffer).into()), y: pinned.into() };
                drop(
                    unsafe { self.world.slow_mix.launch_async(&on, Launch::linear(len), args) }
                        .unwrap(),
                );
                Mix::model(k, &x.expected, expected);
            }
            2 => y.buffer.upload(&on, pinned).map(|()| y.expected.clone_from(expected)).unwrap(),
            3 => x.buffer.download(&on, pinned).map(|()| expected.clone_from(&x.expected)).unwrap(),
            4 => on
                .memcpy_htod(pinned, &mut y.buffer)
                .map(|()| y.expected.clone_from(expected))
                .unwrap(),
            5 => on
                .memcpy_dtoh(&x.buffer, pinned)
                .map(|()| expected.clone_from(&x.expected))
                .unwrap(),
            6 => {
                *expected = self.data(len);
                pinned.copy_from_slice(expected);
            }
            7 => {
                *expected = self.data(len);
                *pinned = self.world.rig.host_allocator().copy_of(expected).unwrap();
            }
            // The fake driver, unlike a real one, is not done with ordinary memory on return.
            8 => {
                on.memcpy_htod(&pinned[..], &mut y.buffer).and_then(|()| finish(&on)).unwrap();
                y.expected.clone_from(expected);
            }
            9 => {
                on.memcpy_dtoh(&x.buffer, &mut pinned[..]).and_then(|()| finish(&on)).unwrap();
                expected.clone_from(&x.expected);
            }
            _ => return compare("a pinned buffer", pinned, expected),
        }
        Ok(())
    }

    fn library_call(&mut self) {
        if self.scope.as_ref().is_some_and(|scope| !scope.may_capture) {
            return self.launch();
        }
        let (on, range) = (self.stream(), self.range());
        let (x, mut y) = self.world.lock(self.pair());
        // Few enough values that some calls repeat.
        let (k, library) = (self.values.u32(..2), &self.world.library);
        let to = y.buffer.slice_mut(range.clone()).unwrap();
        let args = LibraryMix::new(range.len(), k, &x.buffer, to);
        let pools = self.world.rig.allocation_mode() == MODES[0];
        // The values choose it, so one place in a program has other kernels from run to run.
        let (kind, form) = (self.plan.u8(..8), self.values.u8(..3));
        match kind {
            0 if pools => library.mix_with_allocation(&on, args),
            1 | 2 => library.cached_mix(&on, args),
            3..6 => library.mix_or_copy(&on, form, args),
            _ => library.mix(&on, args),
        }
        .unwrap();
        let expected = &mut y.expected[range];
        if matches!((kind, form), (3..6, 1 | 2)) {
            expected.copy_from_slice(&x.expected[..expected.len()]);
        }
        if !matches!((kind, form), (3..6, 1)) {
            Mix::model(k, &x.expected, expected);
        }
    }

    fn cudarc_copy(&mut self) {
        let (on, range) = (self.stream(), self.range());
        let (x, mut y) = self.world.lock(self.pair());
        let from = x.buffer.slice(range.clone()).unwrap();
        on.memcpy_dtod(&from, &mut y.buffer.slice_mut(range.clone()).unwrap()).unwrap();
        y.expected[range.clone()].copy_from_slice(&x.expected[range]);
    }
}

fn finish(on: &Stream) -> std::result::Result<(), cudarc::driver::DriverError> {
    if env!("CARGO_CRATE_NAME") == "gpu" { Ok(()) } else { on.synchronize() }
}
