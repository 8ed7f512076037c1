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

/// The stats of the sequences that made library calls: in program order, and parallel.
fn compare(rig: &Rig, handle: &CudaBlas) -> [SequenceStats; 2] {
    let expected = iterate(rig, handle, Style::Direct, None);
    assert_same(&iterate(rig, handle, Style::LibraryCall, None), &expected);
    [false, true].map(|parallel| {
        let [_, stats] = [Style::Direct, Style::LibraryCall].map(|style| {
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

#[test]
#[ignore = "needs a GPU"]
fn with_a_workspace_its_calls_join_the_graph() {
    let rig = Rig::new();
    let workspace = rig.zeros::<u8>(&rig.stream, 32 * MIB).unwrap();
    let (handle, address) =
        (CudaBlas::new(rig.stream.clone()).unwrap(), workspace.device_ptr(&rig.stream).0);
    unsafe { blas::cublasSetWorkspace_v2(*handle.handle(), address as _, workspace.len()) }
        .result()
        .unwrap();
    for stats in compare(&rig, &handle) {
        assert_eq!(stats.direct_library_calls, 0);
        // Of 24 calls: one for each `alpha` and each address that the temporaries take.
        assert!((2..=8).contains(&stats.library_captures), "{stats:?}");
    }
}

/// Whether cuBLAS then allocates in a capture depends on its version and on the GPU.
#[test]
#[ignore = "needs a GPU"]
fn without_a_workspace_the_results_are_the_same() {
    let rig = Rig::new();
    for stats in compare(&rig, &CudaBlas::new(rig.stream.clone()).unwrap()) {
        assert!(stats.library_captures + stats.direct_library_calls >= 3, "{stats:?}");
    }
}
