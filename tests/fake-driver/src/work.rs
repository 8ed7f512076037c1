//! The work of streams, which runs as late as it can.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::entry::thread_id;
use crate::kernels::Run;
use crate::state::{Driver, Handle, Status};
use crate::strays;
use crate::user_object::UserObject;

const NOT_READY: u32 = 600;

/// The null stream means the legacy one too.
pub const LEGACY: Handle = 1;
pub const PER_THREAD: Handle = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Up,
    Down,
    Within,
}

#[derive(Clone)]
pub enum Work {
    Wait(Ticket),
    /// Holds the stream until the test lets go. Unlike the kernel `gate`, it may not be waited for.
    Gate,
    Fault,
    Copy {
        to: usize,
        from: usize,
        bytes: usize,
        direction: Direction,
    },
    Fill {
        to: usize,
        value: u8,
        bytes: usize,
    },
    Kernel(Run),
    /// Ends the launch of a graph that has these user objects.
    Release(Vec<Arc<UserObject>>),
    #[cfg(feature = "current")]
    Allocate(usize),
    #[cfg(feature = "current")]
    Free(usize),
}

impl Work {
    /// An address in each range that it uses.
    fn addresses(&self) -> Vec<usize> {
        match self {
            Self::Copy { to, from, .. } => vec![*to, *from],
            Self::Fill { to, .. } => vec![*to],
            Self::Kernel(run) => run.pointers(),
            _ => Vec::new(),
        }
    }
}

/// A point in a queue.
#[derive(Clone, Copy)]
pub struct Ticket {
    queue: usize,
    position: usize,
}

#[derive(Default)]
pub struct Queue {
    device: usize,
    /// For a default stream: its thread, or 0 for the legacy one.
    default_of: Option<usize>,
    /// Whether it and the legacy stream wait for each other.
    pub blocking: bool,
    /// With the blocks that each piece uses.
    work: VecDeque<(Work, Vec<usize>)>,
    done: usize,
    /// How far someone has asked about it.
    polled: usize,
}

impl Queue {
    pub fn is_legacy(&self) -> bool {
        self.default_of == Some(0)
    }
}

impl Driver {
    pub fn new_queue(&mut self, device: usize, blocking: bool) -> usize {
        self.queues.push(Queue { device, blocking, ..Queue::default() });
        self.queues.len() - 1
    }

    fn end_of(&self, queue: usize) -> Ticket {
        Ticket { queue, position: self.queues[queue].done + self.queues[queue].work.len() }
    }

    fn queues_on(&self, device: usize) -> impl Iterator<Item = (usize, &Queue)> {
        self.queues.iter().enumerate().filter(move |(_, queue)| queue.device == device)
    }

    /// The end of each of a device's queues.
    pub fn ends(&self, device: usize) -> Vec<Ticket> {
        self.queues_on(device).map(|(queue, _)| self.end_of(queue)).collect()
    }

    pub fn queue_of(&mut self, device: usize, stream: Handle) -> usize {
        let default_of = match stream {
            0 | LEGACY => Some(0),
            PER_THREAD => Some(thread_id()),
            _ => return *self.streams.get(device, stream),
        };
        let known = self.queues_on(device).find(|(_, queue)| queue.default_of == default_of);
        known.map(|(queue, _)| queue).unwrap_or_else(|| {
            let queue = self.new_queue(device, stream == PER_THREAD);
            self.queues[queue].default_of = default_of;
            queue
        })
    }

    /// The legacy stream and the blocking ones wait for each other at every use.
    fn wait_implicitly(&mut self, queue: usize) {
        let this = &self.queues[queue];
        let tied = |other: &Queue| if this.blocking { other.is_legacy() } else { other.blocking };
        if this.blocking || this.is_legacy() {
            let busy = self.queues_on(this.device).filter(|(_, q)| tied(q) && !q.work.is_empty());
            let waits: Vec<_> = busy.map(|(q, _)| (Work::Wait(self.end_of(q)), vec![])).collect();
            self.queues[queue].work.extend(waits);
        }
    }

    /// The point after all that a queue has been given.
    pub fn ticket(&mut self, queue: usize) -> Ticket {
        self.wait_implicitly(queue);
        self.end_of(queue)
    }

