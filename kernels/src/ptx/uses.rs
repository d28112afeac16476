//! What each kernel does with the memory that its parameters point to.
//!
//! An access counts for a parameter only where `roots` is sure of its origin. Any other access to global memory
//! makes the kernel one with hidden pointers, and is no parameter's.

use super::access::Access;
use super::program::{Body, Program};
use super::registers::Registers;
use super::roots::{Origin, Roots, Source};
use super::signals::reaches_host;
use super::syntax::{self, Instruction, integer};
use crate::Deed;
use std::cell::RefCell;
use std::collections::HashMap;

/// How many assignments back an address is followed, to see whether it is the parameter itself.
const MAX_DEPTH: usize = 24;

/// What a kernel does through one parameter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ParameterUse {
    /// Whether it loads.
    pub reads: bool,
    /// Whether it stores.
    pub writes: bool,
    /// Whether the first thread's load, if that load runs, is of the very byte that the parameter points at.
    pub reads_start: bool,
    /// The same for a store.
    pub writes_start: bool,
    /// Whether every thread loads, before any branch.
    pub always_reads: bool,
    /// Whether the pointer also goes where we don't follow it: into memory, a function or an atomic operation.
    pub escapes: bool,
    /// For a struct, the positions of the 64-bit words that the kernel takes from it. Padding is never among them.
    pub words: Vec<usize>,
}

/// What is known of one kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelUse {
    /// One for each parameter.
    pub parameters: Vec<ParameterUse>,
    /// Whether the kernel uses pointers that it finds in memory, or whose origin we can't tell.
    pub has_hidden_pointers: bool,
    /// Whether it has volatile accesses, atomic loads and stores, or anything of system scope, which the host may take part in.
    pub talks_to_host: bool,
}

/// The kernels of one PTX text, by name. A kernel that can't be read is left out.
pub fn of_kernels(text: &str) -> Vec<(String, KernelUse)> {
    let text = syntax::without_comments(text);
    let Ok(module) = syntax::parse(&text) else { return Vec::new() };
    let kernels = module.functions.values().filter(|function| function.is_kernel);
    kernels
        .filter_map(|kernel| Some((kernel.name.into(), of_kernel(&Program::of(&module, kernel.name).ok()?))))
        .collect()
}

fn of_kernel(program: &Program) -> KernelUse {
    let body = &program.bodies[0];
    let (roots, first) = (Roots::of(program, body, &Registers::of(body)), FirstThread::of(body));
    let mut kernel = KernelUse {
        parameters: vec![ParameterUse::default(); body.parameters.len()],
        ..KernelUse::default()
    };
    let parameter = |operand: &str| match roots.origin(operand) {
        Origin::Fixed { source: Source::Parameter(index), .. } => Some(index),
        _ => None,
    };
    let mut has_branched = false;
    for instruction in
        body.instructions().filter(|instruction| !instruction.is_pure() || Access::of(instruction).is_some())
    {
        let access = Access::of(instruction);
        has_branched |= instruction.is_guarded() || instruction.operation() == "bra";
        let base = access.map_or("", |access| access.base);
        for index in instruction.inputs().filter(|&name| name != base).filter_map(parameter) {
            kernel.parameters[index].escapes = true;
        }
        let Some(access) = access else { continue };
        if let Some(index) = body.parameters.iter().position(|own| own.name == base && access.element == 8) {
            let word = access.offset as usize / 8;
            kernel.parameters[index].words.extend(word..word + access.bytes as usize / 8);
        }
        match (access.is_global(), roots.origin(base)) {
            (false, _) | (_, Origin::Fixed { source: Source::Variable { .. }, .. }) => {}
            (true, Origin::Fixed { source: Source::Parameter(index), .. }) => {
                let is_at_start = access.offset == 0 && first.value(base, MAX_DEPTH) == Some(Value::Pointer);
                kernel.parameters[index].add(&access, is_at_start, has_branched);
            }
            (true, _) => kernel.has_hidden_pointers = true,
        }
    }
    for (index, body) in program.bodies.iter().enumerate() {
        for access in body.instructions().filter_map(Access::of).filter(Access::is_global) {
            kernel.has_hidden_pointers |= index > 0;
            kernel.talks_to_host |= access.is_strong && access.deed != Deed::Updates;
        }
        kernel.talks_to_host |= body.instructions().any(reaches_host);
    }
    kernel
}

impl ParameterUse {
    fn add(&mut self, access: &Access, is_at_start: bool, has_branched: bool) {
        match access.deed {
            Deed::Reads if !access.is_strong => {
                (self.reads, self.reads_start) = (true, self.reads_start | is_at_start);
                self.always_reads |= !has_branched;
            }
            Deed::Writes if !access.is_strong => {
                (self.writes, self.writes_start) = (true, self.writes_start | is_at_start)
            }
            _ => self.escapes = true,
        }
    }
}

