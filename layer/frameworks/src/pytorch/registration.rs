//! Which callbacks PyTorch has from us. Each thing that a callback asks for slows every operator, so the callbacks
//! change with what the layers need.

use super::backward::Graphs;
use super::release::{Callback, RecordAddress, Release};
use crate::listener::Listener;
use parking_lot::Mutex;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// `at::RecordScope`.
const OPERATORS: usize = 0;
const BACKWARD_NODES: usize = 1;
/// After each change of need, the results of this many operators are looked at. That gives each line of a loop
/// the shape of its tensors.
const RESULTS_SEEN: u32 = 20_000;

type Start = unsafe extern "C" fn(*mut usize, RecordAddress) -> *mut usize;

/// Our functions for PyTorch to call.
#[derive(Clone, Copy)]
pub struct Callbacks {
    pub begin_operator: Start,
    pub begin_node: Start,
    pub end_operator: unsafe extern "C" fn(RecordAddress, usize),
}

/// What the callbacks ask for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Detail {
    Nothing,
    Names,
    Arguments,
    Results,
}

static HOOKS: OnceLock<Hooks> = OnceLock::new();

/// The hooks in this process's PyTorch.
pub struct Hooks {
    pub(super) listener: &'static Listener,
    pub(super) release: Release,
    pub(super) graphs: Graphs,
    /// Whether a tensor has shown that the release's layout is right.
    pub(super) is_confirmed: AtomicBool,
    is_broken: AtomicBool,
    results_left: AtomicU32,
    callbacks: Callbacks,
    /// What is asked for now, and PyTorch's handles of the callbacks.
    registered: Mutex<(Detail, Vec<u64>)>,
}

impl Hooks {
    pub(super) fn register(
        listener: &'static Listener,
        release: Release,
        callbacks: Callbacks,
    ) -> &'static Hooks {
        let hooks = HOOKS.get_or_init(|| Hooks {
            listener,
            release,
            graphs: Graphs::new(),
            is_confirmed: AtomicBool::new(false),
            is_broken: AtomicBool::new(false),
            results_left: AtomicU32::new(0),
            callbacks,
            registered: Mutex::new((Detail::Nothing, Vec::new())),
        });
        hooks.follow_tensors(listener.validates);
        hooks
    }

    /// The hooks, if `listener` is the one that they were put in for. In a forked child it isn't.
    #[inline]
    pub(super) fn of(listener: &'static Listener) -> Option<&'static Hooks> {
        HOOKS.get().filter(|hooks| std::ptr::eq(hooks.listener, listener) && !hooks.is_broken.load(Relaxed))
    }

    /// Starts or stops asking for operators' tensors.
    pub fn follow_tensors(&self, is_needed: bool) {
        self.results_left.store(RESULTS_SEEN, Relaxed);
        self.ask_for(match (is_needed, self.listener.traces) {
            (true, _) => Detail::Results,
            (false, true) => Detail::Names,
            (false, false) => Detail::Nothing,
        });
    }

    /// An operator's results have been looked at.
    #[inline]
    pub(super) fn count_results(&self) {
        if !self.listener.checks_kernels && self.results_left.fetch_sub(1, Relaxed) == 1 {
            self.change(|detail| detail.min(Detail::Arguments));
        }
    }

    /// PyTorch's objects are not what its release number says. Takes the callbacks out for good.
    #[cold]
    pub(super) fn give_up(&self) {
        if !self.is_broken.swap(true, Relaxed) {
            super::give_up("its objects are not laid out as in the release that it calls itself");
            super::allocator::detach();
            self.ask_for(Detail::Nothing);
        }
    }

    fn ask_for(&self, detail: Detail) {
        self.change(|_| detail);
    }

    /// Registers our callbacks with PyTorch anew, at the [`Detail`] that `choose` makes of the current one. An
    /// operator that is already running still ends with the earlier callbacks.
    fn change(&self, choose: impl FnOnce(Detail) -> Detail) {
        let (detail, handles) = &mut *self.registered.lock();
        let wanted = if self.is_broken.load(Relaxed) { Detail::Nothing } else { choose(*detail) };
        if std::mem::replace(detail, wanted) == wanted {
            return;
        }
        let callback = |scope, start, end| Callback {
            start: Some(start),
            end,
            probability: 1.0,
            scopes: std::array::from_fn(|index| index == scope),
            needs_inputs: scope == OPERATORS && wanted >= Detail::Arguments,
            needs_outputs: scope == OPERATORS && wanted >= Detail::Results,
            needs_ids: false,
        };
        let Callbacks { begin_operator, begin_node, end_operator } = self.callbacks;
        let both = [
            callback(OPERATORS, begin_operator, Some(end_operator)),
            callback(BACKWARD_NODES, begin_node, None),
        ];
        // SAFETY: the handles are PyTorch's, and the callbacks are functions of a library that is never unloaded.
        unsafe {
            handles.drain(..).for_each(|handle| (self.release.remove_callback)(handle));
            handles.extend(
                both.iter().filter(|_| wanted > Detail::Nothing).map(|it| (self.release.add_callback)(*it)),
            );
        }
    }
}
