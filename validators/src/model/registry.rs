//! Objects by handle: the live objects, and those that died most recently.

use super::Obj;
use offtrace_api::Handle;
use offtrace_core::sync::{Apart, BriefMutex};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

const SHARD_BITS: u32 = 7;
const FILTER_BITS: u32 = 17;
/// A shard that has this many dead objects forgets the older half.
const MAX_DEAD: usize = 32;

#[derive(Default)]
struct Shard {
    objects: FxHashMap<Handle, Obj>,
    /// The handles in `objects` that are dead, oldest first.
    dead: Vec<Handle>,
}

pub(crate) struct Registry {
    shards: [Apart<BriefMutex<Shard>>; 1 << SHARD_BITS],
    /// How many dead handles have each hash. Nearly every live handle finds zero here, and so takes no
    /// lock.
    filter: Box<[AtomicU16]>,
}

#[inline]
fn hash(handle: Handle, bits: u32) -> usize {
    ((handle.0 as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits)) as usize
}

impl Registry {
    pub fn new() -> Registry {
        let filter = std::iter::repeat_with(AtomicU16::default).take(1 << FILTER_BITS).collect();
        Registry { shards: std::array::from_fn(|_| Apart::default()), filter }
    }

    fn shard(&self, handle: Handle) -> &BriefMutex<Shard> {
        &self.shards[hash(handle, SHARD_BITS)].0
    }

    /// False if `handle` is certainly not dead.
    #[inline]
    pub fn may_be_dead(&self, handle: Handle) -> bool {
        self.filter[hash(handle, FILTER_BITS)].load(Ordering::Relaxed) != 0
    }

    /// The object with this handle, live or dead.
    #[inline]
    pub fn get(&self, handle: Handle) -> Option<Obj> {
        self.shard(handle).lock().objects.get(&handle).cloned()
    }

    /// Adds `object`, and returns the object that had its handle before.
    pub fn insert(&self, object: Obj) -> Option<Obj> {
        let mut shard = self.shard(object.handle).lock();
        self.unmark(&mut shard, object.handle);
        shard.objects.insert(object.handle, object)
    }

    /// Notes that `object` has died.
    pub fn bury(&self, object: &Obj) {
        let mut shard = self.shard(object.handle).lock();
        if !shard.objects.get(&object.handle).is_some_and(|known| Arc::ptr_eq(known, object)) {
            return;
        }
        if object.lingers.load(Ordering::Relaxed) {
            shard.objects.remove(&object.handle);
            return;
        }
        if shard.dead.len() == MAX_DEAD {
            let Shard { objects, dead } = &mut *shard;
            for old in dead.drain(..MAX_DEAD / 2) {
                objects.remove(&old);
                self.filter[hash(old, FILTER_BITS)].fetch_sub(1, Ordering::Relaxed);
            }
        }
        shard.dead.push(object.handle);
        self.filter[hash(object.handle, FILTER_BITS)].fetch_add(1, Ordering::Relaxed);
    }

    /// Forgets the dead object with this handle, if there is one.
    #[inline]
    pub fn forget_dead(&self, handle: Handle) {
        if self.may_be_dead(handle) {
            let mut shard = self.shard(handle).lock();
            if self.unmark(&mut shard, handle) {
                shard.objects.remove(&handle);
            }
        }
    }

    /// Whether some thread holds a lock of the registry.
    pub fn is_locked(&self) -> bool {
        self.shards.iter().any(|shard| shard.0.is_locked())
    }

    /// Every object, live or dead.
    pub fn all(&self) -> Vec<Obj> {
        let mut all = Vec::new();
        self.shards.iter().for_each(|shard| all.extend(shard.0.lock().objects.values().cloned()));
        all
    }

    fn unmark(&self, shard: &mut Shard, handle: Handle) -> bool {
        let Some(index) = shard.dead.iter().rposition(|&dead| dead == handle) else { return false };
        shard.dead.remove(index);
        self.filter[hash(handle, FILTER_BITS)].fetch_sub(1, Ordering::Relaxed);
        true
    }
}
