//! The way into the stack: turns a door's words into a [`Call`], and its outcome into a return value.

use crate::errno::Errno;
use crate::forward::forward;
use crate::layer::Stack;
use crate::site::Start;
use crate::thread::{THREAD, Thread, Way};
use crate::{Call, Driver, Outcome, lifecycle, room};
use offtrace_api::{Function, FunctionId, Lender, Passed, Ptr, Returns, Status, Word};
use std::cell::{Cell, OnceCell};

/// Takes a call through the process's layers to `driver`, and returns what the C function returns.
///
/// # Safety
/// `words` must be valid arguments for `function`, and lie in the stack frame of its entry point:
/// the caller's stack is taken to start above them.
pub unsafe fn dispatch(function: FunctionId, words: &[Word], driver: &'static Driver) -> Word {
    // SAFETY: the thread-local has no destructor and outlives this call.
    let thread: &Thread = unsafe { &*THREAD.with(std::ptr::from_ref) };
    let start = Start::above(words.as_ptr().addr());
    let has_room = thread.stack.get().has_room(words.as_ptr().addr(), room::FOR_CALL);
    match thread.way.get().filter(|_| has_room && !thread.unseen.get()) {
        // SAFETY: the caller's promise.
        Some(way) => unsafe { run(thread, way, start, function, words, driver) },
        // SAFETY: the caller's promise.
        None => unsafe { prepare_and_run(thread, &start, function, words, driver) },
    }
}

/// For a thread's first call, for every call from a small stack, and for the calls that pass no layer.
#[cold]
#[inline(never)]
unsafe fn prepare_and_run(
    thread: &Thread,
    start: &Start,
    function: FunctionId,
    words: &[Word],
    driver: &'static Driver,
) -> Word {
    // SAFETY: the address is the calling thread's `errno`.
    let errno = unsafe { Errno::new(libc::__errno_location()) };
    let returned = room::with_bytes(room::FOR_CALL, || {
        let way = if thread.unseen.get() { None } else { thread.way.get().or_else(|| find_way(thread)) };
        errno.restore();
        // SAFETY: as for `dispatch`.
        let returned = unsafe {
            match way {
                Some(way) => run(thread, way, *start, function, words, driver),
                None => returned(function.info(), words, forward(function, function.info(), words, driver)),
            }
        };
        errno.save();
        returned
    });
    errno.restore();
    returned
}

/// Builds the stack if this is the process's first call. `None` where the stack is off.
fn find_way(thread: &Thread) -> Option<Way> {
    let process = lifecycle::process()?;
    let (layers, lender) = (std::ptr::from_ref::<Stack>(process.stack()?).cast(), Lender::of_this_thread());
    // SAFETY: this only returns the address of the thread's `errno`.
    let errno = unsafe { libc::__errno_location() };
    thread.way.set(Some(Way { layers, tally: process.counters.new_tally(), lender, errno }));
    thread.way.get()
}

// An unoptimised frame is large, and must not be made before the check for room.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn run(
    thread: &Thread,
    Way { layers, tally, lender, errno }: Way,
    start: Start,
    function: FunctionId,
    words: &[Word],
    driver: &'static Driver,
) -> Word {
    let info = function.info();
    tally.count(info.api);
    // SAFETY: `current` is null or a call further up this thread's stack.
    let parent = unsafe { thread.current.get().cast::<Call>().as_ref() };
    let call = Call {
        function,
        info,
        words,
        id: thread.next_call_id(),
        driver,
        parent,
        runtime_call: parent.map(Call::outermost).filter(|call| call.api().has_adapters()),
        thread,
        // SAFETY: a way has its own thread's `errno`.
        errno: unsafe { Errno::new(errno) },
        start_ns: Cell::new(0),
        forwarded: Cell::new(None),
        start,
        site: Cell::new(None),
        explained: Cell::new(false),
        message: OnceCell::new(),
    };
    let current = Current { thread, parent: thread.current.replace(std::ptr::from_ref(&call).cast()) };
    // SAFETY: the caller's promise, and `find_way` has given `layers` a stack.
    let outcome = unsafe {
        lender.lend(
            function,
            words,
            #[inline(always)]
            || (*layers.cast::<Stack>()).start(&call).run(),
        )
    };
    drop(current);
    let Call { errno, message, .. } = call;
    drop(message);
    errno.restore();
    // SAFETY: the caller's promise.
    unsafe { returned(info, words, outcome) }
}

/// What a call of `function` with the arguments `words` returns for `outcome`.
#[inline(always)]
unsafe fn returned(function: &Function, words: &[Word], outcome: Outcome) -> Word {
    match function.returns {
        Returns::Status => outcome.status.word(),
        Returns::Object => {
            // SAFETY: the last parameter of such a function is its `errcode_ret`.
            unsafe { Ptr::<Status>::from_word(words[words.len() - 1]).trusted() }.write(outcome.status);
            outcome.value
        }
        Returns::Pointer | Returns::Nothing => outcome.value,
    }
}

/// Makes the parent the current call again, also for the cleanup handlers of a thread that is cancelled.
struct Current<'a> {
    thread: &'a Thread,
    parent: *const (),
}

impl Drop for Current<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.thread.current.set(self.parent);
    }
}
