//! Which calls get a call site. Unwinding takes up to a microsecond, so not every quick launch or copy can.

use offtrace_core::Call;
use offtrace_core::apis::{Action, Effect};

/// A thread's first calls of a function get a site, and then one in so many, and the slow ones.
const AT_FIRST: u32 = 32;
/// Primes, so that a loop's calls all get their turn.
const TRANSFER_EVERY: u32 = 61;
const LAUNCH_EVERY: u32 = 251;
const SLOW_TRANSFER_NS: u64 = 5_000;
const SLOW_LAUNCH_NS: u64 = 100_000;
/// A call after a pause this long may end a gap in the device's work.
const PAUSE_NS: u64 = 100_000;

/// Which calls of a function get a call site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sites {
    /// Every call: the function allocates, frees, builds or waits.
    All,
    /// A sample of the launches.
    OfLaunches,
    /// The transfers that block, and a sample of the others.
    OfTransfers,
}

impl Sites {
    /// `None` for a function whose calls get no site.
    pub fn of(effect: &Effect) -> Option<Sites> {
        match effect.action {
            Action::Launches => Some(Sites::OfLaunches),
            Action::Allocates | Action::Frees | Action::Builds | Action::Loads | Action::Waits => {
                Some(Sites::All)
            }
            action => action.transfers().then_some(Sites::OfTransfers),
        }
    }

    /// Whether `call` gets its site as it begins, since it may never return.
    #[inline]
    pub fn is_at_entry(self, call: &Call) -> bool {
        call.parent().is_none() && (self == Sites::All || self == Sites::OfTransfers && call.blocks())
    }
}

/// One thread's counts of the calls that could have had a site.
#[derive(Default)]
pub struct Chances {
    by_function: Vec<u32>,
    /// By the number of the kernel's name: the program's own launches, and those beneath them.
    by_kernel: Vec<[u32; 2]>,
    /// When the thread's latest call that could have a site returned.
    pub latest_ns: u64,
}

impl Chances {
    /// Counts a launch, and says whether it is one of the few that stand for its kernel: the 1st, 2nd, 3rd, 5th, 9th…
    #[inline]
    pub fn stands_for_kernel(&mut self, call: &Call, name: u32) -> bool {
        if self.by_kernel.len() <= name as usize {
            self.by_kernel.resize(name as usize + 1, [0; 2]);
        }
        let count = &mut self.by_kernel[name as usize][usize::from(call.parent().is_some())];
        let before = std::mem::replace(count, count.wrapping_add(1));
        before.count_ones() <= 1
    }

    /// Counts a call that got no site as it began, and says whether it gets one now that it has returned.
    #[inline]
    pub fn is_due(&mut self, sites: Sites, call: &Call, [start_ns, end_ns]: [u64; 2]) -> bool {
        let index = call.function().index();
        if self.by_function.len() <= index {
            self.by_function.resize(index + 1, 0);
        }
        let count = &mut self.by_function[index];
        *count = count.wrapping_add(1);
        let (slow_ns, has_turn) = match sites {
            Sites::OfLaunches => (SLOW_LAUNCH_NS, count.is_multiple_of(LAUNCH_EVERY)),
            _ => (SLOW_TRANSFER_NS, count.is_multiple_of(TRANSFER_EVERY)),
        };
        *count <= AT_FIRST
            || has_turn
            || end_ns - start_ns >= slow_ns
            || start_ns.saturating_sub(self.latest_ns) >= PAUSE_NS
    }
}
