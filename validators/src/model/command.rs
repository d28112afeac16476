//! How an API's module describes a command: its queue, its wait list, and the bytes that it uses.

use super::class::Name;
use super::{Cx, KernelName, Obj, Object, Point, Span};
use offtrace_api::Handle;
use offtrace_core::Severity;
use offtrace_core::finding::Origin;
use offtrace_core::framework::Pool;
use offtrace_core::framework::operators::{self, Invocation};
use smallvec::SmallVec;
use std::fmt;

/// What a command does to an out-of-order queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fence {
    /// The command orders nothing but itself.
    #[default]
    None,
    /// With an empty wait list, the command follows every earlier command of its queue.
    Marker,
    /// As a marker, and every later command of the queue follows this command.
    Barrier,
}

/// What a command does with some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// The command only reads the bytes.
    Read,
    /// The command only writes the bytes.
    Write,
    /// The command reads and writes the bytes.
    ReadWrite,
    /// A kernel is given the bytes' address, and nothing tells what for. Such a use races with any write
    /// and with a copy's read, but not with another kernel's read or unknown use.
    Unknown,
}

/// One use of memory by a command.
#[derive(Clone, Debug)]
pub struct Access {
    /// The bytes.
    pub span: Span,
    /// What the command does with the bytes.
    pub mode: Mode,
    /// True for a copy or fill, and for the tensors of a framework's own operator. Any other kernel's access is inferred,
    /// and only ever gives a warning.
    pub is_certain: bool,
    /// Whether a kernel may leave the bytes unread, as it would an optional input.
    pub is_optional: bool,
    /// How many bytes from the start of `span` a kernel is sure to use. In an allocation, the host is free to use
    /// any others that the kernel doesn't change.
    pub sure_bytes: u64,
}

impl Mode {
    /// The verb for a message, as in "reads bytes 0..4" or "may read bytes 0..4".
    pub(super) fn verb(self, is_certain: bool) -> &'static str {
        match (self, is_certain) {
            (Mode::Read, true) => "reads",
            (Mode::Read, false) => "may read",
            (Mode::Write | Mode::ReadWrite, true) => "writes",
            (Mode::Write | Mode::ReadWrite, false) => "may write",
            (Mode::Unknown, _) => "may use",
        }
    }
}

impl Access {
    pub(super) fn verb(&self) -> &'static str {
        self.mode.verb(self.is_certain)
    }

    pub(super) fn severity(&self) -> Severity {
        if self.is_certain { Severity::Error } else { Severity::Warning }
    }
}

/// Work for a queue, to give to [`Cx::submit`].
#[must_use]
pub struct Command<'a> {
    /// Whether the call returns only when the command has finished.
    pub blocking: bool,
    /// Whether the command is a marker or a barrier.
    pub fence: Fence,
    /// A kernel's name, for messages.
    pub name: Option<KernelName>,
    /// Whether the command maps or unmaps, and so may touch mapped memory.
    pub is_mapping: bool,
    /// Whether the command runs the program's own code on the host, which may change any host memory and
    /// set user events.
    pub runs_host_code: bool,
    /// Whether the command is a kernel that may write allocations besides those in `accesses`, through
    /// pointers that it finds in memory.
    pub has_hidden_pointers: bool,
    /// Whether the command may write the host's ordinary memory at addresses that `accesses` leaves out, as a
    /// kernel does that is given such a pointer.
    pub writes_host_memory: bool,
    /// Whether the command is a kernel that may wait for the host, or tell it of its progress, through memory.
    pub talks_to_host: bool,
    /// A kernel's arguments, by index, that point into no allocation, on a device that can't reach the host's
    /// ordinary memory.
    pub unreachable: Vec<(usize, u64)>,
    /// The memory that the command uses.
    pub accesses: SmallVec<[Access; 4]>,
    pub(super) queue: Option<&'a Obj>,
    pub(super) what: &'static str,
    pub(super) waits: SmallVec<[Point; 2]>,
    pub(super) has_wait_list: bool,
    pub(super) waits_for_unknown: bool,
    pub(super) frees: Vec<Obj>,
    /// See [`Command::must_not_write`].
    pub(super) read_only: Vec<(usize, Obj)>,
}

