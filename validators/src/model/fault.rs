//! A fault as a rule describes it, and the groups that switch rules on and off.

use offtrace_core::finding::Origin;
use offtrace_core::settings::{LayerName, Layers};
use offtrace_core::{Native, Rule, Severity};

/// A set of rules that the user can switch on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// Arguments, launches, bounds and flags.
    Params,
    /// Handles, allocations, contexts and mappings.
    Lifetime,
    /// Races and hangs.
    Order,
    /// Failures of the driver.
    Errors,
    /// Guard bytes, written bytes and the host's own accesses.
    Memory,
    /// Accesses and barriers inside kernels.
    Kernels,
}

impl Group {
    /// The group that raises `rule`.
    pub fn of(rule: Rule) -> Group {
        use Rule::*;
        match rule {
            InvalidArgument | InvalidLaunch | OutOfBounds | AccessFlags | AliasedArguments
            | IllegalInCapture => Group::Params,
            UseAfterRelease | DoubleRelease | Leak | MemoryGrowth | WrongContext | StillMapped
            | StaleGraphPointer => Group::Lifetime,
            UnorderedAccess | HostBufferChanged | FreedWhileInUse | UseBeforeAlloc | MissingFlush | Hang
            | SharedKernel | UseAfterFork | UseAfterTeardown => Group::Order,
            BuildFailed | CallFailed | DeviceFault | LostNativeError => Group::Errors,
            Crash | WrongSidePointer => Group::Errors,
            KernelOverrun | UninitialisedRead | HostAccessInFlight => Group::Memory,
            KernelOutOfBounds | MisalignedAccess | KernelRace | DivergentBarrier => Group::Kernels,
        }
    }
}

/// The groups that are on.
#[derive(Clone, Copy, Debug)]
pub struct Groups([bool; 6]);

impl Groups {
    /// The groups that `layers` names.
    pub fn of(layers: &Layers) -> Groups {
        use LayerName::*;
        Groups([Params, Lifetime, Order, Errors, Memory, Kernels].map(|name| layers.has(&name)))
    }

    /// Whether `group` is on.
    #[inline]
    pub fn has(self, group: Group) -> bool {
        self.0[group as usize]
    }

    /// Whether every group is off.
    pub fn is_empty(self) -> bool {
        !self.0.contains(&true)
    }
}

/// What is wrong, for [`super::Cx::report`] or [`super::Cx::refuse`]. The message follows the
/// function's name, as in "reads bytes 0..16 of buffer #3".
#[derive(Clone, Debug)]
#[must_use = "a fault does nothing until it is reported"]
pub struct Fault {
    /// The rule that is broken.
    pub rule: Rule,
    /// How sure and how serious the fault is.
    pub severity: Severity,
    /// The call at fault, if that is not the call in progress.
    pub origin: Option<Origin>,
    /// What is wrong, with the values.
    pub message: String,
    pub(crate) native: Option<Box<Native>>,
    pub(super) awaits_native: bool,
    pub(super) help: String,
    pub(super) related: Vec<(String, Origin)>,
    pub(super) count: u64,
}

impl Fault {
    /// A fault of the call in progress.
    pub fn new(rule: Rule, severity: Severity, message: impl Into<String>) -> Fault {
        let (message, help, related) = (message.into(), String::new(), Vec::new());
        Fault {
            rule,
            severity,
            origin: None,
            native: None,
            awaits_native: false,
            message,
            help,
            related,
            count: 1,
        }
    }

    /// Something that is certainly wrong.
    pub fn error(rule: Rule, message: impl Into<String>) -> Fault {
        Fault::new(rule, Severity::Error, message)
    }

    /// Something that is likely wrong.
    pub fn warning(rule: Rule, message: impl Into<String>) -> Fault {
        Fault::new(rule, Severity::Warning, message)
    }

    /// A launch gives the kernel `symbol` the freed `allocation`, as its argument `index`.
    pub fn freed_argument(symbol: &str, index: usize, allocation: &super::Object) -> Fault {
        let name = offtrace_core::site::demangle(symbol);
        let message =
            format!("gives kernel `{name}`, as argument {index}, {allocation} after that was freed");
        Fault::warning(Rule::UseAfterRelease, message)
            .help("free the allocation only after its last use")
            .with_life_of(allocation)
    }

    /// Adds the one line that says what to do.
    pub fn help(mut self, help: impl Into<String>) -> Fault {
        self.help = help.into();
        self
    }

    /// Adds another call that has a part in the fault.
    pub fn related(mut self, role: impl Into<String>, origin: Origin) -> Fault {
        self.related.push((role.into(), origin));
        self
    }

    /// Adds the calls that have freed `memory` and made it.
    pub fn with_life_of(self, memory: &super::Object) -> Fault {
        let fault =
            memory.released().into_iter().fold(self, |fault, release| fault.related("freed", release));
        fault.related("made", memory.origin)
    }

    /// Adds the driver's failure. For `call-failed` and `build-failed`, the failure of an adapter's native
    /// call replaces it.
    pub fn native(mut self, native: Native) -> Fault {
        self.native = Some(Box::new(native));
        self
    }

    /// Places the finding at an earlier call instead.
    pub fn at(mut self, origin: Origin) -> Fault {
        self.origin = Some(origin);
        self
    }

    /// Makes the finding stand for `count` occurrences.
    pub fn times(mut self, count: u64) -> Fault {
        self.count = count;
        self
    }
}
