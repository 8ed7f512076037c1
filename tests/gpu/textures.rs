//! What only the hardware can show of textures and of large clusters.

use kernel_args::types::Float2;

use crate::*;

const REACH: &[u8] = support::prebuilt!("reach.fatbin");

#[test]
#[ignore = "needs a GPU"]
fn a_pitched_texture_is_sampled_as_asked() {
    #[derive(KernelArgs)]
    struct Sample<'a>(Texture<'a>, In<'a, Float2>, Out<'a, f32>);
    let rig = Rig::new();
    let kernel = rig.load(REACH).unwrap().kernel::<Sample>("sample").unwrap();
    let sample = |texture: Result<Texture>, x, y| {
        let (at, mut out) = ([Float2::new(x, y)], [f32::NAN]);
        let args = Sample(texture.unwrap(), (&at).into(), (&mut out).into());
        unsafe { kernel.launch(&rig.stream, Launch::new([1], [1]), args) }.unwrap();
        out[0]
    };
    // Two rows of four, 32 elements apart.
    let values = rig.upload(&rig.stream, &Vec::from_iter((1..=64).map(|i| i as f32))).unwrap();
    let (floats, plain) =
        (|sampling| Texture::pitched(&values, [4, 2], 32, sampling), Sampling::new());
    assert_eq!(sample(floats(plain), 2.5, 1.5), 35.0);
    assert_eq!(sample(floats(plain), 9.5, 0.5), 4.0);
    assert_eq!(sample(floats(plain.address_mode(AddressMode::Border)), 9.5, 0.5), 0.0);
    assert_eq!(sample(floats(plain.interpolate()), 1.0, 0.5), 1.5);
    let wrap = plain.normalized_coordinates().address_mode(AddressMode::Wrap);
    assert_eq!(sample(floats(wrap), 1.375, 0.25), 2.0);

    let bytes = rig.upload(&rig.stream, &[255u8; 64]).unwrap();
    let normalized = Texture::pitched(&bytes, [4, 2], 32, plain.normalized_values());
    assert_eq!(sample(normalized, 0.5, 0.5), 1.0);
}

#[test]
#[ignore = "needs a GPU"]
fn a_large_cluster_has_sixteen_blocks() {
    #[derive(KernelArgs)]
    struct ClusterSize<'a>(Out<'a, u32>);
    let rig = Rig::new();
    let kernel = rig.load(REACH).unwrap().kernel::<ClusterSize>("cluster_size").unwrap();
    kernel.allow_large_clusters().unwrap();
    let (wide, mut out) = (Launch::new([16], [1]).cluster([16]), [0]);
    unsafe { kernel.launch(&rig.stream, wide, ClusterSize((&mut out).into())) }.unwrap();
    assert_eq!(out, [16]);
}
