//! Safe launches.

use support::contracts::*;

use super::*;

scenarios!(
    a_safe_launch_takes_every_kind_of_buffer,
    a_breach_changes_nothing_and_the_next_launch_works,
    a_host_output_keeps_what_lies_past_its_contract,
    views_are_refused_unless_they_are_aligned,
    aliased_halves_are_refused_and_split_ones_are_not,
    a_capture_takes_our_buffers_and_refuses_cudarcs_slices,
    a_scope_takes_safe_launches,
    a_slice_of_another_stream_is_not_reused_before_the_kernel_has_read_it,
);
scenarios!(with_pools: two_views_of_one_of_cudarcs_variables_are_refused);

const N: usize = 1000;

fn a_safe_launch_takes_every_kind_of_buffer(rig: &Rig) {
    let (mix, on, x, y) = (SafeMix::kernel(&rig.module), &rig.stream, words(N, 1), words(N, 2));
    let expected = mixed(7, &x, &y);

    let mut host = y.clone();
    mix.launch(on, SafeMix::new(N, 7, &x, &mut host)).unwrap();
    assert_same(&host, &expected);

    let mut later = y.clone();
    mix.launch_async(on, SafeMix::new(N, 7, &x, &mut later)).unwrap().wait().unwrap();
    assert_same(&later, &expected);

    let mut pinned = rig.host_allocator().copy_of(&y).unwrap();
    mix.launch(on, SafeMix::new(N, 7, &x, &mut pinned)).unwrap();
    assert_same(&pinned, &expected);

    let (ours, mut slice) = (rig.upload(on, &x).unwrap(), on.clone_htod(&y).unwrap());
    mix.launch(on, SafeMix::new(N, 7, &ours, &mut slice)).unwrap();
    assert_same(&read_slice(on, &slice), &expected);

    let mut without_x = y.clone();
    mix.launch(on, SafeMix { n: N, k: 7, x: None, y: (&mut without_x).into() }).unwrap();
    assert_same(&without_x, &mixed(7, &[0; N], &y));
}

fn a_breach_changes_nothing_and_the_next_launch_works(rig: &Rig) {
    let (mix, on, x) = (SafeMix::kernel(&rig.module), &rig.stream, words(N, 1));
    let mut y = rig.zeros(on, N).unwrap();
    let short = mix.launch(on, SafeMix::new(N, 1, &x, y.slice_mut(1..).unwrap()));
    let parts = ["`mix`", "field `y`", "`len = n`", "999", "1000"];
    assert_refused(short, ErrorKind::Contract, &parts);
    mix.launch(on, SafeMix::new(N, 0, &x, &mut y)).unwrap();
    assert_same(&y.to_vec(on).unwrap(), &x);
}

fn a_host_output_keeps_what_lies_past_its_contract(rig: &Rig) {
    let (copy, on) = (SafeCopy::kernel(&rig.module), &rig.stream);
    // Through the arena, and through memory of its own.
    for (len, n) in [(N, 1), (N, N - 1), (N, N), (100 * N, N)] {
        let (x, before) = (words(len, 1), words(len, 2));
        let expected = [&x[..n], &before[n..]].concat();
        let (mut host, mut later) = (before.clone(), before.clone());
        let mut pinned = rig.host_allocator().copy_of(&before).unwrap();
        copy.launch(on, SafeCopy::new(n, &x, &mut host)).unwrap();
        copy.launch(on, SafeCopy::new(n, &x, &mut pinned)).unwrap();
        copy.launch_async(on, SafeCopy::new(n, &x, &mut later)).unwrap().wait().unwrap();
        [&host[..], &pinned, &later].iter().for_each(|output| assert_same(output, &expected));
    }
}

fn views_are_refused_unless_they_are_aligned(rig: &Rig) {
    let (copy, on, x) = (SafeCopy::kernel(&rig.module), &rig.stream, words(16, 1));
    let (ours, slice) = (rig.upload(on, &x).unwrap(), on.clone_htod(&x).unwrap());
    for start in 0..8 {
        for view in [In::from(ours.slice(start..).unwrap()), In::from(slice.slice(start..))] {
            let mut y = [0; 8];
            let launched = copy.launch(on, SafeCopy::new(8, view, &mut y));
            if start % 4 == 0 {
                launched.unwrap();
                assert_same(&y, &x[start..][..8]);
            } else {
                let actual = if start % 2 == 0 { "aligned to 8 " } else { "aligned to 4 " };
                let parts = ["field `x`", actual, "`align = 16`"];
                assert_refused(launched, ErrorKind::Contract, &parts);
            }
        }
    }
}

