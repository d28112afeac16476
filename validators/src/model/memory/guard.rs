//! Guard bytes after buffers and allocations: `kernel-overrun`.
//!
//! An API's rules ask [`Cx::plan_guard`] before an allocating call, give the driver the enlarged size,
//! and mark the new object [`crate::model::New::guarded`]. They call [`Cx::check_guards`] after waits
//! and before frees, and [`Cx::hide_guard`] in size queries. The bytes are reached through the API's
//! [`GuardAccess`].

use crate::model::class::Name;
use crate::model::{
    Access, Cx, Fault, Group, Guard, Mode, Obj, Object, Point, Pointer, PostponedFree, Submitted,
};
use offtrace_api::{Handle, Ptr, Status};
use offtrace_core::{CallId, Rule, message};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};

/// What a guard is filled with.
const GUARD_BYTE: u8 = 0xa5;

/// How many kernels are named for one damaged guard.
const MAX_KERNELS: usize = 4;

/// How many threads can allocate at once through a runtime, and still have their guards hidden natively.
const MAX_ENLARGEMENTS: usize = 128;

/// A guarded object that a kernel may have written past.
struct Suspect {
    object: Obj,
    /// The latest kernels that could write the object, each from another call site, oldest first.
    kernels: Vec<Submitted>,
    /// The end of the latest of those kernels.
    last: Point,
}

/// How one API writes and reads guard bytes. The model holds no lock while these methods run.
pub trait GuardAccess: Sync {
    /// Sets every byte of `guard`, which follows `object`, to `byte`, and waits for the fill.
    fn fill(&self, cx: &Cx, object: &Object, guard: &Guard, byte: u8) -> Result<(), Status>;

    /// The bytes of `guard`, which follows `object`.
    fn read(&self, cx: &Cx, object: &Object, guard: &Guard) -> Result<Vec<u8>, Status>;

    /// Whether the driver still takes commands of our own in the guard's context.
    fn is_reachable(&self, _cx: &Cx, guard: &Guard) -> bool {
        !guard.context.is_dead()
    }

    /// The call is about to free `object` while another thread reads its guard. Makes the memory
    /// outlive the call, and returns the driver calls that then free it.
    ///
    /// With `None` the call waits for the read to end. That suits a free that waits for the commands on
    /// its memory anyway. Any other free may be running in a callback that the read depends on.
    fn postpone_free(
        &self,
        _cx: &Cx,
        _object: &Object,
        _guard: &Guard,
    ) -> Result<Option<PostponedFree>, Status> {
        Ok(None)
    }
}

/// What the model keeps about one API's guards.
#[derive(Default)]
pub(in crate::model) struct Guards {
    /// The guarded objects that kernels were given since their guards were last checked.
    suspects: Mutex<FxHashMap<Name, Suspect>>,
    has_told_of_failure: AtomicBool,
}

/// The latest calls of runtimes that were given a guard, each with its enlarged size.
#[derive(Default)]
pub(in crate::model) struct Enlargements(Mutex<VecDeque<(CallId, usize)>>);

/// A claim on the guard of `object`, which keeps the driver from freeing the memory until it is dropped.
struct Reading<'a, 'call> {
    cx: &'a Cx<'call>,
    object: Obj,
    /// The kernels that may have damaged the guard, oldest first.
    kernels: Vec<Submitted>,
}

impl Drop for Reading<'_, '_> {
    fn drop(&mut self) {
        if let Some(free) = self.object.guard().and_then(Guard::end_read) {
            self.cx.complete_free(&self.object, free);
        }
    }
}

impl Guard {
    /// `contents` followed by the guard's bytes, for a call that copies the first contents of the memory.
    /// The guard then needs no fill.
    pub fn append_to(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        bytes.resize(self.enlarged_size(), GUARD_BYTE);
        self.set_filled(true);
        bytes
    }
}

