//! Our handler: it offers a signal to the first hook, then does what the kernel would have done without us.

use super::trap::Trap;
use super::{abort, actions, hooks, machine, mask, running, summons};
use crate::alternate_stack;
use crate::errno::keeping_errno;
use std::ffi::{c_int, c_void};

type Info = *mut libc::siginfo_t;
type Context = *mut libc::ucontext_t;

/// The program's handler may leave by `longjmp` or an exception, so no frame here has anything to drop.
///
/// # Safety
/// Only the kernel may call this, or a handler that passes on what the kernel gave it.
pub unsafe extern "C-unwind" fn handle(signal: c_int, info: Info, context: Context) {
    // SAFETY: the caller's promise.
    let mut trap = unsafe { Trap::new(signal, info, context) };
    let Some(action) = keeping_errno(|| choose(&mut trap)) else { return };
    // SAFETY: the caller's promise, and the action is the program's for this signal.
    unsafe {
        let itself = if action.sa_flags & libc::SA_NODEFER == 0 { mask::of(signal) } else { 0 };
        let blocked = mask::read(&raw const (*context).uc_sigmask) | mask::read(&action.sa_mask) | itself;
        if must_leave_alternate_stack(&trap, &action) {
            machine::move_frame(run, signal, info, context, action.sa_sigaction, blocked);
        }
        run(signal, info, context, action.sa_sigaction, blocked);
    }
}

/// The program's handler, if that is to run.
fn choose(trap: &mut Trap) -> Option<libc::sigaction> {
    if summons::answer(trap) || hooks::offer(trap) {
        return None;
    }
    // Where a handler's frame doesn't fit on the stack, the kernel ends the process.
    if machine::is_moving_frame(trap.instruction()) {
        die(trap);
        return None;
    }
    let action = actions::for_delivery(trap.signal);
    if actions::is_handler(&action) {
        return Some(action);
    }
    // A fault can't be ignored.
    if action.sa_sigaction == libc::SIG_DFL || trap.sender.is_none() {
        die(trap);
    } else {
        notice_abort(trap);
    }
    None
}

/// Whether the kernel has put our frame on an alternate stack that the program's handler would not have got.
fn must_leave_alternate_stack(trap: &Trap, action: &libc::sigaction) -> bool {
    // SAFETY: a trap's context is valid.
    let stack = unsafe { (*trap.context).uc_stack };
    let holds = |address: usize| address.wrapping_sub(stack.ss_sp.addr()) < stack.ss_size;
    holds(trap.context.addr())
        && !holds(trap.stack_pointer())
        && (action.sa_flags & libc::SA_ONSTACK == 0 || stack.ss_size == alternate_stack::BYTES)
        && !actions::is_under_valgrind()
        // Otherwise another handler has called ours, and expects it to return.
        && actions::is_ours_in_kernel(trap.signal)
}

unsafe extern "C-unwind" fn run(signal: c_int, info: Info, context: Context, handler: usize, blocked: u64) {
    mask::block(blocked);
    // SAFETY: the kernel gives every handler these three arguments, whether it takes them or not.
    unsafe {
        let handler: unsafe extern "C-unwind" fn(c_int, Info, *mut c_void) = std::mem::transmute(handler);
        running::handler_of(&Trap::new(signal, info, context), || handler(signal, info, context.cast()));
        if signal == libc::SIGABRT {
            keeping_errno(|| notice_abort(&Trap::new(signal, info, context)));
        }
    }
}

/// For a signal that the program has survived.
fn notice_abort(trap: &Trap) {
    let is_own = trap.signal == libc::SIGABRT && trap.sender == Some(std::process::id());
    if is_own && actions::is_owner() && abort::is_caller(trap.stack_pointer()) {
        mask::block(!0);
        hooks::announce(trap);
    }
}

/// Has the signal end the process once our handler has returned, so that a core file holds the program's registers.
fn die(trap: &Trap) {
    mask::block(!0);
    if actions::is_owner() {
        hooks::announce(trap);
    }
    actions::reset_in_kernel(trap.signal);
    // SAFETY: the calls only read the signal's own `info`.
    unsafe {
        let (process, thread) = (libc::getpid(), libc::syscall(libc::SYS_gettid));
        // valgrind would take a fault that is sent for its own. There the instruction faults again.
        let is_under_valgrind = actions::is_under_valgrind();
        let is_on_its_way = match is_under_valgrind {
            true => trap.sender.is_none() && trap.signal != libc::SIGTRAP,
            false => libc::syscall(libc::SYS_rt_tgsigqueueinfo, process, thread, trap.signal, trap.info) == 0,
        };
        if !is_on_its_way {
            libc::syscall(libc::SYS_tgkill, process, thread, trap.signal);
        }
    }
}
