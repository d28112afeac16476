//! Where the types of a SPIR-V module hold pointers.
//!
//! A struct reaches a kernel as bytes, and its padding holds whatever was on the caller's stack: often the
//! address of some earlier allocation. Only the struct's type tells such padding from a pointer.

use crate::kernel_summary::{Passed, Words};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Decoration, Op, StorageClass};

const C_PACKED: u32 = Decoration::CPacked as u32;
/// The storage class of a struct that is passed by value.
const FUNCTION: u32 = StorageClass::Function as u32;
const WORKGROUP: u32 = StorageClass::Workgroup as u32;
const WORD: u64 = 8;

#[derive(Clone, Copy)]
struct Layout {
    size: u64,
    alignment: u64,
    pointers: Words,
}

impl Layout {
    const EMPTY: Layout = Layout { size: 0, alignment: 1, pointers: Words(0) };
    const POINTER: Layout = Layout { size: WORD, alignment: WORD, pointers: Words::FIRST };

    fn number(size: u64) -> Option<Layout> {
        size.is_power_of_two().then_some(Layout { size, alignment: size, ..Layout::EMPTY })
    }

    /// This layout with `member` added after its other members.
    fn and(mut self, member: Layout) -> Option<Layout> {
        let offset = self.size.checked_next_multiple_of(member.alignment)?;
        if offset % WORD == 0 && offset / WORD < Words::MAX as u64 {
            self.pointers.0 |= member.pointers.0 << (offset / WORD);
        }
        self.alignment = self.alignment.max(member.alignment);
        Some(Layout { size: offset.checked_add(member.size)?, ..self })
    }
}

/// The types that a module has declared so far.
#[derive(Default)]
pub struct Layouts {
    types: FxHashMap<u32, Layout>,
    constants: FxHashMap<u32, u32>,
    packed: FxHashSet<u32>,
    /// The pointee of each pointer type of the `Function` storage class.
    by_value: FxHashMap<u32, u32>,
    /// The pointee of each other pointer type.
    pointees: FxHashMap<u32, u32>,
    local_pointers: FxHashSet<u32>,
}

impl Layouts {
    /// Takes the next instruction from outside the module's functions.
    pub fn declare(&mut self, opcode: Op, operands: &[u32]) {
        match (opcode, operands) {
            (Op::Decorate, &[ty, C_PACKED]) => self.packed.extend([ty]),
            (Op::Constant, &[_, id, value] | &[_, id, value, 0]) => self.constants.extend([(id, value)]),
            (Op::TypePointer, &[ty, FUNCTION, pointee]) => self.by_value.extend([(ty, pointee)]),
            (Op::TypePointer, &[ty, class, pointee]) => {
                self.pointees.insert(ty, pointee);
                self.local_pointers.extend((class == WORKGROUP).then_some(ty));
            }
            _ => {}
        }
        if let [ty, rest @ ..] = operands
            && let Some(layout) = self.layout(opcode, *ty, rest)
        {
            self.types.insert(*ty, layout);
        }
    }

    /// The words that may be pointers in the value of a parameter of type `ty`. A lone 64-bit number may be
    /// a pointer.
    pub fn pointers_of(&self, ty: u32) -> Words {
        match self.by_value.get(&ty) {
            Some(pointee) => self.types.get(pointee).map(|layout| layout.pointers).unwrap_or_default(),
            None => Words::FIRST,
        }
    }

    /// How a parameter of type `ty` is passed; `None` for an image, a sampler, or a type of unknown size.
    pub fn passed(&self, ty: u32) -> Option<Passed> {
        if self.pointees.contains_key(&ty) {
            return Some(if self.local_pointers.contains(&ty) { Passed::Local } else { Passed::Pointer });
        }
        self.size_of(self.by_value.get(&ty).copied().unwrap_or(ty)).map(Passed::Value)
    }

    /// The size of `ty` in bytes.
    pub fn size_of(&self, ty: u32) -> Option<u32> {
        self.types.get(&ty)?.size.try_into().ok()
    }

    /// The size of what the pointer type `ty` points to.
    pub fn size_behind(&self, ty: u32) -> Option<u32> {
        self.size_of(*self.pointees.get(&ty)?)
    }

