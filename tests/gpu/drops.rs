//! Values can be dropped anywhere.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::Arc;
use std::{panic, thread};

use cudarc::driver::{CudaContext, sys};

use crate::*;

type Values = Box<(Module, Box<dyn Any + Send>)>;

/// One of everything, each the last of its kind, all used and some with work in flight.
fn everything(context: &Arc<CudaContext>, mode: AllocationMode) -> Values {
    let rig = Rig::on(Runtime::builder().allocation_mode(mode).build_on(context).unwrap());
    let (stream, n) = (rig.new_stream(), MIB);
    let mut buffer = rig.upload(&stream, &words(n, 1)).unwrap();
    let (pinned, in_place) =
        (rig.host_allocator().zeros(n).unwrap(), rig.pin(&mut words(n, 2)).unwrap());
    let mut sequence = Sequence::new(&rig, &stream);
    sequence
        .scope(|_| {
            rig.add(&stream, n, 1, &mut buffer).and(rig.mix(&stream, 2, 1, &[1, 2], &mut buffer))
        })
        .unwrap();
    rig.mix(&stream, n, 1, &pinned, &mut buffer).unwrap();
    rig.mix(&stream, n, 1, &in_place, &mut buffer).unwrap();
    let nothing = rig.kernel::<Nothing>("nothing");
    let pending = unsafe { nothing.launch_async(&stream, Launch::linear(1), Nothing) }.unwrap();
    let others = (rig.runtime.clone(), nothing, buffer, pinned, in_place, sequence, pending);
    Box::new((rig.module.clone(), Box::new(others)))
}

/// Has `dispose` drop everything, and sees that nothing still holds the context afterwards.
fn assert_reclaimed(dispose: impl Fn(&Stream, Values)) {
    let _turn = Turn::take();
    let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
    for mode in MODES {
        let context = CudaContext::new(0).unwrap();
        dispose(&stream, everything(&context, mode));
        // The pinned memory waits for this.
        release_dropped();
        assert_eq!(Arc::strong_count(&context), 1);
        context.synchronize().unwrap();
    }
}

#[test]
#[ignore = "needs a GPU"]
fn in_a_host_callback() {
    unsafe extern "C" fn callback(values: *mut c_void) {
        drop(unsafe { Box::from_raw(values.cast::<Values>()) });
    }
    assert_reclaimed(|stream, values| {
        let values = Box::into_raw(Box::new(values)).cast();
        unsafe { sys::cuLaunchHostFunc(stream.cu_stream(), Some(callback), values) }
            .result()
            .unwrap();
        stream.synchronize().unwrap();
    });
}

#[test]
#[ignore = "needs a GPU"]
fn during_a_global_capture() {
    assert_reclaimed(|stream, values| {
        let raw = unsafe { cudarc::driver::result::malloc_sync(4) }.unwrap();
        let mut module = None;
        let graph = capture(stream, CAPTURE_MODES[0], || {
            unsafe { cudarc::driver::result::memset_d8_async(raw, 0, 4, stream.cu_stream()) }
                .unwrap();
            // The sanitizer itself synchronises the context when a module is unloaded.
            module = under_sanitizer().then(|| values.0.clone());
            drop(values);
            // The releases, on another thread as the background thread would make them.
            thread::spawn(release_dropped).join().unwrap();
        });
        graph.launch().unwrap();
        stream.synchronize().unwrap();
        unsafe { cudarc::driver::result::free_sync(raw) }.unwrap();
    });
}

#[test]
#[ignore = "needs a GPU"]
fn while_unwinding_and_in_the_destructors_of_a_new_thread() {
    assert_reclaimed(|_, values| {
        let unwinds = move || {
            let _values = values;
            panic::resume_unwind(Box::new(()))
        };
        thread::spawn(unwinds).join().unwrap_err();
    });
    thread_local!(static KEPT: RefCell<Option<Values>> = const { RefCell::new(None) });
    assert_reclaimed(|_, values| thread::spawn(move || KEPT.set(Some(values))).join().unwrap());
}

#[test]
#[ignore = "needs a GPU"]
fn just_before_and_during_exit() {
    static KEPT: std::sync::Mutex<Option<Values>> = std::sync::Mutex::new(None);
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> i32;
    }
    extern "C" fn drop_kept() {
        KEPT.lock().unwrap().take();
    }
    in_own_process(|| {
        // Registered first, so it runs after the driver has shut down.
        atexit(drop_kept);
        let context = CudaContext::new(0).unwrap();
        *KEPT.lock().unwrap() = Some(everything(&context, MODES[0]));
        drop(everything(&context, MODES[1]));
        std::process::exit(0);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn the_device_can_be_reset_after_the_last_drop() {
    in_own_process(|| {
        for _ in 0..4 {
            let (rig, mut y) = (Rig::on(Runtime::new(0).unwrap()), [0; 256]);
            rig.copy(&rig.stream, 256, &rig.upload(&rig.stream, &[7; 256]).unwrap(), &mut y)
                .unwrap();
            assert_same(&y, &[7; 256]);
            drop(rig);
            unsafe { cudarc::driver::sys::cuDevicePrimaryCtxReset_v2(0) }.result().unwrap();
        }
    });
}
