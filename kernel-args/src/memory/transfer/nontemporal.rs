//! A host copy for data that only the GPU will read.

/// Copies without bringing the target into the CPU's cache, where the CPU can.
///
/// # Safety
///
/// As for `ptr::copy_nonoverlapping`, and `to` is aligned to 16.
pub(crate) unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    let streamed = if cfg!(target_arch = "x86_64") { bytes - bytes % 64 } else { 0 };
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the first `streamed` bytes are in both ranges, the stores are aligned, and a prefetch
    // may have any address. It is assembly because elements may have padding, which no Rust value
    // may hold. The fence orders the stores before whatever tells the GPU of them.
    unsafe {
        std::arch::asm!(
            "jmp 3f",
            "2:",
            // The CPU's own prefetching stops at the end of each page.
            "prefetcht1 [{from} + {done} + 4096]",
            ".irp at, 0, 16, 32, 48",
            "movdqu {data}, [{from} + {done} + \\at]",
            "movntdq [{to} + {done} + \\at], {data}",
            ".endr",
            "add {done}, 64",
            "3:",
            "cmp {done}, {streamed}",
            "jb 2b",
            "sfence",
            from = in(reg) from,
            to = in(reg) to,
            streamed = in(reg) streamed,
            done = inout(reg) 0usize => _,
            data = out(xmm_reg) _,
            options(nostack),
        );
    }
    // SAFETY: this is the rest of both ranges.
    unsafe { to.add(streamed).copy_from_nonoverlapping(from.add(streamed), bytes - streamed) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn exactly_the_range_is_copied_from_any_offset() {
        let from: Vec<u8> = (1..=255).collect();
        for (offset, bytes) in (0..17).flat_map(|offset| (0..200).map(move |bytes| (offset, bytes)))
        {
            #[repr(align(16))]
            struct Target([u8; 256]);
            let mut to = Target([0; 256]);
            // SAFETY: both arrays are long enough, and the target is aligned.
            unsafe { super::copy(from[offset..].as_ptr(), to.0.as_mut_ptr(), bytes) };
            assert_eq!(to.0[..bytes], from[offset..][..bytes]);
            assert!(to.0[bytes..].iter().all(|&byte| byte == 0));
        }
    }
}
