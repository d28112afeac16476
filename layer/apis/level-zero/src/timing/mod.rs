//! Times kernels, copies and fills with timestamp events.
//!
//! A command can signal one event. If the program gives none, it gets ours. If the program's keeps times, we read
//! those. Otherwise ours takes its place, and a barrier then signals the program's. The commands of a runtime's
//! adapter are timed at that runtime's door.

mod events;

use crate::arguments::{handle, lists};
use crate::door::LOADER;
use crate::query;
use events::{Events, Timer};
use offtrace_api::ze::{self, id};
use offtrace_api::{Api, FunctionId, Handle, Ptr, Word};
use offtrace_core::apis::{self, Action, Object, Size};
use offtrace_core::clock::monotonic_ns;
use offtrace_core::{Call, CallId, DeviceWork, Direction, Event, Layer, Next, Outcome, Process, WorkKind};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// A command looks for finished ones after this many others of its queue.
const LOOK_EVERY: usize = 64;
/// A queue or list with this many commands that await their times gets no more events.
const MAX_PENDING: usize = 4096;
/// Times from this long before a command's submission are those of an event's earlier use.
const STALE_NS: u64 = 1_000_000;

/// A command, and the event that has its times.
#[derive(Clone)]
struct Mark {
    event: Handle,
    is_ours: bool,
    kind: WorkKind,
    name: Arc<str>,
    bytes: u64,
}

/// One run of a command.
struct Run {
    mark: Mark,
    list: Handle,
    context: Handle,
    device: Handle,
    call: CallId,
    submitted_ns: u64,
    /// Whether our event is spare afterwards. A regular list keeps its events for its next run.
    frees_event: bool,
}

struct List {
    context: Handle,
    device: Handle,
    /// The commands of a regular list; `None` for an immediate one.
    marks: Option<Vec<Mark>>,
}

#[derive(Default)]
struct State {
    lists: FxHashMap<Handle, List>,
    /// Whether each of the program's pools and events keeps times. Those with extensions are left out.
    keeps_times: FxHashMap<Handle, bool>,
    events: FxHashMap<Handle, Events>,
    /// Each device with its timer, by its number in the trace.
    timers: Vec<(Handle, Timer)>,
    numbers: FxHashMap<Handle, u64>,
    queues_seen: u64,
    /// The runs that await their times, by the number of their queue.
    pending: BTreeMap<u64, VecDeque<Run>>,
    names: FxHashMap<Handle, Arc<str>>,
    /// Whether a list has begun to capture a graph, which would keep our events.
    has_captured: bool,
    untimed: u64,
}

/// The lock is held across our own calls, which never wait, and never across the program's.
pub struct Timing {
    process: &'static Process,
    state: Mutex<State>,
}

impl State {
    fn runs(&mut self, queue: Handle) -> &mut VecDeque<Run> {
        let number = *self.numbers.entry(queue).or_insert_with(|| {
            self.queues_seen += 1;
            self.queues_seen
        });
        self.pending.entry(number).or_default()
    }

    /// Gives up on the runs that `is_lost` picks. Their events may still be signalled, so they are not used again.
    fn drop_runs(&mut self, is_lost: impl Fn(&Run) -> bool) {
        for runs in self.pending.values_mut() {
            self.untimed += runs.iter().filter(|run| is_lost(run)).count() as u64;
            runs.retain(|run| !is_lost(run));
        }
    }

    /// The event that is to time the call's command, and whether that is ours.
    fn event_for(&mut self, list: Handle, given: Handle) -> Option<(Handle, bool)> {
        let own = self.lists.get(&list).filter(|_| !self.has_captured)?;
        let (context, kept) = (own.context, own.marks.as_ref().map(Vec::len));
        if kept.unwrap_or_else(|| self.runs(list).len()) >= MAX_PENDING {
            return None;
        }
        if !given.is_null() && *self.keeps_times.get(&given)? {
            return Some((given, false));
        }
        self.events.entry(context).or_default().take(context).ok().map(|event| (event, true))
    }

