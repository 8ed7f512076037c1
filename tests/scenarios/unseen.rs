//! A scope defers only what it tracks. Each test reads a result by a way that the scope cannot see.

use cudarc::driver::{DevicePtr, DevicePtrMut};

use super::*;

scenarios!(
    a_held_slice_is_read_back_and_used_on_other_streams_with_no_flush,
    a_launch_on_a_buffer_whose_address_was_given_out_goes_at_once,
    asking_for_an_address_queues_the_steps_on_its_buffer,
    a_write_through_a_shared_borrow_comes_after_the_steps_that_read_it,
    a_write_through_device_ptr_comes_after_the_steps_that_read_it,
    the_runtime_flushes_for_code_that_has_no_run,
    a_held_slice_is_ordered_against_a_first_stream_that_is_made_in_the_run,
    a_held_slice_joins_no_scope_of_another_stream,
    the_cuts_name_each_place_and_its_reason,
);
scenarios!(with_pools:
    an_address_goes_at_once_in_whatever_form_a_launch_has_it,
    a_kernel_that_follows_a_table_of_addresses_goes_at_once,
    a_kernel_that_cudarc_loaded_goes_at_once,
);

const N: usize = 256;
/// The kernels with PTX, and as code with none for this GPU.
const IMAGES: [&[u8]; 2] = [support::prebuilt!("basics.ptx"), BASICS];

/// What the memory holds after the work that is on the stream, as a library would find it.
fn peek(on: &Stream, address: u64) -> u32 {
    let mut word = [0];
    unsafe { cudarc::driver::result::memcpy_dtoh_async(&mut word, address, on.cu_stream()) }
        .unwrap();
    on.synchronize().unwrap();
    word[0]
}

fn a_held_slice_is_read_back_and_used_on_other_streams_with_no_flush(rig: &Rig) {
    let (on, other) = (&rig.stream, rig.new_stream());
    let mut slice = on.alloc_zeros::<u32>(N).unwrap();
    for mut sequence in both_kinds(rig, on) {
        let before = read_slice(on, &slice)[0];
        let all = sequence.scope(|run| {
            let mut y = run.hold_mut(&mut slice);
            rig.add(on, N, 7, &mut y)?;
            assert_eq!(read_slice(on, &y)[0], before + 7);
            rig.add(on, N, 10, &mut y)?;
            rig.add(&other, N, 100, &mut y)
        });
        all.unwrap();
        assert_same(&read_slice(on, &slice), &[before + 117; N]);
        assert!(under_guard() || sequence.stats().direct_launches == 0);
    }
}

fn a_launch_on_a_buffer_whose_address_was_given_out_goes_at_once(rig: &Rig) {
    let (on, mut sequence) = (&rig.stream, Sequence::new(rig, &rig.stream));
    let mut y = rig.zeros(on, N).unwrap();
    let address = y.slice(1..).unwrap().addr().get();
    let seen = sequence.scope(|_| -> Result<_> {
        rig.add(on, N, 7, &mut y)?;
        let after_launch = peek(on, address);
        y.zero(on).map(|()| [after_launch, peek(on, address)])
    });
    assert_eq!(seen.unwrap(), [7, 0]);

    // The next buffer in the same memory has given out nothing.
    drop(y);
    sequence.scope(|_| rig.add(on, N, 7, &mut rig.zeros(on, N)?)).unwrap();
    assert!(under_guard() || sequence.stats().direct_launches == 1);
}

fn asking_for_an_address_queues_the_steps_on_its_buffer(rig: &Rig) {
    let (on, mut y) = (&rig.stream, rig.zeros(&rig.stream, N).unwrap());
    let seen = Sequence::new(rig, on)
        .scope(|_| rig.add(on, N, 7, &mut y).map(|()| peek(on, y.addr().get())));
    assert_eq!(seen.unwrap(), 7);
}

