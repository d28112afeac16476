//! Modules, kernels and launches. A kernel's accesses are inferred from its arguments and its SPIR-V.

use super::steps::Step;
use super::{class, context, create, memory};
use crate::kernel_summary::{Kernels, Summary, Use};
use crate::layer::Table;
use crate::model::{Checked, Class, Cx, Fault, Group, KernelName, Obj, Pointer, Reading, Region, Span};
use crate::spirv;
use offtrace_api::Handle;
use offtrace_api::ze::{self, id};
use offtrace_api_level_zero::arguments::{self, handle};
use offtrace_api_level_zero::module::{self, Part};
use offtrace_api_level_zero::own::{Setup, Value};
use offtrace_core::Rule;
use offtrace_core::site::demangle;
use parking_lot::Mutex;
use std::hash::Hash;
use std::sync::Arc;
use xxhash_rust::xxh3::Xxh3;

static MODULE: Class = class("module", "ze_module_handle_t", "zeModuleDestroy");
static KERNEL: Class = class("kernel", "ze_kernel_handle_t", "zeKernelDestroy");

/// What a module's object carries.
struct Module {
    kernels: Kernels,
    source: Arc<Source>,
}

/// What a module was made of, and for which device. The parts are kept only for the `kernels` layer.
#[derive(Default)]
pub struct Source {
    pub device: Handle,
    pub parts: Vec<Part>,
    /// A name for the parts.
    pub key: u128,
}

/// What a kernel's object carries.
pub struct Kernel {
    pub name: KernelName,
    /// What the kernel does with its parameters, if we saw its module as SPIR-V.
    summary: Option<Summary>,
    pub source: Arc<Source>,
    pub setup: Mutex<Setup>,
}

pub fn register(table: &mut Table) {
    table.on(|cx, args: ze::zeModuleCreate| {
        let kernels = || arguments::spirv(cx.call).filter(|_| cx.checks(Group::Order) && !cx.is_beneath());
        let kernels = || kernels().map(|words| spirv::kernels(words.into_iter())).unwrap_or_default();
        create(cx, &MODULE, context(cx)?.as_ref(), |new| {
            new.data(Module { kernels: kernels(), source: source(cx, args.hDevice).into() })
        })?;
        if cx.succeeds() {
            cx.got_past_builds();
        }
        Ok(())
    });
    table.on(|cx, args: ze::zeKernelCreate| {
        let (module, name) =
            (cx.get(args.hModule, &MODULE)?, arguments::kernel_name(cx.call).unwrap_or_default());
        let known = module.as_ref().and_then(|module| module.data::<Module>());
        let kernel = Kernel {
            summary: known.and_then(|it| it.kernels.0.get(&name).cloned()),
            name: cx.kernel_name(&name),
            source: known.map(|it| it.source.clone()).unwrap_or_default(),
            setup: Mutex::default(),
        };
        create(cx, &KERNEL, module.as_ref().and_then(|module| module.context.as_ref()), |new| {
            new.data(kernel)
        })
        .map(drop)
    });
    table.on(|cx, args: ze::zeKernelSetArgumentValue| {
        set(cx, |Setup { arguments, .. }| {
            let (index, size) = (args.argIndex as usize, args.argSize);
            arguments.resize(arguments.len().max(index + 1), None);
            match &mut arguments[index] {
                place if args.pArgValue.is_null() => *place = Some(Value::Size(size)),
                Some(Value::Bytes(bytes)) if bytes.len() == size => {
                    _ = args.pArgValue.cast().read_into(bytes)
                }
                place => *place = Some(Value::Bytes(args.pArgValue.cast().to_vec(size))),
            }
        })
    });
    table.on(|cx, args: ze::zeKernelSetGlobalOffsetExp| {
        set(cx, |setup| setup.offset = [args.offsetX, args.offsetY, args.offsetZ])
    });
    table.on(|cx, args: ze::zeKernelSetIndirectAccess| set(cx, |setup| setup.indirect_access = args.flags));
    table.on(|cx, args: ze::zeKernelSetGroupSize| {
        if cx.forward().status == ze::ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION {
            let message = format!(
                "asks for groups of {} x {} x {} work-items",
                args.groupSizeX, args.groupSizeY, args.groupSizeZ
            );
            let help = "stay within zeDeviceGetComputeProperties, or use the size that the kernel requires";
            cx.explain(Fault::error(Rule::InvalidLaunch, message).help(help));
        }
        set(cx, |setup| setup.group = Some([args.groupSizeX, args.groupSizeY, args.groupSizeZ]))
    });
    [&MODULE, &KERNEL].into_iter().for_each(|class| table.counted_class(class));
}

