//! Launches. A kernel's accesses are inferred from the pointers that its mangled name declares.
//!
//! Nothing tells how far a kernel goes from a pointer, so an access is just the byte that the pointer points at.

use super::devices::{self, Device};
use super::memory::{self, DEVICE};
use super::streams::{EVENT, STREAMS};
use super::{REFUSAL, state};
use crate::layer::Table;
use crate::model::{Checked, Command, Cx, Fault, HostView, KernelName, Mode, Obj, Pointer, Region, Span};
use crate::streams::Event;
use crate::streams::parameters::{self, Contents, Parameter, Purpose};
use offtrace_api::hip;
use offtrace_api_hip::launch::Launch;
use offtrace_api_hip::{kernels, query};
use offtrace_core::Rule;
use offtrace_core::apis::{self, Action, Object};
use offtrace_core::site::demangle;
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// The addresses that the host's ordinary memory can have.
const HOST_ADDRESSES: std::ops::Range<u64> = 1 << 20..1 << 48;

/// A kernel's parameters; `None` if its name doesn't declare them.
type Declaration = Option<Arc<[Parameter]>>;

/// The declaration of each kernel that has been launched, by its name.
#[derive(Default)]
pub struct Declarations(RwLock<FxHashMap<KernelName, Declaration>>);

impl Declarations {
    fn of(&self, cx: &Cx, symbol: &str) -> (KernelName, Declaration) {
        let known =
            self.0.read().get_key_value(symbol).map(|(name, declaration)| (*name, declaration.clone()));
        known.unwrap_or_else(|| {
            let (name, declaration) = (cx.kernel_name(symbol), parameters::declared(symbol).map(Arc::from));
            self.0.write().insert(name, declaration.clone());
            (name, declaration)
        })
    }
}

pub fn register(table: &mut Table) {
    table.on_each(|function| {
        let effect = apis::effect(function);
        (effect.action == Action::Launches && effect.object != Object::Graph).then_some(launch)
    });
}

fn launch(cx: &Cx) -> Checked {
    let Some(launch) = Launch::of(cx.call) else {
        // The kernel runs on streams that we don't know, and may write any memory.
        if cx.succeeds() {
            cx.assume_idle();
            cx.assume_all_written();
        }
        return Ok(());
    };
    let stream = STREAMS.resolve(cx, launch.stream)?;
    let events = [cx.get(launch.events[0], &EVENT)?, cx.get(launch.events[1], &EVENT)?];
    let mut command = command(cx, &launch, stream.as_ref())?;
    if events.iter().all(Option::is_none) {
        STREAMS.enqueue_unawaited(cx, stream.as_ref(), &mut command);
    } else if let Some(point) = STREAMS.enqueue(cx, stream.as_ref(), command) {
        events.iter().flatten().for_each(|event| Event::record(cx, event, point.clone()));
    }
    explain_failure(cx, &launch);
    Ok(())
}

/// The launch as a command.
pub fn command<'a>(cx: &Cx, launch: &Launch, stream: Option<&'a Obj>) -> Checked<Command<'a>> {
    let (name, declaration) =
        state(cx).declarations.of(cx, kernels::name(launch.kernel).as_deref().unwrap_or("?"));
    let declaration = declaration.filter(|_| !launch.is_packed());
    let mut command = Command::new(stream, "kernel");
    command.name = Some(name);
    command.has_hidden_pointers = declaration.is_none();
    for (index, parameter) in declaration.iter().flat_map(|parameters| parameters.iter().enumerate()) {
        command.has_hidden_pointers |=
            parameter.purpose != Purpose::Scalar && parameter.contents != Contents::Numbers;
        if matches!(parameter.purpose, Purpose::Scalar | Purpose::Bundle | Purpose::Opaque) {
            continue;
        }
        let subject = || format!("gives kernel `{}`, as argument {index},", demangle(&name));
        let Some(address) = launch.pointer(index) else {
            let fault = Fault::error(Rule::InvalidLaunch, format!("{} no value", subject()));
            return Err(cx.refuse(fault.help("give the address of each argument"), REFUSAL));
        };
        match memory::locate(cx, address) {
            Pointer::Live(allocation, offset) => {
                if let Some((own, other)) = foreign_devices(&allocation, stream) {
                    let message =
                        format!("{} {allocation} of device {own}, but runs on device {other}", subject());
                    let help = "allocate while the kernel's device is current, or enable peer access";
                    cx.report(
                        Fault::warning(Rule::WrongContext, message)
                            .help(help)
                            .related("made", allocation.origin),
                    );
                }
                add_access(cx, &mut command, launch, parameter, &allocation, offset);
            }
            // A pointer one past the end of a pool is the start of its neighbour.
            Pointer::Freed(allocation, _) if !matches!(cx.pointer(address - 1), Pointer::Live(it, _) if memory::is_pool(&it)) =>
            {
                cx.report(Fault::freed_argument(&name, index, &allocation));
            }
            _ if HOST_ADDRESSES.contains(&address) => {
                command.writes_host_memory |= parameter.purpose != Purpose::Input;
                if lacks_pageable_access(stream) {
                    command.unreachable.push((index, address));
                }
            }
            _ => {}
        }
    }
    Ok(command)
}

