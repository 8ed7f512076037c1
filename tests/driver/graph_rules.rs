//! The other tests rely on the fake driver to treat graphs and pinned memory like this.

#![allow(clippy::undocumented_unsafe_blocks, reason = "the fake driver checks each raw call")]

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::sys::{self, CUgraph, CUresult};
use cudarc::driver::{CudaContext, CudaStream, DevicePtr, result};

use crate::harness::*;

/// The handle that a call makes, or its status.
fn made<T>(call: impl FnOnce(*mut *mut T) -> CUresult) -> Result<*mut T, u32> {
    let mut handle = null_mut();
    call(&mut handle).result().map(|()| handle).map_err(|error| error.0 as u32)
}

fn captured(stream: &CudaStream, work: impl FnOnce()) -> CUgraph {
    stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    work();
    unsafe { result::stream::end_capture(stream.cu_stream()) }.unwrap()
}

fn instantiate(graph: CUgraph) -> Result<sys::CUgraphExec, u32> {
    made(|out| unsafe { sys::cuGraphInstantiateWithFlags(out, graph, 0) })
}

#[test]
fn a_missing_edge_turns_two_nodes_round_and_a_child_keeps_its_topology() {
    alone(|driver| unsafe {
        let stream = CudaContext::new(driver.ordinal()).unwrap().new_stream().unwrap();
        let (raw, x) = (stream.cu_stream(), stream.alloc_zeros::<u8>(1).unwrap());
        let address = x.device_ptr(&stream).0;
        let fill = |value| result::memset_d8_async(address, value, 1, raw).unwrap();
        let fills = |values: &[u8]| captured(&stream, || values.iter().copied().for_each(fill));
        for (edges, depth, expected) in [(1, 2, 3), (0, 1, 1)] {
            let graph = made(|out| sys::cuGraphCreate(out, 0)).unwrap();
            let add = |after, count, child| {
                made(|out| sys::cuGraphAddChildGraphNode(out, graph, after, count, child)).unwrap()
            };
            let first = add(null(), 0, fills(&[1]));
            let second = add(&first, edges, fills(&[2]));
            let executable = instantiate(graph).unwrap();
            let update = |child| sys::cuGraphExecChildGraphNodeSetParams(executable, second, child);
            update(fills(&[3])).result().unwrap();
            update(fills(&[4, 4])).result().unwrap_err();
            result::graph::launch(executable, raw).unwrap();
            let last = stream.clone_dtoh(&x).unwrap();
            stream.synchronize().unwrap();
            assert_eq!((last[0], fake::last_graph().depth), (expected, depth));
        }
    });
}

#[test]
fn a_graph_that_allocates_cannot_be_cloned_nested_or_instantiated_twice() {
    on_current_driver(|_| unsafe {
        let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
        let raw = stream.cu_stream();
        let graph = captured(&stream, || {
            result::free_async(result::malloc_async(raw, 64).unwrap(), raw).unwrap();
        });
        let (parent, executable) = (captured(&stream, || {}), instantiate(graph).unwrap());
        assert_eq!(made(|out| sys::cuGraphClone(out, graph)), Err(NOT_SUPPORTED));
        let nested = made(|out| sys::cuGraphAddChildGraphNode(out, parent, null(), 0, graph));
        assert_eq!(nested, Err(NOT_SUPPORTED));
        assert_eq!(instantiate(graph), Err(NOT_SUPPORTED));
        result::graph::exec_destroy(executable).unwrap();
        result::graph::destroy(graph).and(result::graph::destroy(parent)).unwrap();
        assert_eq!(stream.context().mem_get_info().unwrap().0, DEVICE_MEMORY - 64);
    });
}

#[test]
fn a_user_object_lives_until_the_last_launch_of_its_graph_has_run() {
    static DESTROYED: AtomicBool = AtomicBool::new(false);
    extern "C" fn destroy(_: *mut c_void) {
        DESTROYED.store(true, Ordering::SeqCst);
    }
    on_current_driver(|_| unsafe {
        let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
        let graph = captured(&stream, || {});
        let object = made(|out| sys::cuUserObjectCreate(out, null_mut(), Some(destroy), 1, 1));
        sys::cuGraphRetainUserObject(graph, object.unwrap(), 1, 1).result().unwrap();
        let executable = instantiate(graph).unwrap();
        result::graph::launch(executable, stream.cu_stream()).unwrap();
        result::graph::destroy(graph).and(result::graph::exec_destroy(executable)).unwrap();
        assert!(!DESTROYED.load(Ordering::SeqCst));
        stream.synchronize().unwrap();
        assert!(DESTROYED.load(Ordering::SeqCst));
    });
}

#[test]
fn a_free_of_pinned_memory_is_noted_with_its_thread_and_whether_work_was_held() {
    on_current_driver(|_| {
        let context = CudaContext::new(0).unwrap();
        let stall = || unsafe {
            context.bind_to_thread().unwrap();
            result::free_host(result::malloc_host(64, 1).unwrap()).unwrap();
        };
        fake::holding(&context.default_stream(), stall);
        std::thread::scope(|scope| _ = [scope.spawn(stall), scope.spawn(stall)]);
        let expected = Stalls { on_this_thread: 1, on_other_threads: 2, while_held: 1 };
        assert_eq!(fake::stalls(), expected);
    });
}
