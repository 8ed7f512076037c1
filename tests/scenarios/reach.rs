//! Variables, lists of pointers, textures, casts and foreign memory.

use kernel_args::types::Float4;

use super::*;

scenarios!(
    a_variable_is_written_and_read_in_stream_order,
    a_captured_write_of_a_variable_keeps_its_value,
    a_wrong_variable_is_refused_by_name,
    the_buffers_of_a_list_are_ordered_and_kept,
    a_list_joins_a_sequence_and_a_capture,
    a_texture_is_ordered_and_outlives_its_kernels,
    a_texture_that_breaks_a_rule_is_refused,
    a_view_is_cast_where_size_and_alignment_allow,
    an_address_with_a_length_gets_its_edges,
    ptx_that_the_driver_rejects_shows_its_log,
);
scenarios!(with_pools:
    a_variable_is_ordered_against_launches_on_other_streams, the_guard_leaves_lists_and_textures_in_place_and_moves_an_address_with_a_length, settings_show_in_the_attributes_and_allow_a_large_cluster);

const REACH: &[u8] = support::prebuilt!("reach.fatbin");
const N: usize = 1024;

#[derive(KernelArgs)]
struct AddOffset<'a>(usize, InOut<'a, u32>);

/// The first list is a field by itself, and the second as generated bindings have it.
#[derive(KernelArgs)]
struct AddRows<'a> {
    n: usize,
    rows: usize,
    from: PointerList<In<'a, u32>>,
    to: InOut<'a, DeviceAddr<u32>>,
}

#[derive(KernelArgs)]
struct Fetch<'a>(usize, Texture<'a>, Out<'a, u32>);

fn launch<A: KernelArgs>(module: &Module, name: &str, on: &Stream, args: A) -> Result<()> {
    unsafe { module.kernel::<A>(name)?.launch(on, Launch::linear(N), args) }
}

fn a_variable_is_written_and_read_in_stream_order(rig: &Rig) {
    let (on, module, twin) = (&rig.stream, rig.load(REACH).unwrap(), rig.load(REACH).unwrap());
    let [offset, calls] =
        ["filter::offset", "calls"].map(|name| module.global::<u32>(name).unwrap());
    let mut y = rig.zeros(on, N).unwrap();
    let mut add_each = || {
        for k in [1, 20, 300] {
            offset.set(on, &k)?;
            launch(&module, "add_offset", on, AddOffset(N, (&mut y).into()))?;
        }
        calls.get(on)
    };
    assert_eq!(add_each().unwrap(), 3);
    let mut sequence = unsafe { Sequence::new(rig, on).parallel() };
    for run in 2..5 {
        assert_eq!(sequence.scope(|_| add_each()).unwrap(), 3 * run);
    }
    assert_same(&y.to_vec(on).unwrap(), &[4 * 321; N]);
    assert_eq!(twin.global::<u32>("_ZN6filter6offsetE").unwrap().get(on).unwrap(), 0);
}

fn a_variable_is_ordered_against_launches_on_other_streams(rig: &Rig) {
    for image in [REACH, support::prebuilt!("reach.ptx")] {
        let (module, [a, b, c]) = (rig.load(image).unwrap(), [(); 3].map(|()| rig.new_stream()));
        let [offset, calls] = ["offset", "calls"].map(|name| module.global::<u32>(name).unwrap());
        let [mut y, mut z] = [(); 2].map(|()| rig.zeros(&b, N).unwrap());
        // A lazy load would wait for the gate.
        module.kernel::<AddOffset>("add_offset").unwrap();
        offset.set(&a, &1).unwrap();
        let count = rig.gate(&[&a]).open_during(|| {
            offset.set(&a, &7)?;
            launch(&module, "add_offset", &b, AddOffset(N, (&mut y).into()))?;
            offset.set(&c, &20)?;
            // A step that is not queued yet comes first too.
            Sequence::new(rig, &b).scope(|_| {
                launch(&module, "add_offset", &b, AddOffset(N, (&mut z).into()))?;
                offset.set(&c, &300).and_then(|()| calls.get(&a))
            })
        });
        assert_eq!((count.unwrap(), [y, z].map(|it| it.to_vec(&b).unwrap()[0])), (2, [7, 20]));
    }
}

