//! `Function` and its builder: what they check, pack and cost.

#![allow(clippy::undocumented_unsafe_blocks, reason = "the fake driver checks each access")]

use cudarc::driver::{CudaSlice, DeviceRepr, LaunchConfig, PushKernelArg};
use half::{bf16, f16};
use kernel_args::ErrorKind::{InvalidLaunch, InvalidValue, Mismatch, UnknownKernel, Unverifiable};
use kernel_args::types::{Float4, Int4};
use kernel_args::*;
use support::kernels::{Mix, SAXPY, Saxpy};

use crate::harness::*;
use crate::scenarios::rig::read_slice;

mod members {
    include!("../image/fixtures/members.signatures");
}

/// Launches one block with these arguments.
macro_rules! call {
    ($rig:expr, $function:expr $(, $argument:expr)*) => {
        unsafe { $function.builder(&$rig.stream)$(.arg($argument))*.launch(Launch::linear(1)) }
    };
}

/// The kernels of `members.cu`, with their source's signatures.
fn with_signatures(rig: &Rig) -> Module {
    let module = rig.runtime.load(include_bytes!("../image/fixtures/members.ptx")).unwrap();
    module.with_signatures(members::signatures::ALL).unwrap()
}

fn slice<T: DeviceRepr>(rig: &Rig) -> CudaSlice<T> {
    unsafe { rig.stream.alloc(4) }.unwrap()
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Words<const N: usize>([u32; N]);

unsafe impl<const N: usize> DeviceRepr for Words<N> {}

#[test]
fn a_call_site_for_cudarc_needs_only_its_first_line_changed() {
    /// It has cudarc's bound alone, declares arguments after the builder, and returns a slice that
    /// the builder has borrowed.
    fn mix<T: DeviceRepr>(rig: &Rig, k: T, x: &CudaSlice<T>) -> Result<CudaSlice<T>> {
        let function = rig.module.function("mix")?;
        let mut builder = function.builder(&rig.stream);
        let (n, mut y, view) = (x.len(), x.try_clone()?, x.slice(..));
        builder.arg(&n).arg(&k).arg(&view);
        builder.arg(&mut y);
        unsafe { builder.launch(LaunchConfig::for_num_elems(n as u32)) }?;
        Ok(y)
    }
    on_every_driver(|driver| {
        let rig = driver.rig();
        let y = mix(&rig, 5u32, &rig.stream.clone_htod(&[1, 2]).unwrap()).unwrap();
        assert_eq!(read_slice(&rig.stream, &y), [9, 13]);
    });
}

#[test]
fn a_type_of_the_users_joins_through_cudarcs_trait() {
    struct Tensor(CudaSlice<u32>);
    unsafe impl<'a> PushKernelArg<&'a Tensor> for LaunchBuilder<'a> {
        fn arg(&mut self, tensor: &'a Tensor) -> &mut Self {
            self.arg(&tensor.0)
        }
    }
    on_current_driver(|driver| {
        let (rig, mut y) = (driver.rig(), [0]);
        let (copy, x) = (rig.module.function("copy").unwrap(), rig.stream.clone_htod(&[7]));
        call!(rig, copy, &1usize, &Tensor(x.unwrap()), Out::from(&mut y)).unwrap();
        assert_eq!(y, [7]);
    });
}

#[test]
fn held_slices_of_a_type_with_cudarcs_trait_alone_join_a_graph() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let copy = rig.module.function("copy").unwrap();
        let [x, mut y] =
            [&[Words([7])], &[Words([0])]].map(|it| rig.stream.clone_htod(it).unwrap());
        let mut sequence = Sequence::new(&rig.runtime, &rig.stream);
        let copied = sequence.scope(|run| {
            run.hold(&x);
            let mut y = run.hold_mut(&mut y);
            let x = unsafe { x.transmute::<u32>(1) }.unwrap();
            call!(rig, copy, &1usize, In::from(&x), &mut y)
        });
        copied.unwrap();
        assert_eq!((sequence.stats().graphs_launched, sequence.stats().direct_launches), (1, 0));
        let y = rig.stream.clone_dtoh(&y).unwrap();
        rig.stream.synchronize().unwrap();
        assert_eq!(y[0].0, [7]);
    });
}

