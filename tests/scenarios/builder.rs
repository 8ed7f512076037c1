//! A builder's launch goes wherever a struct's does.

use super::*;

scenarios!(
    it_takes_every_kind_of_memory,
    a_view_needs_no_question_mark,
    a_list_can_be_put_together_at_run_time,
    a_write_through_a_shared_borrow_is_ordered,
    a_capture_replays_it,
    it_joins_a_scope_and_gets_new_arguments_on_each_run,
);

const N: usize = 1000;
const ALL: Launch = Launch::linear(N);

fn it_takes_every_kind_of_memory(rig: &Rig) {
    let (on, x, y) = (&rig.stream, words(N, 1), words(N, 2));
    let [mix, copy, add] = ["mix", "copy", "through_scratch"].map(|it| rig.module.function(it));
    let (mix, copy, add) = (mix.unwrap(), copy.unwrap(), add.unwrap());
    let (mut ours, mut theirs, mut host) =
        (rig.upload(on, &y).unwrap(), on.clone_htod(&y).unwrap(), vec![0u32; N]);
    unsafe {
        mix.builder(on).arg(&N).arg(&1u32).arg(In::from(&x)).arg(&mut ours).launch(ALL).unwrap();
        mix.builder(on).arg(&N).arg(&2u32).arg(&ours).arg(&mut theirs).launch(ALL).unwrap();
        let (scratch, mut view) = (Scratch::<u32>::zeroed(N), theirs.slice_mut(..));
        let mut builder = add.builder(on);
        builder.arg(&N).arg(&3u32).arg(&scratch).arg(&mut view);
        builder.launch(ALL).and_then(|()| builder.launch(ALL)).unwrap();
        copy.builder(on).arg(&N).arg(&theirs).arg(Out::from(&mut host)).launch(ALL).unwrap();
    }
    let expected = mixed(2 + 3 + 3, &mixed(1, &x, &y), &y);
    assert_same(&host, &expected);
}

fn a_view_needs_no_question_mark(rig: &Rig) {
    let (on, x, copy) = (&rig.stream, words(N + 1, 1), rig.module.function("copy").unwrap());
    let (from, to) = (rig.upload(on, &x).unwrap(), rig.zeros::<u32>(on, N).unwrap());
    let copy_from = |start: usize| unsafe {
        copy.builder(to.stream()).arg(&N).arg(&from.slice(start..)).arg(&to.slice(..)).launch(ALL)
    };
    copy_from(1).unwrap();
    let error = copy_from(N + 2).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidValue);
    assert!(error.to_string().contains("`copy`: the range 1002..1001 is not within"), "{error}");
    assert_same(&to.to_vec(on).unwrap(), &x[1..]);
}

fn a_list_can_be_put_together_at_run_time(rig: &Rig) {
    enum Value {
        U32(u32),
        U64(u64),
        Buffer(DeviceBuffer<u32>),
    }
    let (on, x, y) = (&rig.stream, words(N, 3), words(N, 4));
    let buffer = |words| Value::Buffer(rig.upload(on, words).unwrap());
    for (name, list, expected) in [
        ("copy", vec![Value::U64(N as u64), buffer(&x), buffer(&y)], x.clone()),
        (
            "mix",
            vec![Value::U64(N as u64), Value::U32(5), buffer(&x), buffer(&y)],
            mixed(5, &x, &y),
        ),
    ] {
        let function = rig.module.function(name).unwrap();
        let mut builder = function.builder(on);
        for value in &list {
            match value {
                Value::U32(number) => builder.arg(number),
                Value::U64(number) => builder.arg(number),
                Value::Buffer(buffer) => builder.arg(buffer),
            };
        }
        unsafe { builder.launch(ALL) }.unwrap();
        let Some(Value::Buffer(y)) = list.last() else { unreachable!() };
        assert_same(&y.to_vec(on).unwrap(), &expected);
    }
}

fn a_write_through_a_shared_borrow_is_ordered(rig: &Rig) {
    let (on, other, mix) = (&rig.stream, rig.new_stream(), rig.module.function("mix").unwrap());
    let (ours, theirs) = (rig.zeros::<u32>(on, N).unwrap(), on.alloc_zeros::<u32>(N).unwrap());
    let mut sum = rig.zeros::<u32>(&other, N).unwrap();
    let gate = rig.gate(&[on]);
    unsafe {
        mix.builder(on).arg(&N).arg(&1u32).arg(&0u64).arg(&ours).launch(ALL).unwrap();
        mix.builder(on).arg(&N).arg(&2u32).arg(&0u64).arg(&theirs).launch(ALL).unwrap();
    }
    rig.mix(&other, N, 0, &ours, &mut sum).unwrap();
    rig.mix(&other, N, 0, &theirs, &mut sum).unwrap();
    gate.open();
    assert_same(&sum.to_vec(&other).unwrap(), &[3 + 2; N]);
}

fn a_capture_replays_it(rig: &Rig) {
    let (on, x, mix) = (&rig.stream, words(N, 5), rig.module.function("mix").unwrap());
    for mode in CAPTURE_MODES {
        let mut y = rig.zeros::<u32>(on, N).unwrap();
        on.synchronize().unwrap();
        let graph = capture(on, mode, || {
            let mut builder = mix.builder(on);
            builder.arg(&N).arg(&7u32).arg(In::from(&x)).arg(&mut y);
            unsafe { builder.launch(ALL) }.unwrap();
        });
        graph.launch().and_then(|()| graph.launch()).unwrap();
        on.synchronize().unwrap();
        assert_same(&y.to_vec(on).unwrap(), &mixed(7, &x, &mixed(7, &x, &[0; N])));
    }
}

fn it_joins_a_scope_and_gets_new_arguments_on_each_run(rig: &Rig) {
    let (on, mix) = (&rig.stream, rig.module.function("mix").unwrap());
    for mut sequence in both_kinds(rig, on) {
        let [x, y] = [(); 2].map(|()| rig.zeros::<u32>(on, N).unwrap());
        let (mut host_x, mut host_y) = (vec![0; N], vec![0; N]);
        for k in 1..=4u32 {
            let all = sequence.scope(|_| unsafe {
                mix.builder(on).arg(&N).arg(&k).arg(&y).arg(&x).launch(ALL)?;
                mix.builder(on).arg(&N).arg(&k).arg(&x).arg(&y).launch(ALL)
            });
            all.unwrap();
            Mix::model(k, &host_y, &mut host_x);
            Mix::model(k, &host_x, &mut host_y);
        }
        assert_same(&y.to_vec(on).unwrap(), &host_y);
        let stats = sequence.stats();
        assert_eq!((stats.graphs_launched, stats.direct_launches), (4, 0));
    }
}
