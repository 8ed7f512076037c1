//! Finds the fatbins in host objects, libraries, executables and archives.

use object::read::archive::ArchiveFile;
use object::read::elf::SectionHeader;
use object::{LittleEndian as LE, archive, elf::ELFMAG};

use super::contents::{Contents, Scope, Visits, damaged, span, unreadable};
use super::cubin::{self, malformed};
use super::fatbin::{self, Entry};
use crate::Result;

/// The second is for relocatable device code.
const SECTIONS: [&[u8]; 2] = [b".nv_fatbin", b"__nv_relfatbin"];

pub(super) fn is_host_file(bytes: &[u8]) -> bool {
    [&ELFMAG[..], &archive::MAGIC, &archive::THIN_MAGIC]
        .iter()
        .any(|magic| bytes.starts_with(magic))
}

pub(super) fn list<'a>(
    bytes: &'a [u8],
    out: &mut Vec<Entry<'a>>,
    contents: &mut Contents,
) -> Result<()> {
    if bytes.starts_with(&ELFMAG) {
        object(bytes, 0, out)?;
    } else {
        archive(bytes, out, contents)?;
    }
    if out.is_empty() && contents.code.is_empty() {
        return Err(damaged("this host file has no device code: it lacks a `.nv_fatbin` section"));
    }
    Ok(())
}

/// `origin` is where `bytes` start in the file.
fn object<'a>(bytes: &'a [u8], origin: u64, out: &mut Vec<Entry<'a>>) -> Result<()> {
    let (_, sections) = cubin::open(bytes)?;
    let mut visits = Visits::of(bytes);
    for section in sections.iter() {
        let name = visits.count(sections.section_name(LE, section).map_err(malformed)?)?;
        if SECTIONS.contains(&name)
            && let Some((offset, size)) = section.file_range(LE)
        {
            let data = visits.count(span(bytes, offset, size, "the fatbin section")?)?;
            fatbin::list(data, origin + offset, out)?;
        }
    }
    Ok(())
}

fn archive<'a>(bytes: &'a [u8], out: &mut Vec<Entry<'a>>, contents: &mut Contents) -> Result<()> {
    let archive = ArchiveFile::parse(bytes).map_err(malformed)?;
    if archive.is_thin() {
        return Err(damaged("a thin archive only names its objects; read those instead"));
    }
    let mut visits = Visits::of(bytes);
    for member in archive.members() {
        let member = member.map_err(malformed)?;
        let name = visits.count(member.name())?.escape_ascii();
        let (offset, size) = member.file_range();
        let data = span(bytes, offset, size, "an archive member")?;
        let outcome = if cubin::is_cubin(data) {
            cubin::read(data, contents)
        } else if data.starts_with(&ELFMAG) {
            object(data, offset, out)
        } else {
            Err(unreadable("it is not an ELF object"))
        };
        contents
            .note_unread(outcome, format_args!("archive member `{name}`"), || Scope::Code(None))?;
    }
    Ok(())
}
