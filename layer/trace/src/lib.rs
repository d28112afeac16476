//! The `trace` layer: records a process's calls, its device work and other layers' events.

mod blocks;
mod clock;
mod device;
mod kernels;
mod memory;
mod plan;
mod programs;
mod sampler;
mod signature;
mod sites;
mod table;
mod threads;
mod window;

pub use signature::{Signature, Source};

use blocks::Blocks;
use device::{Devices, Submitted};
use kernels::Kernels;
use memory::Memory;
use offtrace_api::FunctionId;
use offtrace_core::apis::{Action, Meaning};
use offtrace_core::framework::{Notice, operators};
use offtrace_core::{
    Call, DeviceWork, Event, Layer, Next, Outcome, Process, Site, background, message, settings,
};
use offtrace_journal::write::Journal;
use offtrace_journal::{export, host, read};
use plan::{Plan, Results};
use programs::Programs;
use sampler::Sampler;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use threads::{Recorder, Seat, Threads};
use window::Window;

/// A process that is killed is known to have lived until this long before, at most.
const PULSE: Duration = Duration::from_millis(100);

struct Trace {
    plans: Box<[OnceLock<Plan>; FunctionId::CAPACITY]>,
    threads: &'static Threads,
    window: Option<Window>,
    /// Set in a forked child, where a call in progress must not touch the parent's files.
    is_forked: AtomicBool,
    process: &'static Process,
    journal: Arc<Journal>,
    kernels: Kernels,
    programs: Programs,
    memory: Memory,
    blocks: Blocks,
    devices: Devices,
    exports_at_exit: bool,
    has_pulse: AtomicBool,
    /// Whether other layers get the device work too.
    shares_work: bool,
}

/// The layer; `None` where there is nowhere to write. If it `shares_work`, every layer gets the device work that it
/// times, as events.
pub fn layer(process: &'static Process, shares_work: bool) -> Option<Box<dyn Layer>> {
    offtrace_core::count_skipped_with(threads::count_again);
    Some(Box::new(Trace::new(process, shares_work)?))
}

impl Trace {
    fn new(process: &'static Process, shares_work: bool) -> Option<Trace> {
        let on_error = Box::new(|error| _ = process.output.check::<()>(Err(error)));
        let folder = process.output.process_folder()?;
        let journal = Arc::new(match process.settings.max_size {
            Some(size) => Journal::create(folder, host::origin(), Some(size.0), on_error),
            None => Journal::with_default_cap(folder, host::origin(), on_error),
        });
        let window = Window::new(process.settings);
        if window.is_some() {
            journal.gap(&Window::describe(process.settings));
        }
        let plans: Box<[_]> = (0..FunctionId::CAPACITY).map(|_| OnceLock::new()).collect();
        let sampler = process.settings.sample.and_then(|period| Sampler::start(Arc::clone(&journal), period));
        Some(Trace {
            plans: plans.try_into().ok()?,
            threads: Threads::new(Arc::clone(&journal), sampler),
            window,
            is_forked: AtomicBool::new(false),
            process,
            journal,
            kernels: Kernels::default(),
            programs: Programs::default(),
            memory: Memory::new(),
            blocks: Blocks::default(),
            devices: Devices::new(),
            exports_at_exit: !settings::is_under_run(),
            has_pulse: AtomicBool::new(false),
            shares_work,
        })
    }

    /// A function's first call, which makes its plan.
    #[cold]
    #[inline(never)]
    fn first(&self, call: &Call, next: Next) -> Outcome {
        let function = call.function();
        self.plans[function.index()].get_or_init(|| {
            Plan::new(function, &self.journal, self.process.settings, self.devices.has_clock(function.api()))
        });
        self.around(call, next)
    }

    /// A call in which a driver may start its compiler, which takes signals for itself.
    #[inline(never)]
    fn compiling(&self, plan: &Plan, call: &Call, next: Next) -> Outcome {
        match &self.window {
            Some(window) => window.keeping_signal(|| self.full(plan, call, next)),
            None => self.full(plan, call, next),
        }
    }

    #[inline(never)]
    fn plain(&self, plan: &Plan, call: &Call, next: Next) -> Outcome {
        let seat = self.threads.seat();
        let open = seat.with(|Recorder { lane, clock, .. }| {
            lane.begin(call.function(), call.id(), clock.now(), plan.bytes, |bytes| {
                plan.store_words(call.words(), bytes)
            })
        });
        let outcome = next.run();
        if let Some(Some(open)) = open
            && !self.is_forked.load(Ordering::Relaxed)
        {
            seat.with(|Recorder { lane, clock, .. }| lane.end(open, outcome.status, clock.now(), |_| {}));
        }
        outcome
    }

