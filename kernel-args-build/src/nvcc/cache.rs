//! Keeps nvcc's output for as long as the command and its input stay the same.
//!
//! An entry is one file, which is replaced whole, so processes can share a cache without a lock.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use crate::error::{Error, Result};

const EXTENSION: &str = "nvcc-output";
/// Rises whenever the parts of an entry change their order or meaning.
const FORMAT: u32 = 5;
/// How long a shared cache keeps an entry that nobody uses.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// What is kept of a run of nvcc, in parts.
pub(crate) type Entry = Vec<Vec<u8>>;

/// Where entries are kept.
pub(crate) enum Store {
    /// In the work folder, which belongs to one build: the newest entry of each name.
    Own,
    /// In a folder that any number of builds use: one entry for each command.
    Shared(PathBuf),
}

pub(crate) struct Cache {
    work: PathBuf,
    store: Store,
}

impl Cache {
    pub fn new(work: PathBuf, store: Store) -> Self {
        Self { work, store }
    }

    /// An empty folder for nvcc to run in.
    pub fn scratch(&self) -> Result<TempDir> {
        let made = fs::create_dir_all(&self.work).and_then(|()| TempDir::new_in(&self.work));
        made.map_err(Error::io(&self.work))
    }

    /// The entry for `command`. If that is missing or not fresh, `fill` makes it. Both get a folder
    /// to work in.
    pub fn get(
        &self,
        name: &str,
        command: impl Hash,
        is_fresh: impl FnOnce(&Path, &Entry) -> bool,
        fill: impl FnOnce(&Path) -> Result<Entry>,
    ) -> Result<Entry> {
        let command = hash((env!("CARGO_PKG_VERSION"), FORMAT, command));
        let file = match &self.store {
            Store::Own => self.work.join(format!("{name}.{EXTENSION}")),
            Store::Shared(store) => store.join(format!("{command:x}.{EXTENSION}")),
        };
        let folder = self.scratch()?;
        if let Some(entry) = load(&file, command).filter(|entry| is_fresh(folder.path(), entry)) {
            // An entry that is in use does not expire.
            let file = File::options().write(true).open(file);
            _ = file.and_then(|file| file.set_modified(SystemTime::now()));
            return Ok(entry);
        }
        let entry = fill(folder.path())?;
        // Without the entry, as under a read-only home folder, the next build only takes longer.
        _ = self.save(&file, command, &entry);
        Ok(entry)
    }

    /// The file holds the parts and then a hash of them and the command, each after its length.
    fn save(&self, file: &Path, command: u64, entry: &Entry) -> io::Result<()> {
        let folder = file.parent().unwrap_or(file);
        fs::create_dir_all(folder)?;
        if matches!(self.store, Store::Shared(_)) {
            remove_expired(folder)?;
        }
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        for part in entry.iter().chain([&stamp(command, entry)]) {
            new.write_all(&(part.len() as u64).to_le_bytes())?;
            new.write_all(part)?;
        }
        Ok(new.persist(file).map(drop)?)
    }
}

fn load(file: &Path, command: u64) -> Option<Entry> {
    let bytes = fs::read(file).ok()?;
    let (mut rest, mut entry) = (&bytes[..], Entry::new());
    while !rest.is_empty() {
        let (length, after) = rest.split_first_chunk()?;
        let part;
        (part, rest) = after.split_at_checked(u64::from_le_bytes(*length) as usize)?;
        entry.push(part.to_vec());
    }
    (entry.pop()? == stamp(command, &entry)).then_some(entry)
}

fn stamp(command: u64, entry: &Entry) -> Vec<u8> {
    hash((command, entry)).to_le_bytes().into()
}

fn remove_expired(folder: &Path) -> io::Result<()> {
    for path in folder.read_dir()?.flatten().map(|entry| entry.path()) {
        let age = fs::metadata(&path).ok().and_then(|it| it.modified().ok()?.elapsed().ok());
        if path.extension() == Some(EXTENSION.as_ref()) && age > Some(LIFETIME) {
            // Another process may be removing it too.
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
