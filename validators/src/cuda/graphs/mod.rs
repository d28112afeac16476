//! Graphs: the memory that their nodes use, and `stale-graph-pointer`.

mod any_node;

use super::kernels::{Launch, Shape};
use super::memory::{self, Allocation, Kind, copies};
use super::streams::STREAMS;
use super::{caller, state};
use crate::layer::Table;
use crate::model::{
    Access, Checked, Class, Command, Cx, Freed, Group, Leak, Mode, New, Obj, Overflow, Pointer, RecordedUse,
    Recording, RecordingRules, Replay, Replayable, StaleWords,
};
use offtrace_api::{FunctionId, Handle, Ptr, cuda, cuda::id};
use offtrace_core::finding::Origin;
use offtrace_core::site::demangle;
use std::sync::atomic::{AtomicU64, Ordering};

static GRAPH: Class =
    Class::new("graph", "CUgraph", cuda::CUDA_ERROR_INVALID_VALUE, "cuGraphDestroy", Leak::Repeated);
static EXECUTABLE: Class = Class::new(
    "executable graph",
    "CUgraphExec",
    cuda::CUDA_ERROR_INVALID_VALUE,
    "cuGraphExecDestroy",
    Leak::Repeated,
);

const RECORDINGS: RecordingRules = RecordingRules {
    replays,
    // A graph with more accesses is not checked for races, since its launch has to stay cheap.
    max_accesses: 32,
    overflow: Overflow::ReplayNone,
    judge_freed,
    ..RecordingRules::PLAIN
};

/// Nodes that wait for, or signal, something outside their graph.
const ORDERING_NODES: [FunctionId; 6] = [
    id::cuGraphAddHostNode,
    id::cuGraphAddEventRecordNode,
    id::cuGraphAddEventWaitNode,
    id::cuGraphAddExternalSemaphoresSignalNode,
    id::cuGraphAddExternalSemaphoresWaitNode,
    id::cuGraphAddBatchMemOpNode,
];

/// Functions that remove a node, or may give it other memory.
#[rustfmt::skip]
const NODE_CHANGES: &[FunctionId] = &[
    id::cuGraphDestroyNode, id::cuGraphNodeSetEnabled, id::cuGraphKernelNodeSetParams_v2,
    id::cuGraphMemcpyNodeSetParams, id::cuGraphMemsetNodeSetParams, id::cuGraphHostNodeSetParams,
    id::cuGraphExternalSemaphoresSignalNodeSetParams, id::cuGraphExternalSemaphoresWaitNodeSetParams,
    id::cuGraphBatchMemOpNodeSetParams, id::cuGraphExecBatchMemOpNodeSetParams,
    id::cuGraphExecKernelNodeSetParams_v2, id::cuGraphExecMemcpyNodeSetParams,
    id::cuGraphExecMemsetNodeSetParams, id::cuGraphExecHostNodeSetParams,
    id::cuGraphExecChildGraphNodeSetParams, id::cuGraphExecExternalSemaphoresSignalNodeSetParams,
    id::cuGraphExecExternalSemaphoresWaitNodeSetParams, id::cuGraphNodeSetParams,
    id::cuGraphNodeSetParams_v2, id::cuGraphExecNodeSetParams, id::cuGraphKernelNodeSetParams,
    id::cuGraphExecKernelNodeSetParams,
];

/// Functions that change nothing that is kept about a graph. Its nodes are not checked against each other, its
/// own allocations are not followed, and a graph with an event node already counts as ordering anything.
#[rustfmt::skip]
const WITHIN_GRAPH: &[FunctionId] = &[
    id::cuGraphAddEmptyNode, id::cuGraphAddMemFreeNode, id::cuGraphAddDependencies,
    id::cuGraphAddDependencies_v2, id::cuGraphRemoveDependencies, id::cuGraphRemoveDependencies_v2,
    id::cuGraphEventRecordNodeSetEvent, id::cuGraphEventWaitNodeSetEvent,
    id::cuGraphExecEventRecordNodeSetEvent, id::cuGraphExecEventWaitNodeSetEvent,
];

/// How often a node of any graph was changed. A node's handle doesn't tell which graph has the node, so
/// each change makes every graph forget the memory that it uses. Executable graphs are copies, and are not
/// affected.
#[derive(Default)]
pub struct NodeEdits(AtomicU64);

/// What the object of a graph or of an executable graph carries.
struct Graph {
    nodes: Replayable,
    /// The value of [`NodeEdits`] when `nodes` were last brought up to date.
    node_edits: AtomicU64,
}

