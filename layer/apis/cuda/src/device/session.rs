//! The time in which this process holds CUPTI: from `cuInit` until it exits or a profiler takes over.

use super::buffers::{self, Buffers};
use super::cupti::Cupti;
use super::matching::{Matcher, Submission};
use super::record::KINDS;
use cudarc::driver::sys::CUcontext;
use offtrace_api::{Api, guard};
use offtrace_core::sync::{BriefMutex, Stripe, Striped};
use offtrace_core::{DeviceWork, Event, Process, background, clock, message, unseen};
use parking_lot::Mutex;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

/// How often records go to the journal, and so how much a kill can lose.
const PERIOD: Duration = Duration::from_millis(200);
/// How long a call is given to return after its work has ended.
const GRACE: Duration = Duration::from_millis(10);
/// Why the records end, where the program profiles itself.
pub const TAKEN: &str = "the program's own profiler has taken CUPTI";

static SESSION: OnceLock<Session> = OnceLock::new();
/// False in a forked child too, which has a copy of the session but none of CUPTI's threads.
static RECORDING: AtomicBool = AtomicBool::new(false);

/// The calls of one stripe that have not reached the matcher.
#[derive(Default)]
struct Submitted {
    calls: Vec<Submission>,
    /// The session's `requests` at the stripe's latest call, and how many calls have found that number.
    since_request: (usize, usize),
}

/// CUPTI, recording for us.
pub struct Session {
    pub cupti: Cupti,
    pub process: &'static Process,
    buffers: Buffers,
    submitted: Striped<BriefMutex<Submitted>>,
    /// How often CUPTI has asked us for a buffer.
    requests: AtomicUsize,
    /// When CUPTI last gave us a buffer back.
    delivered_ns: AtomicU64,
    /// Held while records go to the journal, and while we ask CUPTI for them.
    matcher: Mutex<Matcher>,
    unfinished: AtomicUsize,
}

impl Session {
    /// Starts recording. The error says why it can't.
    pub fn start(process: &'static Process, cupti: Cupti) -> Result<(), String> {
        let version = cupti.version().map(|number| number.to_string()).unwrap_or_default();
        process.output.record("CUPTI", &cupti.path.to_string_lossy(), &version);
        if cupti.has_subscriber() {
            return Err("another profiler holds CUPTI".into());
        }
        let session = SESSION.get_or_init(|| Session {
            cupti,
            process,
            buffers: Buffers::default(),
            submitted: Striped::default(),
            requests: AtomicUsize::new(0),
            delivered_ns: AtomicU64::new(0),
            matcher: Mutex::default(),
            unfinished: AtomicUsize::new(0),
        });
        let started = session.cupti.start(requested, completed, &KINDS).and_then(|()| {
            RECORDING.store(true, Ordering::Release);
            let collect = || {
                session.collect(GRACE);
                RECORDING.load(Ordering::Acquire)
            };
            background::repeat("cupti", PERIOD, collect)
                .map_err(|error| format!("cannot start a thread: {error}"))
        });
        if started.is_err() {
            RECORDING.store(false, Ordering::Release);
            session.cupti.stop(&KINDS);
        }
        started
    }