    /// Gives work to a stream, or to its capture.
    pub fn push(&mut self, device: usize, stream: Handle, work: Work) -> Status {
        self.check_ranges(&work);
        let queue = self.use_stream(device, stream)?;
        match self.capture_of(queue) {
            Some(id) => self.capture_work(id, queue, work)?,
            None => self.enqueue(queue, work),
        }
        Ok(())
    }

    pub fn enqueue(&mut self, queue: usize, work: Work) {
        match work {
            Work::Copy { from, bytes, direction: Direction::Up, .. } => {
                self.traffic.uploaded_bytes += bytes;
                self.traffic.last_source = from;
            }
            Work::Copy { to, direction: Direction::Down, .. } => self.traffic.last_destination = to,
            _ => {}
        }
        self.wait_implicitly(queue);
        let blocks = work.addresses().into_iter().filter_map(|at| self.begin_use(at)).collect();
        self.queues[queue].work.push_back((work, blocks));
    }

    pub fn queued(&self, device: usize) -> impl Iterator<Item = &Work> {
        self.queues_on(device).flat_map(|(_, queue)| &queue.work).map(|(work, _)| work)
    }

    /// Runs the work before `ticket` and what that waits for, and says if no gate was in the way.
    pub fn advance(&mut self, ticket: Ticket) -> bool {
        while self.queues[ticket.queue].done < ticket.position {
            let held = match self.queues[ticket.queue].work[0].0 {
                Work::Gate => self.gates_closed,
                Work::Wait(other) => !self.advance(other),
                ref work => work.is_closed_gate_kernel(),
            };
            if held {
                return false;
            }
            let queue = &mut self.queues[ticket.queue];
            let (device, (work, blocks)) = (queue.device, queue.work.pop_front().unwrap());
            queue.done += 1;
            if !self.contexts[device].faulted {
                blocks.into_iter().for_each(|block| self.end_use(block));
                self.run(device, work);
            }
        }
        true
    }

    fn run(&mut self, device: usize, work: Work) {
        match work {
            Work::Wait(_) | Work::Gate => {}
            Work::Release(objects) => drop(objects),
            Work::Fault => self.contexts[device].faulted = true,
            // SAFETY: blocks were checked and are still there. Ordinary host memory is the caller's
            // to keep, and valgrind's to check.
            Work::Copy { to, from, bytes, .. } => unsafe {
                (to as *mut u8).copy_from_nonoverlapping(from as *const u8, bytes);
            },
            // SAFETY: as above.
            Work::Fill { to, value, bytes } => unsafe { (to as *mut u8).write_bytes(value, bytes) },
            Work::Kernel(run) => self.contexts[device].faulted = strays::run(&run, self).is_none(),
            #[cfg(feature = "current")]
            Work::Allocate(address) => self.blocks.get_mut(&address).unwrap().ready = true,
            #[cfg(feature = "current")]
            Work::Free(address) => self.return_to_pool(address),
        }
    }

    /// If a kernel `gate` is in the way, the wait goes on in `enter`, without the driver's lock.
    pub fn synchronize(&mut self, ticket: Ticket) -> Status {
        self.resume(ticket).unwrap_or_else(|| {
            self.thread().awaited.push(ticket);
            Ok(())
        })
    }

    /// The outcome of a wait, or `None` while a kernel `gate` is in the way.
    pub fn resume(&mut self, ticket: Ticket) -> Option<Status> {
        let device = self.queues[ticket.queue].device;
        if !self.advance(ticket) {
            assert!(!self.gates_closed, "a wait for work that is held in flight");
            return None;
        }
        #[cfg(feature = "current")]
        self.apply_release_thresholds();
        Some(self.healthy(device))
    }

    /// Runs all of a device's work, and says if no gate was in the way.
    pub fn advance_all(&mut self, device: usize) -> bool {
        self.ends(device).into_iter().filter(|&end| !self.advance(end)).count() == 0
    }

    /// Work is never done when first asked about, and runs when asked again.
    pub fn query(&mut self, ticket: Ticket) -> Status {
        let queue = &mut self.queues[ticket.queue];
        let (device, due) = (queue.device, queue.done.max(queue.polled) >= ticket.position);
        queue.polled = queue.polled.max(ticket.position);
        let done = due && self.advance(ticket);
        self.healthy(device).and(if done { Ok(()) } else { Err(NOT_READY) })
    }
}
