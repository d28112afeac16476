//! One kernel with the functions and variables that it can reach, and what its constructs allow us to check.

use super::access::Access;
use super::syntax::{Declared, Function, Instruction, Module, StateSpace, Statement, declared, names};
use crate::{Deed, Options, Unchecked};
use std::collections::{HashMap, HashSet};

/// The most statements that a kernel and its functions may have.
const MAX_STATEMENTS: usize = 400_000;
/// The functions that the driver supplies to every module.
const SYSTEM_CALLS: [&str; 4] = ["vprintf", "__assertfail", "malloc", "free"];

/// A function that the kernel can reach.
pub struct Body<'a> {
    pub function: &'a Function<'a>,
    pub statements: Vec<Statement<'a>>,
    pub parameters: Vec<Declared<'a>>,
    /// The index in [`Program::variables`] of each variable that the function can name.
    pub variables: HashMap<&'a str, usize>,
}

impl<'a> Body<'a> {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction<'a>> {
        self.statements.iter().filter_map(Statement::instruction)
    }
}

pub struct Variable<'a> {
    pub declared: Declared<'a>,
    pub has_module_scope: bool,
    /// For a variable that the copy uses at the original's address, its index among those.
    pub borrowed: Option<usize>,
}

pub struct Program<'a> {
    /// The kernel comes first.
    pub bodies: Vec<Body<'a>>,
    pub variables: Vec<Variable<'a>>,
    /// The declarations of the system calls that are made.
    pub prototypes: Vec<&'a str>,
}

/// The checks that a kernel's constructs allow, besides bounds and alignment.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub barriers: bool,
    pub races: bool,
    pub uninitialised: bool,
}

fn construct(what: &str) -> Unchecked {
    Unchecked::Construct(what.into())
}

/// Whether a compiler made the variable for a literal or a table, which nothing writes.
fn is_literal(variable: &Declared) -> bool {
    let prefixes =
        ["$str", "__unnamed_", "__cudart_", "__const_$_", "_$_str", "assertM", "assertF", "printf"];
    prefixes.iter().any(|prefix| variable.name.starts_with(prefix))
        && variable.initialiser.is_some()
        && !variable.refers_to_others()
}

