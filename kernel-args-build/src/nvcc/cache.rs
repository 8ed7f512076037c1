//! Keeps nvcc's output for as long as the command and the files that it read stay the same.
//!
//! An entry is one file, which is replaced whole, so processes can share a cache without a lock.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::ops::{Bound, RangeBounds};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use crate::error::{Error, Result};

const EXTENSION: &str = "nvcc-output";
/// Rises whenever the outputs of an entry change their order or meaning.
const FORMAT: u32 = 3;
/// How long a shared cache keeps an entry that nobody uses.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// What a run of nvcc read and gave.
pub(crate) struct Entry {
    pub inputs: BTreeSet<PathBuf>,
    pub outputs: Vec<Vec<u8>>,
}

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
    /// Files share most of their headers, so each is read once.
    hashes: Mutex<HashMap<PathBuf, Option<u64>>>,
}

impl Cache {
    pub fn new(work: PathBuf, store: Store) -> Self {
        Self { work, store, hashes: Mutex::default() }
    }

    /// The entry for `command`. If that is missing or out of date, `fill` makes it in an empty
    /// folder.
    pub fn get(
        &self,
        name: &str,
        command: impl Hash,
        fill: impl FnOnce(&Path) -> Result<Entry>,
    ) -> Result<Entry> {
        let command = hash((env!("CARGO_PKG_VERSION"), FORMAT, command));
        let folder = self.work.join(name);
        let file = match &self.store {
            Store::Own => self.work.join(format!("{name}.{EXTENSION}")),
            Store::Shared(store) => store.join(format!("{command:x}.{EXTENSION}")),
        };
        if let Some(entry) = self.load(&file, command) {
            return Ok(entry);
        }
        if folder.exists() {
            fs::remove_dir_all(&folder).map_err(Error::io(&folder))?;
        }
        fs::create_dir_all(&folder).map_err(Error::io(&folder))?;
        // File times come from a coarser clock than `SystemTime::now`.
        let now = || File::create(folder.join("clock"))?.metadata()?.modified();
        let started = now().map_err(Error::io(&folder))?;
        let entry = fill(&folder)?;
        let stamp = self.stamp(command, &entry.inputs);
        // A file that was saved while nvcc ran may not be the one that nvcc read.
        let during =
            (Bound::Excluded(started), Bound::Included(now().map_err(Error::io(&folder))?));
        if !entry.inputs.iter().any(|input| modified(input).is_ok_and(|at| during.contains(&at))) {
            // Without the entry, as under a read-only home folder, the next build only takes
            // longer.
            _ = self.save(&file, &stamp, &entry.outputs);
        }
        fs::remove_dir_all(&folder).map_err(Error::io(&folder))?;
        Ok(entry)
    }

    /// The file holds the outputs and then the stamp, each after its length.
    fn load(&self, file: &Path, command: u64) -> Option<Entry> {
        let bytes = fs::read(file).ok()?;
        let (mut rest, mut outputs) = (&bytes[..], Vec::new());
        while !rest.is_empty() {
            let (length, after) = rest.split_first_chunk()?;
            let part;
            (part, rest) = after.split_at_checked(u64::from_le_bytes(*length) as usize)?;
            outputs.push(part.to_vec());
        }
        // It comes last, so that a file that is cut short has none.
        let stamp = String::from_utf8(outputs.pop()?).ok()?;
        let inputs =
            stamp.lines().filter_map(|line| Some(line.split_once(' ')?.1.into())).collect();
        (self.stamp(command, &inputs) == stamp).then_some(())?;
        // An entry that is in use does not expire.
        _ = File::options().write(true).open(file).and_then(|f| f.set_modified(SystemTime::now()));
        Some(Entry { inputs, outputs })
    }

    fn save(&self, file: &Path, stamp: &str, outputs: &[Vec<u8>]) -> io::Result<()> {
        let folder = file.parent().unwrap_or(file);
        fs::create_dir_all(folder)?;
        if matches!(self.store, Store::Shared(_)) {
            remove_expired(folder)?;
        }
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        for part in outputs.iter().map(Vec::as_slice).chain([stamp.as_bytes()]) {
            new.write_all(&(part.len() as u64).to_le_bytes())?;
            new.write_all(part)?;
        }
        Ok(new.persist(file).map(drop)?)
    }

    /// The hash of the command, then a line of hash and path for each input.
    fn stamp(&self, command: u64, inputs: &BTreeSet<PathBuf>) -> String {
        let mut hashes = self.hashes.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let lines = inputs.iter().map(|path| {
            let hash = hashes.entry(path.clone()).or_insert_with(|| fs::read(path).ok().map(hash));
            format!("{hash:x?} {}\n", path.display())
        });
        format!("{command:x}\n") + &lines.collect::<String>()
    }
}

fn remove_expired(folder: &Path) -> io::Result<()> {
    for path in folder.read_dir()?.flatten().map(|entry| entry.path()) {
        let age = modified(&path).ok().and_then(|at| at.elapsed().ok());
        if path.extension() == Some(EXTENSION.as_ref()) && age > Some(LIFETIME) {
            // Another process may be removing it too.
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}

fn modified(path: &Path) -> io::Result<SystemTime> {
    fs::metadata(path)?.modified()
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
