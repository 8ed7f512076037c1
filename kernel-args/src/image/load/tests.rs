use super::*;
use crate::__private::{Kind, Type};
use crate::{DeviceAddr, KernelArgs, KernelParam, Param};

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../tests/image/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn gpu(sm: u32) -> Target {
    Target { sm, driver_version: 13000 }
}

fn ptx(version: &str, target: &str) -> Vec<u8> {
    format!(".version {version}\n.target {target}\n.entry k() {{}}").into_bytes()
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, expected: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(expected), "{error:?}");
}

#[derive(KernelArgs)]
struct Fill<T>(DeviceAddr<f32>, T);

struct Map;

// SAFETY: it has this layout on the device, and holds no pointer argument.
unsafe impl KernelParam for Map {
    const __KIND: Kind = Kind::Named("CUtensorMap_st");
    const __TYPE: Type = Type { align: 128, ..Type::plain::<[u8; 128]>(Self::__KIND) };
    fn __write(&self, _: &mut [u8]) {}
}

#[derive(KernelArgs)]
struct Tma(i32, Map, i32);

fn place<'a>(
    arguments: impl Into<Arguments<'a>>,
    symbol: Option<&str>,
    image: Option<&Image>,
    from_driver: Option<&[(usize, usize)]>,
    target: Target,
) -> Result<Vec<usize>> {
    Parameters { symbol, image, target }.place(arguments.into(), from_driver)
}

fn place_in<T: KernelArgs>(file: &str, symbol: &str, sm: u32) -> Result<Vec<usize>> {
    place(&T::LAYOUT, Some(symbol), Some(&Image::parse(&fixture(file))?), None, gpu(sm))
}

#[test]
fn the_copy_ends_in_a_nul_and_has_no_byte_order_mark() {
    for padding in 0..8 {
        let text = [ptx("8.0", "sm_75"), vec![b'\n'; padding]].concat();
        let (_, copy) = prepare(&["\u{feff}".as_bytes(), &text].concat(), gpu(90)).unwrap();
        let bytes: Vec<_> = copy.iter().flat_map(|word| word.to_ne_bytes()).collect();
        assert_eq!(bytes[..=text.len()], [&text[..], &[0]].concat());
    }
}

#[test]
fn what_the_driver_cannot_load_is_refused() {
    let fatbin = fixture("cuda13-zstd.fatbin");
    refused(prepare(&fixture("host.o"), gpu(90)), ErrorKind::InvalidImage, "host object");
    refused(prepare(&fatbin.repeat(2), gpu(90)), ErrorKind::InvalidImage, "several fatbins");
    refused(prepare(&fatbin[..1000], gpu(90)), ErrorKind::InvalidImage, "cut short");
}

#[test]
fn a_wrong_architecture_is_refused_with_both() {
    let expected =
        "this GPU is sm_75, but the image has code only for sm_80, sm_90a, sm_100, compute_80";
    refused(
        prepare(&fixture("cuda13-zstd.fatbin"), gpu(75)),
        ErrorKind::IncompatibleImage,
        expected,
    );
    refused(
        prepare(&fixture("cuda13.cubin"), gpu(100)),
        ErrorKind::IncompatibleImage,
        "only for sm_90",
    );
}

#[test]
fn suffixes_limit_the_gpus_that_run_ptx() {
    let runs = |target| [90, 100, 103, 120].map(|sm| prepare(&ptx("8.8", target), gpu(sm)).is_ok());
    assert_eq!(runs("sm_100"), [false, true, true, true]);
    assert_eq!(runs("sm_100f"), [false, true, true, false]);
    assert_eq!(runs("sm_100a"), [false, true, false, false]);
}

#[test]
fn ptx_for_sm_101_runs_on_the_same_gpu_under_its_new_name() {
    for target in ["sm_101", "sm_101f", "sm_101a"] {
        assert!(prepare(&ptx("8.8", target), gpu(110)).is_ok(), "{target}");
    }
    assert!(prepare(&ptx("8.8", "sm_101a"), gpu(120)).is_err());
}

#[test]
fn tegra_runs_no_cubin_but_its_own_and_lends_none() {
    let suits = |code, sm| gpu(sm).suits(Arch { sm: code, suffix: Suffix::None, isa: None });
    assert!(suits(87, 87) && suits(86, 89));
    assert!(!suits(87, 89) && !suits(80, 87) && !suits(72, 75) && !suits(101, 103));
}

#[test]
fn the_closest_cubin_is_chosen_and_then_ptx() {
    let image = Image::parse(&fixture("concat.fatbin")).unwrap();
    let chosen = |sm| image.signature_for("pair", gpu(sm)).map(|s| s.arch.to_string());
    assert_eq!([86, 90, 103].map(|sm| chosen(sm).unwrap()), ["sm_80", "sm_90a", "sm_100"]);
    // Its PTX is newer than the driver.
    assert_eq!(chosen(110), None);
    let newer = Target { sm: 110, driver_version: 14000 };
    assert_eq!(image.signature_for("pair", newer).unwrap().arch.to_string(), "compute_90");
}

#[test]
fn ptx_newer_than_the_driver_is_refused_with_both_versions() {
    let load = |isa, driver_version| prepare(&ptx(isa, "sm_75"), Target { sm: 90, driver_version });
    let expected = "version 9.0, which needs a driver for CUDA 13.0, but this driver is for CUDA \
                    12.4; build a cubin";
    refused(load("9.0", 12040), ErrorKind::IncompatibleImage, expected);
    refused(load("99.9", 13000), ErrorKind::IncompatibleImage, "99.9");
    for (isa, driver) in
        [("7.8", 11080), ("8.5", 12050), ("8.8", 12090), ("9.4", 13040), ("10.1", 14010)]
    {
        assert!(load(isa, driver).is_ok() && load(isa, driver - 10).is_err(), "{isa}");
    }
}

