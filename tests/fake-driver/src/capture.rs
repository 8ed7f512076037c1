//! Stream capture, and the calls that spoil one.

use std::collections::BTreeMap;

use crate::entry::thread_id;
use crate::graph::{Graph, Task, node_handle};
use crate::report::*;
use crate::state::{Driver, Handle, INVALID_VALUE, Status};
use crate::stream::Event;
use crate::work::{LEGACY, PER_THREAD, Work};

const ILLEGAL_STATE: u32 = 401;

// `CUstreamCaptureMode`.
const GLOBAL: i32 = 0;
const RELAXED: i32 = 2;

/// A capture in progress. The handle of its graph is also its id.
pub struct Capture {
    device: usize,
    mode: i32,
    /// The thread and the queue on which it began.
    thread: usize,
    origin: usize,
    /// For each queue that takes part, the nodes that its next one depends on.
    tails: BTreeMap<usize, Vec<Handle>>,
    spoiled: bool,
}

impl Driver {
    /// The id of the capture that a queue takes part in.
    pub fn capture_of(&self, queue: usize) -> Option<Handle> {
        let mut captures = self.captures.iter();
        captures.find(|(_, capture)| capture.tails.contains_key(&queue)).map(|(id, _)| *id)
    }

    /// Spoils the captures that `chosen` picks, and fails with `status` if there are any.
    fn spoil(&mut self, status: u32, chosen: impl Fn(Handle, &Capture) -> bool) -> Status {
        let mut result = Ok(());
        for (_, capture) in self.captures.iter_mut().filter(|(id, c)| chosen(**id, c)) {
            (capture.spoiled, result) = (true, Err(status));
        }
        result
    }

    /// For a call that no capturing stream allows.
    pub fn refuse_captured(&mut self, queue: usize, status: u32) -> Status {
        self.spoil(status, |_, capture| capture.tails.contains_key(&queue))
    }

    pub fn refuse_capturing_context(&mut self, device: usize) -> Status {
        self.spoil(CAPTURE_UNSUPPORTED, |_, capture| capture.device == device)
    }

    /// An event of a capture that has ended stays useless until it is recorded again.
    pub fn refuse_captured_event(&mut self, id: Handle) -> u32 {
        self.spoil(CAPTURED_EVENT, |other, _| other == id).err().unwrap_or(INVALID_VALUE)
    }

    /// For what the driver calls "potentially unsafe": queries, waits, allocations and frees.
    pub fn check_capture_mode(&mut self) -> Status {
        let (thread, mode) = (thread_id(), self.thread().capture_mode);
        self.spoil(CAPTURE_UNSUPPORTED, |_, capture| {
            let bars_its_thread = capture.mode != RELAXED && capture.thread == thread;
            mode != RELAXED && (bars_its_thread || (mode, capture.mode) == (GLOBAL, GLOBAL))
        })
    }

    /// The captures that a use of the legacy stream would depend on.
    fn blocking_captures(&self, device: usize) -> Vec<Handle> {
        let blocks = |c: &Capture| c.tails.keys().any(|&queue| self.queues[queue].blocking);
        let captures = self.captures.iter().filter(|(_, c)| c.device == device && blocks(c));
        captures.map(|(id, _)| *id).collect()
    }

    /// The queue of a stream that is about to be used.
    pub fn use_stream(&mut self, device: usize, stream: Handle) -> Status<usize> {
        if stream <= LEGACY {
            let blocking = self.blocking_captures(device);
            self.spoil(CAPTURE_IMPLICIT, |id, _| blocking.contains(&id))?;
        }
        Ok(self.queue_of(device, stream))
    }

    fn tail(&mut self, id: Handle, queue: usize) -> Status<&mut Vec<Handle>> {
        let capture = self.captures.get_mut(&id).ok_or(INVALID_VALUE)?;
        if capture.spoiled {
            return Err(CAPTURE_INVALIDATED);
        }
        Ok(capture.tails.entry(queue).or_default())
    }

    pub fn capture_work(&mut self, id: Handle, queue: usize, work: Work) -> Status {
        let after = self.tail(id, queue)?.clone();
        let node = self.add_node(self.captures[&id].device, id, &after, Task::Work(work))?;
        *self.tail(id, queue)? = vec![node];
        Ok(())
    }

    pub fn capture_event(&mut self, id: Handle, queue: usize) -> Status<Event> {
        Ok(Event::Captured { id, nodes: self.tail(id, queue)?.clone() })
    }

    /// Makes a queue wait for nodes of a capture, which it joins if it is not part of it yet.
    pub fn wait_in_capture(&mut self, queue: usize, id: Handle, nodes: Vec<Handle>) -> Status {
        if let Some(own) = self.capture_of(queue).filter(|&own| own != id) {
            return self.spoil(CAPTURE_MERGE, |other, _| other == own || other == id);
        }
        if self.queues[queue].is_legacy() {
            self.spoil(CAPTURE_IMPLICIT, |other, _| other == id)?;
        }
        let tail = self.tail(id, queue)?;
        tail.extend(nodes);
        tail.sort_unstable();
        tail.dedup();
        Ok(())
    }