pub fn register(table: &mut Table) {
    table.conventions.recordings = RECORDINGS;
    table.counted_class(&GRAPH);
    table.counted_class(&EXECUTABLE);
    table.on(|cx, args: cuda::cuGraphCreate| create(cx, &GRAPH, args.phGraph, Recording::default()));
    table.on(|cx, args: cuda::cuGraphClone| {
        create(cx, &GRAPH, args.phGraphClone, contents(cx, args.originalGraph))
    });
    table.on(|cx, args: cuda::cuGraphInstantiate| instantiate(cx, args.phGraphExec, args.hGraph));
    table.on(|cx, args: cuda::cuGraphInstantiate_v2| instantiate(cx, args.phGraphExec, args.hGraph));
    table.on(|cx, args: cuda::cuGraphInstantiateWithFlags| instantiate(cx, args.phGraphExec, args.hGraph));
    table.on(|cx, args: cuda::cuGraphInstantiateWithParams| instantiate(cx, args.phGraphExec, args.hGraph));
    table.on(|cx, args: cuda::cuGraphExecUpdate| update(cx, args.hGraphExec, args.hGraph));
    table.on(|cx, args: cuda::cuGraphExecUpdate_v2| update(cx, args.hGraphExec, args.hGraph));
    table.on(launch);
    table.on(add_kernel);
    table.on(add_copy);
    table.on(add_set);
    table.on(|cx, args: cuda::cuGraphAddChildGraphNode| add_child(cx, args.hGraph, args.childGraph));
    table.on(|cx, args: cuda::cuGraphAddKernelNode| add_unfollowed(cx, args.hGraph));
    table.on(add_allocation);
    table.on(upload);
    table
        .on_functions(&ORDERING_NODES, |cx| add_unknown(cx, Handle(cx.call.subject().unwrap_or(0) as usize)));
    // The destructor of a user object can tell the host that the graph's launches have finished.
    table.on(|cx, args: cuda::cuGraphRetainUserObject| add_unknown(cx, args.graph));
    table.on_functions(NODE_CHANGES, change_node);
    table.on(|cx, args: cuda::cuGraphKernelNodeSetAttribute| match args.attr {
        cuda::CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE => change_node(cx),
        _ => Ok(()),
    });
    table.needs_no_rule(WITHIN_GRAPH);
    any_node::register(table);
}

/// The capture that the call `began` started has ended, and has recorded `contents` into `graph`.
pub fn captured(cx: &Cx, graph: Handle, began: Origin, contents: Recording) {
    match began.function.base() {
        id::cuStreamBeginCaptureToGraph => drop(edit(cx, graph, |old| old.extend(contents))),
        id::cuStreamBeginRecaptureToGraph => drop(edit(cx, graph, |old| *old = contents)),
        _ => new_graph(cx, &GRAPH, graph, contents),
    }
}

fn new_graph(cx: &Cx, class: &'static Class, handle: Handle, contents: Recording) {
    let node_edits = state(cx).node_edits.0.load(Ordering::Relaxed);
    let graph = Graph { nodes: Replayable::new(contents), node_edits: node_edits.into() };
    cx.create(New::object(class, handle).data(graph).leak(caller::leak(cx)));
}

/// Runs `change` on the recording of a known graph or executable graph.
fn edit<T>(cx: &Cx, handle: Handle, change: impl FnOnce(&mut Recording) -> T) -> Option<T> {
    let object = cx.find(handle)?;
    let graph = object.data::<Graph>()?;
    Some(graph.nodes.edit(|contents| {
        let node_edits = state(cx).node_edits.0.load(Ordering::Relaxed);
        if graph.node_edits.swap(node_edits, Ordering::Relaxed) != node_edits && object.is(&GRAPH) {
            contents.forget_memory();
        }
        change(contents)
    }))
}

fn contents(cx: &Cx, graph: Handle) -> Recording {
    edit(cx, graph, |contents| contents.clone()).unwrap_or_else(Recording::unknown)
}

fn create(cx: &Cx, class: &'static Class, result: Ptr<Handle>, contents: Recording) -> Checked {
    if cx.succeeds()
        && let Some(handle) = result.read()
    {
        new_graph(cx, class, handle, contents);
    }
    Ok(())
}

fn instantiate(cx: &Cx, result: Ptr<Handle>, graph: Handle) -> Checked {
    create(cx, &EXECUTABLE, result, contents(cx, graph))
}

