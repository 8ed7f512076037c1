//! Each container, and what in one cannot be read.

use crate::*;

#[test]
fn the_fixtures_were_built_from_these_sources() {
    support::assert_unchanged("tests/image/fixtures", "hashes.sha256");
}

#[test]
fn the_prebuilt_kernels_were_built_from_these_sources() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let stems: Vec<_> =
        names.filter_map(|name| name.strip_suffix(".cu").map(String::from)).collect();
    assert!(stems.iter().any(|stem| stem == "saxpy"));
    for stem in stems {
        support::assert_unchanged("kernels", &format!("prebuilt/{stem}.sha256"));
    }
}

#[test]
fn every_format_gives_every_kernel_on_every_architecture() {
    let fat = "sm_80 compute_80 sm_90a sm_100";
    let concat = "compute_80 compute_90 sm_80 sm_90a sm_100 sm_120";
    let archs = ["sm_90", "sm_90", "compute_80", "compute_80", fat, fat, concat, "sm_90"];
    for (file, archs) in PLAIN.into_iter().zip(archs) {
        let image = image(file);
        let expected: Vec<_> =
            archs.split(' ').map(|a| format!("{a} 26 0:8,8:2,16:8,24:2")).collect();
        assert_eq!(rows(&image, "pair"), expected, "{file}");
        assert_eq!(image.signatures().len(), 6 * expected.len(), "{file}");
        assert_eq!(image.unread(), [], "{file}");
        image.check::<Pair>("pair").unwrap();
        check!(image, "none",).unwrap();
    }
}

#[test]
fn lto_ir_is_reported_and_its_architecture_is_not_called_checked() {
    let image = image("lto.fatbin");
    let [entry] = image.unread() else { panic!("{image:?}") };
    assert!(entry.to_string().contains("sm_90") && entry.to_string().contains("LTO IR"), "{entry}");
    refused(image.check::<Pair>("pair"), ErrorKind::Unverifiable, "on sm_80, but");
    refused(image.find("absent"), ErrorKind::Unverifiable, "LTO IR");
    mismatch(check!(image, "pair", u8), "sm_80");
    image.find("pair").unwrap()[0].check::<Pair>().unwrap();
}

#[test]
fn an_unknown_entry_is_reported_and_the_cubin_beside_it_is_checked() {
    let bytes = fatbin(&[entry(0x77, b"12345678", None), entry(2, &fixture("cuda13.cubin"), None)]);
    let image = Image::parse(&bytes).unwrap();
    assert!(image.unread()[0].to_string().ends_with("unknown kind 0x77"));
    image.check::<Pair>("pair").unwrap();
}

#[test]
fn a_cubin_of_a_future_abi_is_reported() {
    let mut bytes = fixture("cuda13.cubin");
    bytes[8] = 9;
    refused(Image::parse(&bytes).unwrap().find("pair"), ErrorKind::Unverifiable, "version is 9");
}

#[test]
fn every_member_of_an_archive_is_read_or_reported() {
    let (object, cubin) = (fixture("host.o"), fixture("cuda12.cubin"));
    let bytes = archive(&[("a.o", &object), ("notes", b"odd"), ("b.cubin", &cubin)]);
    let image = Image::parse(&bytes).unwrap();
    assert_eq!(rows(&image, "pair").len(), 2);
    assert_eq!(image.unread()[0].to_string(), "archive member `notes`: it is not an ELF object");
}

#[test]
fn a_symbol_in_two_translation_units_is_checked_in_each() {
    let other = b".version 8.0 .target sm_90 .entry pair(.param .u64 a) {}";
    let units = [fixture("cuda13-zstd.fatbin"), vec![0; 8], fatbin(&[entry(1, other, None)])];
    mismatch(Image::parse(&units.concat()).unwrap().check::<Pair>("pair"), "(compute_90)");
}

#[test]
fn a_foreign_file_is_refused_with_the_cause() {
    let invalid =
        |bytes: &[u8], cause| refused(Image::parse(bytes), ErrorKind::InvalidImage, cause);
    invalid(b"", "empty");
    invalid(b"\x89PNG\r\n\x1b[2J", r#"starts with "\x89PNG\r\n\x1b[2J""#);
    invalid(&fixture("plain.cu"), "not a cubin");
    invalid(&archive(&[]), "no device code");
    invalid(b"!<thin>\n", "thin archive");
    invalid(&[b"\x7fELF\x01\x01".as_slice(), &[0; 60]].concat(), "64-bit");
}
