//! What the kernels of a SPIR-V module do with their pointer parameters.
//!
//! A launch says nothing about a pointer argument but its address. Following each parameter to its loads and stores
//! tells readers from writers, and tells which kernels start at the very byte that their pointer points at.

mod branches;
mod layouts;
mod sweeps;

use crate::kernel_summary::{Kernels, Summary, Use};
use crate::model::Reading;
use branches::Branches;
use layouts::Layouts;
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{BuiltIn, Decoration, MAGIC_NUMBER, MemoryAccess, Op, StorageClass};
use std::ops::Range;
use sweeps::Sweeps;

const HEADER_WORDS: usize = 5;
/// Calls deeper than this, or in a cycle, count as unknown.
const MAX_DEPTH: usize = 64;
/// A module has one variable for each built-in, so no more than this are kept.
const MAX_POSITIONS: usize = 64;

const SPEC_ID: u32 = Decoration::SpecId as u32;
const BUILT_IN: u32 = Decoration::BuiltIn as u32;
/// The built-in variables that are zero for the first work-item.
const FIRST_ITEM_ZEROS: [u32; 6] = [
    BuiltIn::WorkgroupId as u32,
    BuiltIn::LocalInvocationId as u32,
    BuiltIn::GlobalInvocationId as u32,
    BuiltIn::LocalInvocationIndex as u32,
    BuiltIn::GlobalOffset as u32,
    BuiltIn::GlobalLinearId as u32,
];
/// The storage classes of the pointers that can point into USM.
const REACHES_USM: [u32; 2] = [StorageClass::CrossWorkgroup as u32, StorageClass::Generic as u32];

/// Reads a module. Bytes that aren't SPIR-V give no kernels.
pub fn kernels(mut words: impl Iterator<Item = u32>) -> Kernels {
    if words.next() != Some(MAGIC_NUMBER) {
        return Kernels::default();
    }
    let words: Vec<u32> = words.skip(HEADER_WORDS - 1).collect();
    let mut module = Module::read(&words);
    let entry_points = std::mem::take(&mut module.entry_points).into_iter();
    Kernels(entry_points.filter_map(|(name, id)| Some((name, module.summary(id, 0)?))).collect())
}

/// The ids by which the host can set a module's specialisation constants.
pub fn constant_ids(words: &[u32]) -> FxHashSet<u32> {
    let id = |instruction: Instruction| match instruction {
        (Op::Decorate, &[_, SPEC_ID, id]) => Some(id),
        _ => None,
    };
    instructions(words.get(HEADER_WORDS..).unwrap_or_default()).filter_map(id).collect()
}

type Instruction<'a> = (Op, &'a [u32]);

/// The instructions in `words`. An opcode that is newer than our table is read as one that has no rule here.
fn instructions(mut words: &[u32]) -> impl Iterator<Item = Instruction<'_>> {
    std::iter::from_fn(move || {
        let (own, rest) = words.split_at_checked((words.first()? >> 16) as usize)?;
        let (first, operands) = own.split_first()?;
        words = rest;
        Some((Op::from_u32(first & 0xffff).unwrap_or(Op::Nop), operands))
    })
}

#[derive(Default)]
struct Module<'a> {
    /// The instructions of the module's functions, without those that only carry debug information.
    instructions: Vec<Instruction<'a>>,
    entry_points: Vec<(String, u32)>,
    bodies: FxHashMap<u32, Range<usize>>,
    /// The ids of the values that are zero for the first work-item, and of the built-in variables that hold
    /// such values.
    zeros: FxHashSet<u32>,
    /// The ids of the built-in variables that hold a work-item's position.
    positions: Vec<u32>,
    /// The id of the built-in variable that holds the global id.
    global_id: Option<u32>,
    usm_pointer_types: FxHashSet<u32>,
    layouts: Layouts,
    summaries: FxHashMap<u32, Option<Summary>>,
}

/// A pointer that comes from a parameter.
#[derive(Clone, Copy)]
struct Derived {
    parameter: usize,
    /// Whether the first work-item's pointer is the parameter itself.
    is_at_start: bool,
    /// Whether every work-item's is.
    is_parameter: bool,
}

/// One function, as it is being read.
#[derive(Default)]
struct Flow {
    summary: Summary,
    pointers: FxHashMap<u32, Derived>,
    branches: Branches,
    sweeps: Sweeps,
}