#[test]
fn a_warm_call_with_its_look_up_is_three_calls_and_no_allocation() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        unsafe { rig.runtime.context().disable_event_tracking() };
        let (x, mut y) = (rig.stream.clone_htod(&[1u32]).unwrap(), rig.upload(&[0]));
        // Two lists take turns.
        let mut both = || {
            call!(rig, rig.module.function("mix").unwrap(), &1usize, &0u32, &x, &mut y).unwrap();
            call!(rig, rig.module.function("mix").unwrap(), &1u64, &0u32, &0u64, &y).unwrap();
        };
        both();
        let calls = fake::calls(|| assert_eq!(heap_allocations(both), 0));
        assert_eq!(calls.0, ["cuCtxGetCurrent", "cuStreamIsCapturing", "cuLaunchKernel"].repeat(2));
        assert_eq!(rig.download(&y), [30]);
    });
}

#[test]
fn a_module_and_its_clones_look_each_kernel_up_once() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let clone = rig.module.clone();
        rig.module.function("mix").unwrap();
        let again = || {
            assert_eq!(clone.function("mix").unwrap().name(), "mix");
            assert_eq!(clone.kernel::<Mix>("mix").unwrap().name(), "mix");
        };
        assert_eq!(fake::calls(|| assert_eq!(heap_allocations(again), 0)).0, [""; 0]);
        // Neither the name nor the struct alone finds an earlier result.
        assert_error(clone.kernel::<Saxpy>("mix"), Mismatch, &["`Saxpy`"]);
        assert_error(clone.kernel::<Mix>("copy"), Mismatch, &["`copy`"]);
        assert_error(clone.function("mux"), UnknownKernel, &["`mux`"]);
    });
}

#[test]
fn a_wrong_list_is_refused_on_every_call_with_the_table_of_a_struct() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let (saxpy, x) = (rig.runtime.load(SAXPY).unwrap().function("saxpy").unwrap(), &0u64);
        for _ in 0..2 {
            call!(rig, saxpy, &0i32, &1f32, x, x).unwrap();
            let calls = fake::calls(|| {
                let table = [
                    "the argument list does not match kernel `saxpy`",
                    "1  f64        8 bytes at 8 ",
                    "<- first difference",
                    "argument 1 is 8 bytes, but the kernel's parameter 1 is 4 bytes",
                ];
                assert_error(call!(rig, saxpy, &0i32, &1f64, x, x), Mismatch, &table);
                assert_error(call!(rig, saxpy, &1f32, &0i32, x, x), Mismatch, &["0 is `f32`"]);
                assert_error(call!(rig, saxpy, &0i32, &1f32, x), Mismatch, &["has 3 arguments"]);
                assert_error(call!(rig, saxpy, &0, &1f32, x, x, x), Mismatch, &["has 5 arguments"]);
            });
            assert_eq!(calls.0, [""; 0]);
        }
    });
}

