//! The pointers of which every work-item uses its own element, as in `a[get_global_id(0)]`.

use super::Instruction;
use super::layouts::Layouts;
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

/// One function, as it is being read.
#[derive(Default)]
pub struct Sweeps {
    /// The vectors of the global id, and the pointers to them.
    vectors: FxHashSet<u32>,
    /// The values that equal the global id in the first dimension.
    ids: FxHashSet<u32>,
    /// Each pointer to a work-item's own element, with the pointer to the array and the element's size.
    elements: FxHashMap<u32, (u32, u32)>,
    /// Whether some work-items may leave out some of the function.
    pub has_branches: bool,
}

impl Sweeps {
    /// `variable` is the built-in global id.
    pub fn add_global_id(&mut self, variable: u32) {
        self.vectors.insert(variable);
    }

    pub fn follow(&mut self, instruction: Instruction, layouts: &Layouts) {
        match instruction {
            (Op::BranchConditional | Op::Switch, _) => self.has_branches = true,
            (Op::Load, &[_, result, pointer, ..]) if self.vectors.contains(&pointer) => {
                self.vectors.extend([result])
            }
            (Op::CompositeExtract, &[_, result, vector, 0]) if self.vectors.contains(&vector) => {
                self.ids.extend([result])
            }
            (Op::UConvert | Op::SConvert, &[ty, result, value])
                if self.ids.contains(&value) && layouts.size_of(ty) >= Some(4) =>
            {
                self.ids.extend([result]);
            }
            (Op::PtrAccessChain | Op::InBoundsPtrAccessChain, &[ty, result, array, index])
                if self.ids.contains(&index) =>
            {
                self.elements.extend(layouts.size_behind(ty).map(|size| (result, (array, size))));
            }
            _ => {}
        }
    }

    /// The array and the element's size, if `pointer` points to a work-item's own element.
    pub fn element(&self, pointer: u32) -> Option<(u32, u32)> {
        self.elements.get(&pointer).copied()
    }
}
