//! Tells the formats apart, and hands a file to its reader.

use super::contents::{Contents, Scope, damaged};
use super::{cubin, fatbin, host, ptx, unpack};
use crate::Result;

/// The extension that nvcc expects of a file with this content, unless it is no image or host file.
pub fn extension_for(bytes: &[u8]) -> Option<&'static str> {
    let formats = [
        ("cubin", cubin::is_cubin(bytes)),
        ("fatbin", bytes.starts_with(&fatbin::MAGIC)),
        ("a", bytes.starts_with(&object::archive::MAGIC)),
        ("o", host::is_host_file(bytes)),
        ("ptx", ptx::is_ptx(bytes)),
    ];
    formats.into_iter().find_map(|(extension, fits)| fits.then_some(extension))
}

pub(in crate::image) fn file(bytes: &[u8]) -> Result<Contents> {
    let mut contents = Contents::for_file(bytes.len());
    let mut entries = Vec::new();
    if cubin::is_cubin(bytes) {
        let outcome = cubin::read(bytes, &mut contents);
        contents.note_unread(outcome, "the cubin", || Scope::Code(None))?;
    } else if bytes.starts_with(&fatbin::MAGIC) {
        if fatbin::list(bytes, 0, &mut entries)? > 1 {
            contents.unloadable = Some("several fatbins in a row");
        }
    } else if host::is_host_file(bytes) {
        contents.unloadable = Some("a host object, library or executable");
        host::list(bytes, &mut entries, &mut contents)?;
    } else if ptx::is_ptx(bytes) {
        let outcome = ptx::read(bytes, &mut contents);
        contents.note_unread(outcome, "the PTX", || Scope::Code(None))?;
    } else if bytes.is_empty() {
        return Err(damaged("the image is empty"));
    } else {
        return Err(damaged(format!(
            "not a cubin, a fatbin, PTX (UTF-8 text that starts with `.version`) or an ELF host \
             file: it starts with \"{}\"",
            bytes[..bytes.len().min(16)].escape_ascii()
        )));
    }
    unpack::read_all(&entries, bytes.len(), &mut contents)?;
    Ok(contents)
}
