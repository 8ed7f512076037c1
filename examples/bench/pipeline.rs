//! Items that pass through stages of 1 ms, each on a stream of its own.

use cudarc::driver::{CudaEvent, CudaFunction, CudaSlice, result};
use support::kernels::Mix;

use crate::Result;
use crate::contenders::{self, Job, N, Stages, Stream};
use crate::floor::{self, param};
use crate::measure::{Plan, Times, verify};
use crate::rig::Rig;

const ITEMS: usize = 50;

/// Each stage writes to its ring of buffers in turn, and reads the ring of the stage before.
pub struct Pipeline<'a, S: Stages> {
    api: &'a S,
    streams: &'a [Stream],
    rings: Vec<Vec<S::Buffer>>,
    expected: Vec<Vec<u32>>,
}

impl<'a, S: Stages> Pipeline<'a, S> {
    pub fn new(api: &'a S, streams: &'a [Stream], ring: usize) -> Result<Self> {
        let rings = streams.iter().map(|on| (0..ring).map(|_| api.zeros(on, N)).collect());
        let expected = vec![vec![0; ring]; streams.len()];
        Ok(Self { api, streams, rings: rings.collect::<Result<_>>()?, expected })
    }

    pub fn run(&mut self) -> Result<()> {
        for item in 0..ITEMS {
            let (job, slot) = (Job { k: item as u32, micros: 1000 }, item % self.rings[0].len());
            let (mut x, mut expected_x) = (None, 0);
            let stages = self.streams.iter().zip(&mut self.rings).zip(&mut self.expected);
            for ((on, ring), expected) in stages {
                self.api.mix(on, job, x, &mut ring[slot])?;
                Mix::model(job.k, &[expected_x], &mut expected[slot..]);
                (x, expected_x) = (Some(&ring[slot]), expected[slot]);
            }
        }
        self.streams.iter().try_for_each(|on| Ok(on.synchronize()?))
    }

    pub fn verify(&self) -> Result<()> {
        let mut buffers = self.rings.iter().flatten().zip(self.expected.iter().flatten());
        buffers.try_for_each(|(buffer, &expected)| {
            let mut words = [0; N];
            self.api.download(&self.streams[0], buffer, &mut words)?;
            verify(&words, |_| expected)
        })
    }
}

/// Bare launches, ordered by hand.
struct Bare<'a>(&'a CudaFunction);

/// One stream writes a slot and one reads it, in turn. So one event orders both.
struct Slot {
    memory: CudaSlice<u32>,
    address: u64,
    last_use: CudaEvent,
}

impl Stages for Bare<'_> {
    type Buffer = Slot;

    fn zeros(&self, on: &Stream, len: usize) -> Result<Slot> {
        let memory = on.alloc_zeros(len)?;
        Ok(Slot { address: floor::address(&memory), memory, last_use: on.record_event(None)? })
    }

    fn mix(&self, on: &Stream, job: Job, x: Option<&Slot>, y: &mut Slot) -> Result<()> {
        let events = || x.into_iter().chain([&*y]).map(|slot| slot.last_use.cu_event());
        let flags = cudarc::driver::sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
        events()
            .try_for_each(|e| unsafe { result::stream::wait_event(on.cu_stream(), e, flags) })?;
        let x = x.map_or(0, |slot| slot.address);
        let params =
            &mut [param(&N), param(&job.k), param(&job.micros), param(&x), param(&y.address)];
        floor::launch_on(on, self.0, [1, N as u32], params)?;
        Ok(events()
            .try_for_each(|event| unsafe { result::event::record(event, on.cu_stream()) })?)
    }

    fn download(&self, on: &Stream, from: &Slot, to: &mut [u32]) -> Result<()> {
        on.memcpy_dtoh(&from.memory, to)?;
        Ok(on.synchronize()?)
    }
}

pub fn two_stages(rig: &Rig) -> Result<Times> {
    let (streams, (ours, cudarc)) = (rig.streams::<2>()?, contenders::both(rig)?);
    let bare = Bare(&cudarc.1);
    let mut ours = Pipeline::new(&ours, &streams, 2)?;
    let mut cudarc = Pipeline::new(&cudarc, &streams, 2)?;
    let mut bare = Pipeline::new(&bare, &streams, 2)?;
    let (medians, _) =
        Plan::default()
            .race(&mut [&mut || ours.run(), &mut || cudarc.run(), &mut || bare.run()])?;
    ours.verify().and(cudarc.verify()).and(bare.verify()).map(|()| Times::new(&medians))
}
