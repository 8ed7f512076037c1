//! The symbols and the debug information of an ELF object.

use object::read::elf::ElfFile64;
use object::{
    Endianness, Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SymbolKind,
};

use crate::probe::dwarf::{Sections, Tree};

type Read<T> = Result<T, Box<dyn std::error::Error>>;
type Elf<'b> = ElfFile64<'b, Endianness>;

pub(super) struct Contents {
    /// The functions that it exports under a C name, sorted.
    pub symbols: Vec<String>,
    pub tree: Tree,
    /// By the numbers that entries have for them.
    pub files: Vec<String>,
}

pub(super) fn read(bytes: &[u8]) -> Read<Contents> {
    let elf = Elf::parse(bytes)?;
    let exported = elf.symbols().filter(|it| {
        it.kind() == SymbolKind::Text && it.is_definition() && it.is_global() && !it.is_weak()
    });
    // The reserved names are those of C++ and of nvcc.
    let is_plain =
        |name: &&str| !name.starts_with("_Z") && !name.starts_with("__") && *name != "main";
    let names = exported.filter_map(|it| it.name().ok()).filter(is_plain);
    let mut symbols: Vec<_> = names.map(String::from).collect();
    symbols.sort();

    let owned = gimli::DwarfSections::load(|id| relocated(&elf, id.name()))?;
    let sections = owned.borrow(|bytes| gimli::EndianSlice::new(bytes, gimli::LittleEndian));
    let files = files(&sections).unwrap_or_default();
    Ok(Contents { symbols, tree: Tree::parse(&sections)?, files })
}

/// In an object, the offsets of strings are left to the linker.
fn relocated(elf: &Elf, name: &str) -> Read<Vec<u8>> {
    let Some(section) = elf.section_by_name(name) else { return Ok(Vec::new()) };
    let mut bytes = section.uncompressed_data()?.into_owned();
    let needs_it = name == ".debug_info" || name == ".debug_line";
    for (at, relocation) in section.relocations().take_while(|_| needs_it) {
        if let (RelocationKind::Absolute, 32, RelocationTarget::Symbol(index)) =
            (relocation.kind(), relocation.size(), relocation.target())
            && let Some(place) = bytes.get_mut(at as usize..at as usize + 4)
        {
            let base = elf.symbol_by_index(index)?.address();
            let value = base.wrapping_add_signed(relocation.addend()) as u32;
            place.copy_from_slice(&value.to_le_bytes());
        }
    }
    Ok(bytes)
}

fn files(sections: &Sections) -> Option<Vec<String>> {
    let program = sections.debug_line.program(gimli::DebugLineOffset(0), 8, None, None).ok()?;
    let header = program.header();
    let text = |value| Some(sections.attr_line_string(value).ok()?.to_string_lossy().into_owned());
    let path = |index| {
        let file = header.file(index)?;
        let folder = file.directory(header).and_then(text).unwrap_or_default();
        Some(std::path::Path::new(&folder).join(text(file.path_name())?).display().to_string())
    };
    Some((0..=header.file_names().len() as u64).map(|it| path(it).unwrap_or_default()).collect())
}
