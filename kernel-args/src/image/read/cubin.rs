//! Cubins: ELF files whose `.nv.info.<kernel>` sections record the parameters.

use std::{collections::HashMap, mem::offset_of};

use object::LittleEndian as LE;
use object::elf::{self, ELFMAG, FileHeader64, ProgramHeader64, SectionHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};

use super::contents::{Contents, Scope, Visits, damaged, number, span, unreadable};
use crate::Result;
use crate::image::arch::{Arch, Suffix};
use crate::image::check::Known;
use crate::image::{MemorySpace, Signature, Slot, Variable};

const SHT_CUDA_INFO: u32 = elf::SHT_LOPROC;
/// The type of a variable in relocatable code.
const STT_CUDA_OBJECT: u8 = 13;
const STO_CUDA_MANAGED: u8 = 0x04;
const STO_CUDA_ENTRY: u8 = 0x10;

const REQNTID: u8 = 0x10;
const KPARAM_INFO: u8 = 0x17;
const CBANK_PARAM_SIZE: u8 = 0x19;
const KPARAM_INFO_V2: u8 = 0x45;
const BLOCKS_ARE_CLUSTERS: u8 = 0x5b;
/// In `.nv.compat`: whether the target has the `a` suffix.
const ACCELERATED: u8 = 0x09;

/// The format of a record whose last two bytes give the length of its value. In the formats below
/// it, they are the value.
const SIZED: u8 = 4;

type Header = FileHeader64<LE>;

pub(super) fn is_cubin(bytes: &[u8]) -> bool {
    let machine = bytes.get(offset_of!(Header, e_machine)..).unwrap_or_default();
    bytes.starts_with(&ELFMAG) && machine.starts_with(&elf::EM_CUDA.0.to_le_bytes())
}

pub(super) fn read(bytes: &[u8], contents: &mut Contents) -> Result<()> {
    let (header, sections) = open(bytes)?;
    for segment in header.program_headers(LE, bytes).map_err(malformed)? {
        span(bytes, segment.p_offset(LE), segment.p_filesz(LE), "a segment")?;
    }

    let mut visits = Visits::of(bytes);
    let mut infos = HashMap::new();
    let mut spaces = HashMap::new();
    let (mut compat, mut note) = (&[][..], &[][..]);
    for (index, section) in sections.enumerate() {
        let name = visits.count(sections.section_name(LE, section).map_err(malformed)?)?;
        match name {
            // The other constant banks hold parameters and the compiler's own data.
            b".nv.constant3" => _ = spaces.insert(index, MemorySpace::Constant),
            b".nv.global" | b".nv.global.init" => _ = spaces.insert(index, MemorySpace::Device),
            _ => {}
        }
        let kind = section.sh_type(LE).0;
        // Some of CUDA's own section types have a size but, like `.bss`, no bytes.
        if kind > SHT_CUDA_INFO && name != b".nv.compat" {
            continue;
        }
        let Some((offset, size)) = section.file_range(LE) else { continue };
        let data = span(bytes, offset, size, "a section")?;
        if let Some(symbol) = name.strip_prefix(b".nv.info.") {
            infos.insert(symbol, data);
        } else if name == b".nv.compat" {
            compat = data;
        } else if matches!(name, b".note.nv.cuinfo" | b".note.nv.cuver") {
            note = data;
        }
    }
    let arch = arch(header, compat)?;
    contents.code.push(arch);
    let virtual_sm = virtual_sm(header, note);

    let symbols = sections.symbols(LE, bytes, elf::SHT_SYMTAB).map_err(malformed)?;
    for (index, symbol) in symbols.enumerate() {
        if (symbol.st_type() == elf::STT_OBJECT || symbol.st_type().0 == STT_CUDA_OBJECT)
            && let Some(section) = symbols.symbol_section(LE, symbol, index).map_err(malformed)?
            && let Some(&space) = spaces.get(&section)
        {
            let name = visits.count(symbols.symbol_name(LE, symbol).map_err(malformed)?)?;
            let is_managed = symbol.st_other().0 & STO_CUDA_MANAGED != 0;
            let space = if is_managed { MemorySpace::Managed } else { space };
            contents.add_variable(Variable::new(name, arch, space, symbol.st_size(LE) as usize))?;
        }
        let is_entry = symbol.st_other().0 & STO_CUDA_ENTRY != 0;
        if symbol.st_type() != elf::STT_FUNC || !is_entry || symbol.is_undefined(LE) {
            continue;
        }
        let name = visits.count(symbols.symbol_name(LE, symbol).map_err(malformed)?)?;
        let outcome = match infos.get(name) {
            Some(info) => kernel(name, arch, visits.count(info)?)
                .and_then(|it| contents.add(Signature { virtual_sm, ..it })),
            None => Err(damaged("it has no `.nv.info` section")),
        };
        let (shown, scope) = (name.escape_ascii(), || Scope::Kernel(name.into()));
        contents.note_unread(outcome, format_args!("kernel `{shown}` ({arch})"), scope)?;
    }
    Ok(())
}

/// The 80 of `-gencode arch=compute_80,code=sm_86`. Since version 8 of the ABI, it is in a note.
fn virtual_sm(header: &Header, note: &[u8]) -> Option<u32> {
    match header.e_ident().abi_version {
        ..8 => Some(header.e_flags(LE).0 >> 16 & 0xff),
        _ => Some(number(note.get(26..28)?) as u32),
    }
}

