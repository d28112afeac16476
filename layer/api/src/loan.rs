//! The memory that a call in progress lends to the code that handles it.
//!
//! A program promises a driver that each pointer argument reaches as far as the specification says, for
//! as long as the call lasts. That promise is all that safe code may rely on, so [`Ptr`](crate::Ptr)'s
//! safe accessors ask here before they touch memory.

use crate::{FunctionId, Param, Word};
use std::cell::Cell;
use std::num::NonZeroUsize;

/// A call in progress. It lives in the frame of [`Lender::lend`].
struct Loan {
    function: FunctionId,
    words: *const [Word],
    /// Tells this call from every other one of its thread. Zero until [`serial`] is asked.
    serial: Cell<u64>,
}

struct Loans {
    /// The innermost call in progress, or null.
    current: Cell<*const Loan>,
    last_serial: Cell<u64>,
}

thread_local! {
    static LOANS: Loans = const { Loans { current: Cell::new(std::ptr::null()), last_serial: Cell::new(0) } };
}

/// One thread's record of its calls. A caller that keeps it saves a search for the thread-local at each call.
#[derive(Clone, Copy)]
pub struct Lender(&'static Loans);

impl Lender {
    /// The calling thread's record.
    #[inline]
    pub fn of_this_thread() -> Lender {
        // SAFETY: the thread-local has no destructor, and a `Lender` can't leave its thread.
        Lender(unsafe { &*LOANS.with(std::ptr::from_ref) })
    }

    /// See [`lend`].
    ///
    /// # Safety
    /// As for [`lend`].
    #[inline(always)]
    pub unsafe fn lend<T>(self, function: FunctionId, words: &[Word], work: impl FnOnce() -> T) -> T {
        struct Restore(Lender, *const Loan);
        impl Drop for Restore {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.0.current.set(self.1);
            }
        }
        let loan = Loan { function, words, serial: Cell::new(0) };
        let _restore = Restore(self, self.0.current.replace(&loan));
        work()
    }
}

/// Runs `work`, in which [`Ptr`](crate::Ptr)'s safe accessors follow the pointers among `words`.
///
/// # Safety
/// `words` must be the arguments of a call of `function`, which must not return before `work` does.
#[inline(always)]
pub unsafe fn lend<T>(function: FunctionId, words: &[Word], work: impl FnOnce() -> T) -> T {
    // SAFETY: the caller's promise.
    unsafe { Lender::of_this_thread().lend(function, words, work) }
}

/// Names the call in progress on this thread. Zero where there is no call.
#[inline]
pub(crate) fn serial() -> u64 {
    let Lender(loans) = Lender::of_this_thread();
    // SAFETY: a loan is current only while the `lend` that holds it is in progress.
    let Some(loan) = (unsafe { loans.current.get().as_ref() }) else { return 0 };
    if loan.serial.get() == 0 {
        loans.last_serial.set(loans.last_serial.get() + 1);
        loan.serial.set(loans.last_serial.get());
    }
    loan.serial.get()
}

/// How many of the `wanted` bytes from `address` on the call in progress lends.
#[inline(never)]
pub(crate) fn lent(address: NonZeroUsize, wanted: usize, for_writing: bool) -> usize {
    // SAFETY: as in `serial`.
    let Some(loan) = (unsafe { Lender::of_this_thread().0.current.get().as_ref() }) else { return 0 };
    // SAFETY: the words outlive the `lend` that is in progress.
    let (words, params) = (unsafe { &*loan.words }, loan.function.info().params);
    // A call's outputs and lists mostly come last, and an address is mostly one argument alone.
    let last = words.iter().rposition(|&word| word == address.get() as Word);
    let reach = last.and_then(|at| params.get(at)).map(|param| param.reach.for_use(for_writing));
    match reach.and_then(|reach| reach.stated_bytes(words)) {
        Some(bytes) if bytes >= wanted => wanted,
        _ => lent_by_any(loan, address, wanted, for_writing),
    }
}

/// [`lent`], by whichever argument with that address reaches furthest.
#[cold]
#[inline(never)]
fn lent_by_any(loan: &Loan, address: NonZeroUsize, wanted: usize, for_writing: bool) -> usize {
    // SAFETY: as in `lent`.
    let (words, params) = (unsafe { &*loan.words }, loan.function.info().params);
    let arguments = params.iter().zip(words).filter(|(_, word)| **word == address.get() as Word);
    // SAFETY: `lend` was promised that this is the argument, of a call in progress.
    let bytes =
        |param: &Param| unsafe { param.reach.for_use(for_writing).bytes(address.get(), words, wanted) };
    arguments.map(|(param, _)| bytes(param)).max().unwrap_or(0).min(wanted)
}