impl<'a> Command<'a> {
    /// A command for `queue`, which may be unknown. `what` is a noun: `kernel`, `write`, `copy`.
    #[inline(always)]
    pub fn new(queue: Option<&'a Obj>, what: &'static str) -> Command<'a> {
        Command {
            blocking: false,
            fence: Fence::None,
            name: None,
            is_mapping: false,
            runs_host_code: false,
            has_hidden_pointers: false,
            writes_host_memory: false,
            talks_to_host: false,
            unreachable: Vec::new(),
            accesses: SmallVec::new(),
            queue,
            what,
            waits: SmallVec::new(),
            has_wait_list: false,
            waits_for_unknown: false,
            frees: Vec::new(),
            read_only: Vec::new(),
        }
    }

    /// The same work once more, for `queue`, with no wait list.
    pub fn again<'b>(&self, queue: Option<&'b Obj>) -> Command<'b> {
        let (name, accesses, unreachable) = (self.name, self.accesses.clone(), self.unreachable.clone());
        let Command { fence, runs_host_code, has_hidden_pointers, writes_host_memory, talks_to_host, .. } =
            *self;
        let plain = Command::new(queue, self.what);
        Command {
            fence,
            name,
            runs_host_code,
            has_hidden_pointers,
            writes_host_memory,
            talks_to_host,
            unreachable,
            accesses,
            ..plain
        }
    }

    /// The command waits for the work that these events stand for now.
    pub fn after(&mut self, cx: &Cx, events: impl IntoIterator<Item = Handle>) {
        events.into_iter().for_each(|event| self.after_event(cx.find(event).as_ref()));
    }

    /// The command waits for `event`. An unknown event may stand for any earlier command.
    pub fn after_event(&mut self, event: Option<&Obj>) {
        self.has_wait_list = true;
        match event.and_then(|event| event.point()) {
            Some(point) => self.waits.push(point),
            None => self.waits_for_unknown = true,
        }
    }

    /// Whether the command waits for an event that stands for work which the model has not seen.
    pub fn waits_for_unknown(&self) -> bool {
        self.waits_for_unknown
    }

    /// The command follows `point`, as a graph's launch follows the graph's previous launch.
    pub fn after_point(&mut self, point: Point) {
        self.waits.push(point);
    }

    /// The command is certain to read `span`.
    pub fn reads(&mut self, span: impl Into<Option<Span>>) {
        self.push(span.into(), Mode::Read, true);
    }

    /// The command is certain to write `span`.
    pub fn writes(&mut self, span: impl Into<Option<Span>>) {
        self.push(span.into(), Mode::Write, true);
    }

    /// The command is a kernel that is given `span`. Where an allocation may be a pool, give only the first
    /// byte.
    #[inline]
    pub fn may(&mut self, mode: Mode, span: impl Into<Option<Span>>) {
        self.push(span.into(), mode, false);
    }

    /// The command is a kernel that uses some unknown bytes of `span`. That races only with a copy of the
    /// whole span.
    pub fn may_somewhere(&mut self, mode: Mode, span: impl Into<Option<Span>>) {
        self.may(mode, span.into().map(|span| Span { region: span.region.somewhere(), ..span }));
    }

    /// The command frees `allocation`, which comes from [`Cx::to_free`], when the command runs.
    pub fn frees(&mut self, allocation: Option<Obj>) {
        self.frees.extend(allocation);
    }

    #[inline(always)]
    fn push(&mut self, span: Option<Span>, mode: Mode, is_certain: bool) {
        if let Some(span) = span.filter(|span| !span.region.is_empty()) {
            self.accesses.push(Access { span, mode, is_certain, is_optional: false, sure_bytes: 0 });
        }
    }
}

/// A submitted command, kept for messages. It prints as `the write on queue #1` or ``kernel `scale` on
/// queue #1``.
#[derive(Clone, Copy, Debug)]
pub struct Submitted {
    /// The call that submitted the command.
    pub origin: Origin,
    /// The command's noun, such as `write`.
    pub what: &'static str,
    /// A kernel's name.
    pub name: Option<KernelName>,
    pub(super) queue: Name,
    /// The framework's operator that submitted the command.
    pub(super) operator: Option<Invocation>,
}

impl Cx<'_> {
    /// The call's command on `queue`, for messages.
    #[inline(always)]
    pub(super) fn submitted_as(
        &self,
        queue: &Object,
        what: &'static str,
        name: Option<KernelName>,
    ) -> Submitted {
        let operator = operators::with_running(|running| running.invocation);
        Submitted { origin: self.origin(), what, name, queue: queue.name, operator }
    }
}

impl Submitted {
    /// The pool of the framework that submitted the command.
    pub(super) fn pool(&self) -> Option<&'static Pool> {
        self.operator.map(|invocation| invocation.operator.pool)
    }

    /// Whether one call of an operator has submitted both commands.
    pub(super) fn shares_operator(&self, other: &Submitted) -> bool {
        self.operator.zip(other.operator).is_some_and(|(own, other)| own.serial == other.serial)
    }

    /// The start of a message about the command, unless the function's name says enough.
    pub(super) fn subject(&self) -> String {
        if self.name.is_some() || self.operator.is_some() { self.title() + " " } else { String::new() }
    }

    /// The name of the command's queue.
    pub fn queue(&self) -> impl fmt::Display + use<> {
        self.queue
    }

    /// The command's name in a message, without its queue.
    pub fn title(&self) -> String {
        let named = |name| format!("{} `{}`", self.what, offtrace_core::site::demangle(name));
        match (&self.name, self.operator.map(|invocation| invocation.operator)) {
            // The names of a framework's own kernels fill pages.
            (Some(_), Some(operator)) if operator.is_builtin => format!("`{}`", operator.name),
            (Some(name), Some(operator)) => format!("{} of `{}`", named(name), operator.name),
            (Some(name), None) => named(name),
            (None, Some(operator)) => format!("the {} of `{}`", self.what, operator.name),
            (None, None) => format!("the {}", self.what),
        }
    }
}

impl fmt::Display for Submitted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.title(), self.queue)
    }
}

/// What the host waits for, or asks about.
#[derive(Clone, Copy)]
pub enum Wait<'a> {
    /// Every command of a queue, which may be unknown.
    Queue(Option<&'a Obj>),
    /// The work that these events stand for now.
    Events(&'a [Handle]),
    /// Every command of a context; of all contexts if the context is unknown.
    Context(Option<&'a Obj>),
    /// One command.
    Point(&'a Point),
}
