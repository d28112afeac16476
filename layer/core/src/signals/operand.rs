//! The memory operand of the instruction that has raised a signal.

use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Operand {
    pub address: u64,
    pub size: u64,
    /// The base register, and an index register that is not scaled.
    pub pointers: [Option<u64>; 2],
    /// Whether the operand is a fixed part of the function's own stack frame.
    pub is_in_frame: bool,
    /// Whether the instruction is known only to read the operand.
    pub is_loaded: bool,
    /// For a vector under a mask, how many of its first bytes the mask is known to select.
    selected: Option<u64>,
}

impl Operand {
    /// The bytes of the whole operand.
    pub fn bytes(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }

    /// For a vector under a mask, the bytes that are surely touched. There may be none.
    pub fn selected_bytes(&self) -> Option<Range<u64>> {
        self.selected.map(|count| self.address..self.address.saturating_add(count))
    }
}

#[cfg(target_arch = "x86_64")]
mod implementation {
    use super::Operand;
    use crate::peek;
    use crate::signals::Trap;
    use std::ops::Range;
    use yaxpeax_x86::long_mode::{InstDecoder, Instruction, Opcode, Operand::*, RegSpec, register_class};

    const MAX_LENGTH: usize = 15;
    /// The context's indices of the general registers, in the order of the registers' numbers.
    #[rustfmt::skip]
    const IN_CONTEXT: [libc::c_int; 16] = [
        libc::REG_RAX, libc::REG_RCX, libc::REG_RDX, libc::REG_RBX, libc::REG_RSP, libc::REG_RBP, libc::REG_RSI,
        libc::REG_RDI, libc::REG_R8, libc::REG_R9, libc::REG_R10, libc::REG_R11, libc::REG_R12, libc::REG_R13,
        libc::REG_R14, libc::REG_R15,
    ];
    /// The instructions whose mask is a vector.
    const MASKED_MOVES: [Opcode; 4] =
        [Opcode::VMASKMOVPS, Opcode::VMASKMOVPD, Opcode::VPMASKMOVD, Opcode::VPMASKMOVQ];

    impl Operand {
        /// The operand of the instruction that has faulted. `None` for an instruction that has no such operand, or one that
        /// has no general register for its base.
        pub fn of(trap: &Trap) -> Option<Operand> {
            Operand::in_instruction(trap, &faulted(trap)?).filter(|operand| operand.pointers[0].is_some())
        }

        /// How many bytes the instruction that has faulted accesses; 1 where that is not known.
        pub fn size_of(trap: &Trap) -> u64 {
            faulted(trap).as_ref().map_or(1, size)
        }

        /// The operand of the instruction that has just run, and whose bytes `are_right`. `None` if the instruction
        /// has changed a register that the address is counted from.
        pub fn just_used(trap: &Trap, are_right: impl Fn(&Range<u64>) -> bool) -> Option<Operand> {
            // SAFETY: any bytes are bytes.
            let code =
                unsafe { peek::value::<[u8; MAX_LENGTH]>(trap.instruction().wrapping_sub(MAX_LENGTH)) }?;
            // Code can't be decoded backwards. So each start is tried, and the address tells the right one.
            let from = |start: usize| {
                decode(&code[start..]).filter(|_| decode(&code[start..MAX_LENGTH - 1]).is_none())
            };
            let mut operands =
                (0..MAX_LENGTH).filter_map(|start| Operand::in_instruction(trap, &from(start)?));
            operands.find(|operand| are_right(&operand.bytes()))
        }