fn update(cx: &Cx, executable: Handle, graph: Handle) -> Checked {
    if cx.succeeds() {
        let new = contents(cx, graph);
        edit(cx, executable, |old| *old = new);
    }
    Ok(())
}

fn add_node(cx: &Cx, graph: Handle, command: &Command) -> Checked {
    if cx.succeeds() && edit(cx, graph, |contents| contents.add(cx, command)).is_none() {
        add_to_unknown_graph(cx);
    }
    Ok(())
}

/// Forwards a call that adds a node which may write any memory.
fn add_unfollowed(cx: &Cx, graph: Handle) -> Checked {
    let mut command = Command::new(None, "node");
    command.has_hidden_pointers = true;
    add_node(cx, graph, &command)
}

/// Forwards a call that adds a node which may also order any work outside its graph.
fn add_unknown(cx: &Cx, graph: Handle) -> Checked {
    extend(cx, graph, Recording::unknown())
}

/// Forwards a call that adds `nodes` to `graph`.
fn extend(cx: &Cx, graph: Handle, nodes: Recording) -> Checked {
    if cx.succeeds() && edit(cx, graph, |contents| contents.extend(nodes)).is_none() {
        add_to_unknown_graph(cx);
    }
    Ok(())
}

/// A graph that the model doesn't know may be the one that a capture is filling.
fn add_to_unknown_graph(cx: &Cx) {
    state(cx).captures.add_unknown_command();
}

/// The graph's allocation may get the addresses of freed memory. It comes and goes with the graph's launches.
fn add_allocation(cx: &Cx, args: cuda::cuGraphAddMemAllocNode) -> Checked {
    if cx.succeeds()
        && let Some(node) = args.nodeParams.read()
    {
        cx.forget_addresses(node.dptr, node.bytesize as u64);
    }
    Ok(())
}

fn add_kernel(cx: &Cx, args: cuda::cuGraphAddKernelNode_v2) -> Checked {
    let Some(node) = args.nodeParams.read() else { return Ok(()) };
    let launch = Launch {
        function: if node.func.is_null() { node.kern } else { node.func },
        shape: Shape {
            grid: [node.gridDimX, node.gridDimY, node.gridDimZ],
            block: [node.blockDimX, node.blockDimY, node.blockDimZ],
            shared_bytes: node.sharedMemBytes,
        },
        params: node.kernelParams,
        extra: node.extra,
    };
    add_node(cx, args.hGraph, &launch.command(cx, None, true)?)?;
    launch.explain_failure(cx, None);
    Ok(())
}

fn add_copy(cx: &Cx, args: cuda::cuGraphAddMemcpyNode) -> Checked {
    let Some(copy) = args.copyParams.read() else { return Ok(()) };
    add_node(cx, args.hGraph, &copies::Transfer::of_3d(&copy).command(cx, None)?)
}

fn add_set(cx: &Cx, args: cuda::cuGraphAddMemsetNode) -> Checked {
    let Some(set) = args.memsetParams.read() else { return Ok(()) };
    let set = copies::Transfer::set(set.dst, set.elementSize, [set.width, set.height], set.pitch);
    add_node(cx, args.hGraph, &set.command(cx, None)?)
}

fn add_child(cx: &Cx, graph: Handle, child: Handle) -> Checked {
    extend(cx, graph, contents(cx, child))
}

fn change_node(cx: &Cx) -> Checked {
    if cx.call.function().info().params[0].ty == "CUgraphExec" {
        edit(cx, Handle(cx.call.words()[0] as usize), Recording::forget_memory);
    } else {
        state(cx).node_edits.0.fetch_add(1, Ordering::Relaxed);
    }
    Ok(())
}

fn launch(cx: &Cx, args: cuda::cuGraphLaunch) -> Checked {
    let (object, stream) = (cx.get(args.hGraph, &EXECUTABLE)?, STREAMS.resolve(cx, args.hStream)?);
    if let Some(capture) = STREAMS.capture_of(cx, stream.as_ref()) {
        let launched = contents(cx, args.hGraph);
        capture.recording.lock().extend(launched);
        return Ok(());
    }
    let mut command = Command::new(stream.as_ref(), "graph launch");
    command.has_hidden_pointers = true;
    state(cx).tables.note_hidden_writes();
    let Some((object, graph)) = object.as_ref().and_then(|object| Some((object, object.data::<Graph>()?)))
    else {
        STREAMS.enqueue(cx, stream.as_ref(), command);
        cx.assume_idle();
        return Ok(());
    };
    let Replay { stale, has_hidden_order } = graph.nodes.replay(cx, &mut command);
    if has_hidden_order || !stale.is_empty() {
        command.accesses.clear();
    }
    check_stale(cx, object, &stale)?;
    if cx.checks(Group::Memory) {
        assume_own_writes(cx, graph, &command);
    }
    command.runs_host_code = has_hidden_order;
    if let Some(point) = STREAMS.enqueue(cx, stream.as_ref(), command) {
        graph.nodes.launched(point);
    }
    if has_hidden_order {
        cx.assume_idle();
    }
    Ok(())
}

