//! What only a GPU can show of its updates of a graph: that no copy of an old argument survives.

use cudarc::cublas::{CudaBlas, Gemm, GemmConfig, sys as blas};
use half::bf16;
use kernel_args::tiled::Tiled;
use support::prebuilt;

use crate::*;

const RUNS: usize = 80;
const STEPS: usize = 100;

/// Calls `step` with each number below `RUNS * STEPS`, in runs that the GPU comes to update.
fn in_runs(rig: &Rig, mut step: impl FnMut(usize) -> Result<()>) {
    let mut sequence = Sequence::new(rig, &rig.stream);
    for run in 0..RUNS {
        sequence.scope(|_| (run * STEPS..).take(STEPS).try_for_each(&mut step)).unwrap();
    }
    let stats = sequence.stats();
    assert!(stats.graphs_built >= 2 && stats.plain_launches < 3 * STEPS as u64, "{stats:?}");
    assert_eq!((stats.direct_launches, stats.direct_library_calls), (0, 0));
}

/// Each block raises the three words to the count of blocks, of clusters, and of clusters so far.
const COUNTS: &str = "
.version 8.0
.target sm_90
.address_size 64
.visible .entry counts(.param .u64 out) CLUSTER
{
    .reg .u32 blocks, clusters, index;
    .reg .u64 at;
    ld.param.u64 at, [out];
    mov.u32 blocks, %nctaid.y;
    mov.u32 clusters, %nclusterid.y;
    mov.u32 index, %clusterid.y;
    add.u32 index, index, 1;
    red.global.max.u32 [at], blocks;
    red.global.max.u32 [at + 4], clusters;
    red.global.max.u32 [at + 8], index;
    ret;
}";

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_sees_its_new_grid_with_clusters_and_without() {
    #[derive(KernelArgs)]
    struct Counts<'a>(InOut<'a, u32>);
    let rig = Rig::new();
    let blocks = |number: usize| if number.is_multiple_of(10) { 2 + number % 7 * 2 } else { 2 };
    let clusters = [("", false, 1), ("", true, 2), (".reqnctapercluster 1, 2, 1", false, 2)];
    for ((directive, is_asked, size), register) in
        clusters.into_iter().flat_map(|it| [(it, "nclusterid"), (it, "nctaid")])
    {
        let ptx = COUNTS.replace("CLUSTER", directive).replace("nclusterid", register);
        let counts = rig.load(ptx.as_bytes()).unwrap().kernel::<Counts>("counts").unwrap();
        let mut out = rig.zeros(&rig.stream, 3 * RUNS * STEPS).unwrap();
        in_runs(&rig, |number| {
            let launch = Launch::new([1, blocks(number)], [1]);
            let launch = if is_asked { launch.cluster([1, 2]) } else { launch };
            unsafe {
                counts.launch(&rig.stream, launch, Counts(out.slice_mut(3 * number..)?.into()))
            }
        });
        let counted = if register == "nctaid" { 1 } else { size };
        let all = (0..RUNS * STEPS).map(|number| blocks(number) as u32);
        let expected = Vec::from_iter(all.flat_map(|it| [it, it / counted, it / size]));
        assert_same(&out.to_vec(&rig.stream).unwrap(), &expected);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_copy_engine_follows_each_new_tensor_map() {
    #[derive(KernelArgs)]
    struct CopyTiles<'a>(TensorMap<'a>, TensorMap<'a>, Option<InOut<'a, f32>>);
    const TILE: usize = 32 * 8;
    let (rig, tiles) = (Rig::new(), Tiled::new([32, 8], [32, 8]));
    let copy =
        rig.load(prebuilt!("tma.fatbin")).unwrap().kernel::<CopyTiles>("copy_tiles").unwrap();
    let expected = Vec::from_iter((0..RUNS * STEPS * TILE).map(|it| it as f32));
    let x = rig.upload(&rig.stream, &expected).unwrap();
    let mut y = rig.zeros::<f32>(&rig.stream, x.len()).unwrap();
    in_runs(&rig, |number| {
        let (from, to) = (x.slice(number * TILE..)?, y.slice_mut(number * TILE..)?);
        let args =
            CopyTiles(TensorMap::tiled(from, &tiles)?, TensorMap::tiled_mut(to, &tiles)?, None);
        unsafe { copy.launch(&rig.stream, Launch::new([1], [1]), args) }
    });
    assert!(y.to_vec(&rig.stream).unwrap() == expected);
}

