//! The traits and fallbacks of host allocators, and the buffers that they hand out.

use kernel_args::{ErrorKind, Fallback, HostAllocator, HostAllocatorBuilder, Runtime};

use crate::harness::fake::Failure;
use crate::harness::*;

const PIN: &str = "cuMemHostRegister";

fn allocator(rig: &Rig, traits: HostAllocatorBuilder) -> HostAllocator {
    traits.build(&rig.runtime).unwrap()
}

fn with_room(bytes: usize, fallback: Fallback) -> HostAllocatorBuilder {
    HostAllocator::builder().pool_size(bytes).fallback(fallback)
}

#[test]
fn memory_is_pinned_and_write_combined_only_as_the_traits_say() {
    on_every_driver(|driver| {
        let (rig, traits) = (driver.rig(), HostAllocator::builder);
        // SAFETY: no slice goes to cudarc.
        let combined = || unsafe { HostAllocator::builder().write_combined(true) };
        for (traits, pinned, write_combined) in
            [(traits().pinned(false), 0, 0), (traits(), 400, 0), (combined(), 0, 400)]
        {
            let mut buffer = allocator(&rig, traits).zeros::<u32>(100).unwrap();
            let live = fake::live();
            assert_eq!(
                (live.registered_bytes, live.write_combined_bytes, live.pinned_bytes),
                (pinned, write_combined, 0)
            );
            assert_eq!(buffer.is_pinned(), pinned + write_combined > 0);
            rig.mix(100, 1, &[2; 100], &mut buffer).unwrap();
            assert_eq!(*buffer, [3; 100]);
            drop(buffer);
            rig.runtime.trim().unwrap();
        }
        let both = combined().pinned(false).build(&rig.runtime);
        assert_error(both, ErrorKind::InvalidValue, &["`write_combined`", "`pinned`"]);
    });
}

#[test]
fn the_alignment_holds_and_survives_each_fallback() {
    const ALIGNMENT: usize = 1 << 16;
    on_current_driver(|driver| {
        let rig = driver.rig();
        let other = Fallback::Allocator(rig.runtime.host_allocator().clone());
        let traits = HostAllocator::builder;
        for traits in [
            traits(),
            traits().pinned(false),
            with_room(0, Fallback::Ordinary),
            with_room(0, other),
        ] {
            let allocator = allocator(&rig, traits.alignment(ALIGNMENT));
            let buffers = [0, 1, 3, 5000].map(|len| allocator.zeros::<u8>(len).unwrap());
            assert_eq!(buffers.map(|buffer| buffer.as_ptr().addr() % ALIGNMENT), [0; 4]);
        }
        let odd = traits().alignment(48).build(&rig.runtime);
        assert_error(odd, ErrorKind::InvalidValue, &["48", "power of two"]);
    });
}

#[test]
fn a_full_pool_takes_its_fallback_and_logs_one_line_for_that() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let overflow = |fallback| {
            let allocator = allocator(&rig, with_room(1000, fallback));
            let (_most, mut rest) = (allocator.zeros::<u8>(900).unwrap(), None);
            let lines = log_lines(|| rest = Some(allocator.copy_of(&[7u8; 101])));
            assert_eq!(allocator.used(), 900);
            assert!(allocator.zeros::<u8>(100).unwrap().is_pinned());
            let warnings = lines.iter().filter(|line| line.starts_with("WARN")).count();
            (rest.unwrap(), warnings, lines.len())
        };
        let (ordinary, 1, 1) = overflow(Fallback::Ordinary) else { panic!("not one warning") };
        assert!(ordinary.is_ok_and(|buffer| !buffer.is_pinned() && *buffer == [7; 101]));

        // The second line is for the memory that the other allocator pins.
        let other = rig.runtime.host_allocator();
        let (borrowed, 1, 1..=2) = overflow(Fallback::Allocator(other.clone())) else {
            panic!("not one warning")
        };
        assert_eq!((borrowed.as_ref().unwrap().is_pinned(), other.used()), (true, 101));
        drop(borrowed);
        assert_eq!(other.used(), 0);

        let (refused, 0, 0) = overflow(Fallback::Error) else { panic!("an error is logged too") };
        assert_error(refused, ErrorKind::OutOfMemory, &["101 bytes", "1000", "900"]);
    });
}

#[test]
fn the_fallback_can_abort() {
    aborts("101 bytes do not fit a `pool_size` of 100", || {
        _ = allocator(&Driver::Current.rig(), with_room(100, Fallback::Abort)).zeros::<u8>(101);
    });
}