/// An upload follows the graph's earlier launches.
fn upload(cx: &Cx, args: cuda::cuGraphUpload) -> Checked {
    let (object, stream) = (cx.get(args.hGraph, &EXECUTABLE)?, STREAMS.resolve(cx, args.hStream)?);
    let graph = object.as_ref().and_then(|object| object.data::<Graph>());
    let mut command = Command::new(stream.as_ref(), "graph upload");
    match graph {
        Some(graph) => graph.nodes.follow_last_launch(&mut command),
        None => command.after_event(None),
    }
    if let (Some(point), Some(graph)) = (STREAMS.enqueue(cx, stream.as_ref(), command), graph) {
        graph.nodes.launched(point);
    }
    Ok(())
}

/// One node may write the bytes that a later node reads, but a launch is one command, whose reads come first.
fn assume_own_writes(cx: &Cx, graph: &Graph, launch: &Command) {
    if graph.nodes.edit(|contents| contents.has_hidden_pointers) {
        cx.assume_written(None);
    }
    for access in &launch.accesses {
        let is_filled = |memory: &&Obj| access.mode != Mode::Read || memory.is_dead();
        access.span.object.iter().filter(is_filled).for_each(|memory| cx.assume_written(Some(memory)));
    }
}

/// Reports the surest of the `stale` uses that are a block's, or at whose address the driver has no memory. Memory that was only
/// unregistered is still the program's, so its use is not refused.
fn check_stale(cx: &Cx, graph: &Obj, stale: &[RecordedUse]) -> Checked {
    let address = |used: &RecordedUse| used.memory.handle.0 as u64 + used.offset;
    let is_gone =
        |used: &&RecordedUse| used.memory.is_block() || memory::is_unknown_to_driver(cx, address(used));
    let surest = stale.iter().filter(is_gone).max_by_key(|used| (used.is_certain, used.memory.is_block()));
    let Some(used) = surest else { return Ok(()) };
    let was_registered = used.memory.data::<Allocation>().is_some_and(|data| data.kind == Kind::Registered);
    if !was_registered {
        return cx.report_stale(used, stale_words(graph, used), cuda::CUDA_ERROR_INVALID_VALUE);
    }
    cx.report(used.stale_fault(stale_words(graph, used)));
    Ok(())
}

/// A pool's bytes change hands within a graph, and one node may fill the host memory that a later node reads.
fn replays(access: &Access) -> bool {
    let is_own = |allocation: &Allocation| !allocation.is_pool && !allocation.is_on_host();
    access.span.object.as_ref().is_some_and(|memory| memory.is_block() || memory.data().is_some_and(is_own))
}

/// A graph keeps only addresses, so it works on new memory that the program has put at an old address. A pool
/// gives a block's address to whoever asks next, which is no such plan.
fn judge_freed(cx: &Cx, allocation: &Obj) -> Freed {
    let is_replaced = match cx.pointer(allocation.handle.0 as u64) {
        _ if allocation.is_block() => false,
        Pointer::Live(new, offset) => new.size().map(|size| size - offset) >= allocation.size(),
        Pointer::Freed(..) | Pointer::Unknown => false,
    };
    if is_replaced { Freed::Replaced } else { Freed::Stale }
}

fn stale_words(graph: &Obj, used: &RecordedUse) -> StaleWords {
    let node = match (used.operator.filter(|operator| operator.is_builtin), &used.kernel) {
        (Some(operator), _) => format!("`{}` uses", operator.name),
        (None, Some(kernel)) => format!("kernel `{}` may use", demangle(kernel)),
        (None, None) => "a copy or fill uses".into(),
    };
    let help = match used.memory.is_block() {
        true => "a graph keeps only addresses: keep what it uses alive, and copy new data into that",
        false => "a graph keeps only addresses: free the memory after the last launch, or update the graph",
    };
    StaleWords {
        message: format!("launches {graph}, in which {node} {}, after that was freed", used.memory),
        help,
        recorded: "the graph took the address",
    }
}
