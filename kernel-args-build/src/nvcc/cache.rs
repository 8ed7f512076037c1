//! Keeps a folder of nvcc's output for as long as the command and the files it read stay the same.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::{Bound, RangeBounds};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::error::{Error, Result};

/// Holds the hash of the command, then a line of hash and path for each input.
const STAMP: &str = "stamp";

#[derive(Default)]
pub(crate) struct Cache {
    /// Files share most of their headers, so each is read once.
    hashes: Mutex<HashMap<PathBuf, Option<u64>>>,
}

impl Cache {
    /// Has `fill` remake `folder` unless it is up to date. Both return the files that were read.
    pub fn refresh(
        &self,
        folder: &Path,
        command: impl Hash,
        fill: impl FnOnce() -> Result<BTreeSet<PathBuf>>,
    ) -> Result<BTreeSet<PathBuf>> {
        let stamp = folder.join(STAMP);
        let command = hash((env!("CARGO_PKG_VERSION"), command));
        if let Ok(old) = fs::read_to_string(&stamp) {
            let inputs =
                old.lines().filter_map(|line| Some(line.split_once(' ')?.1.into())).collect();
            if self.stamp(command, &inputs) == old {
                return Ok(inputs);
            }
        }
        if folder.exists() {
            fs::remove_dir_all(folder).map_err(Error::io(folder))?;
        }
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
        let started = modified(folder);
        let inputs = fill()?;
        let new = self.stamp(command, &inputs);
        // A file that was saved while nvcc ran may not be the one that nvcc read.
        let during = (Bound::Excluded(started), Bound::Included(modified(folder)));
        if !inputs.iter().any(|input| during.contains(&modified(input))) {
            fs::write(&stamp, new).map_err(Error::io(&stamp))?;
        }
        Ok(inputs)
    }

    fn stamp(&self, command: u64, inputs: &BTreeSet<PathBuf>) -> String {
        let mut hashes = self.hashes.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let lines = inputs.iter().map(|path| {
            let hash = hashes.entry(path.clone()).or_insert_with(|| fs::read(path).ok().map(hash));
            format!("{hash:x?} {}\n", path.display())
        });
        format!("{command:x}\n") + &lines.collect::<String>()
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
