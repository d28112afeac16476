//! The last step of a call: from its words to the driver's function, and back to an outcome.

#[cfg(target_arch = "x86_64")]
mod cancellable;

use crate::{Driver, Outcome};
use offtrace_api::{Function, FunctionId, Passed, Returns, Status, Word};

/// Calls `driver`'s `function`, whose description is `info`; the API's "unsupported" status if the driver lacks it.
///
/// # Safety
/// `words` must be valid arguments for `function`.
#[inline(always)]
pub(crate) unsafe fn forward(
    function: FunctionId,
    info: &Function,
    words: &[Word],
    driver: &Driver,
) -> Outcome {
    let Some(address) = driver.address(function) else {
        std::hint::cold_path();
        return Outcome::of(info.api.info().unsupported);
    };
    // SAFETY: `Driver::set` was promised that this is the function; our caller vouches for the words.
    unsafe {
        match info.returns {
            Returns::Status => Outcome::of(Status::from_word(call_driver(info, address, words))),
            Returns::Object => forward_for_object(info, words, address),
            Returns::Pointer | Returns::Nothing => {
                Outcome { status: Status::SUCCESS, value: call_driver(info, address, words) }
            }
        }
    }
}

/// Makes the program's call of `function`, at `address`. If the thread is cancelled in it, our frames unwind up to
/// the nearest [`guard`](crate::message::guard), and the cancellation goes on from there.
///
/// # Safety
/// As for [`Function::call_at`].
#[inline(always)]
pub unsafe fn call_driver(function: &Function, address: usize, words: &[Word]) -> Word {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the caller's promise.
    return unsafe {
        cancellable::call(std::ptr::from_ref(function).cast(), address, words.as_ptr(), words.len())
    };
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: the caller's promise.
    return crate::message::without_cancellation(|| unsafe { function.call_at(address, words) });
}

/// Passes our own `errcode_ret`, since the program's may be null and the layers need the status.
#[inline(never)]
unsafe fn forward_for_object(function: &Function, words: &[Word], address: usize) -> Outcome {
    let mut status = Status::SUCCESS;
    let mut copy = [0; 16];
    copy[..words.len()].copy_from_slice(words);
    copy[words.len() - 1] = (&raw mut status).expose_provenance() as Word;
    // SAFETY: as for `forward`; `status` outlives the call.
    let value = unsafe { call_driver(function, address, &copy[..words.len()]) };
    Outcome { status, value }
}