    fn layout(&self, opcode: Op, ty: u32, operands: &[u32]) -> Option<Layout> {
        match (opcode, operands) {
            (Op::TypeInt | Op::TypeFloat, &[bits, ..]) => Layout::number(u64::from(bits / 8)),
            (Op::TypePointer | Op::TypeForwardPointer, _) => Some(Layout::POINTER),
            (Op::TypeVector, &[element, count]) => Layout::number(
                self.types.get(&element)?.size.checked_mul(u64::from(count).next_power_of_two())?,
            ),
            (Op::TypeArray, [element, count]) => {
                let (element, count) = (*self.types.get(element)?, u64::from(*self.constants.get(count)?));
                let mut searched = 0..count.min(Words::MAX as u64);
                let start = searched.try_fold(Layout::EMPTY, |so_far, _| so_far.and(element))?;
                Some(Layout { size: element.size.checked_mul(count)?, ..start })
            }
            (Op::TypeStruct, members) => {
                let is_packed = self.packed.contains(&ty);
                let all = members.iter().try_fold(Layout::EMPTY, |so_far, member| {
                    let member = *self.types.get(member)?;
                    so_far.and(if is_packed { Layout { alignment: 1, ..member } } else { member })
                })?;
                Some(Layout { size: all.size.checked_next_multiple_of(all.alignment)?, ..all })
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHAR: u32 = 1;
    const LONG: u32 = 2;
    const POINTER: u32 = 3;
    const THREE: u32 = 4;
    const HUGE: u32 = 5;
    const INNER: u32 = 6;
    const OUTER: u32 = 7;

    /// The indices of the words that are pointers in `OUTER`, passed by value.
    fn pointers(types: &[(Op, &[u32])]) -> Vec<usize> {
        let common: [(Op, &[u32]); 5] = [
            (Op::TypeInt, &[CHAR, 8, 0]),
            (Op::TypeInt, &[LONG, 64, 0]),
            (Op::TypePointer, &[POINTER, StorageClass::CrossWorkgroup as u32, LONG]),
            (Op::Constant, &[LONG, THREE, 3, 0]),
            (Op::Constant, &[LONG, HUGE, u32::MAX, 0]),
        ];
        let mut layouts = Layouts::default();
        for (opcode, operands) in common.iter().chain(types) {
            layouts.declare(*opcode, operands);
        }
        layouts.declare(Op::TypePointer, &[100, FUNCTION, OUTER]);
        (0..=Words::MAX).filter(|&word| layouts.pointers_of(100).has(word)).collect()
    }

    #[test]
    fn padding_and_numbers_are_no_pointers() {
        assert_eq!(pointers(&[(Op::TypeStruct, &[OUTER, CHAR, POINTER, LONG, CHAR, POINTER])]), [1, 4]);
    }

    #[test]
    fn arrays_and_vectors_move_what_follows_them() {
        let pair: (Op, &[u32]) = (Op::TypeStruct, &[INNER, POINTER, CHAR]);
        assert_eq!(pointers(&[pair, (Op::TypeArray, &[OUTER, INNER, THREE])]), [0, 2, 4]);
        let vector: (Op, &[u32]) = (Op::TypeVector, &[INNER, LONG, 3]);
        assert_eq!(pointers(&[vector, (Op::TypeStruct, &[OUTER, CHAR, INNER, POINTER])]), [8]);
    }

    #[test]
    fn a_packed_struct_has_no_padding() {
        let members: (Op, &[u32]) = (Op::TypeStruct, &[OUTER, POINTER, CHAR, POINTER]);
        assert_eq!(pointers(&[members]), [0, 2]);
        assert_eq!(pointers(&[(Op::Decorate, &[OUTER, C_PACKED]), members]), [0]);
    }

    #[test]
    fn unknown_and_impossible_types_hold_none() {
        assert!(pointers(&[(Op::TypeStruct, &[OUTER, OUTER, POINTER])]).is_empty());
        let row: (Op, &[u32]) = (Op::TypeArray, &[INNER, POINTER, HUGE]);
        assert!(pointers(&[row, (Op::TypeArray, &[OUTER, INNER, HUGE])]).is_empty());
    }
}