impl Cx<'_> {
    /// Whether the call's allocations get guards. They don't unless the `memory` layer is on, nor beneath
    /// a call of another API, whose rules add their own.
    pub fn adds_guards(&self) -> bool {
        self.checks(Group::Memory) && self.process().settings.guard_size.0 > 0 && !self.is_beneath()
    }

    /// The guard for `size` new bytes in `context`, to be reached through `device`. There is none if the
    /// enlarged size would pass the `limit` of one allocation, or if that limit is unknown.
    pub fn plan_guard(
        &self,
        size: usize,
        context: &Obj,
        device: Handle,
        limit: impl FnOnce() -> Option<u64>,
    ) -> Option<Guard> {
        let guard_size = self.process().settings.guard_size.0 as usize;
        let enlarged = size.checked_add(guard_size).filter(|_| size > 0 && self.adds_guards())?;
        let guard =
            (enlarged as u64 <= limit()?).then(|| Guard::new(size, guard_size, context.clone(), device))?;
        if self.call.api().has_adapters() {
            let mut recent = self.model.shared.enlargements.0.lock();
            if recent.len() == MAX_ENLARGEMENTS {
                recent.pop_front();
            }
            recent.push_back((self.call.id(), enlarged));
        }
        Some(guard)
    }

    /// Forwards a query that stores the size of `object` in `answer`, and takes the guard off that size. The
    /// guard may be that of a runtime's rules, where the program asks the native API about the runtime's memory.
    pub fn hide_guard(&self, object: Option<&Obj>, answer: Ptr<c_void>) {
        let Some(memory) = object.and_then(|object| object.memory.as_ref()) else { return };
        let (guard_size, enlarged) = match &memory.guard {
            Some(guard) => (guard.size, guard.enlarged_size()),
            None if self.is_beneath() => return,
            None => (memory.padding.load(Ordering::Relaxed), memory.size as usize),
        };
        if guard_size > 0
            && self.succeeds()
            && let Some(size) = answer.cast::<usize>().read().filter(|&size| size >= enlarged)
        {
            answer.cast().write(size - guard_size);
        }
    }

    /// [`Cx::hide_guard`] for the allocation that has `address`, or that ends there.
    pub fn hide_guard_at(&self, address: u64, answer: Ptr<c_void>) {
        match [address, address.wrapping_sub(1)].map(|address| self.pointer(address)) {
            [Pointer::Live(allocation, _), _] => self.hide_guard(Some(&allocation), answer),
            [_, Pointer::Live(allocation, _)] => self.hide_guard(Some(&allocation), answer),
            _ => {}
        }
    }

    /// Checks the guards of the objects whose kernels have been seen to finish since the last check.
    pub fn check_guards(&self) {
        if !self.checks(Group::Memory) {
            return;
        }
        let mut due = Vec::new();
        // Claimed under the lock, so that a free on another thread either checks a guard or sees the claim.
        self.model.guards.suspects.lock().retain(|_, suspect| {
            let is_claimed =
                self.is_complete(&suspect.last) && suspect.object.guard().is_some_and(Guard::begin_read);
            if is_claimed {
                let kernels = std::mem::take(&mut suspect.kernels);
                due.push(Reading { cx: self, object: suspect.object.clone(), kernels });
            }
            !is_claimed && !suspect.object.is_dead()
        });
        due.into_iter().for_each(|reading| self.read_guard(&reading));
    }

    /// Whether a kernel was given `object` since its guard was last checked.
    pub fn is_suspect(&self, object: &Obj) -> bool {
        self.checks(Group::Memory) && self.model.guards.suspects.lock().contains_key(&object.name)
    }

    /// Checks the guard of `object` now. The caller knows that the object's kernels have finished.
    pub fn check_guard(&self, object: &Obj) {
        if object.guard().is_some_and(Guard::begin_read) {
            let suspect = self.model.guards.suspects.lock().remove(&object.name);
            let kernels = suspect.map(|suspect| suspect.kernels).unwrap_or_default();
            self.read_guard(&Reading { cx: self, object: object.clone(), kernels });
        }
    }

    /// Fills the guard of a new object, unless the call that made the object has filled it. Beneath a
    /// runtime's call, notes the guard that the runtime's rules have added.
    pub(in crate::model) fn fill_new_guard(&self, object: &Object) {
        if let Some(guard) = object.guard().filter(|guard| !guard.is_filled()) {
            self.fill_guard(object, guard);
        }
        if let Some(memory) =
            object.memory.as_ref().filter(|_| object.is_internal && self.checks(Group::Memory))
            && self
                .model
                .shared
                .enlargements
                .0
                .lock()
                .contains(&(self.call.outermost().id(), memory.size as usize))
        {
            memory.padding.store(self.process().settings.guard_size.0 as usize, Ordering::Relaxed);
        }
    }

    /// The call frees `object`. If another thread is reading the guard, the memory outlasts that read.
    pub(in crate::model) fn close_guard(&self, object: &Object) {
        let (Some(guard), Some(access)) = (object.guard(), self.model.conventions.guard_access) else {
            return;
        };
        if !guard.close() || self.has_outcome() {
            return;
        }
        match access.postpone_free(self, object, guard) {
            Ok(Some(free)) => {
                guard.postpone(free).into_iter().for_each(|free| self.complete_free(object, free))
            }
            Ok(None) => guard.wait_for_read(),
            Err(status) => {
                self.tell_of_guard_failure(object, status);
                guard.wait_for_read();
            }
        }
    }

    fn complete_free(&self, object: &Object, free: PostponedFree) {
        if let Err(status) = free() {
            message::say(format!(
                "cannot free {object} after reading its guard: {}",
                status.name(self.model.api)
            ));
        }
    }

    /// An unfilled guard would look damaged, so a guard whose fill fails is never read.
    fn fill_guard(&self, object: &Object, guard: &Guard) {
        let Some(access) = self.model.conventions.guard_access else { return };
        let filled = self.with_guard_open(object, || access.fill(self, object, guard, GUARD_BYTE));
        guard.set_filled(filled.is_ok());
        if let Err(status) = filled {
            self.tell_of_guard_failure(object, status);
        }
    }

    fn read_guard(&self, Reading { object, kernels, .. }: &Reading) {
        let (Some(guard), Some(access)) = (object.guard(), self.model.conventions.guard_access) else {
            return;
        };
        if !access.is_reachable(self, guard) {
            return;
        }
        match self.with_guard_open(object, || access.read(self, object, guard)) {
            Ok(bytes) if self.check_intact(object, &bytes, kernels) => {}
            Ok(_) => self.fill_guard(object, guard),
            Err(status) => self.tell_of_guard_failure(object, status),
        }
    }

    fn tell_of_guard_failure(&self, object: &Object, status: Status) {
        if !self.model.guards.has_told_of_failure.swap(true, Ordering::Relaxed) {
            let (function, status) = (self.call.function().name(), status.name(self.model.api));
            message::say(format!(
                "cannot reach the guard bytes of {object} during {function} ({status}): overruns may go unreported"
            ));
        }
    }

    /// Reports `kernel-overrun` if `guard`, the bytes after `object`, are damaged. Returns true if not.
    fn check_intact(&self, object: &Obj, guard: &[u8], kernels: &[Submitted]) -> bool {
        let damaged = |byte: &u8| *byte != GUARD_BYTE;
        let (Some(first), Some(last)) = (guard.iter().position(damaged), guard.iter().rposition(damaged))
        else {
            return true;
        };
        let size = object.size().unwrap_or(0);
        let (latest, kernels) =
            kernels.split_last().map_or((None, kernels), |(latest, rest)| (Some(latest), rest));
        let who = match (latest, kernels.is_empty()) {
            (Some(kernel), true) => kernel.to_string(),
            (Some(kernel), false) => format!("{kernel}, or a kernel before it,"),
            (None, _) => "a kernel".into(),
        };
        let (from, to) = (size + first as u64, size + last as u64 + 1);
        let message = format!("{who} wrote bytes {from}..{to} of {object}, which has {size} bytes");
        let mut fault = Fault::error(Rule::KernelOverrun, message)
            .help("check the kernel's indices against the size, above all in the last work-group")
            .related("made", object.origin);
        for kernel in kernels.iter().rev() {
            fault = fault.related(kernel.to_string(), kernel.origin);
        }
        self.report(fault.at(latest.map_or_else(|| self.origin(), |kernel| kernel.origin)));
        false
    }

    /// Notes that `kernel`, which ends at `point`, makes `access`.
    pub(in crate::model) fn suspect(&self, access: &Access, kernel: &Submitted, point: &Point) {
        let (Some(object), _) = access.span.located() else { return };
        if access.is_certain || access.mode == Mode::Read || object.guard().is_none() {
            return;
        }
        let mut suspects = self.model.guards.suspects.lock();
        let suspect = suspects.entry(object.name).or_insert_with(|| Suspect {
            object: object.clone(),
            kernels: Vec::new(),
            last: Point::default(),
        });
        suspect
            .kernels
            .retain(|old| old.origin.site.id() != kernel.origin.site.id() || old.name != kernel.name);
        if suspect.kernels.len() == MAX_KERNELS {
            suspect.kernels.remove(0);
        }
        suspect.kernels.push(*kernel);
        suspect.last = point.clone();
    }
}
