//! A matrix times a vector, by cuBLAS.

use std::ptr;
use std::sync::Arc;

use cudarc::cublas::result::{CublasError, gemm_ex};
use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::sys::cudaDataType_t::CUDA_R_16F;
use cudarc::cublas::{CudaBlas, sys};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut};

use crate::Result;

pub struct Blas {
    handle: CudaBlas,
    stream: Arc<CudaStream>,
    _workspace: CudaSlice<u8>,
}

impl Blas {
    /// With a workspace. Without one, cuBLAS allocates in a graph, which then cannot join another.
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
    /// The elements are f16. `a` has `rows * columns` of them, `x` `columns` and `y` `rows`.
    pub unsafe fn gemv<T>(
        &self,
        [rows, columns]: [i32; 2],
        a: &impl DevicePtr<T>,
        x: &impl DevicePtr<T>,
        y: &mut impl DevicePtrMut<T>,
    ) -> std::result::Result<(), CublasError> {
        let (a, _reads_a) = a.device_ptr(&self.stream);
        let (x, _reads_x) = x.device_ptr(&self.stream);
        let (y, _writes_y) = y.device_ptr_mut(&self.stream);
        // SAFETY: the caller vouches for the sizes, and the guards order the call.
        unsafe { self.gemv_at([rows, columns], [a, x, y]) }
    }

    /// # Safety
    ///
    /// As for `gemv`, and no other stream uses the memory meanwhile.
    pub unsafe fn gemv_at(
        &self,
        [rows, columns]: [i32; 2],
        [a, x, y]: [u64; 3],
    ) -> std::result::Result<(), CublasError> {
        // SAFETY: the caller vouches for the memory, and cuBLAS reads the scalars during the call.
        unsafe {
            gemm_ex(
                *self.handle.handle(),
                CUBLAS_OP_T,
                CUBLAS_OP_N,
                rows,
                1,
                columns,
                ptr::from_ref(&1f32).cast(),
                a as _,
                CUDA_R_16F,
                columns,
                x as _,
                CUDA_R_16F,
                columns,
                ptr::from_ref(&0f32).cast(),
                y as _,
                CUDA_R_16F,
                rows,
                sys::cublasComputeType_t::CUBLAS_COMPUTE_32F,
                sys::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            )
        }
    }
}