impl<'a> Program<'a> {
    pub fn of(module: &'a Module<'a>, kernel: &str) -> Result<Program<'a>, Unchecked> {
        let kernel = module.functions.get(kernel).filter(|own| own.is_kernel).ok_or(Unchecked::Missing)?;
        let mut program = Program { bodies: Vec::new(), variables: Vec::new(), prototypes: Vec::new() };
        let of_module: HashMap<_, _> = module.variables.iter().map(|own| (own.name, own)).collect();
        let (mut used, mut seen) = (HashMap::new(), HashSet::from([kernel.name]));
        let (mut waiting, mut size) = (vec![kernel], 0);
        while let Some(function) = waiting.pop() {
            let mut body = program.body(function)?;
            size += body.statements.len();
            if size > MAX_STATEMENTS {
                return Err(Unchecked::TooLarge);
            }
            for instruction in body.statements.iter().filter_map(Statement::instruction) {
                match callee(module, instruction)? {
                    Some(name) if !seen.insert(name) => {}
                    Some(name) if module.functions.contains_key(name) => {
                        waiting.push(&module.functions[name])
                    }
                    name => program.prototypes.extend(name.and_then(|name| module.prototypes.get(name))),
                }
                for &variable in instruction.inputs().filter_map(|name| of_module.get(name)) {
                    let index =
                        *used.entry(variable.name).or_insert_with(|| program.add(variable.clone(), true));
                    body.variables.entry(variable.name).or_insert(index);
                }
            }
            program.bodies.push(body);
        }
        // A copy's frames are larger, and the stack's size is the program's choice.
        if program.is_recursive() {
            return Err(construct("recursion"));
        }
        program.borrow_variables()?;
        Ok(program)
    }

    fn add(&mut self, declared: Declared<'a>, has_module_scope: bool) -> usize {
        self.variables.push(Variable { declared, has_module_scope, borrowed: None });
        self.variables.len() - 1
    }

    fn body(&mut self, function: &'a Function<'a>) -> Result<Body<'a>, Unchecked> {
        let parameters: Vec<_> = function.parameters.iter().flat_map(|text| declared(text)).collect();
        let in_parameter_space = parameters.iter().filter(|own| own.space == StateSpace::Parameter).count();
        if in_parameter_space != function.parameters.len() {
            return Err(construct("a function with parameters in registers"));
        }
        let (statements, mut variables) = (function.statements()?, HashMap::new());
        for statement in &statements {
            let Statement::Directive(text) = statement else { continue };
            for variable in declared(text) {
                match variable.space {
                    StateSpace::Register | StateSpace::Parameter => {}
                    StateSpace::Global | StateSpace::Constant => {
                        return Err(construct("a global variable inside a function"));
                    }
                    _ if variables.contains_key(variable.name) => {
                        return Err(construct("two variables with one name"));
                    }
                    _ => drop(variables.insert(variable.name, self.add(variable, false))),
                }
            }
        }
        Ok(Body { function, statements, parameters, variables })
    }

    /// Whether any function is left after taking away, in turn, each that no remaining function calls.
    fn is_recursive(&self) -> bool {
        let callees = |body| Body::instructions(body).filter_map(|own| Some(own.callee()?.0));
        let mut left: HashMap<_, _> =
            self.bodies.iter().map(|body| (body.function.name, (body, 0))).collect();
        for name in self.bodies.iter().flat_map(callees) {
            left.entry(name).and_modify(|(_, calls)| *calls += 1);
        }
        let mut uncalled = vec![self.bodies[0].function.name];
        while let Some((body, _)) = uncalled.pop().and_then(|name| left.remove(name)) {
            for name in callees(body) {
                left.entry(name).and_modify(|(_, calls)| *calls -= 1);
                uncalled.extend(left.get(name).filter(|(_, calls)| *calls == 0).map(|_| name));
            }
        }
        !left.is_empty()
    }

    fn borrow_variables(&mut self) -> Result<(), Unchecked> {
        let mut count = 0;
        for Variable { declared, borrowed, .. } in &mut self.variables {
            if declared.bytes.is_none() && declared.space != StateSpace::Shared {
                return Err(construct("a texture reference or a variable of unknown size"));
            }
            if declared.space == StateSpace::Global && !is_literal(declared) {
                *borrowed = Some(count);
                count += 1;
            }
        }
        Ok(())
    }

    fn instructions(&self) -> impl Iterator<Item = &Instruction<'a>> {
        self.bodies.iter().flat_map(Body::instructions)
    }

    pub fn shared(&self) -> impl Iterator<Item = &Declared<'a>> {
        self.variables.iter().map(|own| &own.declared).filter(|own| own.space == StateSpace::Shared)
    }

    pub fn plan(&self, options: Options, is_debug: bool) -> Plan {
        // Triton lays out shared memory and places barriers by itself, and lets idle lanes repeat accesses.
        let is_generated = self.shared().any(|variable| variable.name == "global_smem");
        let has_epochs = !is_generated && !self.instructions().any(has_own_order);
        let races = options.races
            && has_epochs
            && self.shared().next().is_some()
            && !self.instructions().any(hides_from_shadow);
        // The scans and sorts of CUB and CuPy work on a whole tile, however little of it is in use.
        let mut all_names = self.shared().map(|own| own.name).chain([self.bodies[0].function.name]);
        let moves_junk =
            all_names.any(|name| ["3cub", "6thrust", "cupy_"].iter().any(|library| name.contains(library)));
        let may_be_shared = |own: &Access| matches!(own.space, StateSpace::Shared | StateSpace::Generic);
        let has_volatile =
            self.instructions().filter_map(Access::of).any(|own| own.is_strong && may_be_shared(&own));
        Plan {
            barriers: has_epochs && self.instructions().filter(|own| is_aligned_barrier(own)).count() > 1,
            races,
            // A debug build copies a struct's padding with its members.
            uninitialised: races && !moves_junk && !has_volatile && !is_debug,
        }
    }

    /// Whether a thread may wait for what another block or the host writes.
    pub fn may_wait(&self) -> bool {
        self.bodies.iter().any(|body| {
            let used: HashSet<_> = body.instructions().flat_map(Instruction::inputs).collect();
            body.instructions().any(|instruction| {
                let is_poll = |own: Access| {
                    let is_fresh = own.is_strong || own.deed == Deed::Updates || instruction.has("cv");
                    is_fresh && own.is_global()
                };
                Access::of(instruction).is_some_and(is_poll)
                    && instruction.results().any(|own| used.contains(own))
            })
        })
    }
}

