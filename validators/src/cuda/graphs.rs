//! Graphs: the memory that their nodes use, and `stale-graph-pointer`.

use super::kernels::{Launch, Shape};
use super::memory::{Allocation, copies};
use super::{caller, capture, state, streams};
use crate::layer::Table;
use crate::model::{Access, Checked, Class, Command, Cx, Fault, Leak, New, Obj, Point, Pointer};
use offtrace_api::{FunctionId, Handle, Ptr, cuda, cuda::id};
use offtrace_core::finding::Origin;
use offtrace_core::site::demangle;
use offtrace_core::{Rule, Severity};
use parking_lot::Mutex;
use std::sync::Arc;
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

/// A graph with more accesses than this is not checked for races: its launch has to stay cheap.
const MAX_ACCESSES: usize = 32;

/// Nodes that wait for, or signal, something outside their graph.
const ORDERING_NODES: [FunctionId; 6] = [
    id::cuGraphAddHostNode,
    id::cuGraphAddEventRecordNode,
    id::cuGraphAddEventWaitNode,
    id::cuGraphAddExternalSemaphoresSignalNode,
    id::cuGraphAddExternalSemaphoresWaitNode,
    id::cuGraphAddBatchMemOpNode,
];

/// An allocation that a node has the address of.
#[derive(Clone)]
struct Use {
    allocation: Obj,
    is_certain: bool,
    kernel: Option<Arc<str>>,
    origin: Origin,
}

/// What is known about a graph's nodes.
#[derive(Clone, Default)]
pub struct Contents {
    /// Whether a node orders work outside the graph.
    pub has_hidden_order: bool,
    uses: Vec<Use>,
    accesses: Vec<Access>,
}

impl Contents {
    /// Adds a node that does what `command` would.
    pub fn add(&mut self, cx: &Cx, command: &Command) {
        self.has_hidden_order |= command.runs_host_code;
        for access in &command.accesses {
            let Some(allocation) = access.span.object.clone() else { continue };
            let of = allocation.data::<Allocation>();
            // A pool's bytes change hands within a graph, and a node may fill a later one's host source.
            if of.is_some_and(|of| !of.is_pool && !of.is_on_host()) && self.accesses.len() <= MAX_ACCESSES {
                self.accesses.push(access.clone());
            }
            let (is_certain, kernel) = (access.is_certain, command.name.clone());
            if access.is_certain || command.name.is_some() {
                self.add_use(Use { allocation, is_certain, kernel, origin: cx.origin() });
            }
        }
    }

    fn add_use(&mut self, new: Use) {
        match self.uses.iter_mut().rfind(|old| Arc::ptr_eq(&old.allocation, &new.allocation)) {
            Some(old) if new.is_certain && !old.is_certain => *old = new,
            Some(_) => {}
            None => self.uses.push(new),
        }
    }

    fn extend(&mut self, other: Contents) {
        self.has_hidden_order |= other.has_hidden_order;
        self.accesses.extend(other.accesses);
        other.uses.into_iter().for_each(|new| self.add_use(new));
    }

    fn forget_memory(&mut self) {
        self.uses.clear();
        self.accesses.clear();
    }
}

/// How often a node of any graph was changed. A node's handle doesn't tell its graph, so such a
/// change makes every graph forget its memory. Executable graphs are copies, and keep theirs.
#[derive(Default)]
pub struct NodeEdits(AtomicU64);

/// What the object of a graph, or of an executable one, carries.
struct Graph {
    contents: Contents,
    node_edits: u64,
    last_launch: Point,
}

pub fn register(table: &mut Table) {
    table.class(&GRAPH);
    table.class(&EXECUTABLE);
    table.releases(id::cuGraphDestroy, &GRAPH);
    table.releases(id::cuGraphExecDestroy, &EXECUTABLE);
    table.on(|cx, args: cuda::cuGraphCreate| create(cx, &GRAPH, args.phGraph, Contents::default()));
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
    table.on(add_child);
    table.on(|cx, args: cuda::cuGraphAddNode| add_any(cx, args.hGraph, args.nodeParams));
    table.on(|cx, args: cuda::cuGraphAddNode_v2| add_any(cx, args.hGraph, args.nodeParams));
    table.on(|cx, args: cuda::cuGraphAddNode_v3| add_any(cx, args.hGraph, args.nodeParams));
    table.on_each(|function| {
        ORDERING_NODES.contains(&function).then_some(|cx: &Cx| {
            edit(cx, Handle(cx.call.words()[1] as usize), |contents| contents.has_hidden_order = true);
            Ok(())
        })
    });
    table.on_each(|function| {
        let removes = matches!(function, id::cuGraphDestroyNode | id::cuGraphNodeSetEnabled);
        (removes || function.name().contains("NodeSetParams")).then_some(change_node)
    });
}

/// The capture that `began` has ended, with `graph` as its result.
pub fn captured(cx: &Cx, graph: Handle, began: Origin, contents: Contents) {
    match began.function.base() {
        id::cuStreamBeginCaptureToGraph => drop(edit(cx, graph, |old| old.extend(contents))),
        id::cuStreamBeginRecaptureToGraph => drop(edit(cx, graph, |old| *old = contents)),
        _ => new_graph(cx, &GRAPH, graph, contents),
    }
}

