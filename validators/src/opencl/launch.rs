//! Launching kernels: their arguments, and the accesses that are inferred from those.

use super::check::*;
use super::classes::{BUFFER, IMAGE, KERNEL};
use super::command::{Enqueue, enqueue};
use super::kernel::{Argument, Kernel};
use super::memory::Memory;
use super::pointer::takes_host_memory;
use super::queue::Queue;
use super::signature::{Kind, Signature};
use super::source::Uses;
use super::transfer::overlap;
use super::work_size::{WorkSize, bad_launch, check_local_memory};
use crate::model::{Access, Command, Cx, Fault, Group, Mode, Obj, Pointer, Region, Scalars, Span};
use offtrace_api::{Handle, cl};
use offtrace_core::Rule;
use smallvec::SmallVec;
use std::sync::atomic::Ordering;

/// What a launch does with the memory of one argument.
struct Used {
    index: usize,
    span: Span,
    mode: Mode,
}

pub fn register(rules: &mut Rules) {
    rules.on(|cx, args: cl::clEnqueueNDRangeKernel| {
        let call = enqueue!(cx, args)?;
        let device = Queue::of(call.queue.as_ref()).map(|queue| &queue.device);
        let lists = [args.global_work_offset, args.global_work_size, args.local_work_size];
        launch(&call, args.kernel, &WorkSize::new(cx, device, args.work_dim, lists)?)
    });
    rules.on(|cx, args: cl::clEnqueueTask| launch(&enqueue!(cx, args)?, args.kernel, &WorkSize::single()));
    rules.on(native_kernel);
}

fn launch(call: &Enqueue, handle: Handle, size: &WorkSize) -> Step {
    let (cx, queue) = (call.cx, call.queue.as_ref());
    let object = lookup(cx, handle, &KERNEL)?;
    let kernel = object.as_ref().and_then(|object| object.data::<Kernel>());
    let mut command = Command::new(queue, "kernel");
    call.add_waits(&mut command)?;
    if let (Some(object), Some(kernel)) = (&object, kernel) {
        cx.same_context(queue, Some(object));
        cx.launch(object);
        command.name = Some(kernel.signature.name);
        describe(cx, queue, kernel, size, &mut command)?;
    }
    call.submit_in_place(&mut command);
    if cx.succeeds() {
        return Ok(());
    }
    if let Some(kernel) = kernel {
        explain_unset(kernel)?;
    }
    match Queue::of(queue).filter(|_| !handle.is_null()) {
        Some(queue) => size.explain(cx, handle, &queue.device),
        None => Ok(()),
    }
}

/// Checks the arguments of a launch on `queue`, and gives `command` the accesses that the kernel may make.
pub fn describe(
    cx: &Cx,
    queue: Option<&Obj>,
    kernel: &Kernel,
    size: &WorkSize,
    command: &mut Command,
) -> Step {
    command.has_hidden_pointers = kernel.has_hidden_pointers.load(Ordering::Relaxed);
    command.writes_host_memory = command.has_hidden_pointers && takes_host_memory(queue);
    let signature = &*kernel.signature;
    let mut local_memory = signature.local_memory;
    let mut used: SmallVec<[Used; 4]> = SmallVec::new();
    let arguments = kernel.arguments.lock().clone();
    for (index, (argument, parameter)) in arguments.iter().zip(&signature.parameters).enumerate() {
        let renewed;
        let argument = match argument {
            Argument::Pointer(freed, offset) if freed.is_dead() => {
                renewed = renew(cx, queue, signature, index, freed, *offset)?;
                &renewed
            }
            _ => argument,
        };
        let (object, offset) = match argument {
            Argument::Object(object) => (object, None),
            Argument::Pointer(allocation, offset) => (allocation, Some(*offset)),
            Argument::Local(bytes) => {
                local_memory = local_memory.saturating_add(*bytes);
                continue;
            }
            Argument::Host(address) => {
                if mode(parameter.uses, 0).is_some() && !takes_host_memory(queue) {
                    command.unreachable.push((index, *address));
                }
                command.writes_host_memory |= mode(parameter.uses, 0).is_some_and(|mode| mode != Mode::Read);
                continue;
            }
            Argument::Unset | Argument::Other | Argument::Number(_) => continue,
        };
        // A kernel takes no reference to its arguments, and the driver follows a handle at the launch.
        if offset.is_none() && object.is_dead() {
            return Err(cx.refuse(released(signature, index, object), cl::CL_INVALID_KERNEL_ARGS).into());
        }
        cx.same_context(queue, Some(object));
        let flags = Memory::flags(Some(object));
        if let Some(mode) = mode(parameter.uses, flags)
            && let Some(span) = reach(cx, signature, index, object, offset, size)
        {
            check_flags(cx, signature, index, object, flags);
            if mode == Mode::Read && parameter.uses.unknown && object.is(&BUFFER) {
                command.must_not_write(cx, index, object);
            }
            used.push(Used { index, span, mode });
        }
    }
    check_local_memory(cx, Queue::of(queue).map(|queue| &queue.device), &signature.name, local_memory)?;
    for (count, later) in used.iter().enumerate() {
        used[..count].iter().for_each(|earlier| check_aliasing(cx, signature, earlier, later));
    }
    let scalars = if cx.checks(Group::Memory) { scalars(signature, &arguments) } else { Scalars::default() };
    let accesses = &mut command.accesses;
    for Used { index, span, mode } in used.drain(..) {
        let uses = signature.parameters[index].uses;
        let (is_certain, is_optional) = (false, scalars.may_skip(uses.reading));
        let sure_bytes = match signature.parameters[index].size.filter(|_| !uses.scatters && !uses.unknown) {
            Some(_) if !uses.branches => span.region.bytes(),
            // A branch most often leaves out the work-items past the end.
            Some(element) if mode == Mode::Read && !is_optional => element as u64,
            _ => 0,
        };
        // The model checks only plain reads for bytes that nothing wrote, so a read before a write is added
        // separately.
        if mode != Mode::Read && uses.reads_first && cx.checks(Group::Memory) {
            accesses.push(Access {
                span: span.clone(),
                mode: Mode::Read,
                is_certain,
                is_optional,
                sure_bytes: 0,
            });
        }
        accesses.push(Access { span, mode, is_certain, is_optional, sure_bytes });
    }
    Ok(())
}

