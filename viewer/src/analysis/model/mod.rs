//! The result of an analysis. Serialised, it is the output of `offtrace report --format json`.
//!
//! Times are nanoseconds; points in time count from the run's first event.

mod course;
mod run;

pub use course::{Bound, Gap, Gaps, HostCode, HostWas, Parts, SlowStep, Steps, Verdict};
pub use run::Run;

use super::Statistics;
use crate::window::Window;
use offtrace_core::apis::Resources;
use offtrace_core::site::Frame;
use offtrace_core::{CallId, Finding};
use serde::Serialize;
use std::collections::BTreeMap;

/// The version of the JSON format. Adding a field doesn't change it.
pub const FORMAT_VERSION: u32 = 1;

/// Everything that is reported of a run. Each list of times has its largest total first.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub version: u32,
    pub run: Run,
    /// A sentence for each thing that the figures leave out.
    pub missing: Vec<String>,
    /// A sentence for each thing that the checks left out.
    pub unchecked: Vec<String>,
    /// The source files of findings and advice that were changed after the run.
    pub changed_sources: Vec<String>,
    /// The stretch of the run that the times are of, unless that is all of it.
    pub window: Option<Window>,
    /// What bounds the run; `None` if no call was traced.
    pub verdict: Option<Verdict>,
    /// The repeating step of the verdict's process, if it has one.
    pub steps: Option<Steps>,
    /// When the verdict's process left its devices idle.
    pub gaps: Gaps,
    /// What a process that has not exited was waiting for.
    pub in_flight: Vec<InFlight>,
    pub time: Time,
    pub kernels: Vec<Kernel>,
    /// Copies by direction, and fills.
    pub copies: Vec<Transfer>,
    /// The calls that the program made.
    pub calls: Vec<Calls>,
    /// The calls made beneath the program's calls. Their time is already part of `calls`.
    pub nested_calls: Vec<Calls>,
    /// The bookkeeping calls that were counted and not timed.
    pub counted_calls: BTreeMap<String, u64>,
    /// The calls that waited for a device, by call site.
    pub blocked: Vec<CallsAt>,
    /// The calls that compiled or loaded programs, by call site.
    pub builds: Vec<CallsAt>,
    pub ranges: Vec<Range>,
    /// Device time by a framework's innermost operator.
    pub operators: Vec<Operator>,
    /// Device time by the program's line, under a framework. Backward work stands at its forward line.
    pub lines: Vec<Line>,
    pub devices: Vec<Device>,
    /// In the order of their ranks.
    pub processes: Vec<Process>,
    pub straggler: Option<Straggler>,
    pub advice: Vec<Advice>,
    /// The most severe first.
    pub findings: Vec<Finding>,
}

/// Where the time went. All but the wall time and the memory are sums over processes and threads.
#[derive(Debug, Default, Serialize)]
pub struct Time {
    /// From the first event to the last.
    pub wall_ns: u64,
    pub busy_ns: u64,
    pub idle_ns: u64,
    pub overlap_ns: u64,
    pub kernel_ns: u64,
    pub copy_ns: u64,
    pub fill_ns: u64,
    /// The time in the program's calls, which includes the time blocked and the time in builds.
    pub call_ns: u64,
    pub blocked_ns: u64,
    pub build_ns: u64,
    /// From a launch call's start to its kernel's, for kernels that found the device idle.
    pub launch_latency: Option<Statistics>,
    /// The same delay for all kernels, which includes the time that a kernel waited behind earlier work.
    pub queue_delay: Option<Statistics>,
    /// The most that any one process had allocated.
    pub peak_memory_bytes: u64,
    /// The most that any one process's pools had given out, of what they held; `None` if no pool is followed.
    pub peak_in_use_bytes: Option<u64>,
}

/// Some kernels, copies and fills, and their time on the device.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Passes {
    pub count: u64,
    pub total_ns: u64,
    /// The time outside backward passes.
    pub forward_ns: u64,
    pub backward_ns: u64,
}

/// The device work of the operators with one name.
#[derive(Debug, Serialize)]
pub struct Operator {
    pub name: String,
    #[serde(flatten)]
    pub passes: Passes,
}

/// The device work of one line.
#[derive(Debug, Serialize)]
pub struct Line {
    pub place: Option<Place>,
    #[serde(flatten)]
    pub passes: Passes,
}

/// The runs of the kernels with one name.
#[derive(Debug, Default, Serialize)]
pub struct Kernel {
    pub name: String,
    /// The name for a table.
    pub short_name: String,
    #[serde(flatten)]
    pub time: Statistics,
    pub longest: Example,
    /// Where it was launched, as far as launches have a recorded site.
    pub sites: Vec<Place>,
    /// Its launches by their sizes, for the sizes that took the most time.
    pub launches: Vec<Launches>,
}

/// The launches of one kernel with one set of sizes.
#[derive(Clone, Debug, Serialize)]
pub struct Launches {
    /// The work-items in each dimension.
    pub items: Vec<u64>,
    /// Those of a group; none where the driver chooses.
    pub group: Vec<u64>,
    pub count: u64,
    pub total_ns: u64,
    #[serde(flatten)]
    pub resources: Resources,
}