#[test]
#[ignore = "needs a GPU"]
fn the_end_of_the_longest_list_changes() {
    const LAST: &str = "
.version 8.1
.target sm_70
.address_size 64
.visible .entry last(.param .u64 out, .param .align 4 .b8 words[32756])
{
    .reg .u32 word;
    .reg .u64 at;
    ld.param.u64 at, [out];
    ld.param.u32 word, [words + 32752];
    st.global.u32 [at], word;
    ret;
}";
    #[derive(KernelArgs)]
    struct Last<'a>(Out<'a, u32>, Words);
    #[derive(Clone, Copy, KernelStruct)]
    #[repr(C)]
    struct Words([u32; 8189]);
    let rig = Rig::new();
    let last = rig.load(LAST.as_bytes()).unwrap().kernel::<Last>("last").unwrap();
    let mut out = rig.zeros(&rig.stream, RUNS * STEPS).unwrap();
    in_runs(&rig, |number| {
        let mut args = Last(out.slice_mut(number..)?.into(), Words([0; 8189]));
        args.1.0[8188] = number as u32;
        unsafe { last.launch(&rig.stream, Launch::new([1], [1]), args) }
    });
    assert_same(&out.to_vec(&rig.stream).unwrap(), &Vec::from_iter(0..(RUNS * STEPS) as u32));
}

/// On Hopper such a product has tensor maps among its parameters. Each run has one, since the GPU
/// does not take over where the updates are as large as a product's.
#[test]
#[ignore = "needs a GPU"]
fn cublas_finds_each_new_matrix() {
    #[derive(KernelArgs)]
    struct Square<'a>(In<'a, bf16>, Out<'a, bf16>);
    const SIDE: usize = 128;
    let (rig, len) = (Rig::new(), SIDE * SIDE);
    let (on, (handle, _workspace)) = (&rig.stream, cublas::with_a_workspace(&rig));
    let square = |handle: &CudaBlas, Square(x, y): &mut Square| {
        let (n, op, alpha) = (SIDE as i32, blas::cublasOperation_t::CUBLAS_OP_N, bf16::ONE);
        let (transa, transb, beta) = (op, op, bf16::ZERO);
        let config =
            GemmConfig { transa, transb, m: n, n, k: n, alpha, lda: n, ldb: n, beta, ldc: n };
        unsafe { handle.gemm(config, x, x, y) }
    };
    let values = words(len + 128 * RUNS, 1).into_iter();
    let x = rig.upload(on, &Vec::from_iter(values.map(|it| bf16::from_f32((it >> 29) as f32))));
    let x = x.unwrap();
    let [plain, replayed] = [false, true].map(|in_sequence| {
        let mut y = rig.zeros::<bf16>(on, len * RUNS).unwrap();
        let mut sums = rig.zeros(on, 1).unwrap();
        let step = |number: usize| {
            if !number.is_multiple_of(STEPS) {
                return rig.add(on, 1, number as u32, &mut sums);
            }
            let number = number / STEPS;
            let args = Square(x.slice(128 * number..)?.into(), y.slice_mut(len * number..)?.into());
            unsafe { rig.cached_library_call(on, &handle, args, square) }
        };
        if in_sequence {
            in_runs(&rig, step)
        } else {
            (0..RUNS * STEPS).try_for_each(step).unwrap()
        }
        y.to_vec(on).unwrap()
    });
    assert!(plain == replayed);
}