fn a_captured_write_of_a_variable_keeps_its_value(rig: &Rig) {
    let on = &rig.stream;
    let offset = rig.load(REACH).unwrap().global::<u32>("offset").unwrap();
    let graph = capture(on, CAPTURE_MODES[0], || {
        offset.set(on, &7).unwrap();
        assert_refused(offset.get(on), ErrorKind::Capture, &["variable `offset`"]);
    });
    offset.set(on, &1).unwrap();
    graph.launch().unwrap();
    assert_eq!(offset.get(on).unwrap(), 7);
}

fn a_wrong_variable_is_refused_by_name(rig: &Rig) {
    let module = rig.load(REACH).unwrap();
    assert_refused(module.global::<u32>("ofset"), ErrorKind::UnknownVariable, &["filter::offset"]);
    assert_refused(
        module.global::<u64>("calls"),
        ErrorKind::Mismatch,
        &["8 bytes", "`calls` has 4"],
    );
    let flags = module.global::<[bool; 4]>("calls").unwrap();
    assert_refused(flags.get(&rig.stream), ErrorKind::InvalidValue, &["`[bool; 4]`"]);
}

fn add_rows(
    kernel: &Kernel<AddRows<'static>>,
    on: &Stream,
    from: &[DeviceBuffer<u32>],
    to: &mut [DeviceBuffer<u32>],
) -> Result<()> {
    let mut to: PointerList<_> = to.iter_mut().map(InOut::from).collect();
    let from: PointerList<_> = from.iter().map(In::from).collect();
    let args = AddRows { n: N, rows: from.len(), from, to: (&mut to).into() };
    unsafe { kernel.launch(on, Launch::linear(N), args) }
}

fn rows(rig: &Rig, count: u32) -> Vec<DeviceBuffer<u32>> {
    (0..count).map(|row| rig.upload(&rig.stream, &[row; N]).unwrap()).collect()
}

fn the_buffers_of_a_list_are_ordered_and_kept(rig: &Rig) {
    let kernel = rig.load(REACH).unwrap().kernel::<AddRows>("add_rows").unwrap();
    let (on, before, after) = (&rig.stream, rig.new_stream(), rig.new_stream());
    let (mut from, mut to) = (rows(rig, 40), rows(rig, 40));
    let gate = rig.gate(&[&before]);
    rig.add(&before, N, 100, &mut from[39]).unwrap();
    add_rows(&kernel, on, &from, &mut to).unwrap();
    drop(from);
    assert_same(&gate.open_during(|| to[39].to_vec(&after)).unwrap(), &[178; N]);
    assert_same(&to[1].to_vec(&after).unwrap(), &[2; N]);

    let (host, mut none) = ([1; N], PointerList::<InOut<u32>>::from_iter([]));
    let from = [In::from(&to[0]), In::from(&host)].into_iter().collect();
    let args = AddRows { n: N, rows: 0, from, to: (&mut none).into() };
    let refused = unsafe { kernel.launch(on, Launch::linear(N), args) };
    assert_refused(refused, ErrorKind::InvalidValue, &["field `from`", "member 1"]);
}

fn a_list_joins_a_sequence_and_a_capture(rig: &Rig) {
    let kernel = rig.load(REACH).unwrap().kernel::<AddRows>("add_rows").unwrap();
    let (on, mut from, mut to) = (&rig.stream, rows(rig, 3), rows(rig, 3));
    let mut sequence = unsafe { Sequence::new(rig, on).parallel() };
    for _ in 0..2 {
        let run = sequence.scope(|_| {
            rig.add(on, N, 10, &mut from[2])?;
            add_rows(&kernel, on, &from, &mut to)
        });
        run.unwrap();
    }
    assert_eq!(sequence.stats().direct_launches, 0);
    assert_same(&to[2].to_vec(on).unwrap(), &[2 + 12 + 22; N]);

    let graph = capture(on, CAPTURE_MODES[0], || add_rows(&kernel, on, &from, &mut to).unwrap());
    drop(from);
    release_dropped();
    graph.launch().unwrap();
    assert_same(&to[2].to_vec(on).unwrap(), &[36 + 22; N]);
}

