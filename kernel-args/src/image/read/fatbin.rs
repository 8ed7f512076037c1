//! The headers of fatbins and of their entries.

use std::{fmt, ops::Range};

use super::contents::{damaged, number, span, unreadable};
use crate::Result;

pub(super) const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
const FILE_HEADER: u64 = 16;
const ENTRY_HEADER: u64 = 64;

// The fields of an entry's header.
const KIND: Range<usize> = 0..2;
/// In a group, it holds the payload's offset instead.
const HEADER_SIZE: Range<usize> = 4..8;
const PAYLOAD_SIZE: Range<usize> = 8..16;
const PACKED_SIZE: Range<usize> = 16..20;
const OPTIONS_OFFSET: u64 = 20;
const SM: Range<usize> = 28..32;
const NAME_OFFSET: u64 = 32;
const FLAGS: Range<usize> = 40..48;
const UNPACKED_SIZE: Range<usize> = 56..64;

// The kinds of entry.
pub(super) const PTX: u64 = 1;
pub(super) const CUBIN: u64 = 2;
pub(super) const LTO_IR: u64 = 8;
/// Entries that `nvcc --concat` compressed together.
pub(super) const GROUP: u64 = 0x100;

const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;

/// One piece of code in a fatbin, or a group of them.
pub(super) struct Entry<'a> {
    pub kind: u64,
    pub sm: Option<u32>,
    pub packing: Packing,
    /// How many bytes decompression gives: none for a payload that needs none.
    pub unpacked_size: u64,
    pub payload: &'a [u8],
    header: &'a [u8],
    /// Where it is in the file.
    position: u64,
}

/// How a payload is compressed.
#[derive(Clone, Copy)]
pub(super) enum Packing {
    Plain,
    Lz4,
    Zstd,
    Unknown,
}

/// Lists the entries of the fatbins that fill `bytes`, and returns how many fatbins there are.
/// `origin` is where `bytes` start in the file.
pub(super) fn list<'a>(bytes: &'a [u8], origin: u64, out: &mut Vec<Entry<'a>>) -> Result<usize> {
    let (mut at, mut count) = (0, 0);
    // Linkers pad between fatbins with zeros.
    while let Some(padding) = bytes[at as usize..].iter().position(|&byte| byte != 0) {
        at += padding as u64;
        if !bytes[at as usize..].starts_with(&MAGIC) {
            return Err(damaged(format!("expected a fatbin or the end at byte {}", origin + at)));
        }
        let header = span(bytes, at, FILE_HEADER, "the fatbin's header")?;
        let (version, header_size) = (number(&header[4..6]), number(&header[6..8]));
        if version != 1 || header_size < FILE_HEADER {
            return Err(damaged(format!(
                "the fatbin has version {version} and a header of {header_size} bytes, not 1 and 16"
            )));
        }
        at += header_size;
        let end = at + span(bytes, at, number(&header[8..]), "the fatbin")?.len() as u64;
        let fatbin = &bytes[..end as usize];
        while at < end {
            let fixed = span(fatbin, at, ENTRY_HEADER, "an entry's header")?;
            let header_size = number(&fixed[HEADER_SIZE]);
            if header_size < ENTRY_HEADER {
                return Err(damaged(format!(
                    "the entry at byte {} has a header of {header_size} bytes, less than 64",
                    origin + at
                )));
            }
            let header = span(fatbin, at, header_size, "an entry's header")?;
            let payload =
                span(fatbin, at + header_size, number(&header[PAYLOAD_SIZE]), "an entry")?;
            out.push(Entry::new(header, payload, origin + at)?);
            at += header_size + payload.len() as u64;
        }
        count += 1;
    }
    Ok(count)
}

impl<'a> Entry<'a> {
    fn new(header: &'a [u8], payload: &'a [u8], position: u64) -> Result<Self> {
        let kind = number(&header[KIND]);
        let packed = number(&header[PACKED_SIZE]);
        let packing = match number(&header[FLAGS]) & (LZ4 | ZSTD) {
            // Other kinds carry these flags without being in these formats.
            _ if !matches!(kind, PTX | CUBIN | GROUP) => Packing::Plain,
            0 if packed == 0 => Packing::Plain,
            LZ4 => Packing::Lz4,
            ZSTD => Packing::Zstd,
            _ => Packing::Unknown,
        };
        let compressed = span(payload, 0, packed, "an entry's compressed data");
        let (payload, unpacked_size) = match packing {
            Packing::Plain => (payload, 0),
            Packing::Unknown => (compressed?, 0),
            _ => (compressed?, number(&header[UNPACKED_SIZE])),
        };
        let sm = Some(number(&header[SM]) as u32).filter(|&sm| sm != 0);
        Ok(Self { kind, sm, packing, unpacked_size, payload, header, position })
    }

    /// The entries of a group, given its unpacked payload.
    pub(super) fn members<'b>(&'b self, payload: &'b [u8]) -> Result<Vec<Entry<'b>>> {
        let counts = span(self.header, ENTRY_HEADER, 8, "the group's table")?;
        let table = span(self.header, ENTRY_HEADER, number(&counts[4..]), "the group's table")?;
        let unknown = || unreadable("its table has a form that is not known");
        let mut table = table.get(counts.len()..).ok_or_else(unknown)?;
        let (mut members, mut end) = (Vec::new(), 0);
        for _ in 0..number(&counts[..4]) {
            let size = member_header_size(table).ok_or_else(unknown)?;
            let header = table.split_off(..size).ok_or_else(unknown)?;
            let offset = number(&header[HEADER_SIZE]);
            if offset < end {
                return Err(damaged("its entries overlap"));
            }
            let data =
                span(payload, offset, number(&header[PAYLOAD_SIZE]), "an entry of the group")?;
            end = offset + data.len() as u64;
            members.push(Entry::new(header, data, self.position)?);
        }
        if table.is_empty() { Ok(members) } else { Err(unknown()) }
    }
}

/// In a group, the field for a header's size holds an offset instead. The header ends with the
/// last string that it points to: its name, or the options for ptxas.
fn member_header_size(header: &[u8]) -> Option<usize> {
    let field = |at: u64| Some(number(header.get(usize::try_from(at).ok()?..)?.get(..4)?));
    let string_end = |at: u64| match field(at)? {
        0 => Some(0),
        offset => Some((offset + field(at + 4)? + 1).next_multiple_of(8)),
    };
    let options = match field(OPTIONS_OFFSET)? {
        0 => 0,
        at => string_end(at)?.max(at + 8),
    };
    ENTRY_HEADER.max(string_end(NAME_OFFSET)?).max(options).try_into().ok()
}

impl fmt::Display for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the fatbin entry")?;
        if let Some(sm) = self.sm {
            write!(f, " for sm_{sm}")?;
        }
        write!(f, " at byte {}", self.position)
    }
}
