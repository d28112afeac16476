//! The checked copies that a driver has built, or the reasons why it has none.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::sync::Arc;

/// Past this many copies, all are dropped, and built again as they are needed.
const MAX_COPIES: usize = 1024;

/// Copies by their keys. Building one and dropping one call the driver, so neither is done under the lock.
pub struct BuiltCopies<K, C>(Mutex<FxHashMap<K, Result<Arc<C>, String>>>);

impl<K, C> Default for BuiltCopies<K, C> {
    fn default() -> Self {
        BuiltCopies(Mutex::default())
    }
}

impl<K: Eq + Hash, C> BuiltCopies<K, C> {
    /// The copy for `key`, which `build` makes the first time. An error is a reason for the summary.
    pub fn find(&self, key: K, build: impl FnOnce(&K) -> Result<C, String>) -> Result<Arc<C>, String> {
        if let Some(known) = self.0.lock().get(&key) {
            return known.clone();
        }
        let built = build(&key).map(Arc::new);
        let mut all = self.0.lock();
        let dropped = if all.len() >= MAX_COPIES { std::mem::take(&mut *all) } else { FxHashMap::default() };
        let replaced = all.insert(key, built.clone());
        drop(all);
        drop((dropped, replaced));
        built
    }

    /// Drops the copies whose keys `is_gone` picks.
    pub fn forget(&self, is_gone: impl Fn(&K) -> bool) {
        let dropped = Vec::from_iter(self.0.lock().extract_if(|key, _| is_gone(key)));
        drop(dropped);
    }
}
