//! The `kernels` layer's part that all APIs share: which kernels are checked, the bounds of their arguments, the cache
//! of checked copies, and the findings of their records.
//!
//! At a kernel's first launch an API's rules get its copy from [`Cx::cached_copy`], and say how that went with
//! [`Cx::count_kernel`]. For each launch they gather a [`CheckedLaunch`], run the copy with its table, and give the
//! table's output to [`CheckedLaunch::report`]. Beneath a runtime's call all this works as it does anywhere else.

mod built;
mod cache;
mod launch;
mod wording;

pub use built::BuiltCopies;
pub use cache::{content_key, stored};
pub use launch::CheckedLaunch;

use super::{Cx, Group, Model};
use offtrace_api::Status;
use offtrace_core::kernel_log;
use offtrace_core::site::demangle;
use offtrace_kernels::Options;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use wildmatch::WildMatch;

/// What all APIs' models keep about checked kernels.
#[derive(Default)]
pub(super) struct Kernels {
    /// The kernels' names and reasons that the log has.
    logged: Mutex<FxHashSet<(String, Option<String>)>>,
}

impl Cx<'_> {
    /// Whether the kernel with this symbol is to be checked: the layer is on, and `OFFTRACE_KERNELS` matches its name.
    pub fn wants_kernel(&self, symbol: &str) -> bool {
        let patterns = &self.process().settings.kernels.0;
        let matches = |pattern: &String| {
            let (pattern, name) = (WildMatch::new(pattern), demangle(symbol));
            [symbol, &name, name.split('(').next().unwrap_or(symbol)].iter().any(|name| pattern.matches(name))
        };
        self.checks(Group::Kernels) && (patterns.is_empty() || patterns.iter().any(matches))
    }

    /// The checks that the settings ask for.
    pub fn kernel_options(&self) -> Options {
        Options { races: self.process().settings.kernel_races }
    }

    /// As [`Cx::kernel_options`], for a device that may lack 64-bit atomics. `symbol` is counted if it loses a check.
    pub fn kernel_options_for(&self, symbol: &str, has_long_atomics: bool) -> Options {
        let asked = self.kernel_options();
        if asked.races && !has_long_atomics {
            self.count_kernel(
                symbol,
                Err("its device lacks the 64-bit atomics that the check of races needs"),
            );
        }
        Options { races: asked.races && has_long_atomics }
    }

    /// Counts a kernel for the summary, as checked or with the reason why not, such as "it has no PTX". Equal
    /// reasons are counted together, so a reason's first line names nothing that is particular to one kernel.
    /// Further lines, such as a compiler's log, go only to the process's log of kernels. Repeats are dropped.
    pub fn count_kernel(&self, symbol: &str, outcome: Result<(), &str>) {
        self.model.count_kernel(symbol, outcome);
    }
}

impl Model {
    fn count_kernel(&self, symbol: &str, outcome: Result<(), &str>) {
        let entry = (symbol.to_owned(), outcome.err().map(str::to_owned));
        if self.shared.kernels.logged.lock().insert(entry.clone()) {
            kernel_log::append(self.process, &kernel_log::Entry { kernel: entry.0, unchecked: entry.1 });
        }
    }
}

impl CheckedLaunch {
    /// Counts the kernel as not checked, since the driver has given `status` in place of this launch's records.
    pub fn count_as_unread(&self, status: Status) {
        let reason = format!("the records of its launch could not be read ({})", status.name(self.model.api));
        self.model.count_kernel(&self.symbol, Err(&reason));
    }
}
