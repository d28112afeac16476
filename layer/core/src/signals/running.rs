//! The signal whose handler of the program's is running. With a damaged heap no stack can be unwound to find it, and
//! just then a handler is likely to fault too.

use super::trap::Trap;
use crate::errno::keeping_errno;
use crate::peek;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The most stack that a handler is taken to use.
const MAX_HANDLER_BYTES: usize = 64 << 10;

/// The addresses of the signal's context and `siginfo`, and of the interrupted instruction. Threads may mix their words
/// here, and a handler that jumps out leaves them, so a reader checks them against its own stack.
static NOTED: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];

/// Runs `handler` for `trap`. This frame has nothing to drop.
pub fn handler_of(trap: &Trap, handler: impl FnOnce()) {
    let note = |words: [usize; 3]| NOTED.iter().zip(words).for_each(|(own, word)| own.store(word, Relaxed));
    if keeping_errno(|| around(trap)).is_some() {
        return handler();
    }
    note([trap.context.expose_provenance(), trap.info.expose_provenance(), trap.instruction()]);
    handler();
    note([0; _]);
}

/// The signal in whose handler `inner` has come.
pub fn around(inner: &Trap) -> Option<Trap> {
    let [context, info, instruction] = NOTED.each_ref().map(|word| word.load(Relaxed));
    let is_further_out = |address: usize| address.wrapping_sub(inner.stack_pointer()) < MAX_HANDLER_BYTES;
    if !is_further_out(context) || !is_further_out(info) {
        return None;
    }
    // SAFETY: any bytes are a context, and this one is readable.
    let outer = unsafe { peek::value::<libc::ucontext_t>(context).and_then(|_| Trap::at(context, info)) };
    outer.filter(|outer| outer.instruction() == instruction)
}