    /// Counts a bookkeeping call, without reading the clock. A call that fails is drawn, with no length.
    #[inline(never)]
    fn counted(&self, plan: &Plan, call: &Call, next: Next) -> Outcome {
        let outcome = next.run();
        if self.is_forked.load(Ordering::Relaxed) {
            return outcome;
        }
        self.threads.seat().with(|Recorder { lane, clock, kernels, .. }| {
            // A vendor's runtime asks for a kernel's other handle before every launch.
            if let Some(change) = plan.kernels.filter(|_| outcome.is_success())
                && self.kernels.known(kernels, call.api(), call.made(outcome).unwrap_or(0)).is_none()
            {
                self.kernels.change(change, &self.journal, call, outcome);
            }
            if self.window.as_ref().is_some_and(|window| !window.contains(clock.now())) {
                return;
            }
            if outcome.is_success()
                || call.native().meaning(call.function(), outcome.status) == Meaning::NotYet
            {
                return lane.count(call.function(), || clock.now());
            }
            let now_ns = clock.now();
            let fill = |bytes: &mut [u8]| plan.store_words(call.words(), bytes);
            if let Some(open) = lane.begin(call.function(), call.id(), now_ns, plan.bytes, fill) {
                lane.end(open, outcome.status, now_ns, |_| {});
            }
        });
        outcome
    }

    #[inline(never)]
    fn full(&self, plan: &Plan, call: &Call, next: Next) -> Outcome {
        let seat = self.threads.seat();
        let ended = plan.memory.and_then(|accounting| self.memory.before(accounting, call));
        let (mut start_ns, mut kernel) = (0, None);
        let site_at_entry = plan.site.filter(|(_, sites)| sites.is_at_entry(call));
        let open = seat.with(|Recorder { lane, clock, kernels, .. }| {
            lane.prefetch();
            start_ns = clock.now();
            call.set_start_ns(start_ns);
            self.window.as_ref().is_none_or(|window| admits(window, plan, call, start_ns)).then_some(())?;
            kernel =
                plan.kernel.and_then(|(_, at)| self.kernels.known(kernels, call.api(), call.words()[at]));
            let site = site_at_entry.map(|(place, _)| (place, self.site(call.site())));
            lane.begin(call.function(), call.id(), start_ns, plan.bytes, |bytes| {
                plan.store_inputs(call, bytes);
                site.into_iter().for_each(|(place, site)| place.store(bytes, site));
                if let (Some((place, _)), Some(name)) = (plan.kernel, kernel) {
                    place.store(bytes, name.into());
                }
            })
        });
        let open = open.flatten();
        if site_at_entry.is_some() && !self.has_pulse.load(Ordering::Relaxed) {
            self.start_pulse();
        }
        let record_work = |work: &DeviceWork, name| self.record_work(seat, work, name);
        let (outcome, timed) = match plan.device {
            Some(part) => self.devices.forward(part, call, next, open.is_some(), &record_work),
            None => (next.run(), None),
        };
        if self.is_forked.load(Ordering::Relaxed) {
            return outcome;
        }

        let end_ns = seat.with(|recorder| recorder.clock.now()).unwrap_or(start_ns);
        let shapes_program = plan.shapes_program && outcome.is_success();
        let digest = if shapes_program { self.programs.after(call, outcome) } else { 0 };
        if let Some(open) = open {
            let mut results = Results::new();
            if outcome.is_success() {
                plan.read_outputs(call, outcome, digest, &self.journal, &mut results);
                if let (Some((place, at)), None) = (plan.kernel, kernel) {
                    let name = kernel.insert(self.kernels.ask(&self.journal, call, call.words()[at]));
                    results.push((place, (*name).into()));
                }
            }
            if let Some((place, sites)) = plan.site {
                let is_open = site_at_entry.is_none() && call.parent().is_none();
                let is_chosen = seat.with(|Recorder { chances, .. }| {
                    let stands_for_kernel = kernel.is_some_and(|name| chances.stands_for_kernel(call, name));
                    let is_due = is_open && chances.is_due(sites, call, [start_ns, end_ns]);
                    chances.latest_ns = if call.parent().is_none() { end_ns } else { chances.latest_ns };
                    stands_for_kernel || is_due
                }) == Some(true);
                // Under a framework every launch and copy gets its line, which the operator has read already.
                let site = match is_open {
                    true if is_chosen => Some(call.site()),
                    true if operators::is_in_use() => Site::of_script(),
                    _ => None,
                };
                site.into_iter().for_each(|site| results.push((place, self.site(site))));
                operators::note_activity();
                if let Some(name) = kernel.filter(|_| is_chosen && outcome.is_success()) {
                    self.kernels.describe(&self.journal, call, name, plan.group_size(call));
                }
            }
            let fill =
                |bytes: &mut [u8]| results.iter().for_each(|(place, value)| place.store(bytes, *value));
            seat.with(|recorder| recorder.lane.end(open, outcome.status, end_ns, fill));
        }
        if let Some(change) = plan.kernels.filter(|_| outcome.is_success()) {
            self.kernels.change(change, &self.journal, call, outcome);
        }
        let account = |accounting| {
            self.memory.after(accounting, call, outcome, ended, self.devices.has_clock(call.api()))
        };
        if let Some(counter) = plan.memory.and_then(account) {
            self.event(&counter);
        }
        if let Some(timed) = timed {
            let submitted = Submitted { name: kernel.unwrap_or(0), start_ns, end_ns };
            self.devices.submitted(timed, call, submitted, &self.memory, &record_work);
        } else if let Some(part) = plan.device.filter(|_| outcome.is_success()) {
            self.devices.returned(part, call, &record_work);
        }
        outcome
    }

