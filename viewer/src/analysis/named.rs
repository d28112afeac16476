//! Rows that are found by name, and then known by a small number.

use rustc_hash::FxHashMap;
use std::ops::{Index, IndexMut};

/// A table has this many names at most; further names, as from numbered ranges, share one row.
pub const MAX_NAMES: usize = 20_000;
const OTHER_NAMES: &str = "(all further names)";

/// Rows by name, each with a small number.
pub struct Named<T> {
    numbers: FxHashMap<String, u32>,
    pub rows: Vec<(String, T)>,
}

impl<T> Default for Named<T> {
    fn default() -> Named<T> {
        Named { numbers: FxHashMap::default(), rows: Vec::new() }
    }
}

impl<T: Default> Named<T> {
    /// The number of the row called `name`, which is made if need be.
    pub fn number(&mut self, name: &str) -> u32 {
        if let Some(number) = self.numbers.get(name) {
            return *number;
        }
        let name = if self.rows.len() < MAX_NAMES { name } else { OTHER_NAMES };
        *self.numbers.entry(name.into()).or_insert_with(|| {
            self.rows.push((name.into(), T::default()));
            self.rows.len() as u32 - 1
        })
    }

    /// The number of the row called `name`, if there is one.
    pub fn find(&self, name: &str) -> Option<u32> {
        self.numbers.get(name).copied()
    }

    /// The name of a row.
    pub fn name(&self, number: u32) -> &str {
        &self.rows[number as usize].0
    }
}

impl<T> Index<u32> for Named<T> {
    type Output = T;

    fn index(&self, number: u32) -> &T {
        &self.rows[number as usize].1
    }
}

impl<T> IndexMut<u32> for Named<T> {
    fn index_mut(&mut self, number: u32) -> &mut T {
        &mut self.rows[number as usize].1
    }
}
