//! Checked copies of CUDA kernels, made from their PTX.
//!
//! | Step | See |
//! | --- | --- |
//! | finding the PTX in what a program loads | [`image`] |
//! | reading it | `syntax`, `access`, `lines`, `registers` |
//! | what the kernel reaches, and which checks its constructs allow | `program` |
//! | which array each pointer came from | `roots` |
//! | what a kernel reads and writes, for the rules of order | [`uses`] |
//! | which kernels may talk to the host | [`signalling_kernels`] |
//! | writing the copy | `writer`, `rounding`, and one file for each check in `writer::checks` |
//!
//! The copy's own names start with `%ot_`, `$ot_` or `__offtrace_`.

mod access;
pub mod image;
mod lines;
mod program;
mod registers;
mod roots;
mod rounding;
mod signals;
mod syntax;
pub mod uses;
mod writer;

pub use signals::signalling_kernels;

use crate::{Checked, Options, OwnVariable, Unchecked, Variable};
use program::Program;
use syntax::StateSpace;

/// The longest text that is read.
pub const MAX_TEXT: usize = 128 << 20;

/// A checked copy of `kernel`, as a module of its own with two more `.u64` parameters: the table and the scratch
/// memory. The addresses of the [`Checked::borrowed`] variables follow the table's allocations.
pub fn rewrite(text: &str, kernel: &str, options: Options) -> Result<Checked, Unchecked> {
    if text.len() > MAX_TEXT {
        return Err(Unchecked::TooLarge);
    }
    let text = syntax::without_comments(text);
    let module = syntax::parse(&text)?;
    if module.version.is_empty() || module.target.is_empty() {
        return Err(Unchecked::Malformed("it states no version or no target".into()));
    }
    if module.address_size != "64" {
        return Err(Unchecked::Construct("32-bit addresses".into()));
    }
    let program = Program::of(&module, kernel)?;
    let plan = program.plan(options, module.is_debug());
    let mut checked = describe(&program);
    checked.code = writer::module(&module, &program, plan, &mut checked).into_bytes();
    Ok(checked)
}

fn describe(program: &Program) -> Checked {
    let parameters = vec![String::new(); program.bodies[0].parameters.len()];
    // Even an access through a parameter is looked up, before it is called a fault.
    let mut checked =
        Checked { parameters, follows_pointers: true, may_wait: program.may_wait(), ..Checked::default() };
    for program::Variable { declared, borrowed, .. } in &program.variables {
        // All of a function's arrays in local memory are parts of one variable.
        let name = if declared.name.starts_with("__local_depot") { "" } else { declared.name };
        checked.variables.push(Variable { name: name.into(), space: access::space_of(declared.space) });
        if borrowed.is_some() {
            checked.borrowed.push(name.into());
        } else if declared.space == StateSpace::Constant {
            let has_values = declared.initialiser.is_some() && !declared.refers_to_others();
            checked.mirrored.push(OwnVariable { name: name.into(), has_values });
        }
    }
    checked
}
