//! The records that `offtrace sweep` works from: a run's native call sites, and what became of the one
//! failure injected into it.

mod objects;

use crate::inject::Injection;
use objects::Objects;
use offtrace_api::Returns;
use offtrace_core::apis;
use offtrace_core::site::{Frame, Location, Symbols};
use offtrace_core::{Call, CallId, Layer, Next, Outcome, Process, output};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// Set in the runs of a sweep.
pub const VARIABLE: &str = "OFFTRACE_INTERNAL_SWEEP";
const FILE: &str = "sweep.jsonl";

/// One line of a process's records. Only the sweep that started the process reads them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Record {
    /// The first call from a site, in a run with no injection.
    Site(Site),
    /// The injected failure struck.
    Struck,
    /// The call that the program made, beneath which the failure struck, has returned.
    Returned {
        /// The status that the program got, by name, unless that was success.
        failure: Option<String>,
    },
    /// An object that the failing adapter's call made, with this function, outlived the process.
    Leaked(String),
}

/// A place from which a native function is called.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// The native function.
    pub function: String,
    /// Which call of that function, counting from 1, was the first from here.
    pub nth: u64,
    /// The call of the adapter's API above it, if any.
    pub beneath: Option<String>,
    /// The frames from the native call up to the call above it, or the program's own frame.
    pub frames: Vec<(PathBuf, u64)>,
}

impl Site {
    /// The frame to name it by.
    pub fn place(&self, symbols: &mut Symbols) -> Option<Frame> {
        let locations = self.frames.iter().cloned().map(|(module, offset)| Location { module, offset });
        let frames: Vec<Frame> = locations.flat_map(|location| symbols.frames(&location, true)).collect();
        Frame::users(&frames).cloned()
    }
}

/// The records of every process that wrote to `folder`.
pub fn read(folder: &Path) -> std::io::Result<Vec<Record>> {
    Ok(output::process_folders(folder)?
        .iter()
        .flat_map(|process| output::read_lines(&process.join(FILE)))
        .collect())
}

#[derive(Default)]
struct State {
    calls: FxHashMap<&'static str, u64>,
    /// Stacks already looked at, and the sites that they came to.
    stacks: FxHashSet<(&'static str, u32)>,
    sites: FxHashSet<(&'static str, Option<&'static str>, Vec<Location>)>,
    /// The call that the program made, beneath which the failure struck.
    struck: Option<CallId>,
    /// The same call, if it then had to clean up: it failed, and not at freeing something.
    cleaning: Option<CallId>,
    objects: Objects,
}

struct Census {
    process: &'static Process,
    injection: Option<Injection>,
    state: Mutex<State>,
}

/// The layer, if this process is part of a sweep. It must lie just outside `inject`.
pub fn layer(process: &'static Process) -> Option<Box<dyn Layer>> {
    std::env::var_os(VARIABLE)?;
    let injection = Injection::all_in(process.settings).0.pop();
    Some(Box::new(Census { process, injection, state: Mutex::default() }))
}

impl Layer for Census {
    fn name(&self) -> &str {
        "sweep"
    }

    fn around(&self, call: &Call, next: Next) -> Outcome {
        let native = !call.api().has_adapters();
        if native {
            self.count(call);
        }
        let outcome = next.run();
        let mut state = self.state.lock();
        if native && outcome.is_success() {
            state.objects.update(call, outcome);
        }
        if state.struck == Some(call.id()) {
            let frees =
                self.injection.is_some_and(|injection| apis::effect(injection.function).action.gives_up());
            state.cleaning = Some(call.id()).filter(|_| !outcome.is_success() && !frees);
            let failure = (!outcome.is_success()).then(|| outcome.status.name(call.api()).into());
            self.write(&Record::Returned { failure });
        }
        outcome
    }

    fn finished(&self) {
        let state = self.state.lock();
        for maker in state.cleaning.iter().flat_map(|&call| state.objects.left_by(call)) {
            self.write(&Record::Leaked(maker.name().into()));
        }
    }
}

impl Census {
    fn count(&self, call: &Call) {
        let function = call.function().family();
        let state = &mut *self.state.lock();
        let nth = *state.calls.entry(function).and_modify(|count| *count += 1).or_insert(1);
        if let Some(injection) = self.injection {
            if injection.covers(call.function()) && injection.nth.is_some_and(|wanted| wanted.get() == nth) {
                state.struck = Some(call.outermost().id());
                self.write(&Record::Struck);
            }
        } else if call.function().info().returns != Returns::Nothing
            && state.stacks.insert((function, call.site().id()))
        {
            let above = call.parent().filter(|parent| parent.api().has_adapters());
            let (beneath, frames) = (above.map(|parent| parent.function().name()), own_frames(call, above));
            if state.sites.insert((function, beneath, frames.clone())) {
                let frames = frames.into_iter().map(|frame| (frame.module, frame.offset)).collect();
                self.write(&Record::Site(Site {
                    function: function.into(),
                    nth,
                    beneath: beneath.map(Into::into),
                    frames,
                }));
            }
        }
    }

    fn write(&self, record: &Record) {
        self.process.output.append_json(FILE, record);
    }
}

/// The adapter's part of the stack. The frames above the adapter's own call don't tell its sites apart.
fn own_frames(call: &Call, above: Option<&Call>) -> Vec<Location> {
    let mut frames = call.site().locations();
    // Above an adapter in a library of its own, our door's frames follow.
    let is_ours = |frame: &Location| frame.module.ends_with("libofftrace.so");
    frames.truncate(frames.iter().position(is_ours).filter(|&first| first > 0).unwrap_or(frames.len()));
    let frames = frames.into_iter();
    match above.and_then(|above| above.site().locations().into_iter().next()) {
        Some(program) => frames.take_while(|frame| *frame != program).collect(),
        None => frames.take(1).collect(),
    }
}
