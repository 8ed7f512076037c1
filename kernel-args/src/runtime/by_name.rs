//! What a module has looked up before.

use std::sync::{PoisonError, RwLock};

use foldhash::HashMap;

use crate::Result;

/// Values by a kernel's name as the user gave it, and by what else tells them apart.
pub(super) struct ByName<K, V>(RwLock<HashMap<String, Vec<(K, V)>>>);

impl<K, V> Default for ByName<K, V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<K: PartialEq, V: Clone> ByName<K, V> {
    /// `make` calls the driver, so it runs outside the lock. Its errors are not kept.
    #[inline]
    pub fn get(&self, name: &str, key: K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        let find = |all: &Vec<(K, V)>| all.iter().find(|it| it.0 == key).map(|it| it.1.clone());
        let found = self.0.read().unwrap_or_else(PoisonError::into_inner).get(name).and_then(find);
        if let Some(value) = found {
            return Ok(value);
        }
        let value = make()?;
        let mut names = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let all = names.entry(name.into()).or_default();
        Ok(find(all).unwrap_or_else(|| {
            all.push((key, value.clone()));
            value
        }))
    }
}
