//! The functions of capture and graphs, bound to the shared rules.

use super::memory::{self, REGISTERED};
use super::streams::{self, STREAMS};
use super::{REFUSAL, copies, failures, kernels, state};
use crate::layer::Table;
use crate::model::{Access, Checked, Class, Cx, Leak, RecordingRules, Region};
use crate::streams::{Graphs, RECORDINGS};
use offtrace_api::hip::{self, id};
use offtrace_api::{FunctionId, Handle};
use offtrace_api_hip::launch::{Launch, stream_of};
use offtrace_core::apis::{self, Action};

static GRAPH: Class = Class::new("graph", "hipGraph_t", REFUSAL, "hipGraphDestroy", Leak::Repeated);
static EXECUTABLE: Class =
    Class::new("executable graph", "hipGraphExec_t", REFUSAL, "hipGraphExecDestroy", Leak::Repeated);

static GRAPHS: Graphs = Graphs {
    streams: &STREAMS,
    graph: &GRAPH,
    executable: &EXECUTABLE,
    node_edits: |cx| &state(cx).node_edits,
    is_unknown_to_driver: memory::is_unknown_to_runtime,
    is_registered: |memory| memory.is(&REGISTERED),
};

/// Functions that change nothing that is kept about a graph: its nodes are not checked against each other.
const WITHIN_GRAPH: [FunctionId; 3] =
    [id::hipGraphAddEmptyNode, id::hipGraphAddDependencies, id::hipGraphRemoveDependencies];

/// Nodes that use memory which we don't follow, and order nothing outside their graph.
const UNFOLLOWED: [FunctionId; 8] = [
    id::hipGraphAddMemcpyNode,
    id::hipGraphAddMemcpyNodeToSymbol,
    id::hipGraphAddMemcpyNodeFromSymbol,
    id::hipGraphAddMemAllocNode,
    id::hipGraphAddMemFreeNode,
    id::hipDrvGraphAddMemcpyNode,
    id::hipDrvGraphAddMemsetNode,
    id::hipDrvGraphAddMemFreeNode,
];

pub fn register(table: &mut Table) {
    table.conventions.recordings = RecordingRules { replays, ..RECORDINGS };
    table.counted_class(&GRAPH);
    table.counted_class(&EXECUTABLE);
    table.on_function(id::hipStreamBeginCapture, |cx| STREAMS.begin_capture(cx, stream_of(cx.call)));
    table.on(|cx, args: hip::hipStreamBeginCaptureToGraph| STREAMS.begin_capture(cx, args.stream));
    table.on(end_capture);
    table.on(|cx, args: hip::hipGraphCreate| GRAPHS.create(cx, args.pGraph));
    table.on(|cx, args: hip::hipGraphClone| GRAPHS.copy(cx, args.pGraphClone, args.originalGraph));
    table.on(|cx, args: hip::hipGraphInstantiate| GRAPHS.instantiate(cx, args.pGraphExec, args.graph));
    table.on(|cx, args: hip::hipGraphInstantiateWithFlags| {
        GRAPHS.instantiate(cx, args.pGraphExec, args.graph)
    });
    table.on(|cx, args: hip::hipGraphInstantiateWithParams| {
        GRAPHS.instantiate(cx, args.pGraphExec, args.graph)
    });
    table.on(|cx, args: hip::hipGraphLaunch| GRAPHS.launch(cx, args.graphExec, args.stream));
    table.on(|cx, args: hip::hipGraphUpload| GRAPHS.upload(cx, args.graphExec, args.stream));
    // The destructor of a user object can tell the host that the graph's launches have finished.
    table.on(|cx, args: hip::hipGraphRetainUserObject| GRAPHS.add_unknown(cx, args.graph));
    table.needs_no_rule(&WITHIN_GRAPH);
    table.on_each(|function| {
        let handler: fn(&Cx) -> Checked = match apis::effect(function).action {
            _ if WITHIN_GRAPH.contains(&function) => return None,
            Action::Records => add_node,
            Action::Updates => change,
            _ => return None,
        };
        Some(handler)
    });
}

fn end_capture(cx: &Cx, args: hip::hipStreamEndCapture) -> Checked {
    let Some(capture) = STREAMS.capture_of(cx, streams::of_call(cx)?.as_ref()) else { return Ok(()) };
    let status = cx.forward().status;
    // These two failures leave the capture open.
    if [hip::hipErrorStreamCaptureUnmatched, hip::hipErrorStreamCaptureWrongThread].contains(&status) {
        return Ok(());
    }
    let recording = STREAMS.end_capture(cx, &capture);
    match args.pGraph.read().filter(|_| status.is_success()) {
        Some(graph) if capture.origin.function == id::hipStreamBeginCaptureToGraph => {
            GRAPHS.edit(cx, graph, |old| old.extend(recording));
        }
        Some(graph) => GRAPHS.note(cx, &GRAPH, graph, recording),
        None => failures::breach(status)
            .and_then(|it| capture.fault(it))
            .into_iter()
            .for_each(|it| cx.explain(it)),
    }
    Ok(())
}

fn add_node(cx: &Cx) -> Checked {
    let graph = Handle(cx.call.subject().unwrap_or(0) as usize);
    if let Some(launch) = Launch::of(cx.call) {
        GRAPHS.add_node(cx, graph, &kernels::command(cx, &launch, None)?)?;
        kernels::explain_failure(cx, &launch);
        Ok(())
    } else if let Some(copy) = cx.call.args::<hip::hipGraphAddMemcpyNode1D>() {
        let side = |address: usize| Some((address as u64, Region::linear(0, copy.count as u64)));
        GRAPHS.add_node(
            cx,
            graph,
            &copies::command(cx, None, side(copy.dst.address()), side(copy.src.address()))?,
        )
    } else if let Some(set) =
        cx.call.args().and_then(|args: hip::hipGraphAddMemsetNode| args.pMemsetParams.read())
    {
        let [width, height, pitch] =
            [set.width.saturating_mul(set.elementSize as usize), set.height, set.pitch].map(|n| n as u64);
        let region = Region::pitched([0; 3], [width, height, 1], pitch, pitch.saturating_mul(height));
        GRAPHS.add_node(
            cx,
            graph,
            &copies::command(cx, None, Some((set.dst.address() as u64, region)), None)?,
        )
    } else if let Some(args) = cx.call.args::<hip::hipGraphAddChildGraphNode>() {
        GRAPHS.add_child(cx, graph, args.childGraph)
    } else if UNFOLLOWED.contains(&cx.call.function()) {
        GRAPHS.add_unfollowed(cx, graph)
    } else {
        GRAPHS.add_unknown(cx, graph)
    }
}

fn change(cx: &Cx) -> Checked {
    match cx.call.args::<hip::hipGraphExecUpdate>() {
        Some(args) => GRAPHS.update(cx, args.hGraphExec, args.hGraph),
        None => GRAPHS.change_node(cx),
    }
}

/// A pool's bytes change hands within a graph, and one node may fill the host memory that a later node reads.
fn replays(access: &Access) -> bool {
    access
        .span
        .object
        .as_ref()
        .is_some_and(|it| it.is_block() || !memory::is_pool(it) && !memory::is_on_host(it))
}