    /// Makes our `event` spare again, after `list` has refused the command that was to signal it.
    fn take_back(&mut self, list: Handle, event: Handle) {
        if let Some(events) = self.lists.get(&list).and_then(|own| self.events.get_mut(&own.context)) {
            events.spare.push(event);
        }
    }

    fn mark(&mut self, call: &Call, (event, is_ours): (Handle, bool)) -> Mark {
        let (effect, kernel) = (call.effect(), handle(call, "hKernel"));
        let bytes = if let Size::Elements(at, _) = effect.size { call.words()[at] } else { 0 };
        let (kind, name) = match effect.action {
            Action::Launches => {
                let ask = || query::kernel_name(kernel).unwrap_or_default().into();
                (WorkKind::Kernel, self.names.entry(kernel).or_insert_with(ask).clone())
            }
            Action::Fills => (WorkKind::Fill, Arc::default()),
            _ => (WorkKind::Copy { direction: Direction::Unknown, pageable: false }, Arc::default()),
        };
        Mark { event, is_ours, kind, name, bytes }
    }

    /// The number and the timer of `device`.
    fn timer(&mut self, device: Handle) -> Option<(u32, Timer)> {
        let known = self.timers.iter().position(|(own, _)| *own == device);
        if known.is_none() {
            self.timers.push((device, Timer::of(device).ok()?));
        }
        let number = known.unwrap_or(self.timers.len() - 1);
        Some((number as u32, self.timers[number].1))
    }

    /// Takes in a call that has made an object.
    fn made(&mut self, call: &Call, made: Handle) {
        let list = |marks| List { context: handle(call, "hContext"), device: handle(call, "hDevice"), marks };
        self.keeps_times.remove(&made);
        self.names.remove(&made);
        self.numbers.remove(&made);
        match call.function() {
            id::zeCommandListCreateImmediate => _ = self.lists.insert(made, list(None)),
            // A list that can be changed or cloned must stay as the program has written it.
            id::zeCommandListCreate => {
                let description = call.args::<ze::zeCommandListCreate>().and_then(|args| args.desc.read());
                if description.is_some_and(|it| {
                    it.pNext.is_null() && it.flags & ze::ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE == 0
                }) {
                    self.lists.insert(made, list(Some(Vec::new())));
                }
            }
            id::zeEventPoolCreate => {
                let description = call.args::<ze::zeEventPoolCreate>().and_then(|args| args.desc.read());
                let timing =
                    ze::ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ze::ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP;
                let plain = description.filter(|it| it.pNext.is_null());
                self.keeps_times.extend(plain.map(|it| (made, it.flags & timing != 0)));
            }
            id::zeEventCreate => {
                let of_pool = self.keeps_times.get(&handle(call, "hEventPool")).copied();
                self.keeps_times.extend(of_pool.map(|keeps_times| (made, keeps_times)));
            }
            _ => {}
        }
    }
}

impl Timing {
    pub fn new(process: &'static Process) -> Timing {
        Timing { process, state: Mutex::default() }
    }

    fn append(&self, appending: &Call, next: Next) -> Outcome {
        let (list, given) = (handle(appending, "hCommandList"), handle(appending, "hSignalEvent"));
        let position = appending.function().info().position("hSignalEvent");
        let chosen = self.state.lock().event_for(list, given);
        let Some(((event, is_ours), position)) = chosen.zip(position) else {
            self.state.lock().untimed += 1;
            return next.run();
        };
        let submitted_ns = monotonic_ns();
        // SAFETY: the event is alive, and of the list's context.
        let mut outcome = unsafe { next.run_replacing(position, event.0 as Word) };
        if is_ours && !outcome.is_success() {
            self.state.lock().take_back(list, event);
        } else if is_ours && !given.is_null() {
            // With no wait list, the barrier is right whatever state our event is in when the list runs again.
            let barrier = ze::zeCommandListAppendBarrier {
                hCommandList: list,
                hSignalEvent: given,
                numWaitEvents: 0,
                phWaitEvents: Ptr::NULL,
            };
            // SAFETY: both handles are the program's own arguments.
            outcome = unsafe { LOADER.try_call(barrier) }.map_or_else(Outcome::of, |()| outcome);
        }
        let state = &mut *self.state.lock();
        let mark = outcome.is_success().then(|| state.mark(appending, (event, is_ours)));
        let Some((mark, own)) = mark.zip(state.lists.get_mut(&list)) else { return outcome };
        if let Some(marks) = &mut own.marks {
            marks.push(mark);
            return outcome;
        }
        let (context, device, call) = (own.context, own.device, appending.id());
        let runs = state.runs(list);
        runs.push_back(Run { mark, list, context, device, call, submitted_ns, frees_event: is_ours });
        if runs.len().is_multiple_of(LOOK_EVERY) {
            self.collect(state);
        }
        outcome
    }