impl Flow {
    fn note(&mut self, pointer: u32, new: Use) {
        let Some(&Derived { parameter, is_at_start, is_parameter }) = self.pointers.get(&pointer) else {
            return;
        };
        let known = &mut self.summary.parameters[parameter];
        known.reads |= new.reads;
        known.writes |= new.writes;
        known.reads_start |= new.reads_start && is_at_start;
        known.writes_start |= new.writes_start && is_at_start;
        known.escapes |= new.escapes;
        if is_parameter {
            known.read_by_each = known.read_by_each.max(new.read_by_each);
            known.written_by_each = known.written_by_each.max(new.written_by_each);
        }
        self.branches.add_read(parameter, new.reading);
    }

    fn finish(mut self) -> Summary {
        let reading_of = self.branches.readings();
        for (index, used) in self.summary.parameters.iter_mut().enumerate() {
            if self.sweeps.has_branches {
                (used.read_by_each, used.written_by_each) = (0, 0);
            }
            let loaded = if used.reads { reading_of(index) } else { Reading::Never };
            used.reading = if used.escapes { loaded.max(Reading::Unknown) } else { loaded };
        }
        Summary { limits: self.branches.limits, ..self.summary }
    }

    /// `result` is `base` cast to another type, or indexed. `are_zero` says whether the first work-item's indices are.
    fn derive(&mut self, result: u32, base: u32, are_zero: Option<bool>) {
        if let Some(&base) = self.pointers.get(&base) {
            let is_at_start = base.is_at_start && are_zero.unwrap_or(true);
            let is_parameter = base.is_parameter && are_zero.is_none();
            self.pointers.insert(result, Derived { is_at_start, is_parameter, ..base });
        }
    }
}

fn text(words: &[u32]) -> String {
    let bytes: Vec<u8> =
        words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into()
}

