//! Turns the signals of tripwires and watchpoints into accesses for the judge, and lets the program go on.

use super::access::{self, Access, Shape};
use super::{Verdict, machine, overlap, tripwire, watchpoint};
use crate::signals::Trap;
use crate::signals::operand::Operand;
use crate::site::Registers;
use crate::thread::THREAD;
use crate::{message, unseen, with_room};
use std::cell::Cell;

/// The `si_code` of an access that a mapping's protection forbids.
const SEGV_ACCERR: i32 = 2;

thread_local! {
    /// Whether this thread runs one instruction with a page open.
    static IS_STEPPING: Cell<bool> = const { Cell::new(false) };
}

/// Returns whether the signal is ours.
pub fn handle(trap: &mut Trap) -> bool {
    if trap.signal == libc::SIGSEGV {
        return trap.code == SEGV_ACCERR && page_fault(trap);
    }
    if let Some(slot) = watchpoint::Slot::of(trap) {
        watchpoint_hit(trap, slot);
        return true;
    }
    let ends_step = trap.code > 0 && IS_STEPPING.replace(false);
    if ends_step {
        machine::set_stepping(trap, false);
        tripwire::close_after_step();
    }
    ends_step
}

fn page_fault(trap: &mut Trap) -> bool {
    let (address, registers) = (trap.address as u64, trap.registers());
    let place = address..address.saturating_add(1);
    if !tripwire::protects(&place) {
        return !machine::is_fetch(trap) && tripwire::was_just_lifted(address, trap.is_write);
    }
    if access::is_in_allocator(registers) || machine::is_fetch(trap) {
        tripwire::lift_on(&place, true);
        return true;
    }
    let verdict = ask_judge(|| {
        let size = Operand::size_of(trap);
        Access {
            bytes: address..address + size,
            shape: Shape::of_size(size),
            is_write: trap.is_write,
            is_approximate: false,
            may_be_stray: !trap.is_write && access::may_stray(registers.ip),
            registers,
        }
    });
    // SAFETY: a trap's context is valid.
    let can_step = unsafe { libc::sigismember(&raw const (*trap.context).uc_sigmask, libc::SIGTRAP) } == 0;
    if verdict == Verdict::Stay && can_step {
        IS_STEPPING.set(true);
        tripwire::open_for_step(address);
        machine::set_stepping(trap, true);
    } else {
        tripwire::lift_on(&place, false);
    }
    true
}

fn watchpoint_hit(trap: &Trap, slot: &watchpoint::Slot) {
    // The processor reports the access after its instruction.
    let registers = Registers { ip: trap.registers().ip - 1, ..trap.registers() };
    let describe = || {
        let operand = Operand::just_used(trap, |bytes| overlap(bytes, &slot.word()));
        let load = operand.filter(|operand| operand.is_loaded);
        // The device may have changed the word too.
        let has_changed = slot.has_changed() && load.is_none();
        let (bytes, shape) = match load.map(|load| (load.bytes(), Shape::of_size(load.size))) {
            Some(vector @ (_, Shape::Vector)) if !access::is_in_memmove(registers.ip) => vector,
            _ => (slot.word(), Shape::Plain),
        };
        Access {
            bytes,
            shape: operand.and_then(|operand| operand.selected_bytes()).map_or(shape, Shape::Masked),
            is_write: has_changed || !slot.forbids_reads(),
            is_approximate: true,
            may_be_stray: !has_changed && access::may_stray(registers.ip),
            registers,
        }
    };
    if access::is_in_allocator(registers) || ask_judge(describe) == Verdict::Lift {
        slot.lift();
    }
}

/// An access during an API call is the driver's or our own, and so is one during the judge's work.
pub fn ask_judge(describe: impl FnOnce() -> Access) -> Verdict {
    let is_in_call = THREAD.with(|thread| thread.unseen.get() || !thread.current.get().is_null());
    let Some(judge) = super::judge().filter(|_| !is_in_call) else { return Verdict::Lift };
    let work = || message::guard("memory", Verdict::Lift, || judge.judge(&describe()));
    unseen(|| with_room(|| without_alternate_stack(work)))
}

/// Once we have left the alternate stack for a spare one, the kernel would put a second signal's frame on top of the
/// first.
fn without_alternate_stack<T>(work: impl FnOnce() -> T) -> T {
    let none = libc::stack_t { ss_sp: std::ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
    let mut before = none;
    // SAFETY: the thread gets back the stack that it had.
    unsafe {
        let has_left = libc::syscall(libc::SYS_sigaltstack, &raw const none, &raw mut before) == 0;
        let result = work();
        if has_left {
            libc::syscall(libc::SYS_sigaltstack, &raw const before, 0usize);
        }
        result
    }
}
