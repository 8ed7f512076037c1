//! Values that are dropped where the driver may not be called.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;
use kernel_args::{Fallback, HostAllocator, Sequence};
use support::kernels::Mix;

use crate::harness::*;

type Values = Vec<Box<dyn Any + Send>>;

/// A value of each public type that owns something, with work in flight. Between them they hold the
/// last handles of their runtime, of their streams and of cudarc's context.
fn everything(driver: Driver) -> Values {
    let rig = driver.rig();
    let (runtime, other) = (&rig.runtime, rig.new_stream());
    let fallback = Fallback::Allocator(runtime.host_allocator().clone());
    let traits = HostAllocator::builder().pinned(false).fallback(fallback);
    let allocator = traits.clone().build(runtime).unwrap();
    let adopted = runtime.bind_unchecked::<Mix>(&rig.cudarc_function("mix")).unwrap();

    let pinned = runtime.host_allocator().copy_of(&[1]).unwrap();
    let registered = runtime.pin(&mut vec![1]).unwrap();
    let ordinary = allocator.copy_of(&[1]).unwrap();
    let (x, mut y) = (rig.upload(&[1]), rig.upload(&[1]));
    for host in [&pinned, &registered, &ordinary] {
        rig.mix_on(&other, 1, 0, host, &mut y).unwrap();
    }
    let mut sequence = Sequence::new(runtime, &other);
    sequence
        .scope(|_| rig.mix_on(&other, 1, 0, &x, &mut y).and(rig.mix_on(&other, 1, 0, &[1], &mut y)))
        .unwrap();
    // An output that is borrowed for good, and not on the heap for a leak checker to find.
    static mut OUTPUT: [u32; 1] = [0];
    // SAFETY: the tests drop each set of values before they make the next.
    let output = unsafe { std::slice::from_raw_parts_mut((&raw mut OUTPUT).cast(), 1) };
    let pending = rig.mix_async(1, 0, &[1], output).unwrap();

    let Rig { runtime, module, mix, .. } = rig;
    macro_rules! boxed {
        ($($value:ident),*) => { vec![$(Box::new($value)),*] };
    }
    boxed![
        runtime, module, mix, adopted, traits, allocator, pinned, registered, ordinary, x, y,
        sequence, pending
    ]
}

#[test]
fn each_value_can_be_the_last_and_be_dropped_in_a_callback() {
    on_every_driver(|driver| {
        for last in 0.. {
            let mut values = everything(driver);
            let (count, kept) = (values.len(), values.swap_remove(last));
            fake::as_callback(|| drop(values));
            kernel_args::release_dropped();
            assert_eq!(fake::live().contexts, 1);
            fake::as_callback(|| drop(kept));
            fake::assert_no_leak();
            if last + 1 == count {
                break;
            }
        }
    });
}

#[test]
fn what_a_callback_drops_is_reclaimed_with_no_further_call_unless_it_is_pinned() {
    on_every_driver(|driver| {
        let values = everything(driver);
        fake::as_callback(|| drop(values));
        let start = Instant::now();
        // Pinned memory keeps the context, with its spare events.
        let but_pinned =
            |live| Live { contexts: 0, events: 0, pinned_bytes: 0, registered_bytes: 0, ..live };
        while but_pinned(fake::live()) != Live::default() {
            assert!(start.elapsed() < Duration::from_secs(60), "{:?}", fake::live());
            thread::sleep(Duration::from_millis(10));
        }
        assert!(fake::live().pinned_bytes > 0 && fake::live().registered_bytes > 0);
    });
}

#[test]
fn values_can_be_dropped_on_a_new_thread_while_unwinding_and_in_a_thread_local() {
    thread_local!(static KEPT: RefCell<Values> = const { RefCell::new(Vec::new()) });
    fn unwind(values: Values) {
        let panics = AssertUnwindSafe(move || {
            let _values = values;
            resume_unwind(Box::new(()))
        });
        catch_unwind(panics).unwrap_err();
    }
    on_every_driver(|driver| {
        for end in [drop, unwind, |values| KEPT.set(values)] {
            // The new thread has no context, so the fake driver would refuse nearly any call.
            let values = everything(driver);
            thread::spawn(move || end(values)).join().unwrap();
            fake::assert_no_leak();
        }
    });
}

/// cudarc does not bind its context while an error is parked there.
#[test]
fn a_parked_error_neither_hinders_a_release_nor_gets_lost_in_it() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let sequence = Sequence::new(&rig.runtime, &rig.new_stream());
        let (context, parked) =
            (rig.runtime.context(), Err(DriverError(CUresult::CUDA_ERROR_UNKNOWN)));
        context.record_err(parked);
        drop(sequence);
        thread::spawn(kernel_args::release_dropped).join().unwrap();
        assert_eq!(context.check_err(), parked);
    });
}

#[test]
fn values_can_be_dropped_at_exit_after_the_driver_has_shut_down() {
    static KEPT: Mutex<Values> = Mutex::new(Vec::new());
    extern "C" fn after_the_driver() {
        fake::shut_down();
        KEPT.lock().unwrap().clear();
        kernel_args::release_dropped();
        // Time for a background thread to make the call that would abort the process.
        thread::sleep(Duration::from_millis(200));
    }
    // SAFETY: this is the C standard library's declaration.
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> i32;
    }
    alone(|driver| {
        // Handlers run last first, so this is where the driver's own would be.
        assert_eq!(atexit(after_the_driver), 0);
        let mut values = everything(driver);
        *KEPT.lock().unwrap() = values.split_off(values.len() - 3);
    });
}

#[test]
fn the_last_drop_releases_everything_so_that_the_device_can_be_reset() {
    type Last = fn(&Rig) -> Box<dyn std::any::Any>;
    let kinds: [Last; 7] = [
        |rig| Box::new(rig.runtime.clone()),
        |rig| Box::new(rig.module.clone()),
        |rig| Box::new(rig.mix.clone()),
        |rig| Box::new(rig.module.function("mix").unwrap()),
        |rig| Box::new(rig.upload(&[1])),
        |rig| Box::new(rig.runtime.host_allocator().zeros::<u8>(1).unwrap()),
        |rig| {
            let mut sequence = Sequence::new(&rig.runtime, &rig.stream);
            sequence.scope(|_| rig.mix(1, 0, &[1], &mut rig.upload(&[1]))).unwrap();
            Box::new(sequence)
        },
    ];
    on_current_driver(|driver| {
        for (index, kind) in kinds.into_iter().enumerate() {
            let rig = driver.rig();
            rig.assert_works();
            let last = kind(&rig);
            drop(rig);
            drop(last);
            let Live { streams, modules, graphs, pools, device_bytes, .. } = fake::live();
            assert_eq!([streams, modules, graphs, pools, device_bytes], [0; 5], "kind {index}");
            // The pinned memory that is left must not be freed into the new context.
            // SAFETY: nothing of the old context is left in use.
            unsafe { cudarc::driver::sys::cuDevicePrimaryCtxReset_v2(driver.ordinal() as i32) }
                .result()
                .unwrap();
        }
    });
}
