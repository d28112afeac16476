//! The life of a process's one stack: built at first use, rebuilt in a forked child, told of the exit.

use crate::thread::THREAD;
use crate::{Identity, Layer, Process, Settings, background, message, unseen, with_room};
use offtrace_api::{Api, FunctionId};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, Ordering};
use std::sync::{Once, OnceLock};

/// Makes a process's layers, outermost first. It runs again in each forked child that makes a call.
pub type Assemble = Box<dyn Fn(&'static Process) -> Vec<Box<dyn Layer>> + Send + Sync>;

const UNBUILT: u8 = 0;
const BUILDING: u8 = 1;
const BUILT: u8 = 2;

static PREPARE: OnceLock<fn()> = OnceLock::new();
static ASSEMBLE: OnceLock<Assemble> = OnceLock::new();
static EXIT_STATUS: OnceLock<i32> = OnceLock::new();
/// Not a mutex: a forked child must be able to reset it, whoever held it.
static STATE: AtomicU8 = AtomicU8::new(UNBUILT);
static PROCESS: AtomicPtr<Process> = AtomicPtr::new(std::ptr::null_mut());
/// A bit for each API that an ancestor used before it forked this process.
static INHERITED: AtomicU32 = AtomicU32::new(0);

/// Switches the stack on, with the layers that `assemble` makes. Returns false if it already is on.
pub fn install(assemble: Assemble) -> bool {
    let first = ASSEMBLE.set(assemble).is_ok();
    if first {
        crate::trouble::listen();
        crate::site::fork_gate::install();
        // SAFETY: the handlers are plain functions of a library that is never unloaded.
        unsafe {
            libc::pthread_atfork(None, None, Some(forked));
            libc::atexit(exiting);
        }
    }
    first
}

/// Says what [`open`] runs once, before the first call. The library that holds the doors sets it as it loads.
pub fn before_first_call(prepare: fn()) {
    PREPARE.get_or_init(|| prepare);
}

/// This process, unless the stack is off in it. Every door calls this before anything else.
pub fn open() -> Option<&'static Process> {
    static PREPARED: Once = Once::new();
    if let Some(prepare) = PREPARE.get() {
        PREPARED.call_once(|| with_room(prepare));
    }
    process()
}

/// This process, unless the stack is off in it.
#[inline]
pub fn process() -> Option<&'static Process> {
    built().or_else(build)
}

/// Whether any layer wants `function`. Where none does, a door hands out the driver's own pointer.
pub fn is_wanted(function: FunctionId) -> bool {
    process().and_then(Process::stack).is_some_and(|stack| stack.wants(function))
}

#[inline]
fn built() -> Option<&'static Process> {
    // SAFETY: the pointer is null or a leaked `Process`.
    unsafe { PROCESS.load(Ordering::Acquire).as_ref() }
}

#[cold]
fn build() -> Option<&'static Process> {
    let assemble = ASSEMBLE.get()?;
    loop {
        match STATE.compare_exchange(UNBUILT, BUILDING, Ordering::Acquire, Ordering::Acquire) {
            Ok(_) => break,
            // A plug-in's start-up may come back here; it must not wait for itself.
            Err(BUILDING) if !THREAD.with(|thread| thread.unseen.get()) => std::thread::yield_now(),
            Err(_) => return built(),
        }
    }
    match catch_unwind(AssertUnwindSafe(|| with_room(|| unseen(|| start(assemble))))) {
        Ok(Some(process)) => PROCESS.store(std::ptr::from_ref(process).cast_mut(), Ordering::Release),
        Ok(None) => {}
        Err(panic) => {
            message::say(format!("cannot start; the program goes on: {}", message::panic_text(&*panic)));
        }
    }
    STATE.store(BUILT, Ordering::Release);
    built()
}

fn start(assemble: &Assemble) -> Option<&'static Process> {
    let settings = Settings::of_process();
    let layers = Some(settings.layers.0.iter().map(ToString::to_string).collect());
    let identity = Identity { layers, ..Identity::of_process() };
    if !settings.selects(&identity) {
        return None;
    }
    let inherited = INHERITED.load(Ordering::Relaxed);
    let process = Box::leak(Box::new(Process::new(settings, identity, inherited)));
    process.output.process_folder().inspect(|folder| crate::trouble::write_to(folder));
    process.set_layers(assemble(process));
    Some(process)
}

extern "C" fn forked() {
    THREAD.with(|thread| thread.forked());
    if let Some(parent) = built() {
        for api in Api::all().filter(|&api| parent.counters.saw(api)) {
            INHERITED.fetch_or(1 << api.index(), Ordering::Relaxed);
        }
        parent.broadcast(|layer| layer.forked());
    }
    PROCESS.store(std::ptr::null_mut(), Ordering::Release);
    STATE.store(UNBUILT, Ordering::Release);
}

/// Has the layers' `exiting` hooks run before the exit handlers registered so far. A door calls this
/// once its driver has started, so that the driver still works when they run.
pub fn exit_before_driver() {
    // SAFETY: as in `install`.
    unsafe { libc::atexit(exiting) };
}

/// From now on, [`exit_status`] learns what the process exits with.
pub fn watch_exit_status() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(libc::c_int, usize), argument: usize) -> libc::c_int;
    }
    extern "C" fn keep(status: libc::c_int, _: usize) {
        EXIT_STATUS.get_or_init(|| status);
    }
    static WATCHED: Once = Once::new();
    // SAFETY: as in `install`.
    WATCHED.call_once(|| _ = unsafe { on_exit(keep, 0) });
}

/// The status that the process is exiting with, if [`watch_exit_status`] was called before the exit began.
pub fn exit_status() -> Option<i32> {
    EXIT_STATUS.get().copied()
}

extern "C" fn exiting() {
    crate::signals::summons::wait_if_dying();
    if let Some(process) = built()
        && !process.exiting.swap(true, Ordering::Relaxed)
    {
        at_exit(|| process.broadcast(|layer| layer.exiting()));
    }
}

/// Any thread may call `exit`: one with a small stack too, or with a cancellation pending.
fn at_exit(work: impl FnOnce()) {
    message::guard("exit handler", (), || with_room(|| message::without_cancellation(work)));
}

/// Runs among the libraries' destructors, in an order that we can't choose. A handler registered
/// from here runs after all of them, so it sees the releases that they make.
#[dtor::dtor(unsafe, method = linker)]
fn destructor() {
    unsafe extern "C" {
        fn __cxa_atexit(handler: extern "C" fn(usize), argument: usize, library: usize) -> libc::c_int;
    }
    extern "C" fn finished(_: usize) {
        let Some(process) = built() else { return };
        at_exit(|| {
            background::end_all();
            process.broadcast(|layer| layer.finished());
            process.reporter.flush();
            process.broadcast(|layer| layer.closed());
        });
    }
    if built().is_some() {
        // SAFETY: as in `install`. With no library named, no destructor runs the handler early.
        unsafe { __cxa_atexit(finished, 0, 0) };
    }
}
