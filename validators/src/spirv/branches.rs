//! Which of a function's reads every call is sure to reach, and which parameters end its ranges and loops.
//!
//! A branch that compares a work-item's position or a loop's counter is taken to let some work-item through.
//! Any other branch may be the switch of an optional input.

use super::Instruction;
use crate::kernel_summary::Parameters;
use crate::model::Reading;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::Op;

/// What a number is computed from.
#[derive(Clone, Copy, Default)]
struct Inputs {
    parameters: u64,
    has_position: bool,
    /// Whether the number is the result of tests of ranges alone.
    tests_range: bool,
}

#[derive(Default)]
struct Block {
    /// The parameters that the block reads whenever it runs, and those that it reads within some range.
    reads: [u64; 2],
    condition: Option<u32>,
    successors: SmallVec<[u32; 2]>,
}

/// The blocks of one function, as it is being read.
#[derive(Default)]
pub struct Branches {
    sources: FxHashMap<u32, Inputs>,
    blocks: Vec<Block>,
    /// The index in `blocks`, by label.
    labels: FxHashMap<u32, usize>,
    current: usize,
    /// The parameters that some test of a range compares.
    pub limits: Parameters,
}

impl Branches {
    pub fn add_parameter(&mut self, id: u32, index: usize) {
        self.sources.insert(id, Inputs { parameters: Parameters::only(index).0, ..Inputs::default() });
    }

    /// The value `id` is a work-item's position.
    pub fn add_position(&mut self, id: u32) {
        self.sources.entry(id).or_default().has_position = true;
    }

    /// The value `id` is passed to a function that compares it with a position.
    pub fn add_limit(&mut self, id: u32) {
        self.limits.0 |= self.inputs_of(id).parameters;
    }

    /// The current block reads through `parameter`.
    pub fn add_read(&mut self, parameter: usize, reading: Reading) {
        let Some(Block { reads: [always, in_range], .. }) = self.blocks.get_mut(self.current) else { return };
        let read = Parameters::only(parameter).0;
        *always |= if reading == Reading::Always { read } else { 0 };
        *in_range |= if reading >= Reading::InRange { read } else { 0 };
    }

    pub fn follow(&mut self, (opcode, operands): Instruction) {
        match (opcode, operands) {
            (Op::Label, &[label]) => {
                self.current = *self.labels.entry(label).or_insert(self.blocks.len());
                self.blocks.resize_with(self.labels.len(), Block::default);
            }
            (Op::Branch, &[target]) => self.end_block(None, &[target]),
            (Op::BranchConditional, &[condition, yes, no, ..]) => self.end_block(Some(condition), &[yes, no]),
            (_, [_, result, inputs @ ..]) => {
                if let Some(source) = self.compute(opcode, inputs) {
                    self.sources.insert(*result, source);
                }
            }
            _ => {}
        }
    }

    /// The reading of each parameter that the function reads at all, by its index.
    pub fn readings(&self) -> impl Fn(usize) -> Reading + use<> {
        let mut reached: Vec<[u64; 2]> = self.blocks.iter().map(|block| block.reads).collect();
        // Blocks mostly come before their successors. The further passes carry the reads around loops.
        for (index, block) in (0..3).flat_map(|_| self.blocks.iter().enumerate().rev()) {
            let of = |label| self.labels.get(label).map_or([0; 2], |&index| reached[index]);
            let join = |kind: usize, by: fn(u64, u64) -> u64| {
                block.successors.iter().map(|label| of(label)[kind]).reduce(by).unwrap_or(0)
            };
            let tests_range = block.condition.is_some_and(|condition| self.inputs_of(condition).tests_range);
            let in_range = if tests_range { join(1, |a, b| a | b) } else { join(1, |a, b| a & b) };
            reached[index] = [block.reads[0] | join(0, |a, b| a & b), block.reads[1] | in_range];
        }
        let [always, in_range] = reached.first().copied().unwrap_or_default().map(Parameters);
        move |index| match () {
            () if always.has(index) => Reading::Always,
            () if in_range.has(index) => Reading::InRange,
            () => Reading::Conditionally,
        }
    }

    fn inputs_of(&self, id: u32) -> Inputs {
        self.sources.get(&id).copied().unwrap_or_default()
    }

    fn end_block(&mut self, condition: Option<u32>, successors: &[u32]) {
        if let Some(block) = self.blocks.get_mut(self.current) {
            (block.condition, block.successors) = (condition, successors.into());
        }
    }

    fn compute(&mut self, opcode: Op, inputs: &[u32]) -> Option<Inputs> {
        use Op::*;
        let values = match opcode {
            // A load from a built-in variable is a position, and one from a struct's parameter a part of it.
            Load | CompositeExtract => inputs.get(..1)?,
            Bitcast
            | PtrCastToGeneric
            | AccessChain
            | InBoundsAccessChain
            | PtrAccessChain
            | InBoundsPtrAccessChain => inputs.get(..1)?,
            UConvert | SConvert | IAdd | ISub | IMul | UDiv | SDiv | UMod | SRem | ShiftLeftLogical
            | ShiftRightLogical | ShiftRightArithmetic | BitwiseAnd | BitwiseOr | Select | Phi
            | LogicalAnd | LogicalOr | LogicalNot => inputs,
            IEqual | INotEqual | ULessThan | SLessThan | ULessThanEqual | SLessThanEqual | UGreaterThan
            | SGreaterThan | UGreaterThanEqual | SGreaterThanEqual => inputs,
            _ => return None,
        };
        let sources = || values.iter().map(|&value| self.inputs_of(value));
        let parameters = sources().fold(0, |all, source| all | source.parameters);
        // A loop's counter is a phi with a value from a block that is not above its own.
        let comes_back = |label| self.labels.get(label).is_none_or(|&index| index >= self.current);
        let is_counter = opcode == Phi && inputs.iter().skip(1).step_by(2).any(comes_back);
        let has_position = is_counter || sources().any(|source| source.has_position);
        let is_comparison = (IEqual as u32..=SLessThanEqual as u32).contains(&(opcode as u32));
        let is_logical = matches!(opcode, LogicalAnd | LogicalOr | LogicalNot);
        // Compilers write `a && b` as a selection between `b` and a constant.
        let selects_tests = opcode == Select && sources().filter(|source| source.tests_range).count() > 1;
        let tests_range = (is_comparison && has_position)
            || selects_tests
            || (is_logical && sources().all(|source| source.tests_range));
        self.limits.0 |= if tests_range { parameters } else { 0 };
        Some(Inputs { parameters, has_position, tests_range })
    }
}
