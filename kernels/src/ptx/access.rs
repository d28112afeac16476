//! The loads, stores and atomic operations whose address and size we can read.

use super::syntax::{Instruction, StateSpace, integer, is_name, type_bytes, vector_length};
use crate::{Deed, Space};

#[derive(Clone, Copy, Debug)]
pub struct Access<'a> {
    pub deed: Deed,
    pub space: StateSpace,
    /// The register or variable that the address starts from.
    pub base: &'a str,
    pub offset: i32,
    /// The size of one element of the vector.
    pub element: u32,
    /// The whole size, which the address must be a multiple of.
    pub bytes: u32,
    /// Whether the access is `volatile` or has a memory order, and so may be meant to meet another thread's.
    pub is_strong: bool,
}

impl<'a> Access<'a> {
    pub fn of(instruction: &Instruction<'a>) -> Option<Access<'a>> {
        let (deed, index) = match instruction.operation() {
            "ld" | "ldu" => (Deed::Reads, 1),
            "st" => (Deed::Writes, 0),
            "atom" => (Deed::Updates, 1),
            "red" => (Deed::Updates, 0),
            _ => return None,
        };
        if ["async", "bulk", "shared::cluster"].iter().any(|modifier| instruction.has(modifier)) {
            return None;
        }
        let address = instruction.operand(index).strip_prefix('[')?.strip_suffix(']')?;
        let (base, offset) = address.split_at(address.find(['+', '-']).unwrap_or(address.len()));
        let offset = if offset.is_empty() { 0 } else { integer(offset.trim_start_matches('+'))? };
        let element = instruction.modifiers().find_map(type_bytes)?;
        let orders = ["volatile", "relaxed", "acquire", "release", "mmio"];
        Some(Access {
            deed,
            space: instruction.modifiers().find_map(StateSpace::named).unwrap_or(StateSpace::Generic),
            base: Some(base.trim()).filter(|base| is_name(base))?,
            offset: offset.try_into().ok()?,
            element,
            bytes: element * instruction.modifiers().find_map(vector_length).unwrap_or(1),
            is_strong: orders.iter().any(|order| instruction.has(order)),
        })
    }

    /// Whether the access may be to global memory.
    pub fn is_global(&self) -> bool {
        matches!(self.space, StateSpace::Global | StateSpace::Generic)
    }

    /// Whether the access is to memory, and not to a parameter.
    pub fn is_to_memory(&self) -> bool {
        self.space != StateSpace::Parameter
    }
}

/// A state space, in the words that all formats share.
pub fn space_of(space: StateSpace) -> Space {
    match space {
        StateSpace::Global => Space::Global,
        StateSpace::Constant => Space::Constant,
        StateSpace::Shared => Space::Local,
        StateSpace::Local | StateSpace::Register | StateSpace::Parameter => Space::Private,
        StateSpace::Generic => Space::Generic,
    }
}
