//! Times kernels, copies and fills with a pair of events around each.
//!
//! The program's own waits collect the finished events: there is no thread and no wait of ours. The commands of a
//! runtime's adapter are timed at that runtime's door.

use crate::kernels;
use crate::last_error::aside;
use crate::launch::stream_of;
use crate::query::{self, LEGACY_STREAM, PER_THREAD_STREAM};
use crate::runtime::RUNTIME;
use offtrace_api::{Api, FunctionId, Handle, Status, hip};
use offtrace_core::apis::{self, Action, Object, Size};
use offtrace_core::clock::monotonic_ns;
use offtrace_core::{
    Call, CallId, DeviceWork, Direction, Event, Layer, Next, Outcome, Process, WorkKind, thread_id,
};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::sync::Arc;

/// A command looks for finished ones after this many others of its stream.
const LOOK_EVERY: usize = 64;
/// A stream with this many commands that await their times gets no more events.
const MAX_PENDING: usize = 4096;
/// Elapsed times are single floats, so a device's reference event must stay recent.
const REFERENCE_NS: i64 = 250_000_000;

/// A stream's device and handle, and the thread for a per-thread stream.
type StreamKey = (i32, Handle, u32);

struct Pending {
    events: [Handle; 2],
    call: CallId,
    kind: WorkKind,
    name: Arc<str>,
    bytes: u64,
    submitted_ns: u64,
}

#[derive(Default)]
struct Device {
    spare_events: Vec<Handle>,
    /// An event that has finished, and its time on the device's clock.
    reference: Option<(Handle, i64)>,
    /// How far the host's clock is ahead of the device's.
    offset: Option<i64>,
}

#[derive(Default)]
struct State {
    devices: FxHashMap<i32, Device>,
    numbers: FxHashMap<StreamKey, u64>,
    streams_seen: u64,
    /// The streams that have commands which await their times.
    pending: FxHashMap<(StreamKey, u64), VecDeque<Pending>>,
    /// The streams that have begun a capture. Meanwhile a question about an event may spoil it, so we ask none.
    capturing: Vec<StreamKey>,
    untimed: u64,
}

/// The lock is held across our own calls, which never wait, and never across the program's.
pub struct Timing {
    process: &'static Process,
    state: Mutex<State>,
}

fn key(call: &Call) -> Option<StreamKey> {
    let stream = match stream_of(call) {
        Handle::NULL if call.function().uses_per_thread_stream() => PER_THREAD_STREAM,
        LEGACY_STREAM => Handle::NULL,
        stream => stream,
    };
    Some((query::current_device()?, stream, if stream == PER_THREAD_STREAM { thread_id() } else { 0 }))
}

fn work(call: &Call) -> (WorkKind, Arc<str>, u64) {
    let (effect, words) = (call.effect(), call.words());
    let bytes = match effect.size {
        Size::Elements(count, bytes) => words[count].saturating_mul(bytes.into()),
        Size::Rows(width, height, bytes) => {
            words[width].saturating_mul(words[height]).saturating_mul(bytes.into())
        }
        _ => 0,
    };
    let direction = match call.function().base().info().position("kind").map(|at| words[at] as u32) {
        Some(hip::hipMemcpyHostToHost) => Direction::HostToHost,
        Some(hip::hipMemcpyHostToDevice) => Direction::HostToDevice,
        Some(hip::hipMemcpyDeviceToHost) => Direction::DeviceToHost,
        Some(hip::hipMemcpyDeviceToDevice) => Direction::DeviceToDevice,
        _ => effect.direction,
    };
    let name = || kernels::name(Handle(call.subject().unwrap_or(0) as usize)).unwrap_or_default();
    match (effect.action, effect.object) {
        (Action::Launches, Object::Graph) => (WorkKind::Kernel, "graph".into(), 0),
        (Action::Launches, _) => (WorkKind::Kernel, name(), 0),
        (Action::Fills, _) => (WorkKind::Fill, Arc::default(), bytes),
        _ => (WorkKind::Copy { direction, pageable: false }, Arc::default(), bytes),
    }
}

