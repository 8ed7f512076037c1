//! cuBLAS inside a sequence gives the bits that it gives call by call.

use cudarc::cublas::{CudaBlas, Gemm, GemmConfig, sys as blas};
use cudarc::driver::{DevicePtr, DevicePtrMut};

use crate::*;

/// Wide and flat, which is where cuBLAS likes to use its workspace.
const ROWS: usize = 256;
const COLUMNS: usize = 8192;

#[derive(KernelArgs)]
struct Multiply<'a>(f32, In<'a, f32>, In<'a, f32>, Out<'a, f32>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Style {
    /// cuBLAS gets our buffers, as in a program that knows nothing of sequences.
    Direct,
    LibraryCall,
    Cached,
}

fn multiply(
    handle: &CudaBlas,
    alpha: f32,
    a: &impl DevicePtr<f32>,
    x: &impl DevicePtr<f32>,
    y: &mut impl DevicePtrMut<f32>,
) -> std::result::Result<(), cudarc::cublas::result::CublasError> {
    let (transa, transb) =
        (blas::cublasOperation_t::CUBLAS_OP_T, blas::cublasOperation_t::CUBLAS_OP_N);
    let (m, k) = (ROWS as i32, COLUMNS as i32);
    let config =
        GemmConfig { transa, transb, m, n: 1, k, alpha, lda: k, ldb: k, beta: 0.0, ldc: m };
    unsafe { handle.gemm(config, a, x, y) }
}

/// Eight runs of three products each, with a launch that feeds each into the next.
fn iterate(
    rig: &Rig,
    handle: &CudaBlas,
    style: Style,
    mut sequence: Option<&mut Sequence>,
) -> Vec<u32> {
    let (on, saxpy) = (&rig.stream, rig.load(SAXPY).unwrap().kernel::<Saxpy>("saxpy").unwrap());
    let [a, mut x] = [ROWS * COLUMNS, COLUMNS].map(|len| {
        let values: Vec<_> = words(len, 1).iter().map(|&word| word as i32 as f32 / 2e11).collect();
        rig.upload(on, &values).unwrap()
    });
    for run in 0..8 {
        let alpha = if run < 6 { 1.0 } else { 0.5 };
        let mut body = || {
            (0..3).try_for_each(|_| unsafe {
                let mut y = rig.uninit(on, ROWS)?;
                match style {
                    Style::Direct => multiply(handle, alpha, &a, &x, &mut y).unwrap(),
                    Style::LibraryCall => {
                        let args = Multiply(alpha, (&a).into(), (&x).into(), (&mut y).into());
                        rig.library_call(on, args, |Multiply(alpha, a, x, y)| {
                            multiply(handle, *alpha, a, x, y)
                        })?
                    }
                    Style::Cached => {
                        let args = Multiply(alpha, (&a).into(), (&x).into(), (&mut y).into());
                        rig.cached_library_call(
                            on,
                            handle,
                            args,
                            |handle, Multiply(alpha, a, x, y)| multiply(handle, *alpha, a, x, y),
                        )?
                    }
                }
                saxpy.launch(on, Launch::linear(ROWS), Saxpy::new(ROWS, 0.5, &y, &mut x))
            })
        };
        match &mut sequence {
            Some(sequence) => sequence.scope(|_| body()).unwrap(),
            None => body().unwrap(),
        }
    }
    let x = x.to_vec(on).unwrap();
    assert!(x.iter().all(|value| value.is_finite()));
    x.into_iter().map(f32::to_bits).collect()
}

/// The stats of the sequences that made plain and cached calls: in program order, and parallel.
fn compare(rig: &Rig, handle: &CudaBlas) -> [[SequenceStats; 2]; 2] {
    let expected = iterate(rig, handle, Style::Direct, None);
    assert_same(&iterate(rig, handle, Style::LibraryCall, None), &expected);
    [false, true].map(|parallel| {
        let [_, stats @ ..] = [Style::Direct, Style::LibraryCall, Style::Cached].map(|style| {
            let mut sequence = Sequence::new(rig, &rig.stream);
            if parallel {
                sequence = in_parallel(sequence);
            }
            let actual = iterate(rig, handle, style, Some(&mut sequence));
            eprintln!("{style:?}, parallel: {parallel}, {:?}", sequence.stats());
            assert_same(&actual, &expected);
            sequence.stats()
        });
        stats
    })
}

