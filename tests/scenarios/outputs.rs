//! What a host output holds where the kernel does not write it.

use super::*;

scenarios!(a_host_output_starts_from_zeros_and_never_shows_an_earlier_launch);

fn a_host_output_starts_from_zeros_and_never_shows_an_earlier_launch(rig: &Rig) {
    #[derive(KernelArgs)]
    struct MixInto<'a>(usize, u32, Option<In<'a, u32>>, Out<'a, u32>);
    let (on, mix) = (&rig.stream, rig.kernel::<MixInto>("mix"));
    for len in [256, 100_000] {
        let (mut plain, mut pinned) = (vec![1; len], rig.host_allocator().zeros(len).unwrap());
        // The kernel adds to its output, and the second launch leaves half of it alone.
        for (n, k) in [(len, 1234), (len / 2, 7)] {
            let expected = [vec![k; n], vec![0; len - n]].concat();
            let launch = |y| unsafe { mix.launch(on, Launch::linear(n), MixInto(n, k, None, y)) };
            launch((&mut plain).into()).and(launch((&mut pinned).into())).unwrap();
            assert_same(&plain, &expected);
            assert_same(&pinned, &expected);

            let args = MixInto(n, k, None, (&mut plain).into());
            unsafe { mix.launch_async(on, Launch::linear(n), args) }.unwrap().wait().unwrap();
            assert_same(&plain, &expected);
        }
    }
}