fn aliased_halves_are_refused_and_split_ones_are_not(rig: &Rig) {
    let (mix, on, x) = (SafeMix::kernel(&rig.module), &rig.stream, words(2 * N, 1));
    let (mut ours, mut slice) = (rig.upload(on, &x).unwrap(), on.clone_htod(&x).unwrap());
    for whole in [InOut::from(&mut ours), InOut::from(&mut slice)] {
        let (x, y) = whole.alias().unwrap();
        let parts = ["fields `x` and `y` share 8000 bytes"];
        assert_refused(mix.launch(on, SafeMix::new(N, 1, x, y)), ErrorKind::Contract, &parts);
    }
    let (front, back) = ours.split_at_mut(N).unwrap();
    mix.launch(on, SafeMix::new(N, 1, &front, back)).unwrap();
    let (front, back) = slice.split_at_mut(N);
    mix.launch(on, SafeMix::new(N, 1, &front, back)).unwrap();
    let expected = [&x[..N], &mixed(1, &x[..N], &x[N..])].concat();
    assert_same(&ours.to_vec(on).unwrap(), &expected);
    assert_same(&read_slice(on, &slice), &expected);
}

fn a_capture_takes_our_buffers_and_refuses_cudarcs_slices(rig: &Rig) {
    let (copy, on, x) = (SafeCopy::kernel(&rig.module), &rig.stream, words(N, 1));
    let (slice, other) = (on.clone_htod(&x).unwrap(), rig.new_stream());
    for mode in CAPTURE_MODES {
        let (ours, mut y) = (rig.upload(on, &x).unwrap(), rig.zeros(on, N).unwrap());
        let mut plain = rig.zeros(on, N).unwrap();
        let graph = capture(on, mode, || {
            let refused = copy.launch(on, SafeCopy::new(N, &slice, &mut y));
            assert_refused(refused, ErrorKind::Capture, &["field `x`", "replay"]);
            copy.launch(on, SafeCopy::new(N, &ours, &mut y)).unwrap();
            drop(ours);
            // The plain launch takes the slice, and checks its alignment.
            let args = SafeCopy::new(N, &slice, &mut plain);
            unsafe { copy.kernel().launch(on, Launch::linear(N), args) }.unwrap();
        });
        let _overwrites = rig.upload(&other, &words(N, 9)).unwrap();
        graph.launch().unwrap();
        assert_same(&y.to_vec(on).unwrap(), &x);
        assert_same(&plain.to_vec(on).unwrap(), &x);
    }
}

fn a_scope_takes_safe_launches(rig: &Rig) {
    let (mix, on, x) = (SafeMix::kernel(&rig.module), &rig.stream, words(N, 1));
    let (slice, mut y) = (on.clone_htod(&x).unwrap(), rig.zeros(on, N).unwrap());
    let mut sequence = Sequence::new(rig, on);
    let steps = sequence.scope(|run| {
        run.hold(&slice);
        mix.launch(on, SafeMix::new(N, 1, &slice, &mut y))?;
        let breach = mix.launch(on, SafeMix::new(N + 1, 5, &slice, &mut y));
        assert_refused(breach, ErrorKind::Contract, &["field `x`"]);
        mix.launch(on, SafeMix::new(N, 2, &x, &mut y))
    });
    steps.unwrap();
    assert_same(&y.to_vec(on).unwrap(), &mixed(2, &x, &mixed(1, &x, &[0; N])));
}

/// cudarc forgets the first reader as the second one starts.
fn a_slice_of_another_stream_is_not_reused_before_the_kernel_has_read_it(rig: &Rig) {
    let (copy, home, slow) = (SafeCopy::kernel(&rig.module), &rig.stream, rig.new_stream());
    let (x, mut second) = (words(N, 1), home.alloc_zeros::<u32>(N).unwrap());
    let (mut slice, mut y) = (home.clone_htod(&x).unwrap(), rig.zeros(&slow, N).unwrap());
    // The first launch of a kernel may wait for the whole context.
    copy.launch(home, SafeCopy::new(N, &slice, &mut second)).unwrap();
    rig.context().synchronize().unwrap();
    rig.gate(&[&slow]).open_during(|| {
        copy.launch(&slow, SafeCopy::new(N, &slice, &mut y)).unwrap();
        copy.launch(home, SafeCopy::new(N, &slice, &mut second)).unwrap();
        home.memset_zeros(&mut slice).unwrap();
    });
    assert_same(&y.to_vec(&slow).unwrap(), &x);
}

fn two_views_of_one_of_cudarcs_variables_are_refused(rig: &Rig) {
    let image = cudarc::nvrtc::Ptx::from_binary(support::prebuilt!("reach.fatbin").to_vec());
    let (module, streams) =
        (rig.context().load_module(image).unwrap(), [(); 2].map(|()| rig.stream.clone()));
    let [x, mut y] = streams.each_ref().map(|on| module.get_global("calls", on).unwrap());
    let (x, mut y) =
        unsafe { (x.transmute::<u32>(1).unwrap(), y.transmute_mut::<u32>(1).unwrap()) };
    let aliased = SafeMix::kernel(&rig.module).launch(&rig.stream, SafeMix::new(1, 7, &x, &mut y));
    assert_refused(aliased, ErrorKind::Contract, &["fields `x` and `y` share 4 bytes"]);
}
