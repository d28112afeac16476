//! What a kernel does with the blocks of a pool, where no operator's schema says.

use super::Launch;
use super::signature::Signature;
use crate::model::{Command, Cx, Mode, Novelty, Pointer, Region, Span};
use crate::streams::parameters::{Contents, Parameter, Purpose};
use offtrace_core::framework::operators;

/// How CuPy's own elementwise and reduction kernels are named. Their last array is their result.
const CUPY_PREFIX: &str = "cupy_";
/// Those of them that write only where indices or a mask say, or add atomically.
const CUPY_PARTIAL: [&str; 6] = ["scatter", "put", "place", "histogram", "bincount", "mask"];

/// Adds the access through `parameter` to `first`, a byte of a block.
pub fn add(command: &mut Command, parameter: &Parameter, novelty: Novelty, first: Span) {
    let is_told = operators::with_running(|running| {
        running.invocation.operator.is_builtin || !running.operands.is_empty()
    });
    let mode = match (parameter.purpose, novelty) {
        (Purpose::Input, _) => Mode::Read,
        // Launches may share a result out by indices that we can't see.
        (_, Novelty::BeingFilled) => return command.may_somewhere(Mode::Read, first),
        _ if parameter.contents == Contents::Pointers || is_told == Some(true) => Mode::Read,
        (Purpose::OnlyOutput | Purpose::Output, _) | (_, Novelty::Fresh) => Mode::ReadWrite,
        _ => Mode::Read,
    };
    command.may(mode, first);
}

/// Adds the blocks that structs among the arguments describe. Array types start with their data's address, and a
/// struct's first word is never padding.
pub fn add_arrays<'a>(
    cx: &Cx,
    launch: &Launch,
    signature: &Signature,
    parameters: &[Parameter],
    value: impl Fn(usize) -> Option<&'a [u8]>,
    command: &mut Command,
) {
    if !cx.follows_blocks() {
        return;
    }
    let name = &*signature.name;
    let mut is_result = name.starts_with(CUPY_PREFIX) && !CUPY_PARTIAL.iter().any(|word| name.contains(word));
    let structs = parameters.iter().enumerate().filter(|(_, parameter)| parameter.size > 8);
    for (index, parameter) in structs.rev() {
        let Some(&word) = value(index).and_then(<[u8]>::first_chunk) else { continue };
        let address = u64::from_ne_bytes(word);
        let Some(novelty) = cx.give_block(address, launch.function, index) else {
            is_result &= !matches!(cx.pointer(address), Pointer::Live(..));
            continue;
        };
        let Pointer::Live(allocation, offset) = cx.pointer(address) else { continue };
        let first = Span::of(&allocation, Region::linear(offset, 1));
        match std::mem::take(&mut is_result) {
            true => command.may(Mode::ReadWrite, first),
            false => add(command, parameter, novelty, first),
        }
    }
}
