//! The names of kernels, by handle, as numbers of the journal's texts.

use crate::table::Table;
use dashmap::{DashMap, DashSet};
use offtrace_api::{Api, Handle, Word};
use offtrace_core::apis::{Action, Effect, Object};
use offtrace_core::{Call, Outcome};
use offtrace_journal::write::Journal;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::ffi::c_char;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Past this many handles the table starts afresh, and the drivers are asked again.
const MAX_KERNELS: usize = 100_000;

/// How a function changes what kernel handles mean.
#[derive(Clone, Copy)]
pub enum Change {
    /// It gives a kernel with the name in this word.
    Named(usize),
    /// It gives another handle for the kernel in this word.
    Alias(usize),
    /// It makes kernels with names that we don't see, or ends some.
    Unknown,
}

impl Change {
    pub fn of(effect: &Effect) -> Option<Change> {
        match (effect.action, effect.object) {
            (Action::Creates, Object::Kernel) => Some(effect.name.map_or(Change::Unknown, Change::Named)),
            (Action::Finds, Object::Kernel) => {
                effect.name.map(Change::Named).or(effect.subject.map(Change::Alias))
            }
            (Action::Destroys, Object::Program | Object::Context) => Some(Change::Unknown),
            _ => None,
        }
    }
}

/// One thread's copy of the names that it has used.
#[derive(Default)]
pub struct KernelCache {
    generation: u64,
    names: FxHashMap<(Api, Word), u32>,
}

#[derive(Default)]
pub struct Kernels {
    names: Table<u32>,
    /// Goes up when a handle loses or changes its name.
    generation: AtomicU64,
    /// The text of each name.
    texts: DashMap<u32, Arc<str>, FxBuildHasher>,
    /// The kernels that the journal describes, by API, name and the size of a group.
    described: DashSet<(Api, u32, u64), FxBuildHasher>,
}

impl Kernels {
    /// The name of a kernel, if known. The handle may be a dead one.
    #[inline(always)]
    pub fn known(&self, cache: &mut KernelCache, api: Api, kernel: Word) -> Option<u32> {
        let generation = self.generation.load(Ordering::Acquire);
        if std::mem::replace(&mut cache.generation, generation) != generation {
            cache.names.clear();
        }
        cache.names.get(&(api, kernel)).copied().or_else(|| self.copy_name(cache, api, kernel))
    }

    #[cold]
    fn copy_name(&self, cache: &mut KernelCache, api: Api, kernel: Word) -> Option<u32> {
        let name = *self.names.get(&(api, kernel))?;
        cache.names.insert((api, kernel), name);
        Some(name)
    }

    /// Asks the driver for the name of a kernel that `call` has launched.
    pub fn ask(&self, journal: &Journal, call: &Call, kernel: Word) -> u32 {
        let name = call.native().kernel_name(call.driver(), Handle(kernel as usize));
        let name = self.number(journal, &name.unwrap_or_default());
        self.set(call.api(), kernel, name);
        name
    }

    /// Takes in a successful call.
    pub fn change(&self, change: Change, journal: &Journal, call: &Call, outcome: Outcome) {
        let (api, made) = (call.api(), call.made(outcome));
        match change {
            Change::Named(at) => {
                let name = self.number(journal, &call.pointer::<c_char>(at).text().unwrap_or_default());
                self.set(api, made.unwrap_or(0), name);
            }
            Change::Alias(at) => {
                let name = self.names.get(&(api, call.words()[at])).map(|name| *name);
                if let (Some(name), Some(alias)) = (name, made) {
                    self.set(api, alias, name);
                }
            }
            Change::Unknown => self.forget(api),
        }
    }

    /// The name with the number `name`; `None` for work that is no kernel.
    pub fn text(&self, name: u32) -> Option<Arc<str>> {
        self.texts.get(&name).filter(|_| name != 0).map(|text| Arc::clone(&text))
    }

    /// Has the journal describe the kernel that `call` has launched, once for each size of its groups.
    pub fn describe(&self, journal: &Journal, call: &Call, name: u32, group_size: u64) {
        if name != 0 && self.described.insert((call.api(), name, group_size)) {
            journal.define_kernel(name, group_size, call.native().resources(call));
        }
    }

    fn number(&self, journal: &Journal, name: &str) -> u32 {
        *self.texts.entry(journal.text(name)).or_insert_with(|| name.into()).key()
    }

    fn set(&self, api: Api, kernel: Word, name: u32) {
        match self.names.insert((api, kernel), name) {
            Some(former) if former != name => _ = self.generation.fetch_add(1, Ordering::Release),
            None if self.names.len() > MAX_KERNELS => self.forget(api),
            _ => {}
        }
    }

    fn forget(&self, api: Api) {
        self.names.retain(|key, _| key.0 != api);
        self.generation.fetch_add(1, Ordering::Release);
    }
}