/// What the launch's integer arguments say about the reads that depend on them.
fn scalars(signature: &Signature, arguments: &[Argument]) -> Scalars {
    let mut scalars = Scalars::default();
    for (argument, parameter) in arguments.iter().zip(&signature.parameters) {
        let value = match (argument, &*parameter.type_name) {
            (Argument::Number(1..), "half" | "float" | "double") => continue,
            (&Argument::Number(number), "int") => i64::from(number as i32),
            (&Argument::Number(number), _) => number as i64,
            // A struct may hold any number.
            (Argument::Other, _) if parameter.kind != Kind::Pointer => 0,
            _ => continue,
        };
        scalars.add(value, parameter.uses.may_be_limit);
    }
    scalars
}

/// What an argument that points `offset` bytes into the `freed` allocation points to now. The driver only
/// passes the address on, so the launch is refused only if the kernel is certain to use freed memory.
#[cold]
fn renew(
    cx: &Cx,
    queue: Option<&Obj>,
    signature: &Signature,
    index: usize,
    freed: &Obj,
    offset: u64,
) -> Step<Argument> {
    let (address, uses) = (freed.handle.0 as u64 + offset, signature.parameters[index].uses);
    if let Pointer::Live(allocation, offset) = cx.pointer(address) {
        return Ok(Argument::Pointer(allocation, offset));
    }
    if mode(uses, 0).is_none() || cx.is_beneath() || !cx.checks(Group::Lifetime) {
        return Ok(Argument::Host(address));
    }
    if takes_host_memory(queue) && !cx.is_still_freed(freed, address) {
        cx.doubt_freed(freed, offset);
        return Ok(Argument::Host(address));
    }
    let fault = released(signature, index, freed);
    if !uses.branches && !uses.unknown {
        return Err(cx.refuse(fault, cl::CL_INVALID_KERNEL_ARGS).into());
    }
    cx.report(fault);
    Ok(Argument::Other)
}

/// The fault of launching with `object`, which is dead, as argument `index`.
#[cold]
fn released(signature: &Signature, index: usize, object: &Obj) -> Fault {
    let fault = Fault::error(
        Rule::UseAfterRelease,
        format!("{} is {object}, which has been released", signature.describe(index)),
    )
    .help("keep the object until the launch has been submitted, or set the argument again");
    let fault =
        object.released().into_iter().fold(fault, |fault, release| fault.related("released", release));
    fault.related("made", object.origin)
}

/// How a kernel uses memory that has these flags; `None` if the kernel never uses the memory.
fn mode(uses: Uses, flags: u64) -> Option<Mode> {
    match uses {
        Uses { writes: true, reads: true, .. } => Some(Mode::ReadWrite),
        Uses { writes: true, .. } => Some(Mode::Write),
        // Kernels that share memory only through atomics don't race.
        Uses { atomics: true, .. } => Some(Mode::Unknown),
        Uses { unknown: true, .. } if flags & cl::CL_MEM_READ_ONLY != 0 => Some(Mode::Read),
        Uses { unknown: true, .. } if flags & cl::CL_MEM_WRITE_ONLY != 0 => Some(Mode::Write),
        Uses { unknown: true, .. } => Some(Mode::Unknown),
        Uses { reads, .. } => reads.then_some(Mode::Read),
    }
}