#[test]
fn with_signatures_element_types_and_constness_are_checked() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let plain = rig.runtime.load(include_bytes!("../image/fixtures/members.ptx")).unwrap();
        let (halves, mut brains) = (slice::<f16>(&rig), slice::<bf16>(&rig));
        let (n, scale) = (&0usize, &1f32);
        call!(rig, plain.function("affine").unwrap(), n, &halves, &mut brains, scale).unwrap();

        let module = plain.with_signatures(members::signatures::ALL).unwrap();
        let affine = module.function("affine").unwrap();
        call!(rig, affine, n, &halves, &halves, scale).unwrap();
        call!(rig, affine, n, &0usize, &DeviceAddr::<f16>::null(), scale).unwrap();
        call!(rig, affine, n, &slice::<[f16; 8]>(&rig), None::<Out<f16>>, scale).unwrap();
        let ours = rig.runtime.zeros::<bf16>(&rig.stream, 1).unwrap();
        for wrong in [
            call!(rig, affine, n, &halves, &mut brains, scale),
            call!(rig, affine, n, &halves, &brains.slice(..), scale),
            call!(rig, affine, n, &halves, &ours, scale),
            call!(rig, affine, n, &halves, &DeviceAddr::<bf16>::null(), scale),
            call!(rig, affine, n, &halves, &slice::<[[bf16; 2]; 4]>(&rig), scale),
            call!(rig, affine, n, &halves, In::from(&halves), scale),
        ] {
            assert_error(wrong, Mismatch, &["argument 2 is", "parameter `y` is `__half*`"]);
        }

        let quads = module.function("quads").unwrap();
        call!(rig, quads, &Float4::default(), &slice::<Words<4>>(&rig)).unwrap();
        assert_error(call!(rig, quads, &Int4::default(), n), Mismatch, &["`float4`"]);
        let short = call!(rig, quads, &Words([0; 4]), &slice::<Words<2>>(&rig));
        assert_error(short, Mismatch, &["elements of 8 bytes", "elements of 16 bytes"]);
    });
}

#[test]
fn a_shared_slice_counts_as_written_unless_the_kernel_only_reads_it() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let affine = with_signatures(&rig).function("affine").unwrap();
        let (x, n) = (slice::<f16>(&rig), &0usize);
        // A warm launch waits for one event before a read, and for two before a write.
        let waits = |launch: &dyn Fn() -> Result<()>| {
            launch().unwrap();
            let calls = fake::calls(|| launch().unwrap()).work();
            calls.iter().take_while(|&&name| name == "cuStreamWaitEvent").count()
        };
        assert_eq!(waits(&|| call!(rig, affine, n, &x, n, &1f32)), 1);
        // This one is not `const`, but the PTX stores nothing.
        assert_eq!(waits(&|| call!(rig, affine, n, n, &x, &1f32)), 1);
        let with_ptx = rig.runtime.load(support::prebuilt!("basics.ptx")).unwrap();
        let (words, seven) = (slice::<u32>(&rig), &7u32);
        for (module, for_input) in [(&with_ptx, 1), (&rig.module, 2)] {
            let mix = module.function("mix").unwrap();
            assert_eq!(waits(&|| call!(rig, mix, n, seven, &words, n)), for_input);
            assert_eq!(waits(&|| call!(rig, mix, n, seven, n, &words)), 2);
        }

        // Another stream's read waits for the write.
        let (mix, other) = (rig.module.function("mix").unwrap(), rig.new_stream());
        let y = rig.stream.clone_htod(&[1u32]).unwrap();
        rig.stream.synchronize().unwrap();
        call!(rig, mix, &1usize, &4u32, n, &y.slice(..)).unwrap();
        assert_eq!(read_slice(&other, &y), [7]);
    });
}

#[test]
fn values_go_to_the_kernels_offsets_whatever_their_own_alignment() {
    on_every_driver(|driver| {
        let rig = driver.rig();
        let echo = rig.runtime.load(support::prebuilt!("tma.fatbin")).unwrap().function("echo_map");
        call!(rig, echo.unwrap(), &7u32, &[5u8; 128], &9u32, &0u64).unwrap();
        let expected = [&[7][..], &[0; 111], &[5; 128], &[9], &[0; 15]].concat();
        assert_eq!(fake::last_params(), expected);

        // The next list finds none of those bytes in its padding.
        call!(rig, rig.module.function("pair").unwrap(), &1u64, &2i16, &3u64, &4i16).unwrap();
        assert_eq!(fake::last_params(), [1u64, 2, 3, 4].map(u64::to_le_bytes).concat()[..26]);
    });
}