#[test]
fn a_driver_that_is_out_of_memory_takes_the_fallback_and_any_other_failure_does_not() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (default, strict) =
            (rig.runtime.host_allocator(), allocator(&rig, with_room(MIB, Fallback::Error)));
        let attempt = |allocator: &HostAllocator, status| {
            Failure::of(PIN, status).during(|| allocator.zeros::<u8>(64)).0
        };
        assert!(!attempt(default, OUT_OF_MEMORY).unwrap().is_pinned());
        assert_error(
            attempt(&strict, OUT_OF_MEMORY),
            ErrorKind::OutOfMemory,
            &["cannot pin 64 bytes"],
        );
        assert_error(attempt(default, Failure::UNKNOWN), ErrorKind::Driver, &[PIN]);
        assert_eq!((default.used(), strict.used()), (0, 0));
    });
}

#[test]
fn a_dropped_block_is_used_again_but_not_while_a_copy_reads_it() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (host, mut y) = (rig.runtime.host_allocator(), rig.upload(&[0]));
        let lines = log_lines(|| (0..100).for_each(|_| drop(host.copy_of(&[9]).unwrap())));
        assert_eq!(lines.len(), 1, "{lines:?}");
        let mut reused = None;
        assert_eq!(fake::calls(|| reused = host.zeros::<u32>(1).ok()).count(PIN), 0);
        assert_eq!(*reused.unwrap(), [0]);

        fake::holding(&rig.stream, || {
            for word in [1, 2, 3] {
                rig.mix(1, 0, &host.copy_of(&[word]).unwrap(), &mut y).unwrap();
            }
        });
        assert_eq!(rig.download(&y), [18]);
    });
}

#[test]
fn resizing_follows_the_rules_of_realloc() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let allocator = allocator(&rig, with_room(40, Fallback::Error));
        let mut buffer = allocator.copy_of(&[1, 2, 3]).unwrap();
        drop(rig.mix_async(3, 0, &[0; 3], &mut buffer).unwrap());
        buffer.resize(5).unwrap();
        assert_eq!((&*buffer, allocator.used()), (&[3, 6, 9, 0, 0][..], 20));
        assert_error(buffer.resize(6), ErrorKind::OutOfMemory, &["24 bytes"]);
        assert_error(buffer.resize(usize::MAX), ErrorKind::InvalidValue, &["too many"]);
        assert_eq!((&*buffer, allocator.used()), (&[3, 6, 9, 0, 0][..], 20));
        buffer.resize(2).unwrap();
        assert_eq!((&*buffer, allocator.used()), (&[3, 6][..], 8));
        buffer.zero();
        assert_eq!(*buffer, [0, 0]);
        buffer.resize(0).unwrap();
        assert_eq!((buffer.len(), allocator.used()), (0, 0));
        buffer.resize(1).unwrap();
        assert!(buffer.is_pinned() && *buffer == [0]);
    });
}

#[test]
fn a_vector_is_moved_to_pinned_memory_and_given_back_or_else_left_whole() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let mut vector = Vec::with_capacity(10);
        vector.extend([1, 2, 3]);
        let place = vector.as_ptr();
        let (refused, _) =
            Failure::of("cuMemHostRegister", 801).during(|| rig.runtime.pin(&mut vector));
        assert_error(refused, ErrorKind::Unsupported, &["cuMemHostRegister"]);
        assert_eq!((&*vector, vector.as_ptr()), (&[1, 2, 3][..], place));

        let mut pinned = rig.runtime.pin(&mut vector).unwrap();
        assert_eq!((vector.capacity(), fake::live().registered_bytes), (0, 12));
        drop(rig.mix_async(3, 0, &[0; 3], &mut pinned).unwrap());
        assert_eq!(pinned.into_vec(), [3, 6, 9]);
        kernel_args::release_dropped();
        assert_eq!(fake::live().registered_bytes, 0);
    });
}

#[test]
fn the_environment_sets_the_default_allocator_and_a_bad_value_is_named() {
    const VARIABLE: &str = "KERNEL_ARGS_HOST_ALLOCATOR";
    on_current_driver(|_| {
        let runtime = |value| {
            // SAFETY: no other thread of this process reads the environment.
            unsafe { std::env::set_var(VARIABLE, value) };
            Runtime::new(0)
        };
        let buffer = |value, len| runtime(value).unwrap().host_allocator().zeros::<u8>(len);
        assert!(buffer("pinned=true,pool_size=256M", 1).unwrap().is_pinned());
        assert!(!buffer("pinned=false", 1).unwrap().is_pinned());
        assert!(!buffer("pool_size=1K", 1025).unwrap().is_pinned());
        assert_error(
            buffer("pool_size=1K,fallback=error", 1025),
            ErrorKind::OutOfMemory,
            &["1024"],
        );
        for (value, named) in
            [("pinned=maybe", "maybe"), ("pool_size=1X", "1X"), ("size=1", "\"size\"")]
        {
            assert_error(runtime(value), ErrorKind::InvalidValue, &[VARIABLE, named]);
        }
    });
}
