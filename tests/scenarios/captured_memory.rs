//! Memory that is allocated or staged during the user's own capture belongs to its graph.

use std::ptr::{null, null_mut};

use cudarc::driver::{result, sys};

use super::*;

scenarios!(
    a_graph_keeps_its_memory_has_no_allocation_nodes_and_gives_it_back,
    a_buffer_that_a_graph_once_had_is_kept_for_its_later_launches,
    a_new_buffer_holds_valid_values_though_its_graph_never_runs,
);

const N: usize = 1000;

fn made<T>(call: impl FnOnce(*mut *mut T) -> sys::CUresult) -> *mut T {
    let mut handle = null_mut();
    call(&mut handle).result().unwrap();
    handle
}

fn a_graph_keeps_its_memory_has_no_allocation_nodes_and_gives_it_back(rig: &Rig) {
    let (on, raw) = (&rig.stream, rig.stream.cu_stream());
    for mode in CAPTURE_MODES {
        let mut y = rig.zeros(on, N).unwrap();
        on.begin_capture(mode).unwrap();
        let mut temporary = rig.zeros(on, N).unwrap();
        rig.mix(on, N, 1, &words(N, 1), &mut temporary).unwrap();
        rig.mix(on, N, 2, &rig.upload(on, &words(N, 2)).unwrap(), &mut temporary).unwrap();
        rig.mix(on, N, 3, &temporary, &mut y).unwrap();
        let args = ThroughScratch { s: Scratch::zeroed(MIB), ..ThroughScratch::new(N, 4, &mut y) };
        unsafe { rig.through_scratch.launch(on, Launch::linear(N), args) }.unwrap();
        drop(temporary);
        let graph = unsafe { result::stream::end_capture(raw) }.unwrap();

        // The driver refuses each of these for a graph with an allocation node.
        let (graphs, executables) = unsafe {
            let (clone, parent) =
                (made(|out| sys::cuGraphClone(out, graph)), made(|out| sys::cuGraphCreate(out, 0)));
            made(|out| sys::cuGraphAddChildGraphNode(out, parent, null(), 0, graph));
            let instantiate = |graph| made(|out| sys::cuGraphInstantiateWithFlags(out, graph, 0));
            ([graph, clone, parent], [graph, graph, clone, parent].map(instantiate))
        };
        graphs.into_iter().for_each(|graph| unsafe { result::graph::destroy(graph) }.unwrap());

        let temporary = mixed(2, &words(N, 2), &mixed(1, &words(N, 1), &[0; N]));
        let mut expected = vec![0; N];
        for executable in executables {
            // These would get the graph's memory, if it had been given back.
            rig.trim().unwrap();
            let mut others = [8, 9].map(|seed| rig.upload(on, &words(N, seed)).unwrap());
            rig.mix(on, N, 0, &words(N, 7), &mut others[0]).unwrap();
            unsafe { result::graph::launch(executable, raw) }.unwrap();
            Mix::model(3 + 4, &temporary, &mut expected);
            assert_same(&y.to_vec(on).unwrap(), &expected);
            assert_same(&others[1].to_vec(on).unwrap(), &words(N, 9));
            unsafe { result::graph::exec_destroy(executable) }.unwrap();
        }
        drop(y);
        // The driver tells of a graph's end on a thread of its own.
        eventually("the graph's memory is still taken", || {
            rig.trim().unwrap();
            (rig.stats().device_used, rig.stats().staging_pinned) == (0, 0)
        });
    }
}

fn a_buffer_that_a_graph_once_had_is_kept_for_its_later_launches(rig: &Rig) {
    let (on, other) = (&rig.stream, &rig.new_stream());
    let (mut x, mut y) = (rig.upload(on, &words(N, 1)).unwrap(), rig.zeros(on, N).unwrap());
    drop(capture(on, CAPTURE_MODES[0], || rig.add(on, N, 1, &mut x).unwrap()));
    rig.copy(on, N, &x, &mut y).and(y.zero(on)).and(rig.trim()).unwrap();
    let gate = rig.gate(&[on]);
    rig.copy(on, N, &x, &mut y).unwrap();
    drop(x);
    gate.open_during(|| {
        rig.trim().unwrap();
        rig.upload(other, &words(N, 9)).and_then(|new| new.to_vec(other)).unwrap();
    });
    assert_same(&y.to_vec(on).unwrap(), &words(N, 1));
}

fn a_new_buffer_holds_valid_values_though_its_graph_never_runs(rig: &Rig) {
    let (on, mut buffers) = (&rig.stream, Vec::new());
    drop([(); 2].map(|()| rig.upload(on, &[0xaau8; N]).unwrap()));
    rig.trim().unwrap();
    drop(capture(on, CAPTURE_MODES[0], || {
        buffers.extend([rig.zeros(on, N), rig.upload(on, &[true; N])].map(Result::unwrap));
    }));
    for buffer in buffers {
        let mut bytes = [2u8; N];
        unsafe { result::memcpy_dtoh_async(&mut bytes, buffer.addr().get(), on.cu_stream()) }
            .and(on.synchronize())
            .unwrap();
        assert_eq!(bytes, [0; N]);
    }
}
