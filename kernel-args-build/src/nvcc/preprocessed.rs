//! Reads the line markers of a preprocessed source, which say what file each line came from.

use std::collections::BTreeSet;
use std::path::Path;

use super::cache::hash;

/// A hash of the text. With `-g`, GCC names the work folder in its second line, which does not count.
pub(crate) fn fingerprint(text: &str) -> [u8; 8] {
    let mut lines = text.splitn(3, '\n');
    let (first, second) = (lines.next(), lines.next().filter(|line| !line.ends_with("//\"")));
    hash((first, second, lines.next())).to_le_bytes()
}

/// The files that the text came from. nvcc's own dependency list covers only one architecture.
pub(crate) fn included_files(text: &str) -> BTreeSet<String> {
    let mut files = marked_files(text);
    files.retain(|path| Path::new(path).is_absolute() && Path::new(path).is_file());
    files
}

fn marked_files(text: &str) -> BTreeSet<String> {
    text.lines().filter_map(marked_file).collect()
}

/// The file of a line marker: `# 1 "file" 1` from GCC and Clang, `#line 1 "file"` from MSVC.
fn marked_file(line: &str) -> Option<String> {
    let rest = line.strip_prefix("# 1 \"").or_else(|| line.strip_prefix("#line 1 \""))?;
    let (mut rest, mut bytes) = (rest.rsplit_once('"')?.0.as_bytes(), Vec::new());
    loop {
        let byte;
        (byte, rest) = match rest {
            [] => return String::from_utf8(bytes).ok(),
            // Clang writes each byte outside ASCII in octal.
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, rest)
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_escapes_of_each_compiler_are_read() {
        let text = r#"# 1 "/jos\303\251/k.cu" 1
# 1 "/a\\101\"é.h" 1 3
#line 1 "C:\\k.h""#;
        let expected = [r#"/a\101"é.h"#, "/josé/k.cu", r"C:\k.h"];
        assert!(super::marked_files(text).iter().eq(expected));
    }
}
