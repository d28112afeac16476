//! What watching needs of the processor: the cause of a fault, and single steps.

pub use implementation::*;

#[cfg(target_arch = "x86_64")]
mod implementation {
    use crate::signals::Trap;

    pub const IS_SUPPORTED: bool = true;

    const TRAP_FLAG: i64 = 0x100;
    /// In a page fault's error code.
    const BY_FETCH: i64 = 0x10;

    /// Whether the processor faulted while it fetched an instruction.
    pub fn is_fetch(trap: &Trap) -> bool {
        // SAFETY: a trap's context is valid.
        unsafe { (*trap.context).uc_mcontext.gregs[libc::REG_ERR as usize] & BY_FETCH != 0 }
    }

    /// Has the interrupted code raise SIGTRAP after each instruction, or no longer.
    pub fn set_stepping(trap: &mut Trap, steps: bool) {
        // SAFETY: a trap's context is valid.
        let flags = unsafe { &mut (*trap.context).uc_mcontext.gregs[libc::REG_EFL as usize] };
        *flags = if steps { *flags | TRAP_FLAG } else { *flags & !TRAP_FLAG };
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod implementation {
    use crate::signals::Trap;

    pub const IS_SUPPORTED: bool = false;

    pub fn is_fetch(_: &Trap) -> bool {
        true
    }

    pub fn set_stepping(_: &mut Trap, _: bool) {}
}