fn a_texture_is_ordered_and_outlives_its_kernels(rig: &Rig) {
    let kernel = rig.load(REACH).unwrap().kernel::<Fetch>("fetch").unwrap();
    let (on, before) = (&rig.stream, rig.new_stream());
    let [mut x, mut y] = [(); 2].map(|()| rig.upload(on, &words(N, 1)).unwrap());
    let fetch = |x: &DeviceBuffer<u32>, y: &mut DeviceBuffer<u32>| {
        let args = Fetch(N, Texture::linear(x).unwrap(), y.into());
        unsafe { kernel.launch(on, Launch::linear(N), args) }.unwrap()
    };
    fetch(&x, &mut y);
    let gate = rig.gate(&[&before]);
    rig.add(&before, N, 5, &mut x).unwrap();
    fetch(&x, &mut y);
    drop(x);
    let expected: Vec<_> = words(N, 1).iter().map(|word| word.wrapping_add(5)).collect();
    assert_same(&gate.open_during(|| y.to_vec(on)).unwrap(), &expected);

    let x = rig.upload(on, &words(N, 2)).unwrap();
    let graph = capture(on, CAPTURE_MODES[0], || fetch(&x, &mut y));
    drop(x);
    release_dropped();
    graph.launch().unwrap();
    assert_same(&y.to_vec(on).unwrap(), &words(N, 2));
}

fn a_texture_that_breaks_a_rule_is_refused(rig: &Rig) {
    let (x, plain) = (rig.zeros::<u32>(&rig.stream, N).unwrap(), Sampling::new());
    for (texture, cause) in [
        (Texture::linear(&[1.0f32; 4]), "needs a `DeviceBuffer`"),
        (Texture::linear(x.slice(1..).unwrap()), "must be aligned to"),
        (Texture::linear(x.slice(..).unwrap().cast::<f64>().unwrap()), "its element is `f64`"),
        (Texture::pitched(&x, [32, 33], 32, plain), "do not fit a buffer of 1024"),
        (Texture::pitched(&x, [33, 2], 32, plain), "1 to the pitch, 32"),
        (Texture::pitched(&x, [3, 2], 3, plain), "its pitch is 12 bytes"),
        (Texture::pitched(&x, [32, 2], 32, plain.interpolate()), "interpolation needs floats"),
        (Texture::pitched(&x, [32, 2], 32, plain.normalized_values()), "8 or 16 bits"),
        (Texture::pitched(&x, [32, 2], 32, plain.address_mode(AddressMode::Wrap)), "normalized"),
    ] {
        assert_refused(texture, ErrorKind::InvalidValue, &["texture: ", cause]);
    }
}

fn a_view_is_cast_where_size_and_alignment_allow(rig: &Rig) {
    let on = &rig.stream;
    let mut x = rig.upload(on, &[0.0f32, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]).unwrap();
    let quads = x.slice(4..).unwrap().cast::<Float4>().unwrap();
    assert_eq!(quads.to_vec(on).unwrap(), [Float4::new(4.0, 5.0, 6.0, 7.0)]);
    let invalid = ErrorKind::InvalidValue;
    assert_refused(x.slice(1..5).unwrap().cast::<Float4>(), invalid, &["aligned to 16"]);
    assert_refused(x.slice(..5).unwrap().cast::<Float4>(), invalid, &["20 bytes", "16"]);
    assert_refused(x.slice(..).unwrap().cast::<bool>(), invalid, &["`bool`"]);
    let mut flags = rig.zeros::<bool>(on, 4).unwrap();
    assert_refused(flags.slice_mut(..).unwrap().cast::<u8>(), invalid, &["`bool`"]);

    #[derive(KernelArgs)]
    struct Untyped<'a>(usize, In<'a, u8>, Out<'a, u8>);
    let copy = rig.kernel::<Untyped>("copy");
    let args = Untyped(2, In::untyped(&[8.0f32, 9.0]), Out::untyped(&mut x));
    unsafe { copy.launch(on, Launch::linear(2), args) }.unwrap();
    assert_eq!(x.to_vec(on).unwrap()[..3], [8.0, 9.0, 2.0]);
}

