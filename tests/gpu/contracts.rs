//! Contracts whose kernels only a GPU can run.

use super::*;

#[derive(KernelArgs)]
#[kernel_args(grid = [1], block = [n.min(1024).max(1)], shared_memory = n * size_of::<u32>())]
struct Reverse<'a> {
    n: usize,
    #[kernel_args(len = n)]
    x: In<'a, u32>,
    #[kernel_args(len = n)]
    y: Out<'a, u32>,
}

#[test]
#[ignore = "needs a GPU"]
fn the_contract_supplies_the_block_and_the_shared_memory() {
    let rig = Rig::new();
    let reverse = unsafe { rig.kernel::<Reverse>("reverse_in_shared").trust() };
    let run = |x: &[u32]| {
        let mut y = vec![0; x.len()];
        let args = Reverse { n: x.len(), x: x.into(), y: (&mut y).into() };
        reverse.launch(&rig.stream, args).map(|()| y)
    };
    // The last needs more than 48 KiB.
    for x in [5, 3000, 20_000].map(|n| words(n, 1)) {
        assert_same(&run(&x).unwrap(), &Vec::from_iter(x.iter().rev().copied()));
    }
    assert_refused(run(&words(MIB, 1)), ErrorKind::InvalidLaunch, &["shared memory"]);
}

#[derive(KernelStruct)]
struct BoundedSpan<'a> {
    #[kernel_args(len = len)]
    data: In<'a, u32>,
    len: u32,
}

#[derive(KernelArgs)]
#[kernel_args(grid = [1], block = [1])]
struct Sum<'a> {
    span: BoundedSpan<'a>,
    #[kernel_args(len = 1)]
    sum: Out<'a, u32>,
}

#[test]
#[ignore = "needs a GPU"]
fn a_span_is_checked_against_its_own_length() {
    let (rig, data) = (Rig::new(), [1, 2, 3, 4]);
    let kernel = unsafe { rig.kernel::<Sum>("sum_span").trust() };
    let sum = |len| {
        let (span, mut sum) = (BoundedSpan { data: (&data).into(), len }, [99]);
        kernel.launch(&rig.stream, Sum { span, sum: (&mut sum).into() }).map(|()| sum[0])
    };
    assert_eq!([0, 3, 4].map(|len| sum(len).unwrap()), [0, 6, 10]);
    assert_refused(sum(5), ErrorKind::Contract, &["field `span.data`", "4 elements", "least 5"]);
}

/// The kernel writes its grid's and its block's x.
#[derive(KernelArgs)]
#[kernel_args(threads = wanted)]
struct PerThread<'a> {
    #[kernel_args(len = threads.max(2))]
    out: InOut<'a, u32>,
    #[kernel_args(skip)]
    wanted: usize,
}

#[test]
#[ignore = "needs a GPU"]
fn threads_is_as_many_as_the_kernel_sees() {
    let rig = Rig::new();
    for name in ["shape", "bounded", "sized"] {
        let kernel = unsafe { rig.kernel::<PerThread>(name).trust() };
        let run = |out: &mut [u32]| {
            kernel.launch(&rig.stream, PerThread { out: out.into(), wanted: 300 })
        };
        let mut out = [0; 1024];
        run(&mut out).unwrap();
        let seen = (out[0] * out[1]) as usize;
        assert!(seen >= 300, "{name}: {seen}");
        run(&mut out[..seen]).unwrap();
        assert_refused(run(&mut out[..seen - 1]), ErrorKind::Contract, &[&format!("least {seen}")]);
    }
}
