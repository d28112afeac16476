//! What we keep in one context: its kernels' copies, and the launches whose records have yet to be read.

use super::Reason;
use super::build::{self, Loaded, refused};
use crate::cuda::kernels::images;
use crate::model::{CheckedLaunch, Cx};
use offtrace_api::Handle;
use offtrace_api_cuda::query::{Cuda, Launchable, Slot};
use offtrace_kernels::Checked;
use offtrace_kernels::table::OUTPUT_WORDS;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// How long we wait for the program's earlier work, which may itself be waiting for the program's next call.
const PATIENCE: Duration = Duration::from_secs(2);
const BUSY: &str = "earlier work kept the device busy at its launch";

#[derive(Clone)]
enum Stage {
    /// The copy waits for a moment at which the context is idle.
    Rewritten(Arc<Checked>),
    Loaded(Arc<Loaded>),
    Unchecked(Reason),
}

pub struct Station {
    driver: Cuda,
    context: Handle,
    pub id: u64,
    /// By the handle that the program launches: the kernel's owner, if that is known, and its copy.
    kernels: Mutex<FxHashMap<Handle, (Option<Handle>, Stage)>>,
    has_slots: AtomicBool,
    free: Mutex<Vec<Slot>>,
    under_way: Mutex<VecDeque<(Slot, CheckedLaunch)>>,
    /// Whether our last wait ran out. Until one succeeds, we then ask and don't wait.
    is_stuck: AtomicBool,
}

impl Station {
    pub fn new(driver: Cuda, context: Handle, id: u64) -> Station {
        let (kernels, free, under_way, has_slots, is_stuck) = Default::default();
        Station { driver, context, id, kernels, has_slots, free, under_way, is_stuck }
    }

    /// A context's end frees all that we have in it.
    pub fn is_alive(&self) -> bool {
        self.driver.context_id(self.context) == Ok(self.id)
    }

    fn patience(&self) -> Duration {
        if self.is_stuck.load(Relaxed) { Duration::ZERO } else { PATIENCE }
    }

    /// The copy of `kernel`, which is made at its first launch. The station's context must be current.
    pub fn copy(&self, cx: &Cx, kernel: Launchable, symbol: &str) -> Result<Arc<Loaded>, Reason> {
        let (Launchable::Function(key) | Launchable::Kernel(key)) = kernel;
        let known = self.kernels.lock().get(&key).cloned();
        let (owner, stage) = known.unwrap_or_else(|| {
            let owner = images::owner_of(cx, kernel);
            let checked =
                build::function_of(cx, kernel).and_then(|own| build::rewrite(cx, own, owner, symbol));
            let stage = checked.map_or_else(Stage::Unchecked, |checked| Stage::Rewritten(checked.into()));
            self.kernels.lock().entry(key).or_insert((owner, stage)).clone()
        });
        let checked = match stage {
            Stage::Rewritten(checked) => checked,
            Stage::Loaded(loaded) => return Ok(loaded),
            Stage::Unchecked(reason) => return Err(reason),
        };
        let is_idle = self.driver.drain_context(self.context, self.patience());
        self.is_stuck.store(is_idle == Ok(false), Relaxed);
        if !is_idle.map_err(refused("the driver can't tell whether the device is idle"))? {
            return Err(BUSY.into());
        }
        let loaded = self.make_slots().and_then(|()| {
            build::load(self.driver, build::function_of(cx, kernel)?, symbol, Checked::clone(&checked))
                .map(Arc::new)
        });
        self.kernels.lock().insert(key, (owner, loaded.clone().map_or_else(Stage::Unchecked, Stage::Loaded)));
        loaded
    }

    fn make_slots(&self) -> Result<(), Reason> {
        if !self.has_slots.load(Relaxed) {
            let slots = self.driver.slots().map_err(refused("there is no memory for its table"))?;
            self.free.lock().extend(slots);
            self.has_slots.store(true, Relaxed);
        }
        Ok(())
    }

    /// Forgets the kernels whose handles the driver may reuse now that `owner` is unloaded, and returns the modules of
    /// their copies.
    pub fn forget(&self, owner: Handle) -> Vec<Handle> {
        let mut kernels = self.kernels.lock();
        let gone = kernels.extract_if(|_, (own, _)| own.is_none_or(|own| own == owner));
        gone.filter_map(
            |(_, (_, stage))| if let Stage::Loaded(copy) = stage { Some(copy.module) } else { None },
        )
        .collect()
    }

    pub fn take_slot(&self) -> Result<Slot, Reason> {
        while self.collect_oldest(Duration::ZERO) {}
        if self.free.lock().is_empty() {
            self.is_stuck.store(!self.collect_oldest(self.patience()), Relaxed);
        }
        self.free.lock().pop().ok_or(BUSY.into())
    }

    /// Takes back a slot that no stream uses.
    pub fn give_back(&self, slot: Slot) {
        self.free.lock().push(slot);
    }

    pub fn expect(&self, slot: Slot, launch: CheckedLaunch) {
        self.under_way.lock().push_back((slot, launch));
    }

    pub fn has_launches(&self) -> bool {
        !self.under_way.lock().is_empty()
    }

    fn collect_oldest(&self, patience: Duration) -> bool {
        let Some(oldest) = self.under_way.lock().pop_front() else { return false };
        let Some(pending) = self.settle(oldest, patience) else { return true };
        self.under_way.lock().push_front(pending);
        false
    }

    /// Reports on every launch that has ended. The context must be alive.
    pub fn collect(&self) {
        let all = std::mem::take(&mut *self.under_way.lock());
        let pending = Vec::from_iter(all.into_iter().filter_map(|own| self.settle(own, Duration::ZERO)));
        pending.into_iter().rev().for_each(|own| self.under_way.lock().push_front(own));
    }

    /// As [`Station::collect`], after a wait of limited length, since there will be no later chance.
    pub fn collect_last(&self) {
        while self.collect_oldest(self.patience()) {}
        self.collect();
    }

    /// Reports on a launch, or returns the launch if it hasn't ended.
    fn settle(
        &self,
        (slot, launch): (Slot, CheckedLaunch),
        patience: Duration,
    ) -> Option<(Slot, CheckedLaunch)> {
        match slot.arrived(OUTPUT_WORDS, patience) {
            Ok(None) => return Some((slot, launch)),
            Ok(Some(output)) => launch.report(&output),
            // The context has faulted. The program's next call fails alike, and gets the `device-fault`.
            Err(_) => {}
        }
        self.give_back(slot);
        None
    }
}