fn an_address_with_a_length_gets_its_edges(rig: &Rig) {
    let (on, owner) = (&rig.stream, rig.zeros::<u32>(&rig.stream, N).unwrap());
    let foreign = || unsafe { InOut::from_raw_parts(on, owner.addr(), N) };
    rig.mix(on, N, 1, &[0; N], foreign()).unwrap();
    let mut sequence = unsafe { Sequence::new(rig, on).parallel() };
    sequence.scope(|_| (2..5).try_for_each(|k| rig.mix(on, N, k, &[0; N], foreign()))).unwrap();
    assert_same(&owner.to_vec(on).unwrap(), &[((3 + 2) * 3 + 3) * 3 + 4; N]);
}

fn the_guard_leaves_lists_and_textures_in_place_and_moves_an_address_with_a_length(rig: &Rig) {
    let rig = &rig.another(Runtime::builder().guard(true));
    let (on, module) = (&rig.stream, rig.load(REACH).unwrap());
    let (from, mut to) = (rows(rig, 3), rows(rig, 3));
    add_rows(&module.kernel::<AddRows>("add_rows").unwrap(), on, &from, &mut to).unwrap();
    let mut fetched = [0; N];
    let args = Fetch(N, Texture::linear(&to[2]).unwrap(), (&mut fetched).into());
    launch(&module, "fetch", on, args).unwrap();
    assert_same(&fetched, &[4; N]);

    let half = unsafe { InOut::from_raw_parts(on, to[2].addr(), N / 2) };
    assert_refused(rig.mix(on, N, 0, &from[1], half), ErrorKind::Guard, &["at element 512"]);
    assert_same(&to[2].to_vec(on).unwrap(), &[4; N]);
}

fn ptx_that_the_driver_rejects_shows_its_log(rig: &Rig) {
    let ptx = ".version 7.0\n.target sm_75\n.address_size 64\n.entry k() { bogus; }\n";
    let error = rig.load(ptx.as_bytes()).unwrap_err();
    assert_eq!(error.driver_code(), Some(218), "{error}");
    assert!(["line 4", "bogus"].iter().all(|part| error.to_string().contains(part)), "{error}");
}

fn settings_show_in_the_attributes_and_allow_a_large_cluster(rig: &Rig) {
    #[derive(KernelArgs)]
    struct ClusterSize<'a>(Out<'a, u32>);
    let kernel = rig.load(REACH).unwrap().kernel::<ClusterSize>("cluster_size").unwrap();
    let before = kernel.attributes().unwrap();
    assert!(before.registers > 0 && before.binary_arch >= 90, "{before:?}");
    assert_eq!(
        (before.max_block_size, before.carveout, before.large_clusters),
        (1024, None, false)
    );

    let mut out = rig.zeros(&rig.stream, 1).unwrap();
    let wide = Launch::new([16], [1]).cluster([16]);
    let mut launch = || unsafe { kernel.launch(&rig.stream, wide, ClusterSize((&mut out).into())) };
    assert_refused(launch(), ErrorKind::InvalidLaunch, &["16 blocks", "`allow_large_clusters`"]);
    kernel.allow_large_clusters().unwrap();
    launch().unwrap();
    rig.stream.synchronize().unwrap();

    assert_refused(kernel.set_carveout(Some(101)), ErrorKind::InvalidValue, &["101", "100"]);
    kernel.set_carveout(Some(50)).unwrap();
    let after = kernel.attributes().unwrap();
    assert_eq!((after.carveout, after.large_clusters), (Some(50), true));
}
