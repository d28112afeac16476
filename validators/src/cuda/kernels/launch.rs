//! The functions that launch a kernel.

use super::accesses::Inference;
use super::pointers::Search;
use super::recent::{Recent, RecentAllocations, RecentKernel};
use super::{Launch, Shape, blocks, images, limits};
use crate::cuda::streams::{self, EVENT, STREAMS};
use crate::cuda::{deaths, state};
use crate::layer::Table;
use crate::model::{Access, Checked, Command, Cx, Fault, Group, HostView, Obj, Routine, Touch};
use crate::streams::Event;
use offtrace_api::{Handle, Ptr, cuda, cuda::id};
use offtrace_api_cuda::arguments::{KernelArgument, launch_attributes};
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
    let words = cx.call.words().first_chunk::<8>().unwrap_or(&[0; _]);
    let [_, gx, gy, gz, bx, by, bz, shared_bytes] = std::array::from_fn(|index| words[index] as u32);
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

fn is_in_hosts_reach(access: &Access) -> bool {
    access.span.object.as_ref().is_some_and(|allocation| allocation.host_view() != HostView::Plain)
}

/// Submits `command`, which has these `unreachable` arguments. Says whether the call succeeded.
#[cold]
fn submit_astray(cx: &Cx, mut command: Command, unreachable: Vec<(usize, u64)>) -> bool {
    command.unreachable = unreachable;
    cx.submit(command).is_some()
}

impl Launch {
    /// Forwards a launch that fires no event.
    #[inline(always)]
    fn run(&self, cx: &Cx, handle: Handle) -> Checked {
        let state = state(cx);
        let Some(mut recent) = state.kernels.recent[cx.call.stripe()].try_lock() else {
            return self.run_whole(
                cx,
                STREAMS.resolve(cx, handle)?.as_ref(),
                &mut None,
                &mut RecentAllocations::default(),
            );
        };
        let Recent { stream, kernels, allocations, runs } = &mut *recent;
        let kernel = kernels.place(self.function);
        allocations.tidy();
        let is_routine = cx.takes_routines() && !state.captures.any() && !cx.may_have_operands();
        let stream = stream.resolve(cx, handle)?;
        let Some(queue) = stream.filter(|_| is_routine && !self.function.is_null()) else {
            return self.run_whole(cx, stream, kernel, allocations);
        };
        let signature = state.kernels.signature(cx, self.function, kernel)?;
        let Some(arguments) = signature.arguments(cx.call) else {
            return self.run_whole(cx, Some(queue), kernel, allocations);
        };
        let (mut search, mut inference) =
            (Search::new(cx, signature, Some(queue)), Inference::new(cx, self, arguments.0));
        runs.clear();
        search.run(
            arguments,
            false,
            allocations,
            #[inline(always)]
            |given| inference.run(given).into_iter().for_each(|run| runs.push((given.slot, run))),
        )?;
        let has_hidden_pointers =
            search.has_hidden_pointers | inference.has_hidden_pointers | state.tables.is_in_variable();
        if has_hidden_pointers {
            state.tables.note_hidden_writes();
        }
        let touches = runs.iter().map(|&(slot, run)| Touch { object: allocations.get(slot), run });
        let routine =
            Routine { queue, what: "kernel", name: Some(signature.name), has_hidden_pointers, touches };
        let has_succeeded = match search.unreachable.is_empty() {
            true => cx.submit_routine(&routine),
            false => submit_astray(cx, routine.command(), search.unreachable),
        };
        if !has_succeeded {
            self.explain_failure(cx, Some(queue));
        }
        Ok(())
    }

    /// [`Launch::run`] for a launch that can't be a [`Routine`].
    #[inline(never)]
    fn run_whole(
        &self,
        cx: &Cx,
        stream: Option<&Obj>,
        kernel: &mut Option<RecentKernel>,
        allocations: &mut RecentAllocations,
    ) -> Checked {
        let mut command = Command::new(stream, "kernel");
        self.describe(
            cx,
            stream,
            STREAMS.capture_of(cx, stream).is_some(),
            (kernel, allocations),
            &mut command,
        )?;
        if !STREAMS.enqueue_unawaited(cx, stream, &mut command) {
            self.explain_failure(cx, stream);
        }
        Ok(())
    }

    /// The launch as a command. For a graph's node, pointers inside structs give no accesses.
    pub fn command<'a>(&self, cx: &Cx, stream: Option<&'a Obj>, is_node: bool) -> Checked<Command<'a>> {
        let mut command = Command::new(stream, "kernel");
        self.describe(cx, stream, is_node, (&mut None, &mut RecentAllocations::default()), &mut command)
            .map(|()| command)
    }

    /// Fills `command` in place, since a command is too large to move cheaply.
    fn describe(
        &self,
        cx: &Cx,
        stream: Option<&Obj>,
        is_node: bool,
        (kernel, allocations): (&mut Option<RecentKernel>, &mut RecentAllocations),
        command: &mut Command,
    ) -> Checked {
        let state = state(cx);
        if self.function.is_null() {
            return Ok(());
        }
        let signature = state.kernels.signature(cx, self.function, kernel)?;
        command.name = Some(signature.name);
        command.has_hidden_pointers = signature.parameters.is_none() || state.tables.is_in_variable();
        if let Some(arguments @ (values, parameters)) = signature.arguments(cx.call) {
            let value = |index| match values.get(index)? {
                KernelArgument::Bytes(value) => Some(value),
                KernelArgument::Missing => None,
            };
            if cx.add_operands(command, (0..parameters.len()).filter_map(value)) {
                command.has_hidden_pointers = true;
            } else {
                blocks::add_arrays(cx, self, signature, parameters, value, command);
                let (mut search, mut inference) =
                    (Search::new(cx, signature, stream), Inference::new(cx, self, values));
                search.run(arguments, is_node, allocations, |given| inference.add_access(given, command))?;
                command.has_hidden_pointers |= search.has_hidden_pointers | inference.has_hidden_pointers;
                command.unreachable = search.unreachable;
            }
        }
        if command.has_hidden_pointers {
            state.tables.note_hidden_writes();
        }
        if cx.checks(Group::Memory) && command.accesses.iter().any(is_in_hosts_reach) {
            let kernel = state.kernels.get(cx, self.function).handle;
            command.talks_to_host |= images::may_signal(cx, kernel, &signature.name);
        }
        Ok(())
    }

    /// Forwards the call. If the driver rejects the launch, reports why.
    #[inline(never)]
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
