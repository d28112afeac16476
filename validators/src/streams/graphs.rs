//! Graphs: the memory that their nodes use, and `stale-graph-pointer`.

use super::Streams;
use crate::model::{
    Checked, Class, Command, Cx, Freed, Group, Mode, New, Obj, Overflow, Pointer, RecordedUse, Recording,
    RecordingRules, Replay, Replayable, StaleWords,
};
use offtrace_api::{Handle, Ptr};
use offtrace_core::site::demangle;
use std::sync::atomic::{AtomicU64, Ordering};

/// How graphs are kept. An API says which accesses its launches replay.
pub const RECORDINGS: RecordingRules = RecordingRules {
    // A graph with more accesses is not checked for races, since its launch has to stay cheap.
    max_accesses: 32,
    overflow: Overflow::ReplayNone,
    judge_freed,
    ..RecordingRules::PLAIN
};

/// What the rules of graphs need to know about an API.
pub struct Graphs {
    /// The API's streams.
    pub streams: &'static Streams,
    /// The class of graphs.
    pub graph: &'static Class,
    /// The class of executable graphs. A launch that would use freed memory is refused with its status.
    pub executable: &'static Class,
    /// Where the API's state counts the changes to nodes.
    pub node_edits: fn(&Cx) -> &'static NodeEdits,
    /// Whether the driver says that it has no memory at an address.
    pub is_unknown_to_driver: fn(&Cx, u64) -> bool,
    /// Whether an allocation is the program's own memory, which was only registered.
    pub is_registered: fn(&Obj) -> bool,
}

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

impl Graphs {
    /// The call has made `handle`, a graph or an executable graph with these contents.
    pub fn note(&self, cx: &Cx, class: &'static Class, handle: Handle, contents: Recording) {
        let node_edits = (self.node_edits)(cx).0.load(Ordering::Relaxed);
        let graph = Graph { nodes: Replayable::new(contents), node_edits: node_edits.into() };
        cx.create(New::object(class, handle).data(graph).leak((self.streams.leak)(cx)));
    }

    /// Runs `change` on the recording of a known graph or executable graph.
    pub fn edit<T>(&self, cx: &Cx, handle: Handle, change: impl FnOnce(&mut Recording) -> T) -> Option<T> {
        let object = cx.find(handle)?;
        let graph = object.data::<Graph>()?;
        Some(graph.nodes.edit(|contents| {
            let node_edits = (self.node_edits)(cx).0.load(Ordering::Relaxed);
            if graph.node_edits.swap(node_edits, Ordering::Relaxed) != node_edits && object.is(self.graph) {
                contents.forget_memory();
            }
            change(contents)
        }))
    }

    fn contents(&self, cx: &Cx, graph: Handle) -> Recording {
        self.edit(cx, graph, |contents| contents.clone()).unwrap_or_else(Recording::unknown)
    }

    fn make(&self, cx: &Cx, class: &'static Class, result: Ptr<Handle>, contents: Recording) -> Checked {
        if cx.succeeds()
            && let Some(handle) = result.read()
        {
            self.note(cx, class, handle, contents);
        }
        Ok(())
    }

    /// Forwards a call that makes an empty graph.
    pub fn create(&self, cx: &Cx, result: Ptr<Handle>) -> Checked {
        self.make(cx, self.graph, result, Recording::default())
    }

    /// Forwards a call that makes a copy of `graph`.
    pub fn copy(&self, cx: &Cx, result: Ptr<Handle>, graph: Handle) -> Checked {
        self.make(cx, self.graph, result, self.contents(cx, graph))
    }

    /// Forwards a call that makes an executable graph of `graph`.
    pub fn instantiate(&self, cx: &Cx, result: Ptr<Handle>, graph: Handle) -> Checked {
        self.make(cx, self.executable, result, self.contents(cx, graph))
    }

    /// Forwards a call that gives `executable` the nodes of `graph`.
    pub fn update(&self, cx: &Cx, executable: Handle, graph: Handle) -> Checked {
        if cx.succeeds() {
            let new = self.contents(cx, graph);
            self.edit(cx, executable, |old| *old = new);
        }
        Ok(())
    }

    /// Forwards a call that adds `command` to `graph`.
    pub fn add_node(&self, cx: &Cx, graph: Handle, command: &Command) -> Checked {
        self.add(cx, graph, |contents| contents.add(cx, command))
    }