impl<'a> Module<'a> {
    fn read(words: &'a [u32]) -> Module<'a> {
        let (mut module, mut open, mut debug_sets) = (Module::default(), None, Vec::new());
        for (opcode, operands) in instructions(words) {
            let next = module.instructions.len();
            if open.is_none() {
                module.layouts.declare(opcode, operands);
            }
            match (opcode, operands) {
                (Op::ExtInstImport, [set, name @ ..]) if text(name) != "OpenCL.std" => debug_sets.push(*set),
                (Op::EntryPoint, [_, function, name @ ..]) => {
                    module.entry_points.push((text(name), *function))
                }
                (Op::Function, [_, function, ..]) => open = Some((*function, next)),
                (Op::FunctionEnd, _) => {
                    module.bodies.extend(open.take().map(|(function, start)| (function, start..next)))
                }
                (Op::TypePointer, [ty, class, _]) if REACHES_USM.contains(class) => {
                    module.usm_pointer_types.extend([ty])
                }
                (Op::Decorate, [variable, BUILT_IN, which]) if FIRST_ITEM_ZEROS.contains(which) => {
                    module.zeros.extend([variable]);
                    module.global_id = module
                        .global_id
                        .or((*which == BuiltIn::GlobalInvocationId as u32).then_some(*variable));
                    module.positions.extend((module.positions.len() < MAX_POSITIONS).then_some(variable));
                }
                (Op::Constant, [_, id, 0] | [_, id, 0, 0]) | (Op::ConstantNull, [_, id]) => {
                    module.zeros.extend([id])
                }
                (Op::ExtInst, [_, _, set, ..]) if debug_sets.contains(set) => {}
                (Op::Line, _) => {}
                _ if open.is_some() => module.instructions.push((opcode, operands)),
                _ => {}
            }
        }
        module
    }

    /// What `function` does with its parameters; `None` for a function that the module only declares.
    fn summary(&mut self, function: u32, depth: usize) -> Option<Summary> {
        if let Some(known) = self.summaries.get(&function) {
            return known.clone();
        }
        let body = self.bodies.get(&function).filter(|_| depth < MAX_DEPTH)?.clone();
        self.summaries.insert(function, None);
        let mut flow = Flow::default();
        self.positions.iter().for_each(|&variable| flow.branches.add_position(variable));
        self.global_id.inspect(|&variable| flow.sweeps.add_global_id(variable));
        let mut code = body.start;
        while let Some(&(Op::FunctionParameter, &[ty, id])) = self.instructions[..body.end].get(code) {
            flow.pointers
                .insert(id, Derived { parameter: code - body.start, is_at_start: true, is_parameter: true });
            flow.branches.add_parameter(id, code - body.start);
            flow.summary.parameters.push(Use::default());
            flow.summary.pointer_words.push(self.layouts.pointers_of(ty));
            flow.summary.passed.push(self.layouts.passed(ty));
            code += 1;
        }
        // The body is read twice, since a loop's variable may take a pointer that is made further down.
        for index in (code..body.end).chain(code..body.end) {
            self.follow_zeros(self.instructions[index]);
            flow.branches.follow(self.instructions[index]);
            flow.sweeps.follow(self.instructions[index], &self.layouts);
            flow.summary.talks_to_host |= self.talks_to_host(self.instructions[index]);
            self.follow_pointers(self.instructions[index], &mut flow, depth);
        }
        let summary = (code < body.end).then(|| flow.finish());
        self.summaries.insert(function, summary.clone());
        summary
    }

    fn talks_to_host(&self, instruction: Instruction) -> bool {
        match instruction {
            (Op::Load, [_, _, _, flags, ..]) | (Op::Store, [_, _, flags, ..]) => {
                flags & MemoryAccess::VOLATILE.bits() != 0
            }
            // A flag is set and polled with these, whatever scope the program gives them. Sums use the other atomics.
            (Op::AtomicStore | Op::AtomicExchange, _) => true,
            // The scope that includes the host is zero.
            (Op::MemoryBarrier, [scope, ..])
            | (Op::AtomicLoad | Op::AtomicIAdd | Op::AtomicCompareExchange, [_, _, _, scope, ..]) => {
                self.zeros.contains(scope)
            }
            _ => false,
        }
    }

    fn follow_zeros(&mut self, (opcode, operands): Instruction) {
        let [_, result, inputs @ ..] = operands else { return };
        let is_zero = |id: &u32| self.zeros.contains(id);
        let gives_zero = match opcode {
            Op::Load | Op::CompositeExtract | Op::UConvert | Op::SConvert => {
                inputs.first().is_some_and(is_zero)
            }
            Op::ShiftRightLogical | Op::ShiftRightArithmetic | Op::ShiftLeftLogical => {
                inputs.first().is_some_and(is_zero)
            }
            Op::IAdd | Op::ISub => inputs.iter().all(is_zero),
            Op::IMul | Op::BitwiseAnd | Op::Phi => inputs.iter().any(is_zero),
            _ => false,
        };
        self.zeros.extend(gives_zero.then_some(result));
    }

    fn follow_pointers(&mut self, instruction: Instruction, flow: &mut Flow, depth: usize) {
        match instruction {
            (Op::Load, &[ty, _, pointer, ..]) => {
                flow.note(pointer, Use::READ);
                if let Some((array, read_by_each)) = flow.sweeps.element(pointer) {
                    flow.note(array, Use { read_by_each, ..Use::default() });
                }
                flow.summary.has_hidden_pointers |= self.usm_pointer_types.contains(&ty);
            }
            (Op::Store, &[pointer, value, ..]) => {
                flow.note(pointer, Use::WRITE);
                if let Some((array, written_by_each)) = flow.sweeps.element(pointer) {
                    flow.note(array, Use { written_by_each, ..Use::default() });
                }
                flow.note(value, Use::UNKNOWN);
            }
            (Op::CopyMemory | Op::CopyMemorySized, &[to, from, ..]) => {
                flow.note(to, Use::WRITE);
                flow.note(from, Use::READ);
            }
            (
                Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain,
                [_, result, base, indices @ ..],
            ) => {
                flow.derive(*result, *base, Some(indices.iter().all(|index| self.zeros.contains(index))));
            }
            (
                Op::PtrCastToGeneric | Op::GenericCastToPtr | Op::GenericCastToPtrExplicit | Op::Bitcast,
                &[_, result, base, ..],
            ) => flow.derive(result, base, None),
            (Op::FunctionCall, [_, _, function, arguments @ ..]) => {
                let callee = self.summary(*function, depth + 1).unwrap_or_default();
                flow.summary.has_hidden_pointers |= callee.has_hidden_pointers;
                flow.summary.talks_to_host |= callee.talks_to_host;
                for (index, &argument) in arguments.iter().enumerate() {
                    flow.note(argument, callee.parameters.get(index).copied().unwrap_or(Use::UNKNOWN));
                    if callee.limits.has(index) {
                        flow.branches.add_limit(argument);
                    }
                }
            }
            // Any other use is unknown. A literal that happens to equal a pointer's id only makes us less
            // sure.
            (opcode, operands) => {
                flow.summary.has_hidden_pointers |= opcode == Op::ConvertUToPtr;
                operands.iter().for_each(|&operand| flow.note(operand, Use::UNKNOWN));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A module whose kernel `k` has the parameters 1001 to 1003, and the first work-item's id in 1010.
    fn module(body: &[(Op, &[u32])]) -> Vec<u32> {
        let start: [(Op, &[u32]); 8] = [
            (Op::EntryPoint, &[spirv::ExecutionModel::Kernel as u32, 1000, u32::from(b'k')]),
            (Op::Decorate, &[900, BUILT_IN, BuiltIn::GlobalInvocationId as u32]),
            (Op::Function, &[1, 1000, 0, 2]),
            (Op::FunctionParameter, &[3, 1001]),
            (Op::FunctionParameter, &[3, 1002]),
            (Op::FunctionParameter, &[4, 1003]),
            (Op::Label, &[2000]),
            (Op::Load, &[4, 1010, 900]),
        ];
        let mut words = vec![MAGIC_NUMBER, 0, 0, 0, 0];
        for (opcode, operands) in start.iter().chain(body).chain(&[(Op::FunctionEnd, &[][..])]) {
            words.push((operands.len() as u32 + 1) << 16 | *opcode as u32);
            words.extend(*operands);
        }
        words
    }

    fn uses(body: &[(Op, &[u32])]) -> Vec<Use> {
        kernels(module(body).into_iter()).0.remove("k").unwrap().parameters
    }

    const COPY: [(Op, &[u32]); 5] = [
        (Op::PtrAccessChain, &[3, 1020, 1001, 1010]),
        (Op::Load, &[4, 1021, 1020]),
        (Op::IAdd, &[4, 1022, 1010, 1003]),
        (Op::PtrAccessChain, &[3, 1023, 1002, 1022]),
        (Op::Store, &[1023, 1021]),
    ];

    #[test]
    fn an_index_with_an_offset_is_not_at_the_start() {
        assert_eq!(uses(&COPY)[..2], [Use::READ, Use { writes_start: false, ..Use::WRITE }]);
    }

    #[test]
    fn a_pointer_that_a_loop_carries_escapes() {
        let uses = uses(&[(Op::Phi, &[3, 1020, 1021, 7]), (Op::Bitcast, &[3, 1021, 1001])]);
        assert_eq!(uses[..2], [Use::UNKNOWN, Use::default()]);
    }

    #[test]
    fn a_load_behind_a_flag_is_conditional_and_one_behind_a_range_is_not() {
        for (compared, reading, is_limit) in
            [(1010, Reading::InRange, true), (7, Reading::Conditionally, false)]
        {
            let body: [(Op, &[u32]); 8] = [
                (Op::ULessThan, &[5, 1020, compared, 1003]),
                (Op::BranchConditional, &[1020, 2001, 2002]),
                (Op::Label, &[2001]),
                (Op::Load, &[4, 1021, 1001]),
                (Op::Branch, &[2002]),
                (Op::Label, &[2002]),
                (Op::Load, &[4, 1022, 1002]),
                (Op::Return, &[]),
            ];
            let kernel = kernels(module(&body).into_iter()).0.remove("k").unwrap();
            assert_eq!(
                [kernel.parameters[0].reading, kernel.parameters[1].reading],
                [reading, Reading::Always]
            );
            assert_eq!(kernel.limits.has(2), is_limit);
        }
    }

    #[test]
    fn recursion_and_damaged_modules_do_no_harm() {
        assert_eq!(uses(&[(Op::FunctionCall, &[1, 1020, 1000, 1001])])[0], Use::UNKNOWN);
        let whole = module(&COPY);
        for index in 0..whole.len() {
            assert!(kernels(whole[..index].iter().copied()).0.is_empty());
            for damage in [0, 1 << 16 | Op::FunctionEnd as u32, u32::MAX] {
                let mut words = whole.clone();
                words[index] = damage;
                assert!(kernels(words.into_iter()).0.len() <= 1);
            }
        }
    }
}