/// The function that `instruction` calls. Fails for an instruction that a copy can't have.
fn callee<'a>(module: &Module, instruction: &Instruction<'a>) -> Result<Option<&'a str>, Unchecked> {
    let mut mentioned = instruction.operands.iter().flat_map(|own| names(own));
    match instruction.callee() {
        Some((name, _)) if module.functions.get(name).is_some_and(|own| !own.is_kernel) => Ok(Some(name)),
        Some((name, _)) if SYSTEM_CALLS.contains(&name) => Ok(Some(name)),
        Some((name, _)) if module.has_function(name) => Err(construct("a function of another module")),
        Some(_) => Err(construct("a call through a pointer")),
        // These count on the number of registers that the kernel was built with.
        None if matches!(instruction.operation(), "setmaxnreg" | "tcgen05") => {
            Err(construct("warps that trade registers or tensor memory"))
        }
        None if mentioned.any(|name| module.has_function(name)) => {
            Err(construct("the address of a function"))
        }
        None => Ok(None),
    }
}

/// Whether the instruction is barrier 0, for all threads of the block.
pub fn is_block_barrier(instruction: &Instruction) -> bool {
    matches!(instruction.operation(), "bar" | "barrier")
        && !instruction.has("warp")
        && match instruction.operands[..] {
            ["0"] => instruction.has("sync"),
            [_, "0", _] => instruction.has("red"),
            _ => false,
        }
}

/// Whether the instruction is a block's barrier that all threads must reach at one and the same place.
pub fn is_aligned_barrier(instruction: &Instruction) -> bool {
    is_block_barrier(instruction) && (instruction.operation() == "bar" || instruction.has("aligned"))
}

/// Whether the instruction makes some lanes of a warp wait for each other.
pub fn joins_lanes(instruction: &Instruction) -> bool {
    let joining = ["shfl", "vote", "match", "redux", "elect", "mma", "wmma", "movmatrix"];
    joining.contains(&instruction.operation()) || instruction.opcode.starts_with("bar.warp")
}

/// Whether the instruction orders a part of the block, or several blocks.
fn has_own_order(instruction: &Instruction) -> bool {
    match instruction.operation() {
        "bar" | "barrier" => !is_block_barrier(instruction) && !joins_lanes(instruction),
        operation => matches!(operation, "mbarrier" | "mapa"),
    }
}

/// Whether the instruction may use shared memory, or order its use, in a way that the shadow doesn't follow.
fn hides_from_shadow(instruction: &Instruction) -> bool {
    let has_order = ["acquire", "release", "acq_rel"].iter().any(|order| instruction.has(order));
    match instruction.operation() {
        "fence" | "membar" | "wgmma" => true,
        "tex" | "tld4" | "txq" | "suld" | "sust" | "sured" | "suq" | "prefetch" | "prefetchu" => false,
        _ => {
            let has_address = instruction.operands.iter().any(|operand| operand.starts_with('['));
            has_order || has_address && Access::of(instruction).is_none()
        }
    }
}
