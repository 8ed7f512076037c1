//! Decompresses fatbin entries, within limits, and hands each to its reader.

use std::panic::resume_unwind;
use std::thread::{self, Builder};

use ruzstd::decoding::FrameDecoder;

use super::contents::{Contents, Scope, damaged, unreadable};
use super::fatbin::{self, Entry, Packing};
use super::{cubin, ptx};
use crate::Result;

/// The most that one entry may unpack to. A thread holds one at a time.
const ENTRY_LIMIT: u64 = 1 << 30;
/// All entries together may unpack to [`ENTRY_LIMIT`] plus this many times the file.
const RATIO_LIMIT: u64 = 64;

/// Decompression is most of the time for a library, so each share of this size can have a thread.
const SHARE: u64 = 8 << 20;
const MOST_THREADS: u64 = 8;

pub(super) fn read_all(entries: &[Entry], file_size: usize, contents: &mut Contents) -> Result<()> {
    let total = unpacked_size(entries, file_size)?;
    let largest = entries.iter().map(|entry| entry.unpacked_size).max().unwrap_or(0);
    if !can_unpack(largest) {
        return Err(damaged(format!("there is too little memory to unpack {largest} bytes")));
    }
    if total < 2 * SHARE || !can_unpack(total.min(largest * MOST_THREADS)) {
        return read_in_turn(entries, contents);
    }
    let cores = thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
    let share = total.div_ceil(cores.min(MOST_THREADS)).max(SHARE);
    let mut filled = 0;
    let shares = entries.split_inclusive(|entry| {
        filled += entry.unpacked_size;
        let full = filled >= share;
        filled %= share;
        full
    });
    let read_share = |entries| {
        let mut part = Contents::for_file(file_size);
        read_in_turn(entries, &mut part).map(|()| part)
    };
    thread::scope(|scope| {
        let start = |share| (share, Builder::new().spawn_scoped(scope, move || read_share(share)));
        for (share, thread) in shares.map(start).collect::<Vec<_>>() {
            contents.append(match thread {
                Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic))?,
                Err(_) => read_share(share)?,
            })?;
        }
        Ok(())
    })
}

/// A failed allocation aborts, so this asks first. The decoder's window, which it rounds up and
/// doubles, comes on top of the output.
fn can_unpack(bytes: u64) -> bool {
    let mut trial = Vec::<u8>::new();
    let fits = usize::try_from(4 * bytes).is_ok_and(|room| trial.try_reserve_exact(room).is_ok());
    // Otherwise the optimiser removes the allocation, and takes it to have succeeded.
    std::hint::black_box(trial);
    fits
}

fn read_in_turn(entries: &[Entry], contents: &mut Contents) -> Result<()> {
    let mut unpacker = Unpacker { zstd: FrameDecoder::new(), buffer: Vec::new() };
    unpacker.zstd.set_max_window_size(ENTRY_LIMIT);
    for entry in entries {
        let outcome = unpacker.unpack(entry).and_then(|payload| match entry.kind {
            fatbin::GROUP => read_group(entry, payload, contents),
            _ => read(entry.kind, payload, contents),
        });
        contents.note_unread(outcome, entry, || Scope::Code(entry.sm))?;
    }
    Ok(())
}

/// What the compressed entries say that they unpack to, if that is within the limits.
fn unpacked_size(entries: &[Entry], file_size: usize) -> Result<u64> {
    let mut total = 0;
    for entry in entries {
        let size = entry.unpacked_size;
        if size > ENTRY_LIMIT {
            let excess = format!("{size} bytes, but the limit is {ENTRY_LIMIT}");
            return Err(damaged(format!("{entry} unpacks to {excess}")));
        }
        total += size;
    }
    let limit = ENTRY_LIMIT + RATIO_LIMIT * file_size as u64;
    if total > limit {
        return Err(damaged(format!(
            "the entries unpack to {total} bytes, but the limit for a file of {file_size} bytes \
             is {limit}"
        )));
    }
    Ok(total)
}

fn read_group(group: &Entry, payload: &[u8], contents: &mut Contents) -> Result<()> {
    for member in group.members(payload)? {
        let outcome = match member.packing {
            Packing::Plain => read(member.kind, member.payload, contents),
            _ => Err(unreadable("it is compressed twice")),
        };
        contents.note_unread(outcome, &member, || Scope::Code(member.sm))?;
    }
    Ok(())
}

fn read(kind: u64, payload: &[u8], contents: &mut Contents) -> Result<()> {
    match kind {
        fatbin::CUBIN if cubin::is_cubin(payload) => cubin::read(payload, contents),
        fatbin::CUBIN => Err(damaged("it should be a cubin, but is not")),
        fatbin::PTX => ptx::read(payload, contents),
        fatbin::LTO_IR => Err(unreadable("it is LTO IR, which has no parameter records")),
        fatbin::GROUP => Err(unreadable("it is a group inside a group")),
        _ => Err(unreadable(format!("it is of unknown kind {kind:#x}"))),
    }
}

struct Unpacker {
    zstd: FrameDecoder,
    buffer: Vec<u8>,
}

impl Unpacker {
    fn unpack<'a>(&'a mut self, entry: &Entry<'a>) -> Result<&'a [u8]> {
        let size = match entry.packing {
            Packing::Plain => return Ok(entry.payload),
            Packing::Unknown => return Err(unreadable("it is compressed in an unknown way")),
            Packing::Lz4 | Packing::Zstd => entry.unpacked_size as usize,
        };
        if self.buffer.len() < size {
            // Fresh zeroed pages cost nothing until they are written, so a false size is cheap.
            self.buffer = vec![0; size];
        }
        let out = &mut self.buffer[..size];
        let written = match entry.packing {
            Packing::Lz4 => lz4_flex::block::decompress_into(entry.payload, out).ok(),
            _ => self.zstd.decode_all(entry.payload, out).ok(),
        };
        if written != Some(size) {
            return Err(damaged(format!("it does not unpack to the {size} bytes that it states")));
        }
        Ok(out)
    }
}