/// The source of the module that the call has made.
fn source(cx: &Cx, device: Handle) -> Source {
    let parts = if cx.checks(Group::Kernels) { module::parts(cx.call) } else { Vec::new() };
    let mut hasher = Xxh3::new();
    parts.hash(&mut hasher);
    Source { device, parts, key: hasher.digest128() }
}

/// The address that `value` could be.
pub fn address(value: &Value) -> Option<u64> {
    let Value::Bytes(bytes) = value else { return None };
    bytes[..].try_into().ok().map(u64::from_ne_bytes)
}

fn set(cx: &Cx, change: impl FnOnce(&mut Setup)) -> Checked {
    let kernel = cx.get(handle(cx.call, "hKernel"), &KERNEL)?;
    if let Some(kernel) = kernel.as_ref().and_then(|kernel| kernel.data::<Kernel>()).filter(|_| cx.succeeds())
    {
        change(&mut kernel.setup.lock());
    }
    Ok(())
}

/// The step for the call's launch, which takes the kernel's arguments as they are now.
pub fn launch(cx: &Cx, list: Option<&Obj>) -> Checked<Step> {
    let (object, mut step) = (cx.get(handle(cx.call, "hKernel"), &KERNEL)?, Step::new(cx, "kernel"));
    cx.same_context(list, object.as_ref());
    let kernel = object.as_ref().and_then(|kernel| kernel.data::<Kernel>());
    step.command.name = kernel.map(|kernel| kernel.name);
    let summary = kernel.and_then(|kernel| kernel.summary.as_ref());
    step.command.has_hidden_pointers = summary.is_none_or(|summary| summary.has_hidden_pointers);
    step.command.talks_to_host = summary.is_some_and(|summary| summary.talks_to_host);
    let Some(kernel) = kernel else { return Ok(step) };
    // This function sets the arguments itself, in a list whose sizes only the driver knows.
    if cx.call.function() == id::zeCommandListAppendLaunchKernelWithArguments {
        let mut setup = kernel.setup.lock();
        (setup.arguments, setup.group) =
            (vec![Some(Value::Bytes(Vec::new())); summary.map_or(0, |it| it.parameters.len())], None);
        step.command.has_hidden_pointers = true;
    }
    let (words, has_offset) = {
        let setup = kernel.setup.lock();
        (
            Vec::from_iter(setup.arguments.iter().map(|value| value.as_ref().map(address))),
            setup.offset != [0; 3],
        )
    };
    if let Some(index) =
        (0..summary.map_or(0, |it| it.parameters.len())).find(|&at| words.get(at).is_none_or(Option::is_none))
    {
        let message = format!("launches `{}` with argument {index} not set", demangle(&kernel.name));
        let fault = Fault::error(Rule::InvalidLaunch, message)
            .help("call zeKernelSetArgumentValue for each argument");
        if summary.is_some_and(|summary| summary.parameters[index] != Use::default()) {
            return Err(cx.refuse(fault, super::REFUSAL));
        }
    }
    for (index, address) in words.into_iter().enumerate().filter_map(|(index, word)| Some((index, word??))) {
        let used = summary.and_then(|summary| summary.parameters.get(index).copied()).unwrap_or(Use::UNKNOWN);
        if used == Use::default() || address == 0 {
            continue;
        }
        match memory::locate(cx, list, address) {
            Pointer::Live(allocation, offset) => {
                cx.same_context(list, Some(&allocation));
                let ((mode, is_at_start), rest) = (used.access(), allocation.size().unwrap_or(0) - offset);
                if is_at_start && !has_offset {
                    step.command.may(mode, Span::of(&allocation, Region::linear(offset, 1)));
                } else {
                    step.command.may_somewhere(mode, Span::of(&allocation, Region::linear(offset, rest)));
                }
                step.command
                    .accesses
                    .last_mut()
                    .into_iter()
                    .for_each(|it| it.is_optional = used.reading < Reading::InRange);
            }
            Pointer::Freed(allocation, _)
                if (used.reads || used.writes) && !is_something_else(cx, address) =>
            {
                cx.report(Fault::freed_argument(&kernel.name, index, &allocation));
            }
            _ => step.command.writes_host_memory |= used.writes || used.escapes,
        }
    }
    Ok(step)
}

/// Whether the address of a freed allocation may be something else by now: the host's memory, or the end of a neighbour.
fn is_something_else(cx: &Cx, address: u64) -> bool {
    offtrace_core::query::host::is_readable(address) || matches!(cx.pointer(address - 1), Pointer::Live(..))
}
