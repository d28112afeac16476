//! The way into the stack: turns a door's words into a [`Call`], and its outcome into a return value.

use crate::counters::Tally;
use crate::errno::Errno;
use crate::forward::forward;
use crate::site::Start;
use crate::thread::{THREAD, Thread};
use crate::{Call, Driver, Outcome, Process, lifecycle, room};
use offtrace_api::{Api, FunctionId, Passed, Ptr, Returns, Status, Word};
use std::cell::{Cell, OnceCell};

/// Takes a call through the process's layers to `driver`, and returns what the C function returns.
///
/// # Safety
/// `words` must be valid arguments for `function`, and lie in the stack frame of its entry point:
/// the caller's stack is taken to start above them.
pub unsafe fn dispatch(function: FunctionId, words: &[Word], driver: &'static Driver) -> Word {
    // SAFETY: the thread-local has no destructor and outlives this call.
    let thread: &Thread = unsafe { &*THREAD.with(std::ptr::from_ref) };
    let (errno, start) = (Errno::new(thread), Start::above(words.as_ptr().addr()));
    // SAFETY: the caller's promise.
    unsafe {
        if thread.stack.get().has_room(words.as_ptr().addr(), room::FOR_CALL) {
            run(thread, &errno, start, function, words, driver)
        } else {
            make_room_and_run(thread, &errno, &start, function, words, driver)
        }
    }
}

/// For a thread's first call, and for every call from a small stack.
#[cold]
#[inline(never)]
unsafe fn make_room_and_run(
    thread: &Thread,
    errno: &Errno,
    start: &Start,
    function: FunctionId,
    words: &[Word],
    driver: &'static Driver,
) -> Word {
    // SAFETY: as for `dispatch`.
    let returned =
        room::with_bytes(room::FOR_CALL, || unsafe { run(thread, errno, *start, function, words, driver) });
    errno.restore();
    returned
}

// An unoptimised frame is large, and must not be made before the check for room.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn run(
    thread: &Thread,
    errno: &Errno,
    start: Start,
    function: FunctionId,
    words: &[Word],
    driver: &'static Driver,
) -> Word {
    let info = function.info();
    let process = if thread.unseen.get() { None } else { lifecycle::process() };
    let outcome = match process.and_then(|process| Some((process, process.stack()?))) {
        Some((process, stack)) => {
            count(thread, process, info.api);
            // SAFETY: `current` is null or a call further up this thread's stack.
            let parent = unsafe { thread.current.get().cast::<Call>().as_ref() };
            let call = Call {
                function,
                words,
                id: thread.next_call_id(),
                driver,
                parent,
                runtime_call: parent.map(Call::outermost).filter(|call| call.api().has_adapters()),
                thread,
                start_ns: Cell::new(0),
                forwarded: Cell::new(None),
                start,
                site: Cell::new(None),
                explained: Cell::new(false),
                message: OnceCell::new(),
            };
            let current =
                Current { thread, parent: thread.current.replace(std::ptr::from_ref(&call).cast()) };
            // SAFETY: the caller's promise.
            let outcome = unsafe {
                thread.lender().lend(
                    function,
                    words,
                    #[inline(always)]
                    || stack.start(&call, errno).run(),
                )
            };
            drop(current);
            drop(call);
            errno.restore();
            outcome
        }
        // SAFETY: the caller's promise.
        None => unsafe { forward_past_layers(errno, function, words, driver) },
    };
    match info.returns {
        Returns::Status => outcome.status.word(),
        Returns::Object => {
            // SAFETY: the last parameter of such a function is its `errcode_ret`.
            unsafe { Ptr::<Status>::from_word(words[words.len() - 1]).trusted() }.write(outcome.status);
            outcome.value
        }
        Returns::Pointer | Returns::Nothing => outcome.value,
    }
}

#[inline(never)]
unsafe fn forward_past_layers(
    errno: &Errno,
    function: FunctionId,
    words: &[Word],
    driver: &Driver,
) -> Outcome {
    errno.restore();
    // SAFETY: as for `dispatch`.
    let outcome = unsafe { forward(function, words, driver) };
    errno.save();
    outcome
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

#[inline]
fn count(thread: &Thread, process: &Process, api: Api) {
    #[cold]
    #[inline(never)]
    fn first_tally(thread: &Thread, process: &Process) -> Tally {
        let tally = process.counters.new_tally();
        thread.tally.set(Some(tally));
        tally
    }
    thread.tally.get().unwrap_or_else(|| first_tally(thread, process)).count(api);
}
