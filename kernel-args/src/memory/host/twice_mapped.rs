//! Host memory at two addresses.
//!
//! The driver knows pinned memory by its address, and returns from a copy of it before that has
//! run. cudarc's copies do not expect this of a slice. So only one address is pinned, and users get
//! the other, which the driver takes for ordinary memory.

use std::io;

use crate::driver::HostPtr;

/// Aligned to 4 KiB at least. Dropping it unmaps that address.
pub(super) struct View(pub HostPtr, #[cfg_attr(windows, allow(dead_code))] usize);

/// Two views of `bytes` new bytes, of which there is at least one.
pub(super) fn map_twice(bytes: usize) -> io::Result<[View; 2]> {
    // Shared memory gets its pages only as they are touched, when no error can be returned.
    Vec::<u8>::new().try_reserve_exact(bytes)?;
    system::map_twice(bytes)
}

#[cfg(not(windows))]
mod system {
    use std::fs::File;
    use std::io;
    use std::os::fd::{AsRawFd, FromRawFd};

    use super::{HostPtr, View};

    pub fn map_twice(bytes: usize) -> io::Result<[View; 2]> {
        // Past this limit, the process would be killed.
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the out-pointer is valid.
        if unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) } == 0
            && limit.rlim_cur < bytes as _
        {
            return Err(io::Error::other(format!("`ulimit -f` allows {} bytes", limit.rlim_cur)));
        }
        // SAFETY: the name ends with NUL, and nothing else owns a new descriptor.
        let file = unsafe {
            match libc::memfd_create(c"kernel-args".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        file.set_len(bytes as u64)?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let (anywhere, flags) = (std::ptr::null_mut(), libc::MAP_SHARED | libc::MAP_POPULATE);
        // SAFETY: the system picks addresses that are not in use.
        let map =
            || match unsafe { libc::mmap(anywhere, bytes, access, flags, file.as_raw_fd(), 0) } {
                libc::MAP_FAILED => Err(io::Error::last_os_error()),
                start => {
                    // SAFETY: it is the new mapping. A forked child would share its pages with us.
                    unsafe { libc::madvise(start, bytes, libc::MADV_DONTFORK) };
                    Ok(View(HostPtr::new(start), bytes))
                }
            };
        Ok([map()?, map()?])
    }

    impl Drop for View {
        fn drop(&mut self) {
            // SAFETY: this is the mapping, and its owner is done with it.
            unsafe { libc::munmap(self.0.get().cast(), self.1) };
        }
    }
}

#[cfg(windows)]
mod system {
    use std::io;
    use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle, RawHandle};
    use std::ptr::null;

    use super::{HostPtr, View};

    const PAGING_FILE: isize = -1;
    const PAGE_READWRITE: u32 = 4;
    const FILE_MAP_WRITE: u32 = 2;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn CreateFileMappingW(
            file: isize,
            security: *const u8,
            protection: u32,
            high: u32,
            low: u32,
            name: *const u16,
        ) -> HandleOrNull;
        fn MapViewOfFile(of: RawHandle, access: u32, high: u32, low: u32, bytes: usize) -> *mut u8;
        fn UnmapViewOfFile(start: *mut u8) -> i32;
    }

    pub fn map_twice(bytes: usize) -> io::Result<[View; 2]> {
        let (high, low) = ((bytes >> 32) as u32, bytes as u32);
        // SAFETY: both pointers are optional.
        let new =
            unsafe { CreateFileMappingW(PAGING_FILE, null(), PAGE_READWRITE, high, low, null()) };
        let section = OwnedHandle::try_from(new).map_err(|_| io::Error::last_os_error())?;
        let map = || {
            // SAFETY: the handle is open, and the system picks addresses that are not in use.
            let start =
                unsafe { MapViewOfFile(section.as_raw_handle(), FILE_MAP_WRITE, 0, 0, bytes) };
            let view = || View(HostPtr::new(start), bytes);
            if start.is_null() { Err(io::Error::last_os_error()) } else { Ok(view()) }
        };
        Ok([map()?, map()?])
    }

    impl Drop for View {
        fn drop(&mut self) {
            // SAFETY: this is the view, and its owner is done with it.
            unsafe { UnmapViewOfFile(self.0.get()) };
        }
    }
}
