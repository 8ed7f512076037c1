//! What every step of one build shares.

use std::path::Path;

use super::cache::Cache;
use super::run::Compiler;
use super::target::Targets;

pub(crate) struct Toolchain {
    pub compiler: Compiler,
    pub targets: Targets,
    pub cache: Cache,
    pub is_relocatable: bool,
}

/// The name of a source's work folder. nvcc is particular about its characters.
pub(crate) fn folder_name(source: &Path) -> String {
    let stem = source.file_stem().unwrap_or_default().to_string_lossy();
    let safe = |c: char| match c.is_alphanumeric() || c == '_' {
        true => c.to_string(),
        false => format!("+{:x}+", u32::from(c)),
    };
    stem.chars().map(safe).collect()
}