/// The user's own frame of a stack.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Place {
    #[serde(flatten)]
    pub frame: Frame,
    /// In Python, the library's function that the user's line called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub called: Option<String>,
}

/// A call that has not returned, or a command that was not seen to finish.
#[derive(Debug, Serialize)]
pub struct InFlight {
    pub message: String,
    pub call: String,
    pub place: Option<Place>,
    /// How long a call has lasted.
    pub ns: Option<u64>,
    pub example: Example,
}

/// The copies in one direction, or the fills.
#[derive(Debug, Serialize)]
pub struct Transfer {
    pub name: String,
    #[serde(flatten)]
    pub time: Statistics,
    pub bytes: u64,
    pub bytes_per_second: u64,
}

/// The calls of one function.
#[derive(Debug, Serialize)]
pub struct Calls {
    pub name: String,
    #[serde(flatten)]
    pub time: Statistics,
    pub failed: u64,
}

/// The calls of one function from one place.
#[derive(Debug, Serialize)]
pub struct CallsAt {
    pub name: String,
    pub place: Option<Place>,
    #[serde(flatten)]
    pub time: Statistics,
    pub longest: Example,
}

/// The program's ranges or spans with one name, and the device work submitted inside them.
#[derive(Debug, Serialize)]
pub struct Range {
    pub name: String,
    #[serde(flatten)]
    pub time: Statistics,
    pub kernel_ns: u64,
    /// Copies and fills.
    pub copy_ns: u64,
    pub blocked_ns: u64,
    /// The kernels and copies that took the most time inside these ranges.
    pub work: Vec<RangeWork>,
}

/// One kernel or kind of copy inside a range.
#[derive(Debug, Serialize)]
pub struct RangeWork {
    pub name: String,
    pub count: u64,
    pub total_ns: u64,
}

/// One process's use of one device, from the start of the first command to the end of the last command.
#[derive(Debug, Serialize)]
pub struct Device {
    /// An index into [`Report::processes`].
    pub process: usize,
    pub name: String,
    pub queues: usize,
    /// The time with at least one command running.
    pub busy_ns: u64,
    /// The time with no command running.
    pub idle_ns: u64,
    /// The time with two or more commands running.
    pub overlap_ns: u64,
}

/// One process.
#[derive(Debug, Default, Serialize)]
pub struct Process {
    /// `rank N`, or the program's name and pid.
    pub name: String,
    /// The name of its folder, which is the `process` of its findings.
    pub folder: String,
    pub pid: u32,
    pub host: String,
    pub rank: Option<u32>,
    /// `exited`, `running`, `died` or `untraced`.
    pub state: &'static str,
    pub start_ns: u64,
    pub end_ns: u64,
    /// When its last device command ended.
    pub work_end_ns: Option<u64>,
    pub busy_ns: u64,
    pub call_ns: u64,
    pub blocked_ns: u64,
    pub peak_memory_bytes: u64,
    pub peak_in_use_bytes: Option<u64>,
}

/// The rank that the others have to wait for.
#[derive(Debug, Serialize)]
pub struct Straggler {
    /// An index into [`Report::processes`].
    pub process: usize,
    pub rank: u32,
    /// How far the rank is behind the median of the other ranks.
    pub behind_ns: u64,
    pub message: String,
}

/// A pattern that costs time.
#[derive(Debug, Serialize)]
pub struct Advice {
    pub kind: &'static str,
    /// The function called at the place.
    pub call: String,
    pub place: Option<Place>,
    /// How often the pattern was seen.
    pub count: u64,
    /// An estimate of the time that the pattern costs.
    pub at_stake_ns: u64,
    pub message: String,
    pub help: String,
    pub example: Example,
}

/// Calls that show a pattern, or that stand for a row.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Example {
    /// An index into [`Report::processes`].
    pub process: usize,
    /// The calls' ids, which are `args.correlation` in the trace.
    pub calls: Vec<CallId>,
}

impl Example {
    /// The one call `id` of a process, if that is known.
    pub fn of(process: usize, id: Option<CallId>) -> Example {
        Example { process, calls: id.into_iter().collect() }
    }
}

impl Report {
    /// The calls that the report leads a reader to.
    pub fn calls_named(&self) -> impl Iterator<Item = CallId> {
        let examples = (self.advice.iter().map(|advice| &advice.example))
            .chain(self.blocked.iter().chain(&self.builds).map(|row| &row.longest))
            .chain(self.kernels.iter().map(|row| &row.longest))
            .chain(self.gaps.longest.iter().chain(&self.gaps.frequent).map(|gap| &gap.example))
            .chain(self.in_flight.iter().map(|row| &row.example));
        let related =
            self.findings.iter().flat_map(|finding| &finding.related).map(|related| related.correlation);
        let found = self.findings.iter().map(|finding| finding.correlation).chain(related);
        examples.flat_map(|example| example.calls.iter().copied()).chain(found).filter(|&id| id != 0)
    }
}
