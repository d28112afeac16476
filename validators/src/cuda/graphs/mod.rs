//! The functions of graphs, bound to the shared rules.

mod any_node;

use super::kernels::{Launch, Shape};
use super::memory::transfer::Transfer;
use super::memory::{self, Allocation, Kind};
use super::state;
use super::streams::STREAMS;
use crate::layer::Table;
use crate::model::{Access, Checked, Class, Cx, Leak, Recording, RecordingRules};
use crate::streams::{Graphs, RECORDINGS};
use offtrace_api::{FunctionId, Handle, cuda, cuda::id};
use offtrace_core::finding::Origin;

static GRAPH: Class =
    Class::new("graph", "CUgraph", cuda::CUDA_ERROR_INVALID_VALUE, "cuGraphDestroy", Leak::Repeated);
static EXECUTABLE: Class = Class::new(
    "executable graph",
    "CUgraphExec",
    cuda::CUDA_ERROR_INVALID_VALUE,
    "cuGraphExecDestroy",
    Leak::Repeated,
);

static GRAPHS: Graphs = Graphs {
    streams: &STREAMS,
    graph: &GRAPH,
    executable: &EXECUTABLE,
    node_edits: |cx| &state(cx).node_edits,
    is_unknown_to_driver: memory::is_unknown_to_driver,
    is_registered: |memory| memory.data::<Allocation>().is_some_and(|data| data.kind == Kind::Registered),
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

pub fn register(table: &mut Table) {
    table.conventions.recordings = RecordingRules { replays, ..RECORDINGS };
    table.counted_class(&GRAPH);
    table.counted_class(&EXECUTABLE);
    table.on(|cx, args: cuda::cuGraphCreate| GRAPHS.create(cx, args.phGraph));
    table.on(|cx, args: cuda::cuGraphClone| GRAPHS.copy(cx, args.phGraphClone, args.originalGraph));
    table.on(|cx, args: cuda::cuGraphInstantiate| GRAPHS.instantiate(cx, args.phGraphExec, args.hGraph));
    table.on(|cx, args: cuda::cuGraphInstantiate_v2| GRAPHS.instantiate(cx, args.phGraphExec, args.hGraph));
    table.on(|cx, args: cuda::cuGraphInstantiateWithFlags| {
        GRAPHS.instantiate(cx, args.phGraphExec, args.hGraph)
    });
    table.on(|cx, args: cuda::cuGraphInstantiateWithParams| {
        GRAPHS.instantiate(cx, args.phGraphExec, args.hGraph)
    });
    table.on(|cx, args: cuda::cuGraphExecUpdate| GRAPHS.update(cx, args.hGraphExec, args.hGraph));
    table.on(|cx, args: cuda::cuGraphExecUpdate_v2| GRAPHS.update(cx, args.hGraphExec, args.hGraph));
    table.on(|cx, args: cuda::cuGraphLaunch| {
        state(cx).tables.note_hidden_writes();
        GRAPHS.launch(cx, args.hGraph, args.hStream)
    });
    table.on(add_kernel);
    table.on(add_copy);
    table.on(add_set);
    table.on(|cx, args: cuda::cuGraphAddChildGraphNode| GRAPHS.add_child(cx, args.hGraph, args.childGraph));
    table.on(|cx, args: cuda::cuGraphAddKernelNode| GRAPHS.add_unfollowed(cx, args.hGraph));
    table.on(add_allocation);
    table.on(|cx, args: cuda::cuGraphUpload| GRAPHS.upload(cx, args.hGraph, args.hStream));
    table.on_functions(&ORDERING_NODES, |cx| {
        GRAPHS.add_unknown(cx, Handle(cx.call.subject().unwrap_or(0) as usize))
    });
    // The destructor of a user object can tell the host that the graph's launches have finished.
    table.on(|cx, args: cuda::cuGraphRetainUserObject| GRAPHS.add_unknown(cx, args.graph));
    table.on_functions(NODE_CHANGES, |cx| GRAPHS.change_node(cx));
    table.on(|cx, args: cuda::cuGraphKernelNodeSetAttribute| match args.attr {
        cuda::CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE => GRAPHS.change_node(cx),
        _ => Ok(()),
    });
    table.needs_no_rule(WITHIN_GRAPH);
    any_node::register(table);
}

/// The capture that the call `began` started has ended, and has recorded `contents` into `graph`.
pub fn captured(cx: &Cx, graph: Handle, began: Origin, contents: Recording) {
    match began.function.base() {
        id::cuStreamBeginCaptureToGraph => drop(GRAPHS.edit(cx, graph, |old| old.extend(contents))),
        id::cuStreamBeginRecaptureToGraph => drop(GRAPHS.edit(cx, graph, |old| *old = contents)),
        _ => GRAPHS.note(cx, &GRAPH, graph, contents),
    }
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
    GRAPHS.add_node(cx, args.hGraph, &launch.command(cx, None, true)?)?;
    launch.explain_failure(cx, None);
    Ok(())
}

fn add_copy(cx: &Cx, args: cuda::cuGraphAddMemcpyNode) -> Checked {
    let Some(copy) = args.copyParams.read() else { return Ok(()) };
    GRAPHS.add_node(cx, args.hGraph, &Transfer::of_3d(&copy).command(cx, None)?)
}

fn add_set(cx: &Cx, args: cuda::cuGraphAddMemsetNode) -> Checked {
    let Some(set) = args.memsetParams.read() else { return Ok(()) };
    let set = Transfer::set(set.dst, set.elementSize, [set.width, set.height], set.pitch);
    GRAPHS.add_node(cx, args.hGraph, &set.command(cx, None)?)
}

/// A pool's bytes change hands within a graph, and one node may fill the host memory that a later node reads.
fn replays(access: &Access) -> bool {
    let is_own = |allocation: &Allocation| !allocation.is_pool && !allocation.is_on_host();
    access.span.object.as_ref().is_some_and(|memory| memory.is_block() || memory.data().is_some_and(is_own))
}
