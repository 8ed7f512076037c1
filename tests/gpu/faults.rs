//! Kernels that fault on purpose. Each test has a process of its own, which the fault ruins.

use crate::*;

fn wild() -> Pair {
    Pair { a: DeviceAddr::new(8), b: 0, c: DeviceAddr::new(8), d: 0 }
}

#[test]
#[ignore = "needs a GPU"]
fn an_awaited_launch_reports_the_fault_and_so_does_every_later_call() {
    in_own_process(|| {
        let rig = Rig::new();
        let (pair, mut buffer) =
            (rig.kernel::<Pair>("pair"), rig.zeros::<u32>(&rig.stream, 4).unwrap());
        let pinned = rig.host_allocator().copy_of(&[1, 2, 3, 4]).unwrap();
        let gate = rig.gate(&[&rig.stream]);
        let pending = unsafe { pair.launch_async(&rig.stream, Launch::linear(1), wild()) }.unwrap();
        rig.copy(&rig.stream, 4, &pinned, &mut buffer).unwrap();
        let error = pending::block_on(pending, |_| gate.open()).unwrap_err();
        assert_eq!((error.kind(), error.driver_code()), (ErrorKind::Fault, Some(700)), "{error}");

        assert_refused(
            rig.copy(&rig.stream, 4, &[0; 4], &mut buffer),
            ErrorKind::Fault,
            &["faulted"],
        );
        assert_refused(buffer.to_vec(&rig.stream), ErrorKind::Fault, &[]);
        assert_refused(rig.zeros::<u8>(&rig.stream, 1), ErrorKind::Fault, &[]);
        assert_refused(rig.host_allocator().zeros::<u8>(1), ErrorKind::Fault, &[]);
        assert_refused(rig.trim(), ErrorKind::Fault, &[]);
        assert_eq!(pinned.into_vec(), [1, 2, 3, 4]);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_large_staged_launch_behind_a_fault_reports_it_and_does_not_hang() {
    in_own_process(|| {
        let (rig, n) = (Rig::new(), 50 * MIB);
        let (pair, x, mut y) = (rig.kernel::<Pair>("pair"), vec![1; n], vec![2; n]);
        let gate = rig.gate(&[&rig.stream]);
        unsafe { pair.launch(&rig.stream, Launch::linear(1), wild()) }.unwrap();
        assert_refused(
            gate.open_during(|| rig.mix(&rig.stream, n, 0, &x, &mut y)),
            ErrorKind::Fault,
            &[],
        );
    });
}