/// The bytes of `object` that a launch may touch. For an allocation, `offset` is where the argument points.
fn reach(
    cx: &Cx,
    signature: &Signature,
    index: usize,
    object: &Obj,
    offset: Option<u64>,
    size: &WorkSize,
) -> Option<Span> {
    let limit = object.size().filter(|_| !size.is_empty())?;
    let (parameter, start) = (&signature.parameters[index], offset.unwrap_or(0));
    let (start, end) = match parameter.size.filter(|_| !parameter.uses.scatters && !parameter.uses.unknown) {
        Some(element) => {
            let byte = |id: u64| id.saturating_mul(element as u64).saturating_add(start);
            (byte(size.global_ids().start), byte(size.global_ids().end))
        }
        // An allocation may be a pool, of which the kernel is given any part, so only the first byte is
        // certain.
        None if offset.is_some() => (start, start + 1),
        None => (0, limit),
    };
    let is_left_to_guard = parameter.uses.writes && object.guard().is_some();
    if end > limit && !parameter.uses.branches && !is_left_to_guard {
        let message = format!(
            "may use bytes {start}..{end} of {object}, which has {limit} bytes: {} is indexed by the global id",
            signature.describe(index)
        );
        let fault = Fault::warning(Rule::OutOfBounds, message)
            .help("launch fewer work-items, or have the kernel skip those past the end");
        cx.report(fault.related("made", object.origin));
    }
    // A launch that lies wholly outside the object still counts as a use, so that the object's guard is
    // checked.
    let start = start.min(limit.saturating_sub(1));
    Some(Span::of(object, Region::linear(start, end.min(limit) - start)))
}

/// A kernel must not write what is `CL_MEM_READ_ONLY`, nor read what is `CL_MEM_WRITE_ONLY`.
fn check_flags(cx: &Cx, signature: &Signature, index: usize, object: &Obj, flags: u64) {
    let Uses { reads, writes, atomics, .. } = signature.parameters[index].uses;
    let (verb, flag) = match () {
        () if flags & cl::CL_MEM_READ_ONLY != 0 && (writes || atomics) => ("write", "CL_MEM_READ_ONLY"),
        () if flags & cl::CL_MEM_WRITE_ONLY != 0 && (reads || atomics) => ("read", "CL_MEM_WRITE_ONLY"),
        () => return,
    };
    let message = format!("may {verb} {object}, which is {flag}, through {}", signature.describe(index));
    cx.report(
        Fault::warning(Rule::AccessFlags, message)
            .help("make the memory with CL_MEM_READ_WRITE")
            .related("made", object.origin),
    );
}

/// A kernel must not write memory through one argument and reach that memory through another, if both
/// arguments are images or either is `restrict`.
fn check_aliasing(cx: &Cx, signature: &Signature, a: &Used, b: &Used) {
    let (first, second) = (&signature.parameters[a.index], &signature.parameters[b.index]);
    let is_image = |used: &Used| used.span.object.as_ref().is_some_and(|object| object.is(&IMAGE));
    let (reason, help) = if is_image(a) && is_image(b) && (first.uses.reads || second.uses.reads) {
        ("an image can't be read through one argument and written through another", "write to a second image")
    } else if first.is_restrict || second.is_restrict {
        ("`restrict` promises that they are apart", "pass separate memory, or drop `restrict`")
    } else {
        return;
    };
    let writes = |used: &Used| used.mode != Mode::Read;
    if let (true, Some(object)) = ((writes(a) || writes(b)) && overlap(&a.span, &b.span), &a.span.object) {
        let message = format!(
            "{} shares {object} with argument {}, and one may write: {reason}",
            signature.describe(a.index),
            b.index
        );
        cx.report(Fault::warning(Rule::AliasedArguments, message).help(help).related("made", object.origin));
    }
}

fn explain_unset(kernel: &Kernel) -> Step {
    match kernel.arguments.lock().iter().position(|argument| matches!(argument, Argument::Unset)) {
        Some(index) => Err(bad_launch(
            format!("{} is not set", kernel.signature.describe(index)),
            "set every argument first",
        )),
        None => Ok(()),
    }
}

fn native_kernel(cx: &Cx, args: cl::clEnqueueNativeKernel) -> Step {
    let call = enqueue!(cx, args)?;
    if args.user_func.is_null() {
        return Err(invalid("user_func is null", "pass the function to run"));
    }
    optional_list("cb_args", args.cb_args.try_into().unwrap_or(u32::MAX), "args", args.args)?;
    optional_list("num_mem_objects", args.num_mem_objects, "mem_list", args.mem_list)?;
    optional_list("num_mem_objects", args.num_mem_objects, "args_mem_loc", args.args_mem_loc)?;
    let mut command = call.command("native kernel")?;
    for buffer in args.mem_list.iter(args.num_mem_objects as usize) {
        let buffer = call.memory(buffer, &BUFFER)?;
        let mode = mode(Uses::UNKNOWN, Memory::flags(buffer.as_ref())).unwrap_or(Mode::Unknown);
        command.may(mode, buffer.as_ref().and_then(Span::whole));
    }
    command.runs_host_code = true;
    call.submit(command)
}