        /// The instruction pointer of `trap` must be past `instruction`, for an address that is counted from it to be right.
        fn in_instruction(trap: &Trap, instruction: &Instruction) -> Option<Operand> {
            let parts = |index| match instruction.operand(index) {
                AbsoluteU32 { addr } => Some((None, None, addr.cast_signed())),
                MemDeref { base } | MemDerefMasked { base, .. } => Some((Some(base), None, 0)),
                Disp { base, disp } | DispMasked { base, disp, .. } => Some((Some(base), None, disp)),
                MemIndexScaleDisp { index, scale, disp }
                | MemIndexScaleDispMasked { index, scale, disp, .. } => {
                    Some((None, Some((index, scale)), disp))
                }
                MemBaseIndexScale { base, index, scale }
                | MemBaseIndexScaleMasked { base, index, scale, .. } => {
                    Some((Some(base), Some((index, scale)), 0))
                }
                MemBaseIndexScaleDisp { base, index, scale, disp }
                | MemBaseIndexScaleDispMasked { base, index, scale, disp, .. } => {
                    Some((Some(base), Some((index, scale)), disp))
                }
                _ => None,
            };
            let (base, index, displacement) = (0..instruction.operand_count()).find_map(parts)?;
            // SAFETY: a trap's context is valid.
            let registers = unsafe { (*trap.context).uc_mcontext.gregs };
            let value = |register: RegSpec| {
                (register.class() == register_class::Q)
                    .then(|| registers[IN_CONTEXT[usize::from(register.num())] as usize] as u64)
            };
            let start = match base {
                Some(RegSpec::RIP) => trap.instruction() as u64,
                Some(base) => value(base)?,
                None => 0,
            };
            let scaled =
                index.map_or(Some(0), |(index, scale)| Some(value(index)?.wrapping_mul(scale.into())))?;
            let mask =
                instruction.prefixes.evex().map(|prefix| prefix.mask_reg()).filter(|&number| number != 0);
            Some(Operand {
                address: start.wrapping_add(scaled).wrapping_add_signed(displacement.into()),
                size: size(instruction),
                pointers: [base.and_then(value), matches!(index, Some((_, 1))).then_some(scaled)],
                is_in_frame: base == Some(RegSpec::rsp()) && index.is_none(),
                is_loaded: !instruction.operand(0).is_memory(),
                selected: match mask {
                    Some(number) => Some(mask_register(trap, number).unwrap_or(0) & 1),
                    None => MASKED_MOVES.contains(&instruction.opcode()).then_some(0),
                },
            })
        }
    }

    /// The instruction may be the last of its mapping.
    fn faulted(trap: &Trap) -> Option<Instruction> {
        let mut code = [0; MAX_LENGTH];
        let is_readable = |&length: &usize| peek::bytes(trap.instruction(), &mut code[..length]).is_some();
        let length = (1..=MAX_LENGTH).rev().find(is_readable)?;
        decode(&code[..length])
    }

    fn size(instruction: &Instruction) -> u64 {
        instruction.mem_size().and_then(|size| size.bytes_size()).map_or(1, u64::from)
    }

    fn decode(code: &[u8]) -> Option<Instruction> {
        InstDecoder::default().decode_slice(code).ok()
    }

    /// The value of a mask register, from the state that `xsave` has stored for the signal. `None` if all are zero.
    fn mask_register(trap: &Trap, number: u8) -> Option<u64> {
        const LAYOUT_LEAF: u32 = 0xd;
        const MASKS: u32 = 5;
        /// The offset of the bits that say which parts of the state are stored.
        const STORED_PARTS: usize = 512;
        // SAFETY: a trap's context is valid.
        let state = unsafe { (*trap.context).uc_mcontext.fpregs }.addr();
        peek::word(state + STORED_PARTS).filter(|parts| parts >> MASKS & 1 == 1)?;
        let masks = state + std::arch::x86_64::__cpuid_count(LAYOUT_LEAF, MASKS).ebx as usize;
        peek::word(masks + usize::from(number) * size_of::<u64>()).map(|value| value as u64)
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl Operand {
    pub fn of(_: &super::Trap) -> Option<Operand> {
        None
    }

    pub fn size_of(_: &super::Trap) -> u64 {
        1
    }

    pub fn just_used(_: &super::Trap, _: impl Fn(&Range<u64>) -> bool) -> Option<Operand> {
        None
    }
}
