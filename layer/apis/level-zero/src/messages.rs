//! The layer that gives each failed call the driver's own explanation, and a failed build its log.

use crate::door::LOADER;
use crate::query;
use offtrace_api::{Api, FunctionId, Handle, Ptr, ze};
use offtrace_core::apis::Meaning;
use offtrace_core::{Call, Layer, Next, Outcome, Process, lifecycle};
use std::cell::Cell;
use std::hash::BuildHasher;
use std::sync::OnceLock;

thread_local! {
    /// A hash of the description that the thread's last failure got, and that failure's function.
    static LAST: Cell<Option<(u64, FunctionId)>> = const { Cell::new(None) };
}

pub struct Messages {
    process: &'static Process,
    /// The drivers that the program was first given.
    drivers: OnceLock<Vec<Handle>>,
}

impl Messages {
    pub fn new(process: &'static Process) -> Messages {
        Messages { process, drivers: OnceLock::new() }
    }

    /// Takes in a call that has listed drivers. Both such functions start with the count and the list.
    #[cold]
    fn listed(&self, call: &Call) {
        let count = call.pointer::<u32>(0).read().unwrap_or(0) as usize;
        // SAFETY: the loader has filled null or that many places.
        let drivers: Vec<Handle> = unsafe { call.pointer(1).trusted() }.iter(count).collect();
        let Some(&first) = drivers.first() else { return };
        if self.drivers.set(drivers).is_err() {
            return;
        }
        // SAFETY: the driver is alive.
        let version = unsafe { LOADER.get(|out| ze::zeDriverGetApiVersion { hDriver: first, version: out }) }
            .unwrap_or(0);
        let version = format!("{}.{}", version >> 16, version & 0xffff);
        self.process.output.record_library("Level Zero", LOADER.address(ze::id::zeInit), &version);
        lifecycle::exit_before_driver();
    }

    /// A driver keeps a description until a later failure has one, so the same words after another function are stale.
    #[cold]
    fn explain(&self, call: &Call) {
        let describe = |&driver: &Handle| {
            // SAFETY: the driver is alive, and gives null or a C string that lasts until the thread's next call.
            unsafe {
                let text =
                    LOADER.get(|out| ze::zeDriverGetLastErrorDescription { hDriver: driver, ppString: out });
                text.ok()?.trusted().text().filter(|text| !text.trim().is_empty())
            }
        };
        let Some(text) = self.drivers.get().into_iter().flatten().find_map(describe) else { return };
        let hash = rustc_hash::FxBuildHasher.hash_one(&text);
        if LAST.get().is_none_or(|(last, function)| last != hash || function == call.function()) {
            LAST.set(Some((hash, call.function())));
            call.set_message(text.trim_end().into());
        }
    }
}

/// Forwards a build, whose last argument is where its log goes. Where the program wants no log, we ask for one.
fn build(building: &Call, next: Next) -> Outcome {
    let (position, mut ours) = (next.words().len() - 1, Handle::NULL);
    let given = building.pointer::<Handle>(position);
    let before = given.read();
    let outcome = if given.is_null() {
        // SAFETY: the driver stores a handle there, and `ours` outlives the call.
        unsafe { next.run_replacing(position, Ptr::new(&raw mut ours).address() as u64) }
    } else {
        next.run()
    };
    let has_log = [ze::ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, ze::ZE_RESULT_ERROR_MODULE_LINK_FAILURE];
    // What the program's variable held before is no log of this build.
    let log = given.read().filter(|&log| Some(log) != before).unwrap_or(ours);
    if has_log.contains(&outcome.status) && !log.is_null() {
        let text = query::build_log(log).filter(|text| !text.trim().is_empty());
        text.into_iter().for_each(|text| building.set_message(text.trim_end().into()));
    }
    if !ours.is_null() {
        // SAFETY: the log is ours.
        _ = unsafe { LOADER.try_call(ze::zeModuleBuildLogDestroy { hModuleBuildLog: ours }) };
    }
    outcome
}

impl Layer for Messages {
    fn name(&self) -> &str {
        "Level Zero messages"
    }

    fn wants(&self, function: FunctionId) -> bool {
        function.api() == Api::LevelZero
    }

    #[inline]
    fn around(&self, call: &Call, next: Next) -> Outcome {
        let function = call.function();
        let builds = matches!(function, ze::id::zeModuleCreate | ze::id::zeModuleDynamicLink);
        let outcome = if builds { build(call, next) } else { next.run() };
        if outcome.is_success() {
            if matches!(function, ze::id::zeDriverGet | ze::id::zeInitDrivers) {
                self.listed(call);
            }
        } else if call.native().meaning(function, outcome.status) != Meaning::NotYet {
            self.explain(call);
        }
        outcome
    }
}
