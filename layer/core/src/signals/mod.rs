//! The chain of handlers for the signals of a fault. Our handler is the kernel's, and gives each signal to the hooks
//! and then to whatever the program has set, as the kernel would have.
//!
//! With the preloaded library the program's later handlers go behind ours, and it can't tell. Without it, ours is one
//! link of a plain chain: a later handler replaces it, and may or may not pass a signal on.

mod abort;
mod actions;
mod deliver;
mod hooks;
mod machine;
pub(crate) mod mask;
pub(crate) mod operand;
mod preloaded;
pub(crate) mod running;
pub(crate) mod snapshot;
pub(crate) mod summons;
mod timer;
mod trap;

pub use crate::alternate_stack::give_alternate_stack;
pub(crate) use actions::{SIGNALS, plain_sigaction};
pub use hooks::expect_death;
pub use trap::Trap;

use crate::{alternate_stack, background};
use preloaded::Preloaded;
use std::ffi::c_int;
use std::sync::OnceLock;

/// Has `hook` see each SIGSEGV and SIGTRAP before anything else does. If it returns true, the signal is consumed and
/// the interrupted code goes on. Only the first hook given counts, and a forked child keeps it.
///
/// The hook runs on the thread's alternate stack, which may be small: do deep work under [`crate::with_room`].
/// Asynchronous signals are blocked meanwhile, a fault in the hook comes to the hook again, and `errno` is kept.
/// No handler hears of a fault on a thread that blocks the signal; the kernel ends the process.
pub fn first_chance(hook: fn(&mut Trap) -> bool) {
    hooks::FIRST_CHANCE.get_or_init(|| hook);
    start();
}

/// Has `hook` see each signal that is about to end the process, which it does when the hook returns.
/// The heap may be corrupt, and any lock may be held.
pub fn last_chance(hook: fn(&Trap)) {
    hooks::LAST_CHANCE.get_or_init(|| hook);
    start();
}

/// Whether our handler is the kernel's for `signal`, and stays so whatever the program sets. Otherwise a fault that
/// we cause on purpose could reach the program's handler.
pub fn stays_first(signal: c_int) -> bool {
    start() && actions::is_ours_in_kernel(signal)
}

/// Puts the chain in place, once. Returns whether the preloaded library keeps it there.
fn start() -> bool {
    static IS_KEPT: OnceLock<bool> = OnceLock::new();
    *IS_KEPT.get_or_init(|| {
        let Some(set_action) = actions::plain_sigaction() else { return false };
        abort::find();
        // valgrind's signal frames can't be moved off an alternate stack.
        if background::is_under_valgrind() {
            actions::under_valgrind();
        } else {
            alternate_stack::enable();
            give_alternate_stack();
        }
        let library = Preloaded::find(set_action);
        actions::take_over(deliver::handle as *const () as usize, || library.is_some_and(Preloaded::hook))
    })
}
