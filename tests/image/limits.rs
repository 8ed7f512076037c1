//! Small files that ask for much time or memory.

use crate::*;

#[test]
fn an_entry_past_the_limit_is_refused() {
    let bytes = fatbin(&[entry(2, &[0; 8], Some(u64::MAX))]);
    refused(Image::parse(&bytes), ErrorKind::InvalidImage, "but the limit is 1073741824");
}

#[test]
fn entries_past_the_total_limit_are_refused_before_the_first_is_unpacked() {
    // Unpacking one would fail with another message.
    let unit = fatbin(&[entry(2, &[0xff; 8], Some(1 << 29))]);
    let expected = "unpack to 1610612736 bytes, but the limit for a file of 264 bytes is";
    refused(Image::parse(&unit.repeat(3)), ErrorKind::InvalidImage, expected);
}

#[test]
fn sections_that_all_name_the_same_fatbin_are_refused() {
    let mut bytes = fixture("host.o");
    let table = usize::from_le_bytes(bytes[40..48].try_into().unwrap());
    let size = |header: &&[u8]| usize::from_le_bytes(header[32..40].try_into().unwrap());
    let holds_fatbin = |header: &&[u8]| {
        let offset = usize::from_le_bytes(header[24..32].try_into().unwrap());
        size(header) > 0 && bytes[offset..].starts_with(&fatbin(&[])[..4])
    };
    let section = bytes[table..].chunks(64).find(holds_fatbin).unwrap().repeat(1000);
    bytes.extend(section);
    let count = ((bytes.len() - table) / 64) as u16;
    bytes[60..62].copy_from_slice(&count.to_le_bytes());
    refused(Image::parse(&bytes), ErrorKind::InvalidImage, "overlap");
}

#[test]
fn a_parameter_larger_than_any_bank_is_refused() {
    let result = module(".entry k(.param .b8 a[4000000000][4000000000][4000000000]) {}");
    refused(result, ErrorKind::InvalidImage, "limit of 65536 bytes");
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let (symbol, depth) = (format!("_Z1k{}f", "P".repeat(100_000)), 100_000);
    let body = "{".repeat(depth) + &"}".repeat(depth);
    let image = module(&format!(".entry {symbol}(.param .u64 a) {body}")).unwrap();
    assert_eq!(image.signatures()[0].name(), symbol);
}

#[test]
fn a_name_that_doubles_at_each_step_stays_mangled() {
    let steps = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars().map(|n| format!("S_IS{n}_S{n}_E"));
    let symbol = format!("_Z1k1AIiiE{}", steps.collect::<String>());
    let image = module(&format!(".entry {symbol}() {{}}")).unwrap();
    assert_eq!(image.signatures()[0].declaration(), symbol);
}

#[test]
fn a_file_large_enough_for_threads_keeps_its_order() {
    // An LZ4 block of `text`, then its last byte some 4 MiB of times, then five more.
    let padded = |text: &str| {
        let repeats = [0xff; 1 << 14];
        let start = [0xff, text.len() as u8 - 15];
        let block = [&start, text.as_bytes(), &[1, 0], &repeats, &[0, 0x50], &[0; 5]].concat();
        entry(1, &block, Some((text.len() + 19 + 255 * repeats.len() + 5) as u64))
    };
    let sms = [75, 120, 80, 100, 90];
    let entries = sms.map(|sm| padded(&format!(".version 8.8 .target sm_{sm} .entry k() {{}}\0")));
    let image = Image::parse(&fatbin(&entries)).unwrap();
    assert!(image.signatures().iter().map(|signature| signature.arch().sm()).eq(sms));
}
