//! The functions that launch a kernel.

use super::recent::{Recent, RecentAllocations};
use super::{Launch, Shape, accesses, limits};
use crate::cuda::streams::{self, EVENT, STREAMS};
use crate::cuda::{deaths, state};
use crate::layer::Table;
use crate::model::{Checked, Command, Cx, Fault, Obj};
use crate::streams::Event;
use offtrace_api::{Handle, Ptr, cuda, cuda::id};
use offtrace_api_cuda::arguments::launch_attributes;
use offtrace_core::Rule;

pub fn register(table: &mut Table) {
    table.on(|cx, args: cuda::cuLaunchKernel| {
        let launch =
            Launch { function: args.f, shape: shape(cx), params: args.kernelParams, extra: args.extra };
        launch.run(cx, args.hStream)
    });
    table.on(|cx, args: cuda::cuLaunchCooperativeKernel| {
        let launch =
            Launch { function: args.f, shape: shape(cx), params: args.kernelParams, extra: Ptr::NULL };
        launch.run(cx, args.hStream)
    });
    table.on(launch_with_attributes);
    table.on_functions(&[id::cuLaunch, id::cuLaunchGrid, id::cuLaunchGridAsync], |cx| {
        launch_unfollowed(cx, STREAMS.resolve(cx, streams::argument(cx))?)
    });
    // This launch follows the earlier commands of all its streams, and precedes their later commands.
    table.on_function(id::cuLaunchCooperativeKernelMultiDevice, |cx| {
        launch_unfollowed(cx, None).and_then(|()| streams::order_all(cx))
    });
}

/// A launch whose arguments the rules don't read.
fn launch_unfollowed(cx: &Cx, stream: Option<Obj>) -> Checked {
    let mut command = Command::new(stream.as_ref(), "kernel");
    command.has_hidden_pointers = true;
    state(cx).tables.note_hidden_writes();
    STREAMS.enqueue(cx, stream.as_ref(), command);
    Ok(())
}

/// The grid, block and shared memory size, which `cuLaunchKernel` and `cuLaunchCooperativeKernel` take as
/// the seven arguments after the function.
#[inline]
pub fn shape(cx: &Cx) -> Shape {
    let [gx, gy, gz, bx, by, bz, shared_bytes] =
        std::array::from_fn(|index| cx.call.words()[index + 1] as u32);
    Shape { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes }
}

fn launch_with_attributes(cx: &Cx, args: cuda::cuLaunchKernelEx) -> Checked {
    let Some(config) = args.config.read() else { return Ok(()) };
    let shape = Shape::of(&config);
    let launch = Launch { function: args.f, shape, params: args.kernelParams, extra: args.extra };
    deaths::check(cx, config.hStream, STREAMS.stream.ty, Rule::UseAfterRelease)?;
    let is_awaited = |it: cuda::CUlaunchAttribute| event_of(&it).is_some();
    if !state(cx).captures.any() && !launch_attributes(cx.call).any(is_awaited) {
        return launch.run(cx, config.hStream);
    }
    let stream = STREAMS.resolve(cx, config.hStream)?;
    let is_node = STREAMS.capture_of(cx, stream.as_ref()).is_some();
    let point = STREAMS.enqueue(cx, stream.as_ref(), launch.command(cx, stream.as_ref(), is_node)?);
    launch.explain_failure(cx, stream.as_ref());
    let Some(point) = point else {
        let is_updatable =
            |it: cuda::CUlaunchAttribute| it.id == cuda::CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE;
        // A kernel may give such a node other memory.
        if cx.succeeds() && launch_attributes(cx.call).any(is_updatable) {
            let capture = STREAMS.capture_of(cx, stream.as_ref());
            capture.iter().for_each(|capture| capture.recording.lock().forget_memory());
        }
        return Ok(());
    };
    for event in launch_attributes(cx.call).filter_map(|attribute| event_of(&attribute)) {
        deaths::check(cx, event, EVENT.ty, Rule::UseAfterRelease)?;
        cx.get(event, &EVENT)?.iter().for_each(|event| Event::record(cx, event, point.clone()));
    }
    Ok(())
}

/// The event that `attribute` has the kernel fire. The kernel decides when, and the program knows what has finished by
/// then, so the event counts as the launch's end.
fn event_of(attribute: &cuda::CUlaunchAttribute) -> Option<Handle> {
    match attribute.id {
        cuda::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT => Some(attribute.value.programmaticEvent().event),
        cuda::CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT => {
            Some(attribute.value.launchCompletionEvent().event)
        }
        _ => None,
    }
}

impl Launch {
    /// Forwards a launch that fires no event.
    #[inline(always)]
    fn run(&self, cx: &Cx, handle: Handle) -> Checked {
        let state = state(cx);
        let (mut own, mut spare) = (state.kernels.recent[cx.call.stripe()].try_lock(), None);
        let Recent { stream, allocations } =
            own.as_deref_mut().unwrap_or_else(|| spare.insert(Recent::default()));
        let stream = stream.resolve(cx, handle)?;
        let is_node = state.captures.any() && STREAMS.capture_of(cx, stream).is_some();
        let mut command = Command::new(stream, "kernel");
        self.describe(cx, stream, is_node, allocations, &mut command)?;
        if !STREAMS.enqueue_unawaited(cx, stream, &mut command) {
            self.explain_failure(cx, stream);
        }
        allocations.take_back(&mut command);
        Ok(())
    }

    /// The launch as a command. For a graph's node, pointers inside structs give no accesses.
    pub fn command<'a>(&self, cx: &Cx, stream: Option<&'a Obj>, is_node: bool) -> Checked<Command<'a>> {
        let mut command = Command::new(stream, "kernel");
        self.describe(cx, stream, is_node, &mut RecentAllocations::default(), &mut command).map(|()| command)
    }

    /// Fills `command` in place, since a command is too large to move cheaply.
    fn describe(
        &self,
        cx: &Cx,
        stream: Option<&Obj>,
        is_node: bool,
        recent: &mut RecentAllocations,
        command: &mut Command,
    ) -> Checked {
        let state = state(cx);
        if self.function.is_null() {
            return Ok(());
        }
        let signature = state.kernels.signature(cx, self.function)?;
        command.name = Some(signature.name);
        command.has_hidden_pointers = signature.parameters.is_none() || state.tables.is_in_variable();
        accesses::infer(cx, self, signature, stream, is_node, recent, command)?;
        if command.has_hidden_pointers {
            state.tables.note_hidden_writes();
        }
        Ok(())
    }

    /// Forwards the call. If the driver rejects the launch, reports why.
    pub fn explain_failure(&self, cx: &Cx, stream: Option<&Obj>) {
        let status = cx.forward().status;
        let is_rejected = matches!(
            status,
            cuda::CUDA_ERROR_INVALID_VALUE
                | cuda::CUDA_ERROR_INVALID_HANDLE
                | cuda::CUDA_ERROR_INVALID_CONTEXT
                | cuda::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
                | cuda::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE
                | cuda::CUDA_ERROR_INVALID_CLUSTER_SIZE
        );
        if !is_rejected {
            return;
        }
        if self.function.is_null() {
            let fault = Fault::error(Rule::InvalidLaunch, "launches a null function");
            return cx.explain(fault.help("check that looking the kernel up succeeded"));
        }
        let kernel = state(cx).kernels.get(cx, self.function);
        limits::fault(cx, self, &kernel, stream, status).into_iter().for_each(|fault| cx.explain(fault));
    }
}
