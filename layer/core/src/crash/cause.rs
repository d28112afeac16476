//! Why a fatal signal came, from its code, its address and its instruction.

use crate::peek;
use crate::signals::Trap;
use crate::signals::operand::Operand;

/// A function may use this many bytes below its stack pointer, and probes the stack a page further.
const BELOW_STACK_POINTER: usize = 8192;

/// Why a fatal signal came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// An instruction has used memory that is not there, or that it may not use in this way.
    Access {
        /// The first byte that could not be used.
        address: u64,
        /// `reads`, `writes` or `jumps to`; `uses` where the processor doesn't tell.
        verb: &'static str,
    },
    /// An instruction that needs an aligned address has been given another.
    Misaligned {
        /// The address.
        address: u64,
        /// The bytes that the instruction uses, and so the alignment that it needs.
        size: u64,
    },
    /// The thread has run out of stack.
    StackOverflow,
    /// An integer division by zero or one that overflows, or a floating-point exception that is not masked.
    Arithmetic {
        /// Whether it was an integer division.
        is_division: bool,
    },
    /// An illegal instruction, such as the one that compilers put where behaviour is undefined, or a breakpoint.
    Instruction,
    /// The process has sent the signal to itself, as `abort` does.
    Raised,
    /// The process with this id has sent the signal.
    Sent(u32),
    /// A fault of which the processor tells nothing more.
    Unknown,
}

impl Cause {
    pub(super) fn of(trap: &Trap, operand: Option<Operand>, process: u32) -> Cause {
        const INTEGER_DIVISION: [i32; 2] = [1, 2];
        match (trap.sender, trap.signal) {
            (Some(sender), _) if sender == process => Cause::Raised,
            (Some(sender), _) => Cause::Sent(sender),
            (None, libc::SIGFPE) => Cause::Arithmetic { is_division: INTEGER_DIVISION.contains(&trap.code) },
            (None, libc::SIGSEGV | libc::SIGBUS) => Cause::of_fault(trap, operand),
            (None, _) => Cause::Instruction,
        }
    }

    fn of_fault(trap: &Trap, operand: Option<Operand>) -> Cause {
        let top = trap.stack_pointer();
        if trap.code == libc::SI_KERNEL {
            // The processor gives no address for a misaligned one, nor for one that no page could have.
            return match operand {
                Some(Operand { address, .. }) if address >> 47 != 0 => {
                    Cause::Access { address, verb: "uses" }
                }
                Some(Operand { address, size: size @ (16 | 32 | 64), .. }) if address % size != 0 => {
                    Cause::Misaligned { address, size }
                }
                _ => Cause::Unknown,
            };
        }
        let is_push = (0..BELOW_STACK_POINTER).contains(&top.wrapping_sub(trap.address));
        if is_push || peek::word(top & !7).is_none() || operand.is_some_and(|operand| operand.is_in_frame) {
            return Cause::StackOverflow;
        }
        let verb = match trap.is_write {
            _ if trap.address == trap.instruction() => "jumps to",
            true => "writes",
            false if cfg!(target_arch = "x86_64") => "reads",
            false => "uses",
        };
        Cause::Access { address: trap.address as u64, verb }
    }

    /// The address at fault, if there is one.
    pub fn address(self) -> Option<u64> {
        match self {
            Cause::Access { address, .. } | Cause::Misaligned { address, .. } => Some(address),
            _ => None,
        }
    }
}

/// The name of a signal that stands for a crash; `None` for any other signal.
pub fn signal_name(signal: i32) -> Option<&'static str> {
    Some(match signal {
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGBUS => "SIGBUS",
        libc::SIGILL => "SIGILL",
        libc::SIGFPE => "SIGFPE",
        libc::SIGABRT => "SIGABRT",
        libc::SIGTRAP => "SIGTRAP",
        _ => return None,
    })
}
