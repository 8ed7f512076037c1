//! The work of streams, which runs as late as it can.

use std::collections::VecDeque;

use crate::entry::thread_id;
use crate::kernels::Run;
use crate::state::{Driver, Handle, Status};

const NOT_READY: u32 = 600;

#[derive(Clone)]
pub enum Work {
    Wait(Ticket),
    /// Holds the stream until the test lets go.
    Gate,
    Fault,
    Copy {
        to: usize,
        from: usize,
        bytes: usize,
    },
    Fill {
        to: usize,
        value: u8,
        bytes: usize,
    },
    Kernel(Run),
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
    /// With the blocks that each piece uses.
    work: VecDeque<(Work, Vec<usize>)>,
    done: usize,
    /// How far someone has asked about it.
    polled: usize,
}

impl Driver {
    pub fn new_queue(&mut self, device: usize, default_of: Option<usize>) -> usize {
        self.queues.push(Queue { device, default_of, ..Queue::default() });
        self.queues.len() - 1
    }

    fn end_of(&self, queue: usize) -> Ticket {
        Ticket { queue, position: self.queues[queue].done + self.queues[queue].work.len() }
    }

    fn default_queues(&self, device: usize) -> impl Iterator<Item = (usize, usize)> {
        let queues = self.queues.iter().enumerate().filter(move |(_, q)| q.device == device);
        queues.filter_map(|(index, queue)| Some((index, queue.default_of?)))
    }

    /// The queue of a stream. The legacy stream and the per-thread ones wait for each other.
    fn queue_of(&mut self, device: usize, stream: Handle) -> usize {
        let thread = match stream {
            0 | 1 => 0,
            2 => thread_id(),
            _ => return *self.streams.get(device, stream),
        };
        let known = self.default_queues(device).find(|&(_, owner)| owner == thread);
        let queue = known.map_or_else(|| self.new_queue(device, Some(thread)), |(queue, _)| queue);
        let others =
            self.default_queues(device).filter(|&(_, owner)| (owner == 0) != (thread == 0));
        let waits: Vec<_> = others.map(|(q, _)| (Work::Wait(self.end_of(q)), Vec::new())).collect();
        self.queues[queue].work.extend(waits);
        queue
    }

    /// The point after all that a stream has been given.
    pub fn ticket(&mut self, device: usize, stream: Handle) -> Ticket {
        let queue = self.queue_of(device, stream);
        self.end_of(queue)
    }

    pub fn push(&mut self, device: usize, stream: Handle, work: Work) {
        let queue = self.queue_of(device, stream);
        let blocks = work.addresses().into_iter().filter_map(|at| self.begin_use(at)).collect();
        self.queues[queue].work.push_back((work, blocks));
    }

    /// Runs the work before `ticket` and what that waits for, and says if no gate was in the way.
    pub fn advance(&mut self, ticket: Ticket) -> bool {
        while self.queues[ticket.queue].done < ticket.position {
            let held = match self.queues[ticket.queue].work[0].0 {
                Work::Gate => self.gates_closed,
                Work::Wait(other) => !self.advance(other),
                _ => false,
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
            Work::Fault => self.contexts[device].faulted = true,
            // SAFETY: blocks were checked and are still there. Ordinary host memory is the caller's
            // to keep, and valgrind's to check.
            Work::Copy { to, from, bytes } => unsafe {
                (to as *mut u8).copy_from_nonoverlapping(from as *const u8, bytes);
            },
            // SAFETY: as above.
            Work::Fill { to, value, bytes } => unsafe { (to as *mut u8).write_bytes(value, bytes) },
            Work::Kernel(run) => run.emulate(self),
            #[cfg(feature = "current")]
            Work::Allocate(address) => self.blocks.get_mut(&address).unwrap().ready = true,
            #[cfg(feature = "current")]
            Work::Free(address) => self.return_to_pool(address),
        }
    }

    pub fn synchronize(&mut self, ticket: Ticket) -> Status {
        assert!(self.advance(ticket), "a wait for work that is held in flight");
        #[cfg(feature = "current")]
        self.apply_release_thresholds();
        self.healthy(self.queues[ticket.queue].device)
    }

    /// Runs all of a device's work, and says if no gate was in the way.
    pub fn advance_all(&mut self, device: usize) -> bool {
        let mut all = true;
        for queue in 0..self.queues.len() {
            all &= self.queues[queue].device != device || self.advance(self.end_of(queue));
        }
        all
    }

    pub fn synchronize_all(&mut self, device: usize) {
        assert!(self.advance_all(device), "a wait for work that is held in flight");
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