    /// The number of `site` in the journal.
    fn site(&self, site: &Site) -> u64 {
        self.journal.site(site.id(), || site.locations()).into()
    }

    /// Starts the thread that marks the time, by which a reader knows how long a call lasted that never returned.
    #[cold]
    fn start_pulse(&self) {
        let is_first = !self.has_pulse.swap(true, Ordering::Relaxed);
        let Some(pulse) = is_first.then(|| self.journal.pulse()).flatten() else { return };
        let beat = move || {
            pulse.beat(offtrace_core::clock::monotonic_ns());
            true
        };
        if let Err(error) = background::repeat("pulse", PULSE, beat) {
            self.journal.gap(&format!("a call that never returns may count as shorter than it was: {error}"));
        }
    }

    fn record_work(&self, seat: &Seat, work: &DeviceWork, name: u32) {
        if self.shares_work {
            let name = self.kernels.text(name);
            return self
                .process
                .emit(Event::Device(DeviceWork { name: name.as_deref().unwrap_or(""), ..*work }));
        }
        seat.with(|Recorder { lane, clock, .. }| lane.work(work, name, clock.now()));
    }

    /// Writes `trace-PID.json`, which has the suffix of the process's folder where a pid came again.
    fn export(&self, folder: &Path) -> io::Result<()> {
        let name = folder.file_name().unwrap_or_default().to_string_lossy().replacen("process", "trace", 1);
        let path = self.process.output.folder().join(name + ".json");
        let run = read::Run::open(&[folder]).map_err(io::Error::other)?;
        if path.symlink_metadata().is_ok() {
            return Err(io::Error::from_raw_os_error(libc::EEXIST));
        }
        let options = export::Options::fitting(folder);
        let written = export::write_whole(&path, |file| export::write(&run, &options, file));
        let is_news = |note: &&String| note.contains("left out");
        written?.iter().filter(is_news).for_each(|note| message::show(format!("{}: {note}", path.display())));
        Ok(())
    }
}

/// Whether a call that begins now lies in the window. The calls that start and stop profiling do.
fn admits(window: &Window, plan: &Plan, call: &Call, now_ns: u64) -> bool {
    if plan.effect.action == Action::StartsProfile {
        window.profiler(true, now_ns);
    }
    let is_open = window.contains(now_ns);
    if plan.effect.action == Action::StopsProfile {
        window.profiler(false, now_ns);
    }
    if is_open && plan.is_timed_elsewhere {
        window.submitted(call.id());
    }
    is_open
}

impl Layer for Trace {
    fn name(&self) -> &str {
        "trace"
    }

    fn around(&self, call: &Call, next: Next) -> Outcome {
        // Each arm is a jump, so that this frame is gone before the driver runs.
        match self.plans[call.function().index()].get() {
            Some(plan) if plan.is_plain && self.window.is_none() => self.plain(plan, call, next),
            Some(plan) if plan.is_counted => self.counted(plan, call, next),
            Some(plan) if plan.may_compile => self.compiling(plan, call, next),
            Some(plan) => self.full(plan, call, next),
            None => self.first(call, next),
        }
    }

    fn event(&self, event: &Event) {
        if let Event::Gap(sentence) = event {
            return self.journal.gap(sentence);
        }
        self.threads.seat().with(|Recorder { lane, clock, .. }| {
            let now_ns = clock.now();
            let is_wanted = |window: &Window| match event {
                // This layer times only the commands whose calls lay in the window.
                Event::Device(work) => self.devices.has_clock(work.api) || window.has(work),
                Event::Range { start_ns, end_ns, .. } => {
                    window.contains(*start_ns) || window.contains(*end_ns)
                }
                _ => window.contains(now_ns),
            };
            if self.window.as_ref().is_none_or(is_wanted) {
                lane.event(event, now_ns);
            }
        });
    }

    fn notice(&self, notice: &Notice) {
        self.blocks.note(notice).iter().for_each(|counter| self.event(counter));
    }

    fn exiting(&self) {
        self.devices.collect_at_exit(&|work, name| self.record_work(self.threads.seat(), work, name));
    }

    fn finished(&self) {
        self.devices.gaps().iter().for_each(|sentence| self.journal.gap(sentence));
    }

    fn closed(&self) {
        self.threads.sampler.iter().for_each(|sampler| sampler.flush());
        self.threads.trim();
        self.journal.close();
        if let Some(folder) = self.process.output.process_folder().filter(|_| self.exports_at_exit) {
            self.process.output.check(self.export(folder));
        }
    }

    fn forked(&self) {
        self.is_forked.store(true, Ordering::Relaxed);
        threads::forget_seat();
    }
}