fn add_access(
    cx: &Cx,
    command: &mut Command,
    launch: &Launch,
    parameter: &Parameter,
    allocation: &Obj,
    offset: u64,
) {
    let (is_pool, is_on_host) = (memory::is_pool(allocation), memory::is_on_host(allocation));
    if parameter.purpose == Purpose::Flag {
        cx.expose(allocation);
    }
    let mode = match parameter.purpose {
        Purpose::Input => Mode::Read,
        // A kernel can have its effect through the addresses in a table, and only read the table.
        Purpose::OnlyOutput if parameter.contents == Contents::Numbers => Mode::ReadWrite,
        _ if is_pool => Mode::Read,
        Purpose::Output if parameter.contents == Contents::Numbers && !is_on_host => Mode::ReadWrite,
        _ => Mode::Unknown,
    };
    // With fewer threads than elements, launches may each work on a slice. With many more, they may add atomically.
    let (rest, threads) = (allocation.size().unwrap_or(0) - offset, launch.threads());
    let block = launch.block.iter().fold(1u64, |threads, &size| threads.saturating_mul(size.max(1).into()));
    let has_thread_each = threads == (rest / parameter.element).next_multiple_of(block);
    if !has_thread_each && offset == 0 && !is_pool {
        return command.may_somewhere(mode, Span::whole(allocation));
    }
    command.may(mode, Span::of(allocation, Region::linear(offset, 1)));
    command.talks_to_host |= is_on_host && parameter.contents == Contents::Structs;
    let is_swept = has_thread_each && threads > block && allocation.host_view() != HostView::Plain;
    if let Some(access) = command.accesses.last_mut().filter(|_| is_swept) {
        access.sure_bytes = rest;
    }
}

fn device_of(object: &Obj) -> Option<&Device> {
    devices::data(object.context.as_ref()?)
}

/// The devices of `allocation` and of `stream`, if a kernel on that stream can't reach the allocation.
fn foreign_devices(allocation: &Obj, stream: Option<&Obj>) -> Option<(i32, i32)> {
    let (own, other) = (device_of(allocation)?, device_of(stream?)?);
    let is_foreign = allocation.is(&DEVICE) && own.ordinal != other.ordinal && !other.has_peers.load(Relaxed);
    is_foreign.then_some((own.ordinal, other.ordinal))
}

fn lacks_pageable_access(stream: Option<&Obj>) -> bool {
    let ask = || query::device_attribute(hip::hipDeviceAttributePageableMemoryAccess) == Some(0);
    stream.and_then(device_of).is_some_and(|device| *device.lacks_pageable_access.get_or_init(ask))
}

/// Says which size is wrong, if that is why the runtime has rejected the launch.
pub fn explain_failure(cx: &Cx, launch: &Launch) {
    if ![REFUSAL, hip::hipErrorInvalidConfiguration].contains(&cx.forward().status) {
        return;
    }
    let limit = |attribute| query::device_attribute(attribute).map_or(u64::MAX, u64::from);
    let product =
        |sizes: [u32; 3]| sizes.iter().fold(1u64, |product, &size| product.saturating_mul(size.into()));
    let shape = |[x, y, z]: [u32; 3]| format!("{x} x {y} x {z}");
    let (threads, shared) =
        (hip::hipDeviceAttributeMaxThreadsPerBlock, hip::hipDeviceAttributeMaxSharedMemoryPerBlock);
    let is_too_long =
        |axis: usize| u64::from(launch.grid[axis]) * u64::from(launch.block[axis]) > u32::MAX.into();
    let (problem, help) = if launch.threads() == 0 {
        (
            format!("a grid of {} blocks of {} threads", shape(launch.grid), shape(launch.block)),
            "skip a launch that has no work",
        )
    } else if product(launch.block) > limit(threads) {
        let problem = format!(
            "{} threads in a block, where the device allows {}",
            product(launch.block),
            limit(threads)
        );
        (problem, "use smaller blocks, and more of them")
    } else if launch.shared_bytes > limit(shared) {
        let problem =
            format!("{} bytes of shared memory, where the device has {}", launch.shared_bytes, limit(shared));
        (problem, "ask for less dynamic shared memory")
    } else if (0..3).any(is_too_long) {
        ("2^32 or more threads in one dimension".into(), "let each thread do several elements")
    } else {
        return;
    };
    let name = kernels::name(launch.kernel).map_or("?".into(), |name| demangle(&name).to_string());
    cx.explain(Fault::error(Rule::InvalidLaunch, format!("launches `{name}` with {problem}")).help(help));
}
