//! A finding as a layer raises it: before its stacks are turned into names and lines.

use super::{Native, Severity};
use crate::site::Frame;
use crate::{Call, CallId, Site, thread_id};
use offtrace_api::{Api, FunctionId};
use std::borrow::Cow;

/// A call, remembered after it has returned: where an object was made, or a command submitted.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    /// The function called.
    pub function: FunctionId,
    /// The call's number. It is zero for a place between calls, of which `function` tells only the API.
    pub call: CallId,
    /// The calling thread.
    pub thread: u32,
    /// Its stack.
    pub site: &'static Site,
}

impl Origin {
    /// The call that the program made: `call`, or the runtime's call above it.
    #[inline]
    pub fn of(call: &Call) -> Origin {
        Origin::exactly(call.outermost())
    }

    /// The calling thread's code at `site`, which is no call, and has to do with the API of `self`.
    pub fn between_calls(self, site: &'static Site) -> Origin {
        Origin { call: 0, thread: thread_id(), site, ..self }
    }

    /// `call` itself, even where an adapter made it.
    #[inline(always)]
    pub fn exactly(call: &Call) -> Origin {
        Origin { function: call.function(), call: call.id(), thread: call.thread_id(), site: call.site() }
    }
}

/// Where a finding stands: at a call, or at the program's own code between calls.
#[derive(Clone, Copy, Debug)]
pub(super) struct Subject {
    pub api: Option<Api>,
    pub function: Option<FunctionId>,
    /// Zero between calls.
    pub call: CallId,
    pub thread: u32,
    pub site: &'static Site,
}

impl From<Origin> for Subject {
    fn from(Origin { function, call, thread, site }: Origin) -> Subject {
        Subject { api: Some(function.api()), function: (call != 0).then_some(function), call, thread, site }
    }
}

/// Another place that has a part in a finding.
#[derive(Clone, Debug)]
pub(super) enum Part {
    OnHost(Subject),
    /// Frames that are named already, such as a kernel's.
    Inside(Vec<Frame>),
}

/// A finding to give to [`crate::Process::report`].
#[derive(Clone, Debug)]
pub struct Report {
    pub(super) rule: Cow<'static, str>,
    pub(super) severity: Severity,
    pub(super) subject: Subject,
    pub(super) message: String,
    pub(super) help: String,
    pub(super) inner_frames: Vec<Frame>,
    pub(super) related: Vec<(String, Part)>,
    pub(super) native: Option<Native>,
    pub(super) awaits_native: bool,
    pub(super) count: u64,
}

impl Report {
    /// A finding about the call in progress, placed at the call that the program made. An error or
    /// warning makes [`Call::is_explained`] true. `message` follows the function's name, as in
    /// "reads bytes 0..16 of buffer #3".
    pub fn new(
        rule: impl Into<Cow<'static, str>>,
        severity: Severity,
        call: &Call,
        message: impl Into<String>,
    ) -> Report {
        if severity > Severity::Note {
            call.outermost().explained.set(true);
        }
        Report::at(rule, severity, Origin::of(call), message)
    }

    /// A finding about an earlier call, such as the one that made a leaked object.
    pub fn at(
        rule: impl Into<Cow<'static, str>>,
        severity: Severity,
        origin: Origin,
        message: impl Into<String>,
    ) -> Report {
        Report::about(rule.into(), severity, origin.into(), message.into())
    }

    /// A finding about the calling thread's own code at `site`, which is no call: an access, or a crash. `message`
    /// stands alone, as in "the host reads 4 bytes of allocation #3". `api` is the one that the fault has to do with.
    pub fn at_site(
        rule: impl Into<Cow<'static, str>>,
        severity: Severity,
        api: Option<Api>,
        site: &'static Site,
        message: impl Into<String>,
    ) -> Report {
        let subject = Subject { api, function: None, call: 0, thread: thread_id(), site };
        Report::about(rule.into(), severity, subject, message.into())
    }

    fn about(rule: Cow<'static, str>, severity: Severity, subject: Subject, message: String) -> Report {
        Report {
            rule,
            severity,
            subject,
            message,
            help: String::new(),
            inner_frames: Vec::new(),
            related: Vec::new(),
            native: None,
            awaits_native: false,
            count: 1,
        }
    }

    /// Says which thread the finding is about, where that is not the one that raises it.
    pub fn on_thread(mut self, thread: u32) -> Report {
        self.subject.thread = thread;
        self
    }

    /// Adds the one line that says what to do.
    pub fn help(mut self, help: impl Into<String>) -> Report {
        self.help = help.into();
        self
    }

    /// Adds another call that has a part in the fault, such as `the write`.
    pub fn related(mut self, role: impl Into<String>, origin: Origin) -> Report {
        self.related.push((role.into(), Part::OnHost(origin.into())));
        self
    }

    /// Adds a place in the program's own code that has a part in the fault, such as where another thread stands.
    pub fn related_site(mut self, role: impl Into<String>, site: &'static Site) -> Report {
        self.related
            .push((role.into(), Part::OnHost(Subject { function: None, call: 0, site, ..self.subject })));
        self
    }

    /// Adds a place inside a kernel that has a part in the fault.
    pub fn related_inside(mut self, role: impl Into<String>, frames: Vec<Frame>) -> Report {
        self.related.push((role.into(), Part::Inside(frames)));
        self
    }

    /// Puts `frames`, such as those of a kernel, before the site's own.
    pub fn inside(mut self, frames: Vec<Frame>) -> Report {
        self.inner_frames = frames;
        self
    }

    /// Adds the driver's failure.
    pub fn native(mut self, native: Native) -> Report {
        self.native = Some(native);
        self
    }

    /// Says that the call has yet to reach its driver. The finding is on disk in case that crashes, with
    /// room for what [`crate::Process::add_native`] may add.
    pub fn awaiting_native(mut self) -> Report {
        self.awaits_native = true;
        self
    }

    /// Makes this one report stand for `count` occurrences.
    pub fn times(mut self, count: u64) -> Report {
        self.count = count;
        self
    }
}