fn an_address_goes_at_once_in_whatever_form_a_launch_has_it(rig: &Rig) {
    #[derive(KernelArgs)]
    struct MixAt<Y>(usize, u32, DeviceAddr<u32>, Y);
    fn launch<Y: KernelParam>(module: &Module, on: &Stream, y: Y) -> Result<()>
    where
        MixAt<Y>: KernelArgs,
    {
        let args = MixAt(N, 7, DeviceAddr::new(0), y);
        unsafe { module.kernel::<MixAt<Y>>("mix")?.launch(on, Launch::linear(N), args) }
    }
    type Form = fn(&Module, &Stream, u64) -> Result<()>;
    let forms: [Form; 4] = [
        |module, on, y| launch(module, on, DeviceAddr::<u32>::new(y)),
        |module, on, y| {
            launch(module, on, unsafe { InOut::<u32>::from_raw_parts(on, DeviceAddr::new(y), N) })
        },
        |module, on, y| unsafe {
            let mix = module.function("mix")?;
            mix.builder(on).arg(&N).arg(&7u32).arg(&0u64).arg(&y).launch(Launch::linear(N))
        },
        |module, on, y| unsafe {
            let mix = module.function("mix")?;
            mix.builder(on)
                .arg(&N)
                .arg(&7u32)
                .arg(&0u64)
                .arg(&y.to_ne_bytes())
                .launch(Launch::linear(N))
        },
    ];
    let on = &rig.stream;
    for module in IMAGES.map(|image| rig.load(image).unwrap()) {
        for (mut sequence, form) in
            forms.into_iter().flat_map(|it| both_kinds(rig, on).map(|s| (s, it)))
        {
            let (mut ours, mut theirs) =
                (rig.zeros::<u32>(on, N).unwrap(), on.alloc_zeros::<u32>(N).unwrap());
            let mut copy = rig.zeros(on, N).unwrap();
            let all = sequence.scope(|_| {
                rig.add(on, N, 1, &mut ours)?;
                // The guards are still held, as when a launch is followed by a library's call.
                let ((first, _writes), (second, _too)) =
                    (ours.device_ptr_mut(on), theirs.device_ptr_mut(on));
                form(&module, on, first).and(form(&module, on, second))?;
                assert_eq!([first, second].map(|it| peek(on, it)), [10, 7]);
                drop(_writes);
                rig.copy(on, N, &ours, &mut copy)
            });
            all.unwrap();
            assert_same(&copy.to_vec(on).unwrap(), &[10; N]);
        }
    }
}

fn a_kernel_that_follows_a_table_of_addresses_goes_at_once(rig: &Rig) {
    #[derive(KernelArgs)]
    struct AddRows<'a>(usize, usize, In<'a, u64>, In<'a, u64>);
    fn disguised(table: &DeviceBuffer<u64>) -> In<'_, u8> {
        table.as_view().cast::<u32>().unwrap().untyped().into()
    }
    let on = &rig.stream;
    for image in [support::prebuilt!("reach.ptx"), support::prebuilt!("reach.fatbin")] as [&[u8]; 2]
    {
        let module = rig.load(image).unwrap();
        let kernel = module.kernel::<AddRows>("add_rows").unwrap();
        let (from, to) = (rig.upload(on, &[7u32; N]).unwrap(), on.alloc_zeros::<u32>(N).unwrap());
        let tables = [[from.device_ptr(on).0], [to.device_ptr(on).0]];
        let on_device = tables.each_ref().map(|table| rig.upload(on, table).unwrap());
        let all = Sequence::new(rig, on).scope(|_| -> Result<()> {
            let lists = [tables.each_ref().map(In::from), on_device.each_ref().map(In::from)];
            for ([from, to], expected) in lists.into_iter().zip([7, 14]) {
                unsafe { kernel.launch(on, Launch::linear(N), AddRows(N, 1, from, to)) }?;
                assert_eq!(peek(on, tables[1][0]), expected);
            }
            let ([from, to], function) =
                (on_device.each_ref().map(disguised), module.function("add_rows")?);
            unsafe {
                function
                    .builder(on)
                    .arg(&N)
                    .arg(&1usize)
                    .arg(from)
                    .arg(to)
                    .launch(Launch::linear(N))
            }?;
            assert_eq!(peek(on, tables[1][0]), 21);
            Ok(())
        });
        all.unwrap();
    }
}

fn a_kernel_that_cudarc_loaded_goes_at_once(rig: &Rig) {
    let module =
        rig.context().load_module(cudarc::nvrtc::Ptx::from_binary(BASICS.to_vec())).unwrap();
    let mix = rig.bind::<Mix>(&module.load_function("mix").unwrap()).unwrap();
    let (on, mut sequence) = (&rig.stream, Sequence::new(rig, &rig.stream));
    let [x, mut y] = [1, 2].map(|value| rig.upload(on, &[value; N]).unwrap());
    let args = Mix::new(N, 0, &x, &mut y);
    sequence.scope(|_| unsafe { mix.launch(on, Launch::linear(N), args) }).unwrap();
    assert_eq!((y.to_vec(on).unwrap()[0], sequence.stats().direct_launches), (7, 1));
}