/// The nanoseconds between two of our events, which have finished.
fn elapsed(start: Handle, stop: Handle) -> Result<i64, Status> {
    // SAFETY: the events are ours.
    unsafe { RUNTIME.get(|out| hip::hipEventElapsedTime { ms: out, start, stop }) }
        .map(|ms| (f64::from(ms) * 1e6) as i64)
}

impl Device {
    /// Records one of our events on `stream`.
    fn record(&mut self, stream: Handle) -> Result<Handle, Status> {
        // SAFETY: the event is ours, and the stream is the one that the program gives the runtime.
        unsafe {
            let event = self
                .spare_events
                .pop()
                .map_or_else(|| RUNTIME.get(|out| hip::hipEventCreate { event: out }), Ok)?;
            RUNTIME
                .try_call(hip::hipEventRecord { event, stream })
                .map(|()| event)
                .inspect_err(|_| self.spare_events.push(event))
        }
    }

    /// When a finished command began and ended, on the host's clock. Its events are spare afterwards.
    fn times(&mut self, command: &Pending) -> Result<(u64, u64), Status> {
        let [start, end] = command.events;
        let (reference, reference_ns) = *self.reference.get_or_insert((start, 0));
        let since = if reference == start { Ok(0) } else { elapsed(reference, start) };
        let duration = elapsed(start, end);
        self.spare_events.push(end);
        match since {
            Ok(since) if since > REFERENCE_NS => {
                self.reference = Some((start, reference_ns + since));
                self.spare_events.push(reference);
            }
            _ => self.spare_events.extend((reference != start).then_some(start)),
        }
        let (start_ns, duration) = (reference_ns + since?, duration?.max(0));
        // The command began after its call did, and has ended by now. The offset moves no more than that demands.
        let (least, most) =
            (command.submitted_ns as i64 - start_ns, monotonic_ns() as i64 - start_ns - duration);
        let offset = *self.offset.insert(self.offset.unwrap_or(least).min(most).max(least));
        Ok(((start_ns + offset) as u64, (start_ns + offset + duration) as u64))
    }
}

impl State {
    fn number(&mut self, key: StreamKey) -> u64 {
        *self.numbers.entry(key).or_insert_with(|| {
            self.streams_seen += 1;
            self.streams_seen
        })
    }
}

impl Timing {
    pub fn new(process: &'static Process) -> Timing {
        Timing { process, state: Mutex::default() }
    }

    fn time(&self, call: &Call, next: Next) -> Outcome {
        let Some(key @ (device, stream, _)) = key(call) else { return next.run() };
        let submitted_ns = monotonic_ns();
        let (start, number) = {
            let mut state = self.state.lock();
            let number = state.number(key);
            let is_full =
                state.pending.get(&(key, number)).is_some_and(|commands| commands.len() >= MAX_PENDING);
            if !state.capturing.is_empty() {
                drop(state);
                return next.run();
            }
            (
                (!is_full)
                    .then(|| aside(|| state.devices.entry(device).or_default().record(stream)).ok())
                    .flatten(),
                number,
            )
        };
        let outcome = next.run();
        let state = &mut *self.state.lock();
        let (is_timed, own) =
            (outcome.is_success() && state.capturing.is_empty(), state.devices.entry(device).or_default());
        let end = start.filter(|_| is_timed).and_then(|_| aside(|| own.record(stream)).ok());
        let is_due = if let Some(events) = start.zip(end) {
            let (commands, (kind, name, bytes)) =
                (state.pending.entry((key, number)).or_default(), work(call));
            commands.push_back(Pending {
                events: events.into(),
                call: call.id(),
                kind,
                name,
                bytes,
                submitted_ns,
            });
            call.blocks() || commands.len().is_multiple_of(LOOK_EVERY)
        } else {
            own.spare_events.extend(start);
            state.untimed += u64::from(outcome.is_success());
            outcome.is_success()
        };
        if is_due {
            self.collect(state);
        }
        outcome
    }