/// What a register holds in the grid's first thread.
#[derive(Clone, Copy, PartialEq)]
enum Value {
    Zero,
    /// A parameter, with nothing added.
    Pointer,
}

/// The values of a kernel's registers in the grid's first thread.
struct FirstThread<'a> {
    /// The one assignment of each register; `None` for a register that has several.
    assignments: HashMap<&'a str, Option<&'a Instruction<'a>>>,
    known: RefCell<HashMap<&'a str, Option<Value>>>,
}

impl<'a> FirstThread<'a> {
    fn of(body: &'a Body<'a>) -> FirstThread<'a> {
        let mut assignments = HashMap::new();
        for instruction in body.instructions() {
            for name in instruction.results() {
                let only = Some(instruction).filter(|_| !instruction.is_guarded());
                assignments.entry(name).and_modify(|known| *known = None).or_insert(only);
            }
        }
        FirstThread { assignments, known: RefCell::default() }
    }

    fn value(&self, operand: &'a str, depth: usize) -> Option<Value> {
        if integer(operand) == Some(0) || operand.starts_with("%tid.") || operand.starts_with("%ctaid.") {
            return Some(Value::Zero);
        }
        if let Some(&known) = self.known.borrow().get(operand) {
            return known;
        }
        let value = self.result(self.assignments.get(operand).copied()??, depth.checked_sub(1)?);
        self.known.borrow_mut().insert(operand, value);
        value
    }

    fn result(&self, instruction: &Instruction<'a>, depth: usize) -> Option<Value> {
        let value = |index| self.value(instruction.operand(index), depth);
        let is_zero = |index| value(index) == Some(Value::Zero);
        match instruction.operation() {
            "ld" if instruction.has("param") => Some(Value::Pointer),
            "mov" | "cvta" => value(1),
            "cvt" | "shl" | "shr" => is_zero(1).then_some(Value::Zero),
            "mul" | "and" => (is_zero(1) || is_zero(2)).then_some(Value::Zero),
            "mad" if is_zero(1) || is_zero(2) => value(3),
            "add" | "or" if is_zero(1) => value(2),
            "add" | "or" if is_zero(2) => value(1),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A kernel with the pointers `%a` and `%b`, the number `%n`, a struct, and the thread's offset `%i`.
    fn kernel(body: &str) -> KernelUse {
        let text = format!(
            ".version 8.0\n.target sm_80\n.address_size 64\n\
             .entry k(.param .u64 .ptr .global .align 4 a, .param .u64 .ptr .global .align 4 b, .param .u64 n, \
             .param .align 16 .b8 s[32]) {{\n\
             .reg .b64 %a, %b, %n, %i, %j, %k, %x, %y; .reg .b32 %t, %v; .reg .pred %p;\n\
             ld.param.b64 %a, [a]; ld.param.b64 %b, [b]; ld.param.b64 %n, [n];\n\
             mov.u32 %t, %tid.x; mul.wide.u32 %i, %t, 4;\n{body}\nret; }}"
        );
        of_kernels(&text).remove(0).1
    }

    #[test]
    fn a_copy_reads_one_start_and_writes_another() {
        let copy =
            kernel("add.s64 %x, %a, %i; ld.global.b32 %v, [%x]; add.s64 %y, %b, %i; st.global.b32 [%y], %v;");
        let [from, to, ..] = &copy.parameters[..] else { panic!("{copy:?}") };
        assert!(from.reads_start && from.always_reads && !from.writes && !from.escapes, "{copy:?}");
        assert!(to.writes_start && !to.reads && !copy.has_hidden_pointers, "{copy:?}");
    }

    #[test]
    fn an_offset_moves_the_access_and_a_guard_makes_it_optional() {
        let moved = kernel(
            "add.s64 %j, %i, %n; add.s64 %x, %a, %j; st.global.b32 [%x], %t; @%p ld.global.b32 %v, [%b+4];",
        );
        let [to, from, ..] = &moved.parameters[..] else { panic!("{moved:?}") };
        assert!(
            to.writes && !to.writes_start && from.reads && !from.reads_start && !from.always_reads,
            "{moved:?}"
        );
    }

    #[test]
    fn pointers_from_memory_are_hidden_and_stored_ones_escape() {
        let indirect = kernel("ld.global.b64 %x, [%a]; st.global.b64 [%x], %b; ld.param.b64 %y, [s+16];");
        assert!(indirect.has_hidden_pointers && !indirect.parameters[0].writes, "{indirect:?}");
        assert!(indirect.parameters[1].escapes && indirect.parameters[3].words == [2], "{indirect:?}");
        assert!(kernel("atom.global.add.u32 %v, [%a], 1;").parameters[0].escapes);
        assert!(kernel("ld.volatile.global.b32 %v, [%a];").talks_to_host);
        assert!(kernel("membar.sys;").talks_to_host && !kernel("membar.gl;").talks_to_host);
    }
}
