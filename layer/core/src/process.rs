//! What the layers of one process share: its settings, its output folder and its findings.

use crate::counters::Counters;
use crate::finding::{Draft, Reporter};
use crate::framework::Notice;
use crate::layer::Stack;
use crate::output::Output;
use crate::settings::OnError;
use crate::{Call, Event, Identity, Layer, Native, Report, Settings, Severity, signals, with_room};
use offtrace_api::Api;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

/// The process that the stack runs in. A forked child has its own.
pub struct Process {
    /// The `OFFTRACE_*` variables.
    pub settings: &'static Settings,
    /// Which process this is.
    pub identity: Identity,
    /// Where results go.
    pub output: Output,
    pub(crate) counters: Counters,
    pub(crate) reporter: Reporter,
    pub(crate) exiting: AtomicBool,
    /// A bit for each API that an ancestor used before the fork, by the API's index.
    inherited: u32,
    stack: OnceLock<Stack>,
}

impl Process {
    pub(crate) fn new(settings: &'static Settings, identity: Identity, inherited: u32) -> Process {
        let output = Output::open(settings, &identity);
        Process {
            counters: Counters::new(&output),
            reporter: Reporter::new(settings),
            exiting: AtomicBool::new(false),
            stack: OnceLock::new(),
            settings,
            identity,
            output,
            inherited,
        }
    }

    /// Raises a finding, unless it is suppressed. A repeat from one call site only adds to a count.
    pub fn report(&self, report: Report) {
        let Some(severity) = with_room(|| self.raise(report)) else { return };
        match (severity, self.settings.on_error) {
            (Severity::Error, OnError::Abort) => signals::expect_death(|| std::process::abort()),
            (Severity::Error, OnError::Trap) => signals::expect_death(trap),
            _ => {}
        }
    }

    /// Returns the severity of a finding that is new and not suppressed.
    fn raise(&self, report: Report) -> Option<Severity> {
        let finding = self.reporter.report(&self.output, &self.identity, report)?;
        self.broadcast(|layer| layer.finding(&finding));
        Some(finding.severity)
    }

    /// Stores `report` in place of what `draft` had, and prints nothing. To take a draft back, store a note.
    pub fn revise(&self, draft: &mut Draft, report: Report) {
        if let Some(finding) =
            with_room(|| self.reporter.describe(&self.output, &self.identity, report, false))
        {
            draft.revise(&self.output, finding);
        }
    }

    /// Raises `report`, a warning, in place of what `draft` had.
    pub fn confirm(&self, draft: Draft, report: Report) {
        with_room(|| match self.reporter.describe(&self.output, &self.identity, report.clone(), true) {
            Some(finding) if draft.confirm(&self.output, &finding) => {
                self.broadcast(|layer| layer.finding(&finding))
            }
            _ => self.report(report),
        });
    }

    /// Gives the driver's failure to the findings that `call` raised with [`Report::awaiting_native`].
    pub fn add_native(&self, call: &Call, native: Native) {
        self.reporter.add_native(&self.output, call.id(), native);
    }

    /// Adds to the timeline.
    pub fn emit(&self, event: Event) {
        self.broadcast(|layer| layer.event(&event));
    }

    /// Gives `notice` to every layer.
    #[inline]
    pub fn notify(&self, notice: Notice) {
        self.broadcast(|layer| layer.notice(&notice));
    }

    /// How many calls the process has made, in all APIs.
    pub fn calls_made(&self) -> u64 {
        self.counters.total()
    }

    /// Whether this is a forked child of a process that had already used `api`.
    #[inline]
    pub fn inherited(&self, api: Api) -> bool {
        self.inherited & 1 << api.index() != 0
    }

    pub(crate) fn set_layers(&self, layers: Vec<Box<dyn Layer>>) {
        self.stack.get_or_init(|| Stack::new(layers));
    }

    #[inline]
    pub(crate) fn stack(&self) -> Option<&Stack> {
        self.stack.get()
    }

    pub(crate) fn broadcast(&self, hook: impl Fn(&dyn Layer)) {
        if let Some(stack) = self.stack() {
            stack.broadcast(hook);
        }
    }
}

/// Stops in a debugger, or ends the process. A driver's handler, such as LLVM's, would swallow the signal.
fn trap() {
    // SAFETY: the handler that was there is put back as it was.
    unsafe {
        let mut before = std::mem::zeroed();
        libc::sigaction(libc::SIGTRAP, &std::mem::zeroed(), &mut before);
        libc::raise(libc::SIGTRAP);
        libc::sigaction(libc::SIGTRAP, &before, std::ptr::null_mut());
    }
}
