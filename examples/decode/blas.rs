//! Matrices times vectors, by cuBLAS.

use std::ptr;
use std::sync::Arc;

use cudarc::cublas::result::{CublasError, gemm_ex, gemm_strided_batched_ex};
use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::sys::cudaDataType_t::CUDA_R_16F;
use cudarc::cublas::{CudaBlas, sys};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut};

use crate::Result;
use crate::model::{HEADS, HIDDEN, Op};

pub struct Blas {
    handle: CudaBlas,
    stream: Arc<CudaStream>,
    _workspace: CudaSlice<u8>,
}

impl Blas {
    /// With a workspace. Without one, cuBLAS allocates, and its calls cannot join a graph.
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self> {
        let (handle, workspace) = (CudaBlas::new(stream.clone())?, stream.alloc_zeros(32 << 20)?);
        let address = workspace.device_ptr(stream).0;
        // SAFETY: the workspace lives as long as the handle, and is freed on the same stream.
        unsafe { sys::cublasSetWorkspace_v2(*handle.handle(), address as _, workspace.len()) }
            .result()?;
        Ok(Self { handle, stream: stream.clone(), _workspace: workspace })
    }

    /// `y = a x`, as cudarc's `gemm` does it when cudarc has the feature `f16`.
    ///
    /// # Safety
    ///
    /// The elements are f16, and there are as many as the op reads and writes.
    pub unsafe fn multiply<T>(
        &self,
        shape: (Op, [i32; 2]),
        a: &impl DevicePtr<T>,
        x: &impl DevicePtr<T>,
        y: &mut impl DevicePtrMut<T>,
    ) -> std::result::Result<(), CublasError> {
        let (a, _reads_a) = a.device_ptr(&self.stream);
        let (x, _reads_x) = x.device_ptr(&self.stream);
        let (y, _writes_y) = y.device_ptr_mut(&self.stream);
        // SAFETY: the caller vouches for the sizes, and the guards order the call.
        unsafe { self.multiply_at(shape, [a, x, y]) }
    }

    /// # Safety
    ///
    /// As for `multiply`, and no other stream uses the memory meanwhile.
    #[rustfmt::skip]
    pub unsafe fn multiply_at(
        &self,
        (op, [n, m]): (Op, [i32; 2]),
        [a, x, y]: [u64; 3],
    ) -> std::result::Result<(), CublasError> {
        let (heads, width) = (HEADS as i32, (HIDDEN / HEADS) as i32);
        let (turn, rows, columns) = match op {
            Op::Scores => (CUBLAS_OP_T, m, width),
            Op::Blend => (CUBLAS_OP_N, width, m),
            _ => (CUBLAS_OP_T, n, m),
        };
        let [one, zero] = [&1f32, &0f32].map(|it| ptr::from_ref(it).cast());
        let (handle, algorithm) = (*self.handle.handle(), sys::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT);
        let compute = sys::cublasComputeType_t::CUBLAS_COMPUTE_32F;
        // SAFETY: the caller vouches for the memory, and cuBLAS reads the scalars during the call.
        unsafe {
            match op {
                Op::Gemv => gemm_ex(
                    handle, turn, CUBLAS_OP_N, rows, 1, columns,
                    one, a as _, CUDA_R_16F, columns, x as _, CUDA_R_16F, columns,
                    zero, y as _, CUDA_R_16F, rows, compute, algorithm,
                ),
                _ => gemm_strided_batched_ex(
                    handle, turn, CUBLAS_OP_N, rows, 1, columns,
                    one, a as _, CUDA_R_16F, HIDDEN as i32, width.into(),
                    x as _, CUDA_R_16F, columns, columns.into(),
                    zero, y as _, CUDA_R_16F, rows, rows.into(), heads, compute, algorithm,
                ),
            }
        }
    }
}
