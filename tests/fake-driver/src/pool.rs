//! Stream-ordered allocation. A pool keeps freed bytes from the device until it is told otherwise.
//!
//! No call gives a handle of a device's default pool, so nothing can change its settings.

use crate::memory::Kind;
use crate::report::WITHOUT_POOLS;
use crate::state::{Driver, Handle, INVALID_VALUE, Pool, Status};
use crate::work::Work;

impl Driver {
    fn used_in(&self, pool: Handle) -> usize {
        let blocks = self.blocks.values().filter(|block| block.kind == Kind::Pooled(pool));
        blocks.map(|block| block.bytes).sum()
    }

    fn allocate_in(
        &mut self,
        device: usize,
        pool: Handle,
        bytes: usize,
        stream: Handle,
    ) -> Status<usize> {
        assert_ne!(device, WITHOUT_POOLS, "a pool call on a device without pools");
        let queue = self.use_stream(device, stream)?;
        if let Some(id) = self.capture_of(queue) {
            let address = self.allocate(device, Kind::OfGraph, bytes)?;
            return self.capture_work(id, queue, Work::Allocate(address)).map(|()| address);
        }
        self.check_capture_mode()?;
        if bytes > self.room(device) {
            // The driver reuses what any stream is about to free.
            self.advance_all(device);
            // It also takes what other pools keep idle.
            let others = self.pools.0.iter_mut().filter(|(handle, _)| **handle != pool);
            others.filter(|(_, (owner, _))| *owner == device).for_each(|(_, (_, p))| p.idle = 0);
        }
        if pool != 0 {
            let pool = self.pools.get(device, pool);
            pool.idle = pool.idle.saturating_sub(bytes);
        }
        let address = self.allocate(device, Kind::Pooled(pool), bytes)?;
        self.enqueue(queue, Work::Allocate(address));
        Ok(address)
    }

    pub fn return_to_pool(&mut self, address: usize) {
        if let Some(block) = self.blocks.get_mut(&address).filter(|b| b.kind == Kind::OfGraph) {
            block.ready = false;
            return;
        }
        let block = self.end_free(address);
        assert!(block.ready, "a free that is not ordered after its allocation");
        if let Kind::Pooled(pool) = block.kind
            && let Some((_, pool)) = self.pools.0.get_mut(&pool)
        {
            pool.idle += block.bytes;
        }
    }

    pub fn apply_release_thresholds(&mut self) {
        let used: Vec<_> = self.pools.0.keys().map(|&pool| self.used_in(pool)).collect();
        for ((_, pool), used) in self.pools.0.values_mut().zip(used) {
            pool.idle = pool.idle.min(pool.threshold.saturating_sub(used));
        }
    }
}

in_context!(
    fn cuMemPoolCreate(driver: _, device: _, pool: &mut Handle, properties: &[i32; 4]) {
        assert_ne!(device, WITHOUT_POOLS, "a pool call on a device without pools");
        assert_eq!(*properties, [1, 0, 1, device as i32], "not a plain pool on this device");
        driver.check_capture_mode()?;
        *pool = driver.pools.add(device, Pool::default());
    }

    fn cuMemPoolDestroy(driver: _, device: _, pool: Handle) {
        driver.check_capture_mode()?;
        driver.pools.remove(device, pool);
    }

    fn cuMemPoolSetAttribute(driver: _, device: _, pool: Handle, id: i32, value: &usize) {
        assert_eq!(id, 4, "the fake driver has only the release threshold");
        driver.pools.get(device, pool).threshold = *value;
    }

    fn cuMemPoolGetAttribute(driver: _, device: _, pool: Handle, id: i32, value: &mut usize) {
        assert_eq!(id, 5, "the fake driver has only the reserved size");
        *value = driver.used_in(pool) + driver.pools.get(device, pool).idle;
    }

    fn cuMemPoolTrimTo(driver: _, device: _, pool: Handle, keep: usize) {
        driver.check_capture_mode()?;
        let pool = driver.pools.get(device, pool);
        pool.idle = pool.idle.min(keep);
    }

    fn cuMemAllocFromPoolAsync(
        driver: _,
        device: _,
        address: &mut usize,
        bytes: usize,
        pool: Handle,
        stream: Handle,
    ) {
        *address = driver.allocate_in(device, pool, bytes, stream)?;
    }

    fn cuMemAllocAsync(driver: _, device: _, address: &mut usize, bytes: usize, stream: Handle) {
        *address = driver.allocate_in(device, 0, bytes, stream)?;
    }

    fn cuMemFreeAsync(driver: _, device: _, address: usize, stream: Handle) {
        if driver.blocks.get(&address).is_none_or(|block| block.kind != Kind::OfGraph) {
            let queue = driver.use_stream(device, stream)?;
            // A capture takes the frees of allocation nodes only.
            driver.refuse_captured(queue, INVALID_VALUE)?;
            driver.check_capture_mode()?;
            driver.begin_free(address, |kind| matches!(kind, Kind::Pooled(_)));
        }
        driver.push(device, stream, Work::Free(address))?;
    }
);