pub fn with_a_workspace(rig: &Rig) -> (CudaBlas, DeviceBuffer<u8>) {
    let workspace = rig.zeros::<u8>(&rig.stream, 32 * MIB).unwrap();
    let (handle, address) = (CudaBlas::new(rig.stream.clone()).unwrap(), workspace.addr().get());
    unsafe { blas::cublasSetWorkspace_v2(*handle.handle(), address as _, workspace.len()) }
        .result()
        .unwrap();
    (handle, workspace)
}

#[test]
#[ignore = "needs a GPU"]
fn with_a_workspace_its_calls_join_the_graph() {
    let rig = Rig::new();
    let (handle, _workspace) = with_a_workspace(&rig);
    for [plain, cached] in compare(&rig, &handle) {
        assert_eq!([plain, cached].map(|it| it.direct_library_calls), [0; 2]);
        assert_eq!(plain.library_captures, 23);
        // One for each `alpha` and each address that the temporaries take.
        assert!((2..=8).contains(&cached.library_captures), "{cached:?}");
    }
}

/// On Hopper some of these sizes get a kernel with clusters, and their neighbours one without.
#[test]
#[ignore = "needs a GPU"]
fn a_call_whose_kernel_changes_with_its_size_gets_a_right_graph() {
    use blas::cublasOperation_t::*;
    use half::bf16;
    #[derive(KernelArgs)]
    struct Scores<'a>(i32, In<'a, bf16>, Out<'a, bf16>);
    const HEADS: usize = 14;
    let scores = |&(handle, on): &(&CudaBlas, &Stream), Scores(m, ones, out): &mut Scores| {
        let (m, [ones, out]) = (*m, [ones.device_ptr(on).0, out.device_ptr_mut(on).0]);
        let ([one, zero], ty) = (
            [&1f32, &0f32].map(|it| std::ptr::from_ref(it).cast()),
            blas::cudaDataType::CUDA_R_16BF,
        );
        #[rustfmt::skip]
        let queued = unsafe {
            blas::cublasGemmStridedBatchedEx(
                *handle.handle(), CUBLAS_OP_T, CUBLAS_OP_N, m, 1, 64,
                one, ones as _, ty, 64, 64 * i64::from(m), ones as _, ty, 64, 64,
                zero, out as _, ty, m, m.into(), HEADS as i32,
                blas::cublasComputeType_t::CUBLAS_COMPUTE_32F, blas::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            )
        };
        queued.result()
    };
    let rig = Rig::new();
    let (on, (handle, _workspace)) = (&rig.stream, with_a_workspace(&rig));
    let ones = rig.upload(on, &vec![bf16::ONE; HEADS * 64 * 200]).unwrap();
    for is_cached in [false, true] {
        let mut sequence = Sequence::new(&rig, on);
        for m in (20..200).chain((20..200).rev()) {
            let mut out = rig.zeros(on, HEADS * m).unwrap();
            let args = Scores(m as i32, (&ones).into(), (&mut out).into());
            let queued = sequence.scope(|_| match is_cached {
                true => unsafe { rig.cached_library_call(on, &(&handle, on), args, scores) },
                false => unsafe { rig.library_call(on, args, |it| scores(&(&handle, on), it)) },
            });
            queued.unwrap();
            assert_eq!(out.to_vec(on).unwrap(), vec![bf16::from_f32(64.0); HEADS * m], "m = {m}");
        }
        assert!(under_guard() || sequence.stats().direct_launches < 100, "{:?}", sequence.stats());
    }
}

/// Whether cuBLAS then allocates in a capture depends on its version and on the GPU.
#[test]
#[ignore = "needs a GPU"]
fn without_a_workspace_the_results_are_the_same() {
    let rig = Rig::new();
    for stats in compare(&rig, &CudaBlas::new(rig.stream.clone()).unwrap()).as_flattened() {
        assert!(stats.library_captures + stats.direct_library_calls >= 3, "{stats:?}");
    }
}