    /// The session, while it records.
    #[inline]
    pub fn recording() -> Option<&'static Session> {
        RECORDING.load(Ordering::Acquire).then(|| SESSION.get()).flatten()
    }

    /// Ends the session in a forked child, touching nothing that the parent's threads may hold.
    pub fn abandon() {
        RECORDING.store(false, Ordering::Release);
    }

    /// Notes a call whose records are to come.
    #[inline]
    pub fn submit(&self, stripe: Stripe, submission: Submission) {
        let (requests, mut own) = (self.requests.load(Ordering::Relaxed), self.submitted[stripe].lock());
        own.calls.push(submission);
        let calls = if own.since_request.0 == requests { own.since_request.1 + 1 } else { 0 };
        own.since_request = (requests, calls);
        drop(own);
        // A profiler that finds CUPTI with `dlsym` comes unannounced: its buffers get the records.
        if calls == 2 * buffers::MAX_RECORDS {
            self.give_way();
        }
    }

    #[cold]
    fn give_way(&self) {
        Session::abandon();
        self.journal(&mut self.matcher.lock(), true);
        explain_absence(self.process, TAKEN);
    }

    /// Writes the records of all work that has ended to the journal.
    pub fn collect(&self, grace: Duration) {
        let mut matcher = self.matcher.lock();
        if !RECORDING.load(Ordering::Acquire) {
            return;
        }
        if self.buffers.any_out()
            && let Err(why) = unseen(|| self.cupti.flush(false))
        {
            Session::abandon();
            explain_absence(self.process, &why);
        }
        std::thread::sleep(grace);
        self.journal(&mut matcher, false);
    }

    /// Takes every record that there is, and leaves CUPTI to others.
    pub fn end(&self) {
        let mut matcher = self.matcher.lock();
        if !RECORDING.swap(false, Ordering::AcqRel) {
            return;
        }
        let flushed = if self.buffers.any_out() { unseen(|| self.cupti.flush(true)) } else { Ok(()) };
        self.journal(&mut matcher, true);
        let lost_calls = matcher.newest_launch_ns() > self.delivered_ns.load(Ordering::Relaxed);
        match flushed {
            Err(why) => explain_absence(self.process, &why),
            Ok(()) if self.buffers.any_out() || lost_calls => explain_absence(self.process, TAKEN),
            Ok(()) => {
                unseen(|| self.cupti.stop(&KINDS));
                self.note_missing(self.cupti.dropped(), "were dropped by CUPTI");
            }
        }
        self.note_missing(self.unfinished.load(Ordering::Relaxed), "had not ended when the records did");
    }

    fn note_missing(&self, count: usize, why: &str) {
        if count > 0 {
            self.process.emit(Event::Gap(&format!("{count} CUDA kernels, copies or sets {why}")));
        }
    }

    fn journal(&self, matcher: &mut Matcher, all: bool) {
        let batches = self.buffers.take(all);
        let mut submitted = Vec::new();
        self.submitted.iter().for_each(|stripe| submitted.append(&mut stripe.lock().calls));
        // Threads may take turns on one stream.
        submitted.sort_by_key(|submission| submission.time_ns);
        submitted.into_iter().for_each(|submission| matcher.submit(submission));
        for record in batches.iter().flatten() {
            let call = matcher.call_of(record);
            if record.start == 0 || record.end < record.start {
                self.unfinished.fetch_add(1, Ordering::Relaxed);
                continue;
            }
            self.process.emit(Event::Device(DeviceWork {
                api: Api::Cuda,
                kind: record.kind,
                name: &record.name,
                call,
                device: record.device,
                queue: record.stream.into(),
                start_ns: record.start,
                end_ns: record.end,
                bytes: record.bytes,
            }));
        }
        matcher.tidy();
    }
}

/// Says, once in a process, why the trace lacks device work from here on.
pub fn explain_absence(process: &Process, why: &str) {
    static SAID: AtomicBool = AtomicBool::new(false);
    if !SAID.swap(true, Ordering::Relaxed) {
        let text = format!(
            "CUDA kernels and copies are not timed, and the trace goes on with the calls alone: {why}"
        );
        message::say(&text);
        process.emit(Event::Gap(&text));
    }
}

unsafe extern "C" fn requested(buffer: *mut *mut u8, size: *mut usize, max_records: *mut usize) {
    let Some(session) = SESSION.get() else { return };
    session.requests.fetch_add(1, Ordering::Relaxed);
    // With no buffer, CUPTI drops its records and counts them.
    let given = guard("CUPTI callback", (std::ptr::null_mut(), 0), || session.buffers.hand_out());
    // SAFETY: CUPTI gives three places to write to.
    unsafe { ((*buffer, *size), *max_records) = (given, 0) };
}

unsafe extern "C" fn completed(_: CUcontext, _: u32, buffer: *mut u8, _: usize, length: usize) {
    let Some(session) = SESSION.get() else { return };
    session.delivered_ns.store(clock::monotonic_ns(), Ordering::Relaxed);
    // SAFETY: CUPTI delivers this buffer.
    let is_read = guard("CUPTI callback", false, || unsafe {
        session.buffers.take_back(&session.cupti, buffer, length);
        true
    });
    if !is_read {
        explain_absence(session.process, "a buffer of CUPTI's records could not be read");
    }
}