    /// The capture of a stream. Asking spoils none, not even through the legacy stream.
    fn capture_on(&mut self, device: usize, stream: Handle) -> Status<Option<(Handle, usize)>> {
        if stream <= LEGACY && !self.blocking_captures(device).is_empty() {
            return Err(CAPTURE_IMPLICIT);
        }
        let queue = self.queue_of(device, stream);
        Ok(self.capture_of(queue).map(|id| (id, queue)))
    }

    fn begin_capture(
        &mut self,
        device: usize,
        stream: Handle,
        mode: i32,
        graph: Option<Handle>,
    ) -> Status {
        if stream <= LEGACY {
            return Err(CAPTURE_UNSUPPORTED);
        }
        let origin = self.queue_of(device, stream);
        self.refuse_captured(origin, ILLEGAL_STATE)?;
        let (thread, tails) = (thread_id(), BTreeMap::from([(origin, Vec::new())]));
        let id = graph.unwrap_or_else(|| self.graphs.add(device, Graph::default()));
        self.captures.insert(id, Capture { device, mode, thread, origin, tails, spoiled: false });
        Ok(())
    }

    fn check_end(&mut self, id: Handle, capture: &Capture) -> Status {
        let graph = self.graphs.get(capture.device, id);
        let joined = |node: usize| {
            graph.nodes.iter().any(|other| other.after.contains(&node))
                || capture.tails[&capture.origin].contains(&node_handle(id, node))
        };
        if capture.mode != RELAXED && capture.thread != thread_id() {
            Err(CAPTURE_WRONG_THREAD)
        } else if capture.spoiled {
            Err(CAPTURE_INVALIDATED)
        } else if !(0..graph.nodes.len()).all(joined) {
            Err(CAPTURE_UNJOINED)
        } else {
            Ok(())
        }
    }
}

in_context!(
    fn cuStreamBeginCapture_v2(driver: _, device: _, stream: Handle, mode: i32) {
        driver.begin_capture(device, stream, mode, None)?;
    }

    fn cuStreamEndCapture(driver: _, device: _, stream: Handle, graph: &mut Handle) {
        *graph = 0;
        let (id, queue) = driver.capture_on(device, stream)?.ok_or(ILLEGAL_STATE)?;
        driver.spoil(CAPTURE_UNMATCHED, |other, capture| other == id && capture.origin != queue)?;
        let capture = driver.captures.remove(&id).unwrap();
        driver.check_end(id, &capture).inspect_err(|_| driver.graphs.remove(device, id))?;
        *graph = id;
    }

    fn cuStreamGetCaptureInfo_v2(
        driver: _,
        device: _,
        stream: Handle,
        state: &mut i32,
        id_out: Option<&mut Handle>,
        graph_out: Option<&mut Handle>,
        nodes_out: Option<&mut *const Handle>,
        count_out: Option<&mut usize>,
    ) {
        *state = 0;
        let Some((id, queue)) = driver.capture_on(device, stream)? else { return Ok(()) };
        *state = 2;
        let Ok(tail) = driver.tail(id, queue) else { return Ok(()) };
        *state = 1;
        for (out, value) in [(id_out, id), (graph_out, id), (count_out, tail.len())] {
            out.into_iter().for_each(|out| *out = value);
        }
        nodes_out.into_iter().for_each(|out| *out = tail.as_ptr());
    }
);

#[cfg(feature = "current")]
in_context!(
    // It leaves out the optional results but the graph.
    fn cuStreamGetCaptureInfo_v3(
        driver: _,
        device: _,
        stream: Handle,
        state: &mut i32,
        _id: usize,
        graph: &mut Handle,
    ) {
        let capture = driver.capture_on(device, stream)?;
        (*state, *graph) = capture.map_or((0, 0), |(id, _)| (1, id));
    }

    // As in the real driver, a capture that fails takes this graph with it.
    fn cuStreamBeginCaptureToGraph(
        driver: _,
        device: _,
        stream: Handle,
        graph: Handle,
        _after: *const Handle,
        _edges: *const [u8; 8],
        count: usize,
        mode: i32,
    ) {
        assert!(count == 0 && driver.graph(device, graph).nodes.is_empty(), "not an empty graph");
        driver.begin_capture(device, stream, mode, Some(graph))?;
    }
);

entry_points!(
    // A created stream knows its context.
    fn cuStreamIsCapturing(driver: _, stream: Handle, state: &mut i32) {
        let device = if stream > PER_THREAD {
            driver.streams.anywhere(stream).0
        } else {
            driver.current()?
        };
        driver.healthy(device)?;
        let capture = driver.capture_on(device, stream)?;
        *state = capture.map_or(0, |(id, _)| 1 + i32::from(driver.captures[&id].spoiled));
    }
);