/// The header and the section table of a cubin or a host file.
pub(super) fn open(bytes: &[u8]) -> Result<(&Header, SectionTable<'_, Header>)> {
    span(bytes, 0, size_of::<Header>() as u64, "the ELF header")?;
    let header = Header::parse(bytes).ok().filter(|header| header.is_little_endian());
    let header = header.ok_or_else(|| damaged("not a 64-bit little-endian ELF file"))?;
    // The tables come last, so they are what a cut file lacks.
    let sections = u64::from(header.e_shnum(LE)) * size_of::<SectionHeader64<LE>>() as u64;
    let segments = u64::from(header.e_phnum(LE)) * size_of::<ProgramHeader64<LE>>() as u64;
    span(bytes, header.e_shoff(LE), sections, "the section table")?;
    span(bytes, header.e_phoff(LE), segments, "the segment table")?;
    Ok((header, header.sections(LE, bytes).map_err(malformed)?))
}

pub(super) fn malformed(error: object::Error) -> crate::Error {
    damaged(format!("cut short or damaged: {error}"))
}

/// A family target (`sm_100f`) runs wherever the plain one does, and is recorded as that.
fn arch(header: &Header, compat: &[u8]) -> Result<Arch> {
    let flags = header.e_flags(LE).0;
    // Each ABI version has its own places for the SM number and for the `a` suffix.
    let (sm, mut exact) = match header.e_ident.abi_version {
        7 => (flags & 0xff, flags & 0x800 != 0),
        8 => (flags >> 8 & 0xff, flags & 0x8 != 0),
        abi => return Err(unreadable(format!("its ELF ABI version is {abi}, not 7 or 8"))),
    };
    each_record(compat, |attribute, value| {
        exact |= attribute == ACCELERATED && value.first() == Some(&1);
        Ok(())
    })?;
    Ok(Arch { sm, suffix: if exact { Suffix::Exact } else { Suffix::None }, isa: None })
}

/// Visits the attribute and the value of each record in a section.
fn each_record(mut rest: &[u8], mut visit: impl FnMut(u8, &[u8]) -> Result<()>) -> Result<()> {
    while !rest.is_empty() {
        let head = span(rest, 0, 4, "a record")?;
        let (value, length) = match head[0] {
            1..SIZED => (&head[2..], 4),
            SIZED => span(rest, 4, number(&head[2..]), "a record").map(|v| (v, 4 + v.len()))?,
            format => return Err(unreadable(format!("a record has unknown format {format}"))),
        };
        visit(head[1], value)?;
        rest = &rest[length..];
    }
    Ok(())
}

/// The state spaces after this one are those of textures, surfaces and samplers.
const LAST_MEMORY_SPACE: usize = 5;

fn kernel(name: &[u8], arch: Arch, info: &[u8]) -> Result<Signature> {
    // Symbols end up in terminals and in generated code.
    let symbol = str::from_utf8(name).ok().filter(|_| name.iter().all(u8::is_ascii_graphic));
    let symbol = symbol.ok_or_else(|| unreadable("its name is not printable ASCII"))?;
    let mut signature = Signature::new(symbol, arch);
    let mut params = Vec::new();
    each_record(info, |attribute, value| {
        match (attribute, value.len()) {
            (KPARAM_INFO | KPARAM_INFO_V2, 12) => {
                // An index, the ordinal, the offset, and a word with the size and the state space.
                let word = number(&value[8..]) as usize;
                let (size, space) = match attribute {
                    KPARAM_INFO => (word >> 18, word >> 8 & 0xf),
                    _ => (word & 0xffff, word >> 24 & 0xf),
                };
                if size == 0 && space > LAST_MEMORY_SPACE {
                    return Err(unreadable("it takes a texture, surface or sampler reference"));
                }
                let points = (1..=LAST_MEMORY_SPACE).contains(&space) && size == 8;
                let known = if points { Known::POINTER } else { Known::Nothing };
                let slot = Slot::__new(None, number(&value[6..8]) as usize, size, None, known);
                params.push((number(&value[4..6]) as usize, slot));
            }
            (CBANK_PARAM_SIZE, 2) => signature.size = number(value) as usize,
            (REQNTID, 12) => {
                let sides = [0, 4, 8].map(|at| number(&value[at..at + 4]) as u32);
                signature.required_block = Some(sides);
            }
            (BLOCKS_ARE_CLUSTERS, _) => signature.blocks_are_clusters = true,
            (KPARAM_INFO | KPARAM_INFO_V2 | CBANK_PARAM_SIZE, length) => {
                return Err(unreadable(format!("record {attribute:#x} has {length} bytes")));
            }
            _ => {}
        }
        Ok(())
    })?;

    params.sort_unstable_by_key(|(ordinal, _)| *ordinal);
    let mut end = 0;
    for (index, (ordinal, slot)) in params.iter().enumerate() {
        if *ordinal != index || slot.offset < end {
            return Err(damaged(format!("parameter {index} is missing or overlaps another")));
        }
        end = slot.end();
    }
    if end != signature.size {
        let size = signature.size;
        return Err(damaged(format!("its parameters end at {end}, but their total is {size}")));
    }
    signature.params = params.iter().map(|(_, slot)| *slot).collect();
    Ok(signature)
}