#[test]
fn code_that_only_the_driver_can_read_is_left_to_it() {
    let (image, _) = prepare(&fixture("lto.fatbin"), gpu(90)).unwrap();
    refused(image.symbol("absent"), ErrorKind::Unverifiable, "LTO IR");
    refused(place_in::<Fill<f32>>("lto.fatbin", "fill", 90), ErrorKind::Unverifiable, "12.4");
}

#[test]
fn a_tensor_map_goes_where_either_toolkit_put_it() {
    for (file, expected) in [("cuda12", [32, 48, 64]), ("cuda13", [32, 112, 128])] {
        let fatbin = if file == "cuda12" { "cuda12-lz4.fatbin" } else { "cuda13-zstd.fatbin" };
        for file in [fatbin, &format!("{file}.ptx")] {
            let placed = [80, 90, 100].map(|sm| place_in::<Tma>(file, "tma", sm).unwrap());
            assert_eq!(placed, expected.map(|at| [0, at, at + 128]), "{file}");
        }
    }
}

#[test]
fn over_aligned_ptx_on_an_unknown_gpu_needs_the_driver() {
    refused(place_in::<Tma>("cuda13.ptx", "tma", 130), ErrorKind::Unverifiable, "sm_130");
    assert_eq!(place_in::<Fill<f32>>("cuda13.ptx", "fill", 130).unwrap(), [0, 8]);
    let (image, table) =
        (Image::parse(&fixture("cuda13.ptx")).unwrap(), [(0, 4), (96, 128), (224, 4)]);
    let placed = place(&Tma::LAYOUT, Some("tma"), Some(&image), Some(&table), gpu(130));
    assert_eq!(placed.unwrap(), [0, 96, 224]);
}

#[test]
fn a_mismatch_with_ptx_is_reported_where_its_offsets_are_not_known() {
    #[derive(KernelArgs)]
    struct Unaligned(i32, crate::types::Opaque<128, 4>, i32);

    refused(place_in::<Fill<f32>>("cuda13.ptx", "tma", 130), ErrorKind::Mismatch, "3 parameters");
    refused(place_in::<Unaligned>("cuda13.ptx", "tma", 130), ErrorKind::Mismatch, "over-aligned");
}

#[test]
fn ptx_beside_the_cubin_tells_floats_from_integers() {
    refused(
        place_in::<Fill<i32>>("cuda13-zstd.fatbin", "fill", 90),
        ErrorKind::Mismatch,
        "`float`",
    );
}

#[test]
fn a_function_without_an_image_is_checked_by_the_driver_and_its_name() {
    let bind = |symbol, table| place(&Fill::<i32>::LAYOUT, symbol, None, table, gpu(90));
    assert_eq!(bind(None, Some(&[(0, 8), (8, 4)])).unwrap(), [0, 8]);
    refused(bind(None, Some(&[(0, 8), (8, 8)])), ErrorKind::Mismatch, "match the kernel (sm_90)");
    refused(bind(Some("_Z1kPff"), Some(&[(0, 8), (8, 4)])), ErrorKind::Mismatch, "`float`");
    refused(bind(Some("_Z1kPfi"), None), ErrorKind::Unverifiable, "kernel `k`");
}

#[test]
fn a_required_block_is_read_from_ptx() {
    let text =
        ".version 9.0 .target sm_90 .entry a() .reqntid 8, 4 .blocksareclusters {} .entry b() {}";
    let image = Image::parse(text.as_bytes()).unwrap();
    let read = image.signatures().iter().map(|s| (s.required_block(), s.blocks_are_clusters()));
    assert!(read.eq([(Some([8, 4, 1]), true), (None, false)]));
}

#[test]
fn a_required_block_is_read_from_a_cubin() {
    let image = Image::parse(&fixture("typed.fatbin")).unwrap();
    let read = |name| {
        let signature = image.signature_for(image.symbol(name).unwrap(), gpu(90)).unwrap();
        (signature.required_block(), signature.blocks_are_clusters())
    };
    assert_eq!([read("sized"), read("hidden")], [(Some([8, 4, 2]), true), (None, false)]);
}

#[test]
fn a_list_from_run_time_is_placed_and_explained_like_a_struct() {
    let image = Image::parse(&fixture("cuda13-zstd.fatbin")).unwrap();
    let place = |kernel, list: &[Param]| place(list, Some(kernel), Some(&image), None, gpu(90));
    let bytes = |size, align| Param::__unnamed("bytes", Type::new(size, align, Kind::Opaque));
    let (address, int) =
        (Param::__unnamed("u64", u64::__DEEP), Param::__unnamed("i32", i32::__DEEP));

    assert_eq!(place("tma", &[int, bytes(128, 128), int]).unwrap(), [0, 112, 240]);
    assert_eq!(place("fill", &[address, bytes(4, 4)]).unwrap(), [0, 8]);
    let float = "argument 1 is `i32`, but the kernel's parameter 1 is `float`";
    refused(place("fill", &[address, int]), ErrorKind::Mismatch, float);
    let expected = "\
the argument list does not match kernel `fill` (sm_90a)

     argument   Rust            kernel
  0  bytes      8 bytes at 0    8 bytes at 0
  1  bytes      4 bytes at 8    4 bytes at 8
  2  i32        4 bytes at 12   -               <- first difference

the list has 3 arguments, but the kernel has 2 parameters; argument 2 has no parameter";
    assert_eq!(place("fill", &[bytes(8, 8), bytes(4, 4), int]).unwrap_err().to_string(), expected);
}
