//! One signal, as a hook sees it.

use super::actions::SIGNALS;
use super::machine;
use crate::site::Registers;
use crate::{Site, peek};
use std::ffi::c_int;

/// A signal that is being handled, and the code that it has interrupted.
pub struct Trap {
    /// The signal's number.
    pub signal: c_int,
    /// Its `si_code`: above zero if the kernel raised it.
    pub code: c_int,
    /// The address of the fault; zero for a signal that was sent, and where the processor gives none.
    pub address: usize,
    /// Whether the access that faulted was a write.
    pub is_write: bool,
    /// The process that sent the signal, unless the kernel raised it.
    pub sender: Option<u32>,
    /// The interrupted registers. The code goes on with what a hook leaves there.
    pub context: *mut libc::ucontext_t,
    pub(super) info: *mut libc::siginfo_t,
    pub(super) registers: Registers,
}

impl Trap {
    /// # Safety
    /// `info` and `context` must be those of a signal that this thread is handling, for as long as the trap lives.
    pub(super) unsafe fn new(
        signal: c_int,
        info: *mut libc::siginfo_t,
        context: *mut libc::ucontext_t,
    ) -> Trap {
        // SAFETY: the caller's promise; the code says which part of `info` is filled.
        unsafe {
            let code = (*info).si_code;
            Trap {
                signal,
                code,
                address: if code > 0 { (*info).si_addr().addr() } else { 0 },
                is_write: code > 0 && machine::is_write(context),
                sender: (code <= 0).then(|| (*info).si_pid() as u32),
                context,
                info,
                registers: machine::registers(context),
            }
        }
    }

    /// The address of the interrupted instruction.
    pub fn instruction(&self) -> usize {
        self.registers.ip as usize
    }

    /// The interrupted code's stack pointer.
    pub fn stack_pointer(&self) -> usize {
        self.registers.sp as usize
    }

    pub(crate) fn registers(&self) -> Registers {
        self.registers
    }

    /// For a perf event's SIGTRAP, the word that the event was made with. It follows the address in the `siginfo`.
    pub(crate) fn perf_data(&self) -> u64 {
        // SAFETY: a trap's `info` is valid, and has 128 bytes.
        unsafe { self.info.cast::<u64>().add(3).read() }
    }

    /// The earliest fatal signal whose handler the interrupted code runs in. Handlers print a traceback, and then
    /// abort or raise their signal again.
    pub(crate) fn first_in_handlers(&self) -> Option<Trap> {
        const MAX_NESTED: usize = 8;
        std::iter::successors(self.outer(), Trap::outer).take(MAX_NESTED).last()
    }

    fn outer(&self) -> Option<Trap> {
        let (context, info) =
            Site::walk_interrupted(self.registers).skip(1).find_map(machine::signal_frame)?;
        // SAFETY: the frame is on this thread's stack, further out than this trap's own.
        unsafe { Trap::at(context, info) }
    }

    /// The fatal signal whose context and `siginfo` are at these addresses, if those hold one.
    ///
    /// # Safety
    /// The context must be readable, and both must stay as they are for as long as the trap lives.
    pub(super) unsafe fn at(context: usize, info: usize) -> Option<Trap> {
        // SAFETY: any bytes are a `siginfo`, and the rest is the caller's promise.
        unsafe {
            let signal = peek::value::<libc::siginfo_t>(info)?.si_signo;
            let (info, context) =
                (std::ptr::with_exposed_provenance_mut(info), std::ptr::with_exposed_provenance_mut(context));
            SIGNALS.contains(&signal).then(|| Trap::new(signal, info, context))
        }
    }

    /// The stack of the interrupted code, from the interrupted instruction on. It allocates, takes the dynamic
    /// linker's lock, and ends where the thread's stack is protected.
    pub fn site(&self) -> &'static Site {
        Site::interrupted(self.registers)
    }
}