#[test]
fn an_error_of_the_launch_names_the_kernel_and_the_argument() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let (mix, n) = (rig.module.function("mix").unwrap(), &0usize);
        let huge = call!(rig, mix, n, &0u32, n, Scratch::<u32>::new(usize::MAX));
        assert_error(huge, InvalidValue, &["kernel `mix`: argument 3: "]);

        let mut builder = mix.builder(&rig.stream);
        builder.arg(n).arg(&0u32).arg(n).arg(n);
        let wide = unsafe { builder.launch(Launch::new([1], [2048])) };
        assert_error(wide, InvalidLaunch, &["kernel `mix`", "2048"]);
        let empty = fake::calls(|| unsafe { builder.launch(Launch::linear(0)) }.unwrap());
        assert_eq!(empty.count("cuLaunch"), 0);
        let all = fake::calls(|| unsafe { builder.launch_cooperative(Launch::linear(1)) }.unwrap());
        assert_eq!(all.count("cuLaunchKernelEx"), 1);
    });
}

#[test]
fn one_of_cudarcs_functions_is_checked_if_the_driver_can_tell_its_parameters() {
    on_current_driver(|driver| {
        let (rig, mut y) = (driver.rig(), [1u32]);
        let mix = rig.runtime.function(&rig.cudarc_function("mix")).unwrap();
        call!(rig, mix, &1usize, &2u32, &0u64, InOut::from(&mut y)).unwrap();
        assert_eq!(y, [5]);
        assert_error(call!(rig, mix, &1u32, &2u32, &0u64, &0u64), Mismatch, &["argument 0 is 4"]);
    });
}

#[test]
fn one_of_cudarcs_functions_is_refused_on_an_old_driver() {
    on(&[Driver::Old], |driver| {
        let rig = driver.rig();
        assert_error(rig.runtime.function(&rig.cudarc_function("mix")), Unverifiable, &["12.4"]);
    });
}

#[test]
fn each_distinct_mismatch_can_be_logged_once_and_launched() {
    on_every_driver(|driver| {
        let rig = driver.rig_with(Runtime::builder().log_mismatches(true));
        let (mix, y, null) = (rig.module.function("mix").unwrap(), rig.upload(&[0]), &0u64);
        let surplus = || call!(rig, mix, &1usize, &1u32, null, &y, &y).unwrap();
        let line = line!() - 1;
        let lines = log_lines(|| {
            for _ in 0..2 {
                surplus();
                call!(rig, mix, &1u8, &(1u64 << 32 | 2), null, &y).unwrap();
            }
        });
        assert_eq!(rig.download(&y), [50]);
        let [first, second] = &lines[..] else { panic!("{lines:?}") };
        assert!(first.starts_with(&format!("WARN: {}:{line}:", file!())), "{first}");
        assert!(first.contains("has 5 arguments, but the kernel has 4 parameters"), "{first}");
        assert!(second.contains("argument 0 is 1 byte"), "{second}");
        assert_eq!(heap_allocations(surplus), 0);

        assert_error(call!(rig, mix, &1usize, &1u32, null), Mismatch, &["has 3 arguments"]);
        assert_error(call!(rig, mix, &1usize, &y, null, &y), Mismatch, &["argument 1 is 8 bytes"]);
    });
}

#[test]
fn a_shared_slice_is_only_read_where_the_ptx_never_stores_through_it() {
    on_current_driver(|driver| {
        let rig = driver.rig();
        let [x, y] = [1u32, 2].map(|value| rig.stream.clone_htod(&[value]).unwrap());
        // A warm launch waits for one event before a read, and for two before a write.
        for (image, expected) in [(CUBIN, 4), (support::prebuilt!("basics.ptx"), 3)] {
            let mix = rig.runtime.load(image).unwrap().function("mix").unwrap();
            let launch = || call!(rig, mix, &1usize, &4u32, &x, &y).unwrap();
            launch();
            let calls = fake::calls(launch).work();
            assert_eq!(calls.iter().position(|&name| name == "cuLaunchKernel"), Some(expected));
        }
    });
}
