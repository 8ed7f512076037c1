//! The other tests rely on the fake driver to catch these mistakes, made here with raw calls.

use cudarc::driver::{CudaContext, result};

use crate::harness::{aborts, fake};

/// Makes a mistake with a current context and 256 bytes from `cuMemAlloc`.
fn caught(message: &str, mistake: unsafe fn(u64) -> Result<(), result::DriverError>) {
    aborts(message, || {
        let _context = CudaContext::new(0).unwrap();
        // SAFETY: the fake driver aborts before a mistake does harm.
        unsafe { mistake(result::malloc_sync(256).unwrap()) }.unwrap();
    });
}

unsafe fn queue_use(block: u64) -> Result<(), result::DriverError> {
    // SAFETY: as in `caught`.
    unsafe { result::memset_d8_async(block, 0, 256, result::stream::null()) }
}

#[test]
fn a_double_free_is_caught() {
    // SAFETY: as in `caught`.
    caught("a double free", |block| unsafe {
        result::free_sync(block).and(result::free_sync(block))
    });
}

#[test]
fn a_use_after_free_is_caught() {
    // SAFETY: as in `caught`.
    caught("a use after free", |block| unsafe { result::free_sync(block).and(queue_use(block)) });
}

#[test]
fn a_free_of_memory_in_flight_is_caught() {
    // SAFETY: as in `caught`.
    caught("memory in flight", |block| unsafe { queue_use(block).and(result::free_sync(block)) });
}

#[test]
fn a_free_by_the_wrong_allocator_is_caught() {
    // SAFETY: as in `caught`.
    caught("wrong allocator", |block| unsafe { result::free_async(block, result::stream::null()) });
}

#[test]
fn a_call_with_no_context_is_caught() {
    // SAFETY: as in `caught`.
    caught("no current context", |block| unsafe {
        result::ctx::set_current(std::ptr::null_mut()).and(queue_use(block))
    });
}

#[test]
fn a_call_inside_a_callback_is_caught() {
    caught("inside a host callback", |_| {
        fake::as_callback(|| _ = result::ctx::get_current());
        Ok(())
    });
}
