//! When operators' tensors are worth their cost.
//!
//! Asking a framework for them slows each of its operators. A program that keeps to one queue can't race, so after a
//! warm-up the rules do without them, until something happens that they could explain.

use crate::model::{Command, Cx, Group, Model, Object};
use offtrace_core::framework::{Notice, operators};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

/// How many commands in a row, with nothing that needs tensors, end the attention.
const QUIET_COMMANDS: u64 = 20_000;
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
            self.process.notify(Notice::NeedsTensors(true));
        }
    }
}

impl Cx<'_> {
    /// The call submits `command` to `queue`.
    #[inline]
    pub(in crate::model) fn attend_to(&self, queue: &Object, command: &Command) {
        if !operators::is_in_use() {
            return;
        }
        let (attention, address) = (&self.model.pools.attention, std::ptr::from_ref(queue).addr());
        let is_new_copy = || {
            let is_in_flight = !command.blocking
                && command.name.is_none()
                && command.accesses.iter().any(|access| access.span.on_host().is_some());
            let mut sites = is_in_flight.then(|| attention.copy_sites.lock())?;
            Some(sites.len() == MAX_SITES || sites.insert(self.origin().site.id()))
        };
        if attention.queue.load(Relaxed) != address || is_new_copy() == Some(true) {
            attention.queue.store(address, Relaxed);
            return self.model.pay_attention();
        }
        let quiet = attention.quiet_commands.load(Relaxed) + 1;
        attention.quiet_commands.store(quiet, Relaxed);
        if quiet == QUIET_COMMANDS
            && !self.checks(Group::Kernels)
            && !attention.is_resting.swap(true, Relaxed)
        {
            self.model.process.notify(Notice::NeedsTensors(false));
        }
    }
}