fn new_graph(cx: &Cx, class: &'static Class, handle: Handle, contents: Contents) {
    let node_edits = state(cx).node_edits.0.load(Ordering::Relaxed);
    let graph = Mutex::new(Graph { contents, node_edits, last_launch: Point::default() });
    cx.create(New::object(class, handle).data(graph).leak(caller::leak(cx)));
}

/// Runs `change` on the contents of a known graph of either kind.
fn edit<T>(cx: &Cx, handle: Handle, change: impl FnOnce(&mut Contents) -> T) -> Option<T> {
    let object = cx.find(handle)?;
    let mut graph = object.data::<Mutex<Graph>>()?.lock();
    let node_edits = state(cx).node_edits.0.load(Ordering::Relaxed);
    if std::mem::replace(&mut graph.node_edits, node_edits) != node_edits && object.is(&GRAPH) {
        graph.contents.forget_memory();
    }
    Some(change(&mut graph.contents))
}

fn contents(cx: &Cx, graph: Handle) -> Contents {
    edit(cx, graph, |contents| contents.clone())
        .unwrap_or(Contents { has_hidden_order: true, ..Contents::default() })
}

fn create(cx: &Cx, class: &'static Class, result: Ptr<Handle>, contents: Contents) -> Checked {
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
    if cx.succeeds() {
        edit(cx, graph, |contents| contents.add(cx, command));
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

fn add_child(cx: &Cx, args: cuda::cuGraphAddChildGraphNode) -> Checked {
    if cx.succeeds() {
        let child = contents(cx, args.childGraph);
        edit(cx, args.hGraph, |contents| contents.extend(child));
    }
    Ok(())
}

fn add_any(cx: &Cx, graph: Handle, node: Ptr<cuda::CUgraphNodeParams>) -> Checked {
    let is_plain = node.cast::<u32>().read().is_some_and(|kind| kind <= cuda::CU_GRAPH_NODE_TYPE_MEMSET);
    edit(cx, graph, |contents| contents.has_hidden_order |= !is_plain);
    Ok(())
}

fn change_node(cx: &Cx) -> Checked {
    if cx.call.function().info().params[0].ty == "CUgraphExec" {
        edit(cx, Handle(cx.call.words()[0] as usize), Contents::forget_memory);
    } else {
        state(cx).node_edits.0.fetch_add(1, Ordering::Relaxed);
    }
    Ok(())
}

fn launch(cx: &Cx, args: cuda::cuGraphLaunch) -> Checked {
    let (object, stream) = (cx.get(args.hGraph, &EXECUTABLE)?, streams::resolve(cx, args.hStream)?);
    if let Some(capture) = capture::of(cx, stream.as_ref()) {
        capture.contents.lock().extend(contents(cx, args.hGraph));
        return Ok(());
    }
    let mut command = Command::new(stream.as_ref(), "graph launch");
    command.has_hidden_pointers = true;
    let Some((object, graph)) =
        object.as_ref().and_then(|object| Some((object, object.data::<Mutex<Graph>>()?)))
    else {
        cx.submit(command);
        cx.assume_idle();
        return Ok(());
    };
    let (stale, has_hidden_order) = {
        let Graph { contents, last_launch, .. } = &*graph.lock();
        let stale = contents.uses.iter().filter(|used| is_stale(cx, &used.allocation));
        let stale = stale.max_by_key(|used| used.is_certain).cloned();
        command.after_point(last_launch.clone());
        if stale.is_none() && !contents.has_hidden_order && contents.accesses.len() <= MAX_ACCESSES {
            command.accesses.extend(contents.accesses.iter().cloned());
        }
        (stale, contents.has_hidden_order)
    };
    match stale {
        Some(used) if used.is_certain => {
            return Err(cx.refuse(stale_fault(object, &used), cuda::CUDA_ERROR_INVALID_VALUE));
        }
        Some(used) => cx.report(stale_fault(object, &used)),
        None => {}
    }
    command.runs_host_code = has_hidden_order;
    if let Some(point) = cx.submit(command) {
        graph.lock().last_launch = point;
    }
    if has_hidden_order {
        cx.assume_idle();
    }
    Ok(())
}

/// Allocators that map new memory at an old address, or compare addresses before they launch a graph
/// again, know what they are doing.
fn is_stale(cx: &Cx, allocation: &Obj) -> bool {
    let may_return = || allocation.data::<Allocation>().is_some_and(Allocation::may_return);
    allocation.is_dead()
        && !(may_return() && matches!(cx.pointer(allocation.handle.0 as u64), Pointer::Live(..)))
}

fn stale_fault(graph: &Obj, used: &Use) -> Fault {
    let Use { allocation, is_certain, kernel, origin } = used;
    let (severity, node) = match kernel.as_ref().filter(|_| !is_certain) {
        Some(kernel) => (Severity::Warning, format!("kernel `{}` may use", demangle(kernel))),
        None => (Severity::Error, "a copy or fill uses".into()),
    };
    let message = format!("launches {graph}, in which {node} {allocation}, after that was freed");
    let fault = Fault::new(Rule::StaleGraphPointer, severity, message)
        .help("a graph keeps addresses, not memory: free it after the last launch, or update the graph")
        .related("the graph took the address", *origin);
    allocation.released().into_iter().fold(fault, |fault, release| fault.related("freed", release))
}