    /// Draws the commands that have finished.
    fn collect(&self, state: &mut State) {
        let State { devices, pending, capturing, untimed, .. } = state;
        if pending.is_empty() || !capturing.is_empty() {
            return;
        }
        // SAFETY: the event is ours.
        let has_ended = |command: &mut Pending| unsafe {
            RUNTIME.try_call(hip::hipEventQuery { event: command.events[1] }) != Err(hip::hipErrorNotReady)
        };
        aside(|| {
            pending.retain(|&((device, ..), queue), commands| {
                while let Some(command) = commands.pop_front_if(has_ended) {
                    let Ok((start_ns, end_ns)) = devices.entry(device).or_default().times(&command) else {
                        *untimed += 1;
                        continue;
                    };
                    let (Pending { kind, bytes, .. }, name, call) =
                        (&command, &*command.name, Some(command.call));
                    let (api, kind, bytes, device) = (Api::Hip, *kind, *bytes, device as u32);
                    let work = DeviceWork { api, kind, name, call, device, queue, start_ns, end_ns, bytes };
                    self.process.emit(Event::Device(work));
                }
                !commands.is_empty()
            })
        });
    }

    /// A reset destroys the events of its device.
    fn reset(&self, call: &Call, next: Next) -> Outcome {
        let device = query::device_of_reset(call.words());
        let mut state = self.state.lock();
        self.collect(&mut state);
        let lost = state.pending.extract_if(|((own, ..), _), _| Some(*own) == device);
        state.untimed += lost.map(|(_, commands)| commands.len() as u64).sum::<u64>();
        state.devices.retain(|own, _| Some(*own) != device);
        drop(state);
        next.run()
    }

    fn capture(&self, call: &Call, next: Next) -> Outcome {
        let (key, begins) = (key(call), call.effect().action == Action::BeginsCapture);
        self.state.lock().capturing.extend(key.filter(|_| begins));
        let outcome = next.run();
        let stays_open = [hip::hipErrorStreamCaptureUnmatched, hip::hipErrorStreamCaptureWrongThread];
        let is_over = if begins { !outcome.is_success() } else { !stays_open.contains(&outcome.status) };
        let capturing = &mut self.state.lock().capturing;
        // The thread may have another device by now.
        let is_same = |open: &StreamKey| key.is_some_and(|key| (key.1, key.2) == (open.1, open.2));
        if let Some(index) = capturing.iter().position(is_same).filter(|_| is_over) {
            capturing.swap_remove(index);
        }
        outcome
    }
}

impl Layer for Timing {
    fn name(&self) -> &str {
        "HIP device times"
    }

    fn wants(&self, function: FunctionId) -> bool {
        function.api() == Api::Hip
            && match (apis::effect(function).action, apis::effect(function).object) {
                // The launches that are left out have no one stream in their arguments to record events on.
                (Action::Launches, object) => object != Object::Other && function != hip::id::hipLaunchByPtr,
                (
                    Action::Copies
                    | Action::Fills
                    | Action::Waits
                    | Action::BeginsCapture
                    | Action::EndsCapture,
                    _,
                ) => true,
                (action, object) => {
                    action == Action::Destroys && matches!(object, Object::Context | Object::Queue)
                }
            }
    }

    fn around(&self, call: &Call, next: Next) -> Outcome {
        match (call.effect().action, call.effect().object) {
            (Action::BeginsCapture | Action::EndsCapture, _) => self.capture(call, next),
            (Action::Destroys, Object::Context) => self.reset(call, next),
            (Action::Destroys, _) => {
                let stream = Handle(call.subject().unwrap_or(0) as usize);
                self.state.lock().numbers.retain(|key, _| key.1 != stream);
                next.run()
            }
            (Action::Waits, _) => {
                let outcome = next.run();
                self.collect(&mut self.state.lock());
                outcome
            }
            _ if call.parent().is_some() => next.run(),
            _ => self.time(call, next),
        }
    }

    fn exiting(&self) {
        let Some(mut state) = self.state.try_lock().filter(|_| !crate::was_started_by_ancestor()) else {
            return;
        };
        self.collect(&mut state);
        let missing =
            state.untimed + state.pending.values().map(|commands| commands.len() as u64).sum::<u64>();
        if missing > 0 {
            let why = "they had not finished at exit, or got no times from the runtime";
            self.process
                .emit(Event::Gap(&format!("{missing} HIP command(s) are not on its device tracks: {why}")));
        }
    }
}
