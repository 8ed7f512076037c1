//! Streams and events.

use crate::report::{CAPTURE_ISOLATION, CAPTURE_UNSUPPORTED};
use crate::state::{Driver, Handle, Status};
use crate::work::{Ticket, Work};

#[derive(Clone)]
pub enum Event {
    /// It reads as complete.
    NeverRecorded,
    At(Ticket),
    /// After these nodes of the capture with this id.
    Captured {
        id: Handle,
        nodes: Vec<Handle>,
    },
}

type Ask = fn(&mut Driver, Ticket) -> Status;

impl Driver {
    fn ask_stream(&mut self, device: usize, stream: Handle, ask: Ask) -> Status {
        let queue = self.use_stream(device, stream)?;
        self.refuse_captured(queue, CAPTURE_UNSUPPORTED)?;
        self.check_capture_mode()?;
        let end = self.ticket(queue);
        ask(self, end)
    }

    /// An event knows its context, so none need be current.
    fn ask_event(&mut self, event: Handle, ask: Ask) -> Status {
        match self.events.anywhere(event).clone() {
            (_, Event::Captured { id, .. }) => Err(self.refuse_captured_event(id)),
            (_, Event::At(ticket)) => self.check_capture_mode().and_then(|()| ask(self, ticket)),
            (device, Event::NeverRecorded) => self.check_capture_mode().and(self.healthy(device)),
        }
    }
}

in_context!(
    fn cuStreamCreate(driver: _, device: _, stream: &mut Handle, flags: u32) {
        const NON_BLOCKING: u32 = 1;
        let queue = driver.new_queue(device, flags != NON_BLOCKING);
        *stream = driver.streams.add(device, queue);
    }

    fn cuStreamCreateWithPriority(
        driver: _,
        device: _,
        stream: &mut Handle,
        flags: u32,
        _priority: i32,
    ) {
        let queue = driver.new_queue(device, flags == 0);
        *stream = driver.streams.add(device, queue);
    }

    fn cuStreamGetPriority(driver: _, device: _, stream: Handle, priority: &mut i32) {
        driver.queue_of(device, stream);
        *priority = 0;
    }

    // No time passes here.
    fn cuEventElapsedTime(driver: _, device: _, time: &mut f32, start: Handle, end: Handle) {
        [start, end].into_iter().for_each(|event| _ = driver.events.get(device, event));
        *time = 0.0;
    }

    fn cuStreamDestroy_v2(driver: _, device: _, stream: Handle) {
        let queue = *driver.streams.get(device, stream);
        assert!(driver.capture_of(queue).is_none(), "a stream is destroyed while it captures");
        driver.streams.remove(device, stream);
    }

    fn cuStreamSynchronize(driver: _, device: _, stream: Handle) {
        driver.ask_stream(device, stream, Driver::synchronize)?;
    }

    fn cuStreamQuery(driver: _, device: _, stream: Handle) {
        driver.ask_stream(device, stream, Driver::query)?;
    }

    fn cuStreamWaitEvent(driver: _, device: _, stream: Handle, event: Handle, flags: u32) {
        assert_eq!(flags, 0, "the fake driver has no external events");
        let queue = driver.use_stream(device, stream)?;
        match driver.events.anywhere(event).1.clone() {
            Event::NeverRecorded => {}
            Event::At(ticket) => {
                driver.refuse_captured(queue, CAPTURE_ISOLATION)?;
                driver.enqueue(queue, Work::Wait(ticket));
            }
            Event::Captured { id, nodes } => driver.wait_in_capture(queue, id, nodes)?,
        }
    }

    fn cuEventCreate(driver: _, device: _, event: &mut Handle, _flags: u32) {
        *event = driver.events.add(device, Event::NeverRecorded);
    }

    fn cuEventDestroy_v2(driver: _, device: _, event: Handle) {
        driver.events.remove(device, event);
    }

    fn cuEventRecord(driver: _, device: _, event: Handle, stream: Handle) {
        let queue = driver.use_stream(device, stream)?;
        *driver.events.get(device, event) = match driver.capture_of(queue) {
            Some(id) => driver.capture_event(id, queue)?,
            None => Event::At(driver.ticket(queue)),
        };
    }
);

entry_points!(
    fn cuEventQuery(driver: _, event: Handle) {
        driver.ask_event(event, Driver::query)?;
    }

    fn cuEventSynchronize(driver: _, event: Handle) {
        driver.ask_event(event, Driver::synchronize)?;
    }
);
