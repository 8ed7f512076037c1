//! The kernels of `kernels/strays.cu`, and the guard's and the log's own. Unlike the others they
//! may go astray: an access outside every block faults the context, and is no breach.

use crate::kernels::{Kernel, Run, kernel};
use crate::state::Driver;

pub static KERNELS: &[Kernel] = &[
    kernel(c"poke", &[(0, 8), (8, 8)]),
    kernel(c"poke_input", &[(0, 8), (8, 8)]),
    kernel(c"poke_second", &[(0, 8), (8, 16)]),
    kernel(c"peek", &[(0, 8), (8, 8), (16, 8)]),
    kernel(c"number_bytes", &[(0, 8), (8, 8), (16, 8), (24, 8)]),
    kernel(c"addresses", &[(0, 8), (8, 8), (16, 8)]),
    kernel(c"first_difference", &[(0, 8), (8, 8), (16, 8), (24, 8), (32, 8)]),
    kernel(c"kernel_args_reduce", &[(0, 8), (8, 8), (16, 8), (24, 8), (32, 8), (40, 8), (48, 8)]),
];

/// `None` if the access faults.
fn memory<T>(driver: &Driver, address: usize, len: usize) -> Option<*mut [T]> {
    let usable = address.is_multiple_of(align_of::<T>())
        && driver.is_device_range(address, len * size_of::<T>());
    usable.then(|| std::ptr::slice_from_raw_parts_mut(address as *mut T, len))
}

/// Runs any kernel. `None` if it faults.
pub fn run(run: &Run, driver: &Driver) -> Option<()> {
    // The element `at` of the pointer that is the parameters' word `index`.
    let word = |index: usize, at: usize| {
        let pointer = usize::from_ne_bytes(run.params.as_chunks().0[index]);
        memory::<u32>(driver, pointer.wrapping_add(at.wrapping_mul(4)), 1)
    };
    // SAFETY: each range is in a block, which only the holder of the driver's lock touches.
    unsafe {
        match run.kernel.name.to_bytes() {
            b"poke" | b"poke_input" => (*word(1, run.param(0))?)[0] = 7,
            b"poke_second" => (*word(2, run.param(0))?)[0] = 7,
            b"peek" => (*word(2, 0)?)[0] = (*word(1, run.param(0))?)[0],
            b"number_bytes" => {
                let bytes = &mut *memory::<u8>(driver, run.param(2), run.param(0))?;
                let numbered = bytes.iter_mut().enumerate().filter(|(at, _)| *at != run.param(1));
                numbered.for_each(|(at, byte)| *byte = at as u8);
                (*word(3, 0)?)[0] += 1;
            }
            b"addresses" => {
                (*memory(driver, run.param(2), 2)?).copy_from_slice(&[run.param(0), run.param(1)]);
            }
            b"first_difference" => {
                let [start, original, len, poison, first] = [0, 1, 2, 3, 4].map(|it| run.param(it));
                assert!(original == 0 || original % 16 == start % 16, "a misaligned comparison");
                assert!(16 * run.threads >= start % 16 + len, "too few threads to compare");
                let poisoned = vec![poison as u8; if original == 0 { len } else { 0 }];
                let wanted =
                    if original == 0 { &poisoned } else { &*memory(driver, original, len)? };
                let bytes = &*memory::<u8>(driver, start, len)?;
                if bytes != wanted {
                    let at = bytes.iter().zip(wanted).position(|(a, b)| a != b).unwrap();
                    let first = &mut (*memory::<usize>(driver, first, 1)?)[0];
                    *first = (start + at).min(*first);
                }
            }
            b"kernel_args_reduce" => {
                let [start, len, width, sign, magnitude, most, summary] =
                    std::array::from_fn(|it| run.param(it));
                let summary = &mut *memory::<usize>(driver, summary, 3)?;
                for bytes in (*memory::<u8>(driver, start, len)?).chunks(width) {
                    let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | usize::from(byte));
                    let key = bits ^ sign ^ if bits & sign == 0 { 0 } else { magnitude };
                    if bits & magnitude > most {
                        summary[2] += 1;
                    } else {
                        (summary[0], summary[1]) = (summary[0].max(!key), summary[1].max(key));
                    }
                }
            }
            _ => {
                // Running off the end of a mapping is what the guard is there to provoke.
                let words = || run.param(0).min(run.threads);
                let is_fenced = |&address: &usize| driver.virtual_memory.is_reserved(address);
                for address in run.pointers().into_iter().filter(is_fenced) {
                    memory::<u32>(driver, address, words())?;
                }
                run.emulate(driver);
            }
        }
    }
    Some(())
}
