//! How host arguments travel.

use kernel_args::{Launch, Runtime};
use support::kernels::SumTable;

use crate::harness::*;
use crate::scenarios::rig::pinned_address;

const UPLOAD: &str = "cuMemcpyHtoD";
const PIN: &str = "cuMemHostAlloc";

#[test]
fn small_inputs_share_one_copy_and_are_sent_again_only_when_they_change() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (mut x, mut y) = (words(16, 1), words(16, 2));
        assert_eq!(fake::calls(|| rig.mix(16, 0, &x, &mut y).unwrap()).count(UPLOAD), 1);

        let (mut sums, mut expected) = (rig.upload(&y), y);
        let mut copies = |x: &[u32]| {
            expected = mixed(0, x, &expected);
            fake::calls(|| rig.mix(16, 0, x, &mut sums).unwrap()).count(UPLOAD)
        };
        assert_eq!(copies(&x), 0);
        assert_eq!(copies(&x.clone()), 0);
        x[15] ^= 1;
        assert_eq!(copies(&x), 1);
        assert_eq!(copies(&x), 0);
        assert_eq!(rig.download(&sums), expected);
    });
}

#[test]
fn inputs_are_copied_before_the_launch_returns_and_it_does_not_wait() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        for len in [4, LARGE] {
            let (mut x, mut y) = (words(len, 1), rig.runtime.zeros(&rig.stream, len).unwrap());
            fake::holding(&rig.stream, || rig.mix(len, 0, &x, &mut y).unwrap());
            x.copy_from_slice(&words(len, 2));
            assert!(rig.download(&y) == words(len, 1));
        }
    });
}

#[test]
fn chunks_are_recycled_in_batches_and_only_after_their_copies() {
    on_every_driver(|driver| {
        let rig = driver.rig_with(Runtime::builder().staging_limit(2 * MIB));
        let (mut x, mut y, mut expected) = (vec![0; 1024], rig.upload(&[0]), vec![0]);
        let calls = fake::calls(|| {
            for step in 0..1000 {
                x[0] = step;
                rig.mix(1, 0, &x, &mut y).unwrap();
                expected = mixed(0, &x, &expected);
            }
        });
        assert_eq!(rig.download(&y), expected);
        assert!(
            (1..50).contains(&calls.count("cuEventRecord")),
            "{}",
            calls.count("cuEventRecord")
        );
        assert!(calls.count("cuMemAlloc") + calls.count(PIN) <= 3);
        assert_eq!(calls.count("Synchronize"), 0);
    });
}

#[test]
fn a_steady_loop_pins_nothing_new_and_logs_only_what_it_pins() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        for (len, rounds) in [(1024, 600), (LARGE, 4)] {
            let (x, mut y) = (words(len, 1), words(len, 2));
            let before = fake::live().pinned_bytes;
            let lines = log_lines(|| rig.mix(1, 0, &x, &mut y).unwrap());
            let pinned = fake::live().pinned_bytes;
            assert!(lines.len() <= (pinned - before) / MIB, "{lines:?}");

            let lines = log_lines(|| (0..rounds).for_each(|_| rig.mix(1, 0, &x, &mut y).unwrap()));
            assert_eq!((fake::live().pinned_bytes, lines), (pinned, vec![]));
        }
        // The fake driver refuses pinned memory that is not portable.
        assert_eq!(fake::live().write_combined_bytes, 0);
    });
}

#[test]
fn a_thousand_growing_sizes_stay_under_the_cap_and_trim_gives_it_back() {
    const CAP: usize = 2 * MIB;
    on_every_driver(|driver| {
        let rig = driver.rig_with(Runtime::builder().staging_limit(CAP));
        let (x, mut y) = (words(CAP / 2, 1), rig.upload(&[0]));
        let mut most = 0;
        for step in 1..=1000 {
            // Most are small, and the last is twice the cap.
            let len = step.max((x.len() as f64 * 0.97f64.powi(1000 - step as i32)) as usize);
            rig.mix(1, 0, &x[..len], &mut y).unwrap();
            most = most.max(fake::live().pinned_bytes);
        }
        assert_eq!((most, rig.runtime.memory_stats().unwrap().staging_pinned), (CAP, CAP));
        drop(y);
        rig.runtime.trim().unwrap();
        let stats = rig.runtime.memory_stats().unwrap();
        assert_eq!((stats.staging_pinned, stats.device_used, stats.device_reserved), (0, 0, 0));
        assert_eq!((fake::live().pinned_bytes, fake::live().device_bytes), (0, 0));
        rig.assert_works();
    });
}