    fn execute(&self, call: &Call, next: Next) -> Outcome {
        let queue = call.effect().queue.map_or(Handle::NULL, |at| Handle(call.words()[at] as usize));
        let mut runs = Vec::new();
        {
            let state = &mut *self.state.lock();
            self.collect(state);
            for list in lists(call) {
                let Some(List { context, device, marks: Some(marks) }) = state.lists.get(&list) else {
                    continue;
                };
                // A list that is still running would mix the times of its two runs.
                let is_running =
                    runs.iter().chain(state.pending.values().flatten()).any(|run: &Run| run.list == list);
                let is_ready = |mark: &&Mark| match mark.is_ours {
                    _ if is_running => false,
                    true => events::reset(mark.event).is_ok(),
                    false => state.keeps_times.get(&mark.event) == Some(&true),
                };
                let (before, call, submitted_ns) = (runs.len(), call.id(), monotonic_ns());
                let (context, device) = (*context, *device);
                let run = |mark: &Mark| Run {
                    mark: mark.clone(),
                    list,
                    context,
                    device,
                    call,
                    submitted_ns,
                    frees_event: false,
                };
                runs.extend(marks.iter().filter(is_ready).map(run));
                state.untimed += (before + marks.len() - runs.len()) as u64;
            }
        }
        let outcome = next.run();
        if outcome.is_success() && !runs.is_empty() {
            self.state.lock().runs(queue).extend(runs);
        }
        outcome
    }

    /// Draws the commands that have finished.
    fn collect(&self, state: &mut State) {
        for (queue, mut runs) in std::mem::take(&mut state.pending) {
            while let Some(run) = runs.front() {
                let stamps = events::stamps(run.mark.event);
                if stamps.is_err_and(|status| status == ze::ZE_RESULT_NOT_READY) {
                    break;
                }
                let times = |(device, timer): (u32, Timer)| {
                    Some((device, timer.times(stamps.ok()?, timer.now().ok()?)))
                };
                match state.timer(run.device).and_then(times) {
                    Some((_, (_, end_ns))) if !run.mark.is_ours && end_ns + STALE_NS < run.submitted_ns => {
                        break;
                    }
                    Some((device, (start_ns, end_ns))) => {
                        let late = run.submitted_ns.saturating_sub(start_ns);
                        let (start_ns, end_ns) = (start_ns + late, end_ns + late);
                        let (Mark { kind, bytes, .. }, name, call) =
                            (run.mark.clone(), &*run.mark.name, Some(run.call));
                        let work = DeviceWork {
                            api: Api::LevelZero,
                            kind,
                            name,
                            call,
                            device,
                            queue,
                            start_ns,
                            end_ns,
                            bytes,
                        };
                        self.process.emit(Event::Device(work));
                    }
                    None => state.untimed += 1,
                }
                if let Some(events) =
                    state.events.get_mut(&run.context).filter(|_| run.frees_event && stamps.is_ok())
                {
                    events.spare.push(run.mark.event);
                }
                runs.pop_front();
            }
            state.pending.extend((!runs.is_empty()).then_some((queue, runs)));
        }
    }