fn a_write_through_a_shared_borrow_comes_after_the_steps_that_read_it(rig: &Rig) {
    let (on, other, mix) = (&rig.stream, rig.new_stream(), rig.module.function("mix").unwrap());
    let (x, mut y) = (on.alloc_zeros::<u32>(N).unwrap(), rig.upload(on, &[1; N]).unwrap());
    let all = Sequence::new(rig, on).scope(|run| {
        run.hold(&x);
        rig.copy(on, N, &x, &mut y)?;
        unsafe {
            mix.builder(&other).arg(&N).arg(&7u32).arg(&0u64).arg(&x).launch(Launch::linear(N))
        }
    });
    all.unwrap();
    assert_eq!((y.to_vec(on).unwrap()[0], read_slice(on, &x)[0]), (0, 7));
}

fn a_write_through_device_ptr_comes_after_the_steps_that_read_it(rig: &Rig) {
    let (on, mut sequence) = (&rig.stream, Sequence::new(rig, &rig.stream));
    let (x, mut y) = (rig.upload(on, &[7u32; N]).unwrap(), rig.zeros(on, N).unwrap());
    let all = sequence.scope(|_| -> Result<()> {
        unsafe { rig.copy.launch(on, Launch::linear(N), Transfer::new(N, &x, &mut y)) }?;
        let (to, _guard) = x.device_ptr(on);
        Ok(unsafe { cudarc::driver::result::memset_d8_async(to, 0, 4 * N, on.cu_stream()) }?)
    });
    all.unwrap();
    assert_same(&y.to_vec(on).unwrap(), &[7; N]);
}

fn the_runtime_flushes_for_code_that_has_no_run(rig: &Rig) {
    let (on, mut y) = (&rig.stream, rig.zeros(&rig.stream, N).unwrap());
    let address = y.device_ptr(on).0;
    rig.flush(on).unwrap();
    let seen = Sequence::new(rig, on).scope(|_| {
        rig.add(on, N, 7, &mut y)?;
        rig.flush(on).map(|()| peek(on, address))
    });
    assert_eq!(seen.unwrap(), 7);
}

fn the_cuts_name_each_place_and_its_reason(rig: &Rig) {
    let (on, mut sequence) = (&rig.stream, Sequence::new(rig, &rig.stream));
    let (mut y, mut host, mut lines) = (rig.zeros(on, N).unwrap(), [0; N], [0; 3]);
    for _ in 0..2 {
        let all = sequence.scope(|_| -> Result<()> {
            let args = Transfer::new(N, &y, &mut host);
            (lines[0], _) = (line!(), unsafe { rig.copy.launch(on, Launch::linear(N), args) }?);
            rig.add(on, N, 1, &mut y)?;
            (lines[1], _) = (line!(), y.to_vec(on)?);
            rig.add(on, N, 1, &mut y)?;
            (lines[2], _) = (line!(), y.device_ptr(on).0);
            Ok(())
        });
        all.unwrap();
    }
    let cuts = sequence.cuts();
    assert_eq!(
        Vec::from_iter(cuts.iter().map(|it| (it.location.line(), it.count))),
        lines.map(|it| (it, 2))
    );
    assert!(cuts[0].to_string().contains("unseen.rs") && cuts[0].reason.contains("host output"));
    assert!(cuts[2].reason.contains("outside a library call"), "{}", cuts[2]);
}

fn a_held_slice_is_ordered_against_a_first_stream_that_is_made_in_the_run(rig: &Rig) {
    let context = cudarc::driver::CudaContext::new(rig.context().ordinal()).unwrap();
    let on = &context.default_stream();
    let mut y = on.alloc_zeros::<u32>(N).unwrap();
    let first = Sequence::new(rig, on).scope(|run| -> Result<_> {
        rig.add(on, N, 7, run.hold_mut(&mut y))?;
        Ok(context.new_stream()?)
    });
    assert_same(&read_slice(&first.unwrap(), &y), &[7; N]);
}

/// The outer scope could be unable to flush when the slice has to be given back.
fn a_held_slice_joins_no_scope_of_another_stream(rig: &Rig) {
    let (on, other) = (&rig.stream, rig.new_stream());
    let (mut y, mut outer) = (on.alloc_zeros::<u32>(N).unwrap(), Sequence::new(rig, &other));
    outer
        .scope(|_| Sequence::new(rig, on).scope(|run| rig.add(&other, N, 7, run.hold_mut(&mut y))))
        .unwrap();
    assert_eq!((read_slice(on, &y)[0], outer.stats().direct_launches), (7, 1));
}
