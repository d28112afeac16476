//! When operators' tensors are worth their cost.
//!
//! Asking a framework for them slows each of its operators. A program that keeps to one queue can't race, so after a
//! warm-up the rules do without them, until something happens that they could explain. Meanwhile blocks matter only
//! for growth, so a block enters the model only if it is still alive at the next of some rare sweeps.

use super::blocks::Birth;
use crate::model::{Command, Cx, Group, Model, Object};
use offtrace_core::framework::{Notice, PoolKind, operators};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

/// How many commands in a row, with nothing that needs tensors, end the attention.
const QUIET_COMMANDS: u64 = 20_000;
/// How many commands lie between two sweeps.
const SWEEP_COMMANDS: u64 = 4096;
/// The most sites of copies that are remembered.
const MAX_SITES: usize = 4096;

#[derive(Default)]
pub struct Attention {
    is_resting: AtomicBool,
    quiet_commands: AtomicU64,
    /// The address of the object of the latest command's queue.
    queue: AtomicUsize,
    /// The sites of the copies that have left the host's memory in flight.
    copy_sites: Mutex<FxHashSet<u32>>,
    /// The live blocks that have not entered the model, by address.
    births: Mutex<FxHashMap<u64, Birth>>,
}

impl Attention {
    /// Whether a framework has been asked for its operators' tensors.
    #[inline]
    pub fn is_paid(&self) -> bool {
        !self.is_resting.load(Relaxed)
    }
}

impl Model {
    /// Something has happened that tensors could explain.
    pub(in crate::model) fn pay_attention(&self) {
        let attention = &self.pools.attention;
        attention.quiet_commands.store(0, Relaxed);
        if attention.is_resting.load(Relaxed) && attention.is_resting.swap(false, Relaxed) {
            self.sweep();
            // Any block may have been written meanwhile.
            self.pools.epoch.fetch_add(1, Relaxed);
            self.process.notify(Notice::NeedsTensors(true));
        }
    }

    /// Takes in a new block, now or at the next sweep.
    #[inline]
    pub(super) fn note_birth(&self, address: u64, birth: Birth) -> bool {
        let attention = &self.pools.attention;
        if !attention.is_paid() {
            if birth.pool.kind == PoolKind::Declared || (self.conventions.is_recording)(&*self.state) {
                self.pay_attention();
            }
            let mut births = attention.births.lock();
            if !attention.is_paid() {
                births.insert(address, birth);
                return true;
            }
        }
        self.add_block(address, birth)
    }

    /// The block at `address` is freed. Says whether it had not entered the model.
    #[inline]
    pub(super) fn forget_birth(&self, address: u64) -> bool {
        self.pools.has_blocks() && self.pools.attention.births.lock().remove(&address).is_some()
    }

    /// The lock is held throughout, so that a free finds its block either waiting or in the model.
    #[cold]
    fn sweep(&self) {
        let mut births = self.pools.attention.births.lock();
        births.drain().for_each(|(address, birth)| _ = self.add_block(address, birth));
    }
}

impl Cx<'_> {
    /// The call submits `command` to `queue`.
    #[inline]
    pub(in crate::model) fn attend_to(&self, queue: &Object, command: &Command) {
        self.attend_to_queue(queue, || {
            let is_in_flight = !command.blocking
                && command.name.is_none()
                && command.accesses.iter().any(|access| access.span.on_host().is_some());
            let sites = is_in_flight.then(|| self.model.pools.attention.copy_sites.lock());
            sites.is_some_and(|mut sites| sites.len() == MAX_SITES || sites.insert(self.origin().site.id()))
        });
    }

    /// The call submits a command to `queue`, which `is_new_copy` if it leaves the host's memory in flight from a new site.
    #[inline(always)]
    pub(in crate::model) fn attend_to_queue(&self, queue: &Object, is_new_copy: impl FnOnce() -> bool) {
        if operators::is_in_use() {
            self.count_quiet_command(queue, is_new_copy);
        }
    }

    #[inline(never)]
    fn count_quiet_command(&self, queue: &Object, is_new_copy: impl FnOnce() -> bool) {
        let (attention, address) = (&self.model.pools.attention, std::ptr::from_ref(queue).addr());
        if attention.queue.load(Relaxed) != address || is_new_copy() {
            attention.queue.store(address, Relaxed);
            return self.model.pay_attention();
        }
        let quiet = attention.quiet_commands.load(Relaxed) + 1;
        attention.quiet_commands.store(quiet, Relaxed);
        let may_rest = || !self.checks(Group::Kernels) && !self.model.pools.has_declared();
        if quiet == QUIET_COMMANDS && may_rest() && !attention.is_resting.swap(true, Relaxed) {
            self.model.process.notify(Notice::NeedsTensors(false));
        } else if quiet.is_multiple_of(SWEEP_COMMANDS) {
            self.model.sweep();
        }
    }
}
