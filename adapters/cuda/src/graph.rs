//! Graphs. The nodes are captured from a stream, so each command becomes what it would be on a queue.

use crate::driver::{Driver, both};
use crate::lane::Lane;
use crate::scope::Scope;
use crate::{command, launch};
use offtrace_api::cuda::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{self as hal, Command, Error, Launch, Node, Object, Result, defer};
use std::sync::Arc;

pub struct Graph {
    scope: Arc<Scope>,
    /// The nodes belong to this graph, and the executable graph knows them by it.
    graph: Handle,
    executable: Handle,
    /// The native node of each launch, by position.
    launches: Vec<Option<Handle>>,
}

impl Graph {
    /// # Safety
    /// As for `hal::Context::create_graph`.
    pub unsafe fn new(scope: &Arc<Scope>, nodes: &[Node]) -> Result<Graph> {
        let (driver, lane) = (scope.driver(), Lane::new(scope, 0)?);
        let mut graph = Graph {
            scope: scope.clone(),
            graph: Handle::NULL,
            executable: Handle::NULL,
            launches: Vec::new(),
        };
        // SAFETY: the caller's promise. The stream is ours alone, and the outputs outlive the calls.
        scope.enter(|| unsafe {
            // In this mode the capture forbids no other call, on any thread.
            driver.call(cuStreamBeginCapture_v2 {
                hStream: lane.stream,
                mode: CU_STREAM_CAPTURE_MODE_RELAXED,
            })?;
            let captured = capture(scope, lane.stream, nodes);
            let end = cuStreamEndCapture { hStream: lane.stream, phGraph: Ptr::new(&raw mut graph.graph) };
            graph.launches = both(captured, driver.call(end))?;
            let instantiate =
                |out| cuGraphInstantiateWithFlags { phGraphExec: out, hGraph: graph.graph, flags: 0 };
            graph.executable = driver.get(instantiate)?;
            Ok(())
        })?;
        Ok(graph)
    }

    /// Launches the graph on a live stream, with the context current.
    pub unsafe fn launch(&self, stream: Handle) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.scope.driver().call(cuGraphLaunch { hGraph: self.executable, hStream: stream }) }
    }
}

/// Puts `nodes` on a capturing stream. Returns the native node of each launch.
unsafe fn capture(scope: &Scope, stream: Handle, nodes: &[Node]) -> Result<Vec<Option<Handle>>> {
    // For each node, the native nodes that end it: a fill may have several, and a marker has those that it waits for.
    let mut ends: Vec<Vec<Handle>> = Vec::with_capacity(nodes.len());
    for node in nodes {
        let mut after: Vec<Handle> = node.after.iter().flat_map(|&at| &ends[at]).copied().collect();
        after.sort_unstable_by_key(|handle| handle.0);
        after.dedup();
        // SAFETY: the caller's promise; the list outlives the call.
        unsafe {
            if ends.last().map_or(&[][..], Vec::as_slice) != after {
                scope.driver().call(cuStreamUpdateCaptureDependencies {
                    hStream: stream,
                    dependencies: if after.is_empty() { Ptr::NULL } else { Ptr::new(after.as_mut_ptr()) },
                    numDependencies: after.len(),
                    flags: CU_STREAM_SET_CAPTURE_DEPENDENCIES,
                })?;
            }
            command::issue(scope, &node.command, stream)?;
            ends.push(latest_nodes(scope.driver(), stream)?);
        }
    }
    let launch = |(node, ends): (&Node, Vec<Handle>)| {
        ends.first().copied().filter(|_| matches!(node.command, Command::Launch(_)))
    };
    Ok(nodes.iter().zip(ends).map(launch).collect())
}

/// The nodes that a capturing stream's next command would wait for.
unsafe fn latest_nodes(driver: &Driver, stream: Handle) -> Result<Vec<Handle>> {
    let (mut status, mut count) = (0, 0);
    // SAFETY: the outputs outlive the call, and the driver's list lasts until the stream's next call.
    unsafe {
        let list = driver.get(|out| cuStreamGetCaptureInfo_v2 {
            hStream: stream,
            captureStatus_out: Ptr::new(&raw mut status),
            id_out: Ptr::NULL,
            graph_out: Ptr::NULL,
            dependencies_out: out,
            numDependencies_out: Ptr::new(&raw mut count),
        })?;
        Ok(list.trusted().iter(count).collect())
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let driver = self.scope.driver();
        // SAFETY: both graphs are ours; a pending launch still runs.
        unsafe {
            if !self.executable.is_null() {
                defer(self.scope.release(|| driver.call(cuGraphExecDestroy { hGraphExec: self.executable })));
            }
            if !self.graph.is_null() {
                defer(self.scope.release(|| driver.call(cuGraphDestroy { hGraph: self.graph })));
            }
        }
    }
}

impl Object for Graph {}

impl hal::Graph for Graph {
    unsafe fn update(&self, node: usize, launch: &Launch) -> Result<()> {
        let node = self.launches.get(node).copied().flatten();
        let node = node.ok_or_else(|| Error::unsupported("making a launch of an empty node"))?;
        self.scope.enter(|| {
            launch::with_parameters(&self.scope.device, launch, |parameters| {
                // SAFETY: the caller's promise; the node is this graph's, and the parameters outlive the call.
                unsafe {
                    self.scope.driver().call(cuGraphExecKernelNodeSetParams_v2 {
                        hGraphExec: self.executable,
                        hNode: node,
                        nodeParams: Ptr::new(parameters),
                    })
                }
            })
        })
    }
}
