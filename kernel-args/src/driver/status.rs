//! The driver's status codes, as errors.

use std::ops::RangeInclusive;

use crate::{Error, ErrorKind};

// From `CUresult`, without the prefix `CUDA_ERROR_`.
pub(super) const INVALID_VALUE: u32 = 1;
const OUT_OF_MEMORY: u32 = 2;
pub(super) const STUB_LIBRARY: u32 = 34;
const NO_DEVICE: u32 = 100;
const INVALID_IMAGE: u32 = 200;
const NO_BINARY_FOR_GPU: u32 = 209;
const ECC_UNCORRECTABLE: u32 = 214;
const INVALID_PTX: u32 = 218;
const NVLINK_UNCORRECTABLE: u32 = 220;
const JIT_COMPILER_NOT_FOUND: u32 = 221;
const UNSUPPORTED_PTX_VERSION: u32 = 222;
const JIT_COMPILATION_DISABLED: u32 = 223;
const CONTAINED: u32 = 226;
pub(crate) const NOT_FOUND: u32 = 500;
pub(super) const NOT_READY: u32 = 600;
const ILLEGAL_ADDRESS: u32 = 700;
const LAUNCH_TIMEOUT: u32 = 702;
const ASSERT: u32 = 710;
const HARDWARE_STACK_ERROR: u32 = 714;
const LAUNCH_FAILED: u32 = 719;
const TENSOR_MEMORY_LEAK: u32 = 721;
const NOT_SUPPORTED: u32 = 801;
const MPS_CLIENT_TERMINATED: u32 = 810;
const STREAM_CAPTURE_ERRORS: RangeInclusive<u32> = 900..=908;
pub(super) const STREAM_CAPTURE_IMPLICIT: u32 = 906;
const EXTERNAL_DEVICE: u32 = 911;

/// The calls that report an external device's refusal of that very call, which ends nothing.
const ASK_EXTERNAL_DEVICES: [&str; 4] =
    ["cuMemAlloc_v2", "cuMemHostAlloc", "cuMemHostRegister_v2", "cuStreamCreate"];

/// What an error names in place of a call that cudarc made.
pub(super) const BY_CUDARC: &str = "a driver call made by cudarc";

fn kind(call: &str, code: u32) -> ErrorKind {
    match code {
        OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        STUB_LIBRARY | NO_DEVICE => ErrorKind::NoDriver,
        INVALID_IMAGE | INVALID_PTX => ErrorKind::InvalidImage,
        NO_BINARY_FOR_GPU | UNSUPPORTED_PTX_VERSION => ErrorKind::IncompatibleImage,
        NOT_FOUND => ErrorKind::UnknownKernel,
        NOT_SUPPORTED => ErrorKind::Unsupported,
        _ if STREAM_CAPTURE_ERRORS.contains(&code) => ErrorKind::Capture,
        // These end the context, and nearly every later call repeats them.
        ILLEGAL_ADDRESS | LAUNCH_TIMEOUT | ASSERT | TENSOR_MEMORY_LEAK => ErrorKind::Fault,
        HARDWARE_STACK_ERROR..=LAUNCH_FAILED => ErrorKind::Fault,
        CONTAINED | MPS_CLIENT_TERMINATED => ErrorKind::Fault,
        ECC_UNCORRECTABLE | NVLINK_UNCORRECTABLE => ErrorKind::Fault,
        // If it has ended the context after all, the next call says so.
        EXTERNAL_DEVICE if call == BY_CUDARC || ASK_EXTERNAL_DEVICES.contains(&call) => {
            ErrorKind::Driver
        }
        EXTERNAL_DEVICE => ErrorKind::Fault,
        _ => ErrorKind::Driver,
    }
}

/// Whether the status ends the context. The CUDA runtime has the same numbers for these.
pub(crate) fn is_fault(code: u32) -> bool {
    kind("", code) == ErrorKind::Fault
}

/// Whether the status says that the driver has made no kernel of some PTX.
pub(super) fn is_about_ptx(code: u32) -> bool {
    let compiler = [JIT_COMPILER_NOT_FOUND, UNSUPPORTED_PTX_VERSION, JIT_COMPILATION_DISABLED];
    compiler.contains(&code) || [NO_BINARY_FOR_GPU, INVALID_PTX, NOT_FOUND].contains(&code)
}

/// `words` are the driver's name for the code and its meaning.
pub(super) fn cause(code: u32, words: Option<(String, String)>) -> String {
    match words {
        Some((name, meaning)) => format!("{name} ({code}): {meaning}"),
        None => format!("CUDA error {code}"),
    }
}

#[cold]
pub(super) fn error(call: &str, code: u32, cause: &str) -> Error {
    let message = match kind(call, code) {
        // The call that reports a fault is rarely the one that caused it.
        ErrorKind::Fault => format!(
            "an earlier launch faulted, and the CUDA context is lost: {cause}. To find which, run \
             the program with KERNEL_ARGS_GUARD=1"
        ),
        _ => format!("{call} failed with {cause}"),
    };
    Error::new(kind(call, code), message).with_driver_code(Some(code))
}

#[cold]
pub(super) fn missing(call: &str, since: &str) -> Error {
    let message = format!("the driver lacks {call}: this needs a driver for CUDA {since} or later");
    Error::new(ErrorKind::Unsupported, message)
}