#[test]
fn every_cap_thread_count_and_kind_of_stream_gives_the_same_result() {
    on(&[Driver::Current, Driver::WithoutPools], |driver| {
        let (x, y) = (words(LARGE, 1), words(LARGE, 2));
        let expected = mixed(1, &x, &y);
        for (cap, threads) in [(0, 3), (MIB, 3), (4 * MIB, 0), (4 * MIB, 3), (16 * MIB, 3)] {
            let rig = driver.rig_with(Runtime::builder().staging_limit(cap).copy_threads(threads));
            rig.assert_works();
            for stream in [rig.new_stream(), rig.runtime.context().per_thread_stream()] {
                let mut y = y.clone();
                rig.mix_on(&stream, LARGE, 1, &x, &mut y).unwrap();
                assert!(y == expected, "a cap of {cap} and {threads} threads");
            }
            assert!(fake::live().pinned_bytes <= cap);
            drop(rig);
            fake::assert_no_leak();
        }
    });
}

#[test]
fn copy_threads_start_on_first_need_stay_and_can_be_turned_off() {
    on_current_driver(|driver| {
        let [off, two] =
            [0, 2].map(|count| driver.rig_with(Runtime::builder().copy_threads(count)));
        let (large, before) = (words(4 * MIB, 1), threads());
        off.upload(&large);
        two.assert_works();
        assert_eq!(threads(), before);
        for _ in 0..2 {
            assert!(two.download(&two.upload(&large)) == large);
            assert_eq!(threads(), before + 2);
        }
    });
}

#[test]
fn a_device_that_uses_host_page_tables_is_not_staged_for() {
    on_current_driver(|_| {
        let rig = Rig::new(Runtime::new(HOST_PAGE_TABLES).unwrap(), CUBIN);
        for len in [4, LARGE] {
            let (x, mut y) = (words(len, 1), rig.runtime.zeros(&rig.stream, len).unwrap());
            rig.mix(len, 0, &x, &mut y).unwrap();
            assert_eq!(fake::traffic().last_source, x.as_ptr().addr());
            drop(x);
            assert!(rig.download(&y) == words(len, 1));
        }
        assert_eq!(fake::live().pinned_bytes, 0);
    });
}

#[test]
fn a_pinned_argument_is_copied_in_place_and_waits_for_its_copies() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let mut x = rig.runtime.host_allocator().copy_of(&[1, 2]).unwrap();
        let mut y = rig.runtime.pin(&mut vec![10, 20]).unwrap();
        let places = (
            pinned_address(&mut x, &rig.stream).addr(),
            pinned_address(&mut y, &rig.stream).addr(),
        );
        let mut on_device = rig.runtime.zeros(&rig.stream, 2).unwrap();

        fake::holding(&rig.stream, || rig.mix(2, 0, &x, &mut on_device).unwrap());
        let source = fake::traffic().last_source;
        x[0] = 100;
        fake::holding(&rig.stream, || drop(rig.mix_async(2, 0, &on_device, &mut y).unwrap()));
        assert_eq!((source, fake::traffic().last_destination), places);
        assert_eq!(*y, [31, 62]);
        assert_eq!(rig.runtime.memory_stats().unwrap().staging_pinned, 0);
    });
}

#[test]
fn an_output_is_not_sent_up() {
    #[derive(kernel_args::KernelArgs)]
    struct WriteOnly<'a>(kernel_args::In<'a, u32>, kernel_args::Out<'a, u32>);
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (table, mut sums) = (rig.upload(&[0; 16]), words(LARGE, 1));
        let before = fake::traffic().uploaded_bytes;
        for len in [1, LARGE] {
            let args = WriteOnly((&table).into(), (&mut sums[..len]).into());
            launch(&rig.kernel::<WriteOnly>("sum_table"), &rig.stream, Launch::linear(1), args)
                .unwrap();
        }
        assert_eq!(fake::traffic().uploaded_bytes, before);

        let args = SumTable { table: (&table).into(), sums: (&mut sums).into() };
        launch(&rig.kernel::<SumTable>("sum_table"), &rig.stream, Launch::linear(1), args).unwrap();
        assert_eq!(fake::traffic().uploaded_bytes, before + 4 * LARGE);
    });
}

#[test]
fn a_host_that_cannot_pin_still_launches() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (_, failed) = fake::Failure::of(PIN, OUT_OF_MEMORY).during(|| rig.assert_works());
        assert_eq!((failed, fake::live().pinned_bytes), (Some(PIN), 0));
    });
}

#[test]
fn upload_and_download_move_a_pinned_buffer_in_place() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        for len in [4, LARGE] {
            let mut from = rig.runtime.host_allocator().copy_of(&words(len, 1)).unwrap();
            let mut to = rig.runtime.pin(&mut vec![0; len]).unwrap();
            let mut device = rig.runtime.zeros(&rig.stream, len).unwrap();
            device.upload(&rig.stream, &from).unwrap();
            from[0] += 1;
            device.download(&rig.stream, &mut to).unwrap();
            let Traffic { last_source, last_destination, .. } = fake::traffic();
            let places = [&mut from, &mut to].map(|it| pinned_address(it, &rig.stream).addr());
            assert_eq!([last_source, last_destination], places);
            assert!(*to == words(len, 1));
        }
        assert_eq!(rig.runtime.memory_stats().unwrap().staging_pinned, 0);
    });
}
