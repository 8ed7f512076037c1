//! Tensor maps, from CUDA 12 and 13 alike.

use kernel_args::tiled::{Interleave, L2Promotion, Swizzle, Tiled};
use support::prebuilt;

use crate::*;

#[derive(KernelArgs)]
struct EchoMap<'a>(u32, TensorMap<'a>, u32, Out<'a, u32>);

#[derive(KernelArgs)]
struct CopyTiles<'a>(TensorMap<'a>, TensorMap<'a>, Option<InOut<'a, f32>>);

const CUBINS: [&[u8]; 3] =
    [prebuilt!("tma.cuda12.cubin"), prebuilt!("tma.sm_90.cubin"), prebuilt!("tma.fatbin")];

fn echo(rig: &Rig, image: &[u8], map: TensorMap<'_>) -> Result<[u32; 34]> {
    let (echo, mut out) = (rig.load(image)?.kernel::<EchoMap>("echo_map")?, [0; 34]);
    unsafe {
        echo.launch(&rig.stream, Launch::new([1], [1]), EchoMap(7, map, 9, (&mut out).into()))
    }
    .map(|()| out)
}

#[test]
#[ignore = "needs a GPU"]
fn every_byte_of_a_map_arrives_wherever_the_image_has_it() {
    let rig = Rig::new();
    let (buffer, sent) = (rig.zeros::<f32>(&rig.stream, 4).unwrap(), words(32, 5));
    let bytes = std::array::from_fn(|i| sent[i / 4].to_ne_bytes()[i % 4]);
    for image in CUBINS.into_iter().chain([prebuilt!("tma.ptx")]) {
        let out = echo(&rig, image, TensorMap::from_raw(&buffer, bytes).unwrap()).unwrap();
        assert_same(&out, &[&sent[..], &[7, 9]].concat());
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_copy_engine_moves_tiles_between_any_buffers() {
    let rig = Rig::new();
    let (columns, rows, grid) = (96, 24, Launch::new([3, 3], [1]));
    let x: Vec<f32> = (1..=columns * rows).map(|i| i as f32).collect();
    for (image, swizzle) in
        CUBINS.into_iter().zip([Swizzle::None, Swizzle::Bytes128, Swizzle::None])
    {
        let copy = rig.load(image).unwrap().kernel::<CopyTiles>("copy_tiles").unwrap();
        let tiles = Tiled::new([columns, rows], [32, 8]).swizzle(swizzle);

        let mut y = vec![0.0; x.len()];
        let args = CopyTiles(
            TensorMap::tiled(&x, &tiles).unwrap(),
            TensorMap::tiled_mut(&mut y, &tiles).unwrap(),
            None,
        );
        unsafe { copy.launch(&rig.stream, grid, args) }.unwrap();
        assert_eq!(y, x);

        // The buffer inside the map is tracked: it is filled on one stream, and dropped early.
        let (other, mut to) = (rig.new_stream(), rig.stream.alloc_zeros::<f32>(x.len()).unwrap());
        let mut from = rig.zeros(&other, x.len()).unwrap();
        let gate = rig.gate(&[&other]);
        from.upload(&other, &x).unwrap();
        let (inside, pointer) = InOut::from(&mut to).alias().unwrap();
        let args = CopyTiles(
            TensorMap::tiled(&from, &tiles).unwrap(),
            TensorMap::tiled_mut(inside, &tiles).unwrap(),
            Some(pointer),
        );
        unsafe { copy.launch(&rig.stream, grid, args) }.unwrap();
        drop(from);
        y[0] = -y[0];
        assert_eq!(gate.open_during(|| rig.stream.clone_dtoh(&to).unwrap()), y);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_driver_encodes_every_map_that_our_rules_let_through() {
    let rig = Rig::new();
    let (buffer, mut random) =
        (rig.zeros::<f32>(&rig.stream, MIB).unwrap(), fastrand::Rng::with_seed(7));
    let kernel = rig.load(CUBINS[2]).unwrap().kernel::<EchoMap>("echo_map").unwrap();
    let (mut out, mut accepted) = (rig.zeros(&rig.stream, 34).unwrap(), 0);
    let mut refused = Vec::new();
    for _ in 0..6000 {
        let mut sides = |choices: [usize; 4]| [(); 3].map(|()| random.choice(choices).unwrap());
        let (shape, tile, steps, strides) = (
            sides([1, 8, 12, 64]),
            sides([1, 4, 8, 32]),
            sides([1, 1, 2, 8]),
            sides([16, 48, 256, 16384]),
        );
        let mut tiles =
            Tiled::new(shape, tile).steps(steps).l2_promotion(L2Promotion::Bytes128).nan_fill();
        tiles = tiles.swizzle(
            random
                .choice([Swizzle::None, Swizzle::Bytes32, Swizzle::Bytes64, Swizzle::Bytes128])
                .unwrap(),
        );
        tiles = tiles.interleave(
            random.choice([Interleave::None, Interleave::Bytes16, Interleave::Bytes32]).unwrap(),
        );
        if random.bool() {
            tiles = tiles.strides([strides[0], strides[1]]);
        }
        let Ok(map) = TensorMap::tiled(&buffer, &tiles) else { continue };
        let launched = unsafe {
            kernel.launch(&rig.stream, Launch::new([1], [1]), EchoMap(0, map, 0, (&mut out).into()))
        };
        refused.extend(launched.err().map(|_| tiles));
        accepted += 1;
    }
    assert!(
        refused.is_empty(),
        "{} of {accepted}, such as {:?}",
        refused.len(),
        &refused[..refused.len().min(6)]
    );
    assert!(accepted > 500, "{accepted}");

    let misaligned = TensorMap::tiled(buffer.slice(1..).unwrap(), &Tiled::new([4], [4])).unwrap();
    assert_refused(
        echo(&rig, CUBINS[2], misaligned),
        ErrorKind::InvalidValue,
        &["field `1`", "aligned to 16"],
    );
}
