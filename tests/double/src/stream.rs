//! Streams and events.

use crate::state::Handle;
use crate::work::Work;

in_context!(
    fn cuStreamCreate(driver: _, device: _, stream: &mut Handle, flags: u32) {
        assert_eq!(flags, 1, "the double has non-blocking streams only");
        let queue = driver.new_queue(device, None);
        *stream = driver.streams.add(device, queue);
    }

    fn cuStreamDestroy_v2(driver: _, device: _, stream: Handle) {
        driver.streams.remove(device, stream);
    }

    fn cuStreamSynchronize(driver: _, device: _, stream: Handle) {
        let end = driver.ticket(device, stream);
        driver.synchronize(end)?;
    }

    fn cuStreamQuery(driver: _, device: _, stream: Handle) {
        let end = driver.ticket(device, stream);
        driver.query(end)?;
    }

    fn cuStreamIsCapturing(driver: _, device: _, stream: Handle, state: &mut i32) {
        if stream > 2 {
            driver.streams.get(device, stream);
        }
        *state = 0;
    }

    fn cuStreamWaitEvent(driver: _, device: _, stream: Handle, event: Handle, _flags: u32) {
        if let Some(ticket) = driver.events.anywhere(event).1 {
            driver.push(device, stream, Work::Wait(ticket));
        }
    }

    fn cuEventCreate(driver: _, device: _, event: &mut Handle, _flags: u32) {
        *event = driver.events.add(device, None);
    }

    fn cuEventDestroy_v2(driver: _, device: _, event: Handle) {
        driver.events.remove(device, event);
    }

    fn cuEventRecord(driver: _, device: _, event: Handle, stream: Handle) {
        *driver.events.get(device, event) = Some(driver.ticket(device, stream));
    }
);

// An event knows its context, and one that was never recorded reads as complete.
entry_points!(
    fn cuEventQuery(driver: _, event: Handle) {
        let (device, ticket) = *driver.events.anywhere(event);
        ticket.map_or(driver.healthy(device), |ticket| driver.query(ticket))?;
    }

    fn cuEventSynchronize(driver: _, event: Handle) {
        let (device, ticket) = *driver.events.anywhere(event);
        ticket.map_or(driver.healthy(device), |ticket| driver.synchronize(ticket))?;
    }
);
