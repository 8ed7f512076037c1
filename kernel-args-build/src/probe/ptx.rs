//! The debug sections of PTX. Stopping at PTX spares the slow debug run of ptxas, which also
//! refuses some kernels that fit only once they are optimised.

/// The bytes of a section that is written as `.b8`, `.b32` and `.b64` data. Labels read as zero.
pub(super) fn section(ptx: &str, name: &str) -> Vec<u8> {
    let is_start =
        |line: &str| line.contains(name) && line.split_whitespace().eq([".section", name]);
    let lines = ptx.lines().skip_while(|line| !is_start(line));
    let mut bytes = Vec::new();
    for line in lines.map(str::trim).take_while(|line| !line.ends_with('}')) {
        let (width, values) = match line.split_once([' ', '\t']) {
            Some((".b8", values)) => (1, values),
            Some((".b16", values)) => (2, values),
            Some((".b32", values)) => (4, values),
            Some((".b64", values)) => (8, values),
            _ => continue,
        };
        for value in values.split(',') {
            let value: i128 = value.trim().parse().unwrap_or(0);
            bytes.extend_from_slice(&value.to_le_bytes()[..width]);
        }
    }
    bytes
}
