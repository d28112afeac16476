//! The stack's per-thread state. It has no destructor, so it still works inside exit handlers.

use crate::counters::Tally;
use crate::message::without_cancellation;
use crate::sync::Stripe;
use offtrace_api::{Api, FunctionId, Lender};
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

/// A thread takes this many call ids at a time, so that threads rarely share a cache line.
const ID_BLOCK: u64 = 4096;

static SKIPPED_COUNTER: OnceLock<fn(FunctionId) -> bool> = OnceLock::new();

pub(crate) struct Thread {
    /// The innermost `Call` in progress, or null.
    pub current: Cell<*const ()>,
    pub unseen: Cell<bool>,
    /// The stack in use, as far as we know: the thread's own, or a spare one.
    pub stack: Cell<Bounds>,
    /// `None` before the thread's first call through the layers.
    pub way: Cell<Option<Way>>,
    next_call: Cell<u64>,
    id: Cell<u32>,
    stripe: Cell<Option<Stripe>>,
}

/// What each of a thread's calls needs on its way in. A shared library finds each thread-local through a call, so this
/// remembers the others.
#[derive(Clone, Copy)]
pub(crate) struct Way {
    /// The process's `Stack`, which is never freed.
    pub layers: *const (),
    pub tally: Tally,
    pub lender: Lender,
    /// The address of `errno`.
    pub errno: *mut libc::c_int,
}

/// The addresses of a stack.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub floor: usize,
    pub size: usize,
}

impl Bounds {
    pub const UNKNOWN: Bounds = Bounds { floor: 0, size: 0 };

    /// Whether `address` lies in this stack, with `bytes` free below it.
    #[inline(always)]
    pub fn has_room(self, address: usize, bytes: usize) -> bool {
        (bytes..self.size).contains(&address.wrapping_sub(self.floor))
    }
}

thread_local! {
    pub(crate) static THREAD: Thread = const {
        Thread {
            current: Cell::new(std::ptr::null()),
            unseen: Cell::new(false),
            stack: Cell::new(Bounds::UNKNOWN),
            way: Cell::new(None),
            next_call: Cell::new(0),
            id: Cell::new(0),
            stripe: Cell::new(None),
        }
    };
}

impl Thread {
    #[inline]
    pub fn next_call_id(&self) -> u64 {
        static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);
        let mut id = self.next_call.get();
        if id.is_multiple_of(ID_BLOCK) {
            std::hint::cold_path();
            id = NEXT_BLOCK.fetch_add(ID_BLOCK, Ordering::Relaxed) + 1;
        }
        self.next_call.set(id + 1);
        id
    }

    #[inline(always)]
    pub fn id(&self) -> u32 {
        if self.id.get() == 0 {
            std::hint::cold_path();
            // SAFETY: `gettid` takes no argument and cannot fail.
            self.id.set(unsafe { libc::syscall(libc::SYS_gettid) } as u32);
        }
        self.id.get()
    }

    #[inline(always)]
    pub fn stripe(&self) -> Stripe {
        self.stripe.get().unwrap_or_else(|| self.find_stripe())
    }

    #[cold]
    #[inline(never)]
    fn find_stripe(&self) -> Stripe {
        self.stripe.set(Some(Stripe::own()));
        Stripe::own()
    }

    /// Forgets what belonged to the parent process.
    pub fn forked(&self) {
        self.way.set(None);
        self.id.set(0);
    }
}

/// The kernel's id of the calling thread.
#[inline]
pub fn thread_id() -> u32 {
    THREAD.with(Thread::id)
}

/// Runs `work`, whose API calls on this thread go straight to the driver and pass no layer.
/// The program didn't ask for `work`, so the thread can't be cancelled in it.
#[inline]
pub fn unseen<T>(work: impl FnOnce() -> T) -> T {
    without_cancellation(|| past_layers(work))
}

/// Whether a layer is making calls of its own on this thread, inside a call of the program's.
pub fn is_in_layer() -> bool {
    THREAD.with(|thread| thread.unseen.get() && !thread.current.get().is_null())
}

/// [`unseen`], for work that has no cancellation point.
#[inline]
pub(crate) fn past_layers<T>(work: impl FnOnce() -> T) -> T {
    struct Restore<'a>(&'a Cell<bool>, bool);
    impl Drop for Restore<'_> {
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }
    THREAD.with(|thread| {
        let _restore = Restore(&thread.unseen, thread.unseen.replace(true));
        work()
    })
}

/// Says how a layer that counts calls hears of a call that skipped the stack. `counter` returns false where
/// the layer must see the call after all.
pub fn count_skipped_with(counter: fn(FunctionId) -> bool) {
    SKIPPED_COUNTER.get_or_init(|| counter);
}

/// Counts a successful call that skipped the stack, for its door and for the layer that counts calls.
/// Returns false where the call must go through the stack after all.
#[inline]
pub fn count_skipped(api: Api, function: FunctionId) -> bool {
    THREAD.with(|thread| {
        let is_counted = || SKIPPED_COUNTER.get().is_some_and(|counter| counter(function));
        let way = thread.way.get().filter(|_| !thread.unseen.get() && is_counted());
        way.map(|way| way.tally.count(api)).is_some()
    })
}