    /// Forwards a call that adds a node which may write any memory.
    pub fn add_unfollowed(&self, cx: &Cx, graph: Handle) -> Checked {
        let mut command = Command::new(None, "node");
        command.has_hidden_pointers = true;
        self.add_node(cx, graph, &command)
    }

    /// Forwards a call that adds a node which may also order any work outside its graph.
    pub fn add_unknown(&self, cx: &Cx, graph: Handle) -> Checked {
        self.add(cx, graph, |contents| contents.extend(Recording::unknown()))
    }

    /// Forwards a call that adds the nodes of `child` to `graph`.
    pub fn add_child(&self, cx: &Cx, graph: Handle, child: Handle) -> Checked {
        let nodes = self.contents(cx, child);
        self.add(cx, graph, |contents| contents.extend(nodes))
    }

    fn add(&self, cx: &Cx, graph: Handle, add: impl FnOnce(&mut Recording)) -> Checked {
        // A graph that the model doesn't know may be the one that a capture is filling.
        if cx.succeeds() && self.edit(cx, graph, add).is_none() {
            (self.streams.captures)(cx).add_unknown_command();
        }
        Ok(())
    }

    /// The call removes a node, or may give it other memory. Its first argument is an executable graph, or else a node.
    pub fn change_node(&self, cx: &Cx) -> Checked {
        if cx.call.function().info().params[0].ty == self.executable.ty {
            self.edit(cx, Handle(cx.call.words()[0] as usize), Recording::forget_memory);
        } else {
            (self.node_edits)(cx).0.fetch_add(1, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Forwards a call that launches `executable`.
    pub fn launch(&self, cx: &Cx, executable: Handle, stream: Handle) -> Checked {
        let (object, stream) = (cx.get(executable, self.executable)?, self.streams.resolve(cx, stream)?);
        if let Some(capture) = self.streams.capture_of(cx, stream.as_ref()) {
            let launched = self.contents(cx, executable);
            capture.recording.lock().extend(launched);
            return Ok(());
        }
        let mut command = Command::new(stream.as_ref(), "graph launch");
        command.has_hidden_pointers = true;
        let Some((object, graph)) =
            object.as_ref().and_then(|object| Some((object, object.data::<Graph>()?)))
        else {
            self.streams.enqueue(cx, stream.as_ref(), command);
            cx.assume_idle();
            return Ok(());
        };
        let Replay { stale, has_hidden_order } = graph.nodes.replay(cx, &mut command);
        if has_hidden_order || !stale.is_empty() {
            command.accesses.clear();
        }
        self.check_stale(cx, object, &stale)?;
        if cx.checks(Group::Memory) {
            assume_own_writes(cx, graph, &command);
        }
        command.runs_host_code = has_hidden_order;
        if let Some(point) = self.streams.enqueue(cx, stream.as_ref(), command) {
            graph.nodes.launched(point);
        }
        if has_hidden_order {
            cx.assume_idle();
        }
        Ok(())
    }

    /// Forwards a call that uploads `executable`, which follows its earlier launches.
    pub fn upload(&self, cx: &Cx, executable: Handle, stream: Handle) -> Checked {
        let (object, stream) = (cx.get(executable, self.executable)?, self.streams.resolve(cx, stream)?);
        let graph = object.as_ref().and_then(|object| object.data::<Graph>());
        let mut command = Command::new(stream.as_ref(), "graph upload");
        match graph {
            Some(graph) => graph.nodes.follow_last_launch(&mut command),
            None => command.after_event(None),
        }
        if let (Some(point), Some(graph)) = (self.streams.enqueue(cx, stream.as_ref(), command), graph) {
            graph.nodes.launched(point);
        }
        Ok(())
    }

    /// Reports the surest of the `stale` uses that are a block's, or at whose address the driver has no memory. Memory that was only
    /// unregistered is still the program's, so its use is not refused.
    fn check_stale(&self, cx: &Cx, graph: &Obj, stale: &[RecordedUse]) -> Checked {
        let address = |used: &RecordedUse| used.memory.handle.0 as u64 + used.offset;
        let is_gone =
            |used: &&RecordedUse| used.memory.is_block() || (self.is_unknown_to_driver)(cx, address(used));
        let surest =
            stale.iter().filter(is_gone).max_by_key(|used| (used.is_certain, used.memory.is_block()));
        let Some(used) = surest else { return Ok(()) };
        if !(self.is_registered)(&used.memory) {
            return cx.report_stale(used, stale_words(graph, used), self.executable.invalid);
        }
        cx.report(used.stale_fault(stale_words(graph, used)));
        Ok(())
    }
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