    /// The call is about to reset or destroy `subject`, with the times that may be in it.
    fn let_go(&self, call: &Call, subject: Handle) {
        let state = &mut *self.state.lock();
        let destroys = call.effect().action == Action::Destroys;
        match call.effect().object {
            Object::Event | Object::Pool => {
                let keeps_times = if destroys {
                    state.keeps_times.remove(&subject)
                } else {
                    state.keeps_times.get(&subject).copied()
                };
                if keeps_times == Some(true) {
                    self.collect(state);
                    state.drop_runs(|run| run.mark.event == subject);
                }
            }
            Object::Context => {
                self.collect(state);
                state.drop_runs(|run| run.context == subject);
                state.lists.retain(|_, list| list.context != subject);
                state.events.remove(&subject).into_iter().for_each(Events::destroy);
            }
            Object::Kernel => _ = state.names.remove(&subject),
            _ => {
                self.collect(state);
                if let Some(List { context, marks: Some(marks), .. }) = state.lists.get_mut(&subject) {
                    let ours = marks.drain(..).filter(|mark| mark.is_ours).map(|mark| mark.event);
                    state.events.entry(*context).or_default().spare.extend(ours);
                    state.drop_runs(|run| run.list == subject);
                }
                if destroys {
                    state.lists.remove(&subject);
                    state.numbers.remove(&subject);
                }
            }
        }
    }
}

/// What a function has to do with the timing of commands.
#[derive(PartialEq)]
enum Part {
    Makes,
    Appends,
    Executes,
    Waits,
    LetsGo,
    Captures,
}

fn part(function: FunctionId) -> Option<Part> {
    use Object::{Context, Event, Graph, Kernel, Pool, Queue};
    let effect = apis::effect(function);
    Some(match (effect.action, effect.object) {
        (Action::Creates, Queue | Pool | Event | Kernel) => Part::Makes,
        (Action::Launches, Graph) => Part::Executes,
        (Action::Launches, Kernel) | (Action::Copies | Action::Fills, _) => Part::Appends,
        (Action::Waits, _) => Part::Waits,
        (Action::Destroys, Queue | Pool | Event | Kernel | Context) => Part::LetsGo,
        (Action::BeginsCapture, _) => Part::Captures,
        _ if [id::zeEventHostReset, id::zeCommandListReset].contains(&function) => Part::LetsGo,
        _ => return None,
    })
}

impl Layer for Timing {
    fn name(&self) -> &str {
        "Level Zero device times"
    }

    fn wants(&self, function: FunctionId) -> bool {
        function.api() == Api::LevelZero && part(function).is_some()
    }

    fn around(&self, call: &Call, next: Next) -> Outcome {
        let part = part(call.function());
        match part {
            Some(Part::LetsGo) => self.let_go(call, Handle(call.subject().unwrap_or(0) as usize)),
            Some(Part::Captures) => self.state.lock().has_captured = true,
            _ if call.parent().is_some() => return next.run(),
            Some(Part::Appends) => return self.append(call, next),
            Some(Part::Executes) => return self.execute(call, next),
            _ => {}
        }
        let outcome = next.run();
        match (part, call.made(outcome)) {
            (Some(Part::Makes), Some(made)) => self.state.lock().made(call, Handle(made as usize)),
            (Some(Part::Waits), _) if outcome.is_success() => self.collect(&mut self.state.lock()),
            _ => {}
        }
        outcome
    }

    fn exiting(&self) {
        let Some(mut state) = self.state.try_lock() else { return };
        self.collect(&mut state);
        let missing = state.untimed + state.pending.values().map(|runs| runs.len() as u64).sum::<u64>();
        if missing > 0 {
            let why = "they had not finished at exit, or their list or event can't be timed";
            self.process.emit(Event::Gap(&format!(
                "{missing} Level Zero command(s) are not on its device tracks: {why}"
            )));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_event_of_a_refused_command_is_spare_in_its_lists_context() {
        let (mut state, [list, context, event]) = (State::default(), [1, 2, 3].map(Handle));
        state.lists.insert(list, List { context, device: Handle::NULL, marks: None });
        state.events.insert(context, Events::default());
        state.take_back(list, event);
        assert_eq!(state.events[&context].spare, [event]);
    }
}
