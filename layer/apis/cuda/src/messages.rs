//! The layer that gives each failed call the driver's own explanation.

use crate::driver::{self, DRIVER};
use crate::jit;
use offtrace_api::{Api, Callback, FunctionId, Handle, Ptr, Status, cuda, guard};
use offtrace_core::{
    Call, CallId, Layer, Next, Outcome, Process, is_in_layer, lifecycle, thread_id, with_current_call,
};
use parking_lot::{Mutex, MutexGuard};
use std::collections::VecDeque;
use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// The most lines that are kept for one failed call, and for all threads together.
const MAX_LINES: usize = 8;
const MAX_KEPT: usize = 1024;

/// The latest lines of all threads. Only failing calls come here, so one list serves.
static LINES: Mutex<VecDeque<Line>> = Mutex::new(VecDeque::new());

/// A line of the driver's log.
struct Line {
    thread: u32,
    /// The call that the driver was serving.
    call: CallId,
    text: String,
}

/// The list of lines, unless its lock's holder was lost in a fork.
fn lines() -> Option<MutexGuard<'static, VecDeque<Line>>> {
    LINES.try_lock_for(Duration::from_millis(100))
}

/// Sets [`Call::message`], and records the driver's version.
pub struct Messages {
    process: &'static Process,
    started: AtomicBool,
    links: jit::Links,
}

impl Messages {
    pub fn new(process: &'static Process) -> Messages {
        Messages { process, started: false.into(), links: jit::Links::default() }
    }

    #[cold]
    fn initialise(&self, next: Next) -> Outcome {
        // Before, to hear why `cuInit` fails; and after, for a driver that takes no call until then.
        self.listen();
        let outcome = next.run();
        if outcome.is_success() && !self.started.swap(true, Ordering::Relaxed) {
            self.listen();
            self.record_version();
            lifecycle::exit_before_driver();
        }
        outcome
    }

    fn listen(&self) {
        static REGISTERED: AtomicBool = AtomicBool::new(false);
        if REGISTERED.swap(true, Ordering::Relaxed) {
            return;
        }
        let mut handle = Handle::NULL;
        // SAFETY: the callback has the driver's signature, and `handle` outlives the call.
        let status = unsafe {
            DRIVER.call(cuda::cuLogsRegisterCallback {
                callbackFunc: Callback(logged as *const () as usize),
                userData: Ptr::NULL,
                callback_out: Ptr::new(&raw mut handle),
            })
        };
        REGISTERED.store(status == Some(Status::SUCCESS), Ordering::Relaxed);
    }

    fn record_version(&self) {
        let version = driver::version();
        let version = format!("{}.{}", version / 1000, version % 1000 / 10);
        self.process.output.record_library("CUDA driver", DRIVER.address(cuda::id::cuInit), &version);
    }
}

impl Layer for Messages {
    fn name(&self) -> &str {
        "CUDA messages"
    }

    fn wants(&self, function: FunctionId) -> bool {
        matches!(function, cuda::id::cuInit | cuda::id::cuLinkCreate_v2 | cuda::id::cuLinkDestroy)
    }

    fn around(&self, call: &Call, next: Next) -> Outcome {
        match call.function() {
            cuda::id::cuInit => self.initialise(next),
            cuda::id::cuLinkCreate_v2 => self.links.create(next),
            _ => self.links.destroy(next),
        }
    }

    fn driver_failed(&self, call: &Call, status: Status) {
        if call.api() != Api::Cuda || status == cuda::CUDA_ERROR_NOT_READY {
            return;
        }
        let mut lines = take_lines(call.id());
        if let Some(log) = jit::log(call, status, &self.links)
            && !lines.iter().any(|line| line.contains(&log))
        {
            lines.push(log);
        }
        if lines.is_empty() {
            lines.extend(description(status));
        }
        call.set_message(lines.join("\n"));
    }
}

/// The driver calls this on the thread whose call is failing.
unsafe extern "C" fn logged(_: *mut c_void, _: cuda::CUlogLevel, message: Ptr<u8>, length: usize) {
    guard("log callback", (), || {
        let Some(call) = with_current_call(|call| call.map(Call::id)).filter(|_| !is_in_layer()) else {
            return;
        };
        // SAFETY: the driver gives this many bytes.
        let bytes: Vec<u8> =
            unsafe { message.trusted() }.iter(length).take_while(|&byte| byte != 0).collect();
        let text = String::from_utf8_lossy(&bytes).trim_end().to_owned();
        let line = Line { thread: thread_id(), call, text };
        if let Some(mut lines) = lines() {
            if lines.len() == MAX_KEPT {
                lines.pop_front();
            }
            lines.push_back(line);
        }
    });
}

/// Takes all of this thread's lines off the list, and returns the last few of `call`.
fn take_lines(call: CallId) -> Vec<String> {
    let Some(mut lines) = lines() else { return Vec::new() };
    let (own, others): (VecDeque<Line>, _) = lines.drain(..).partition(|line| line.thread == thread_id());
    *lines = others;
    let older = own.len().saturating_sub(MAX_LINES);
    own.into_iter().skip(older).filter(|line| line.call == call).map(|line| line.text).collect()
}

/// The driver's sentence about `status`.
fn description(status: Status) -> Option<String> {
    let mut text: Ptr<c_char> = Ptr::NULL;
    // SAFETY: `text` outlives the call.
    unsafe { DRIVER.call(cuda::cuGetErrorString { error: status, pStr: Ptr::new(&raw mut text) }) };
    // SAFETY: the driver has given null or a static C string.
    unsafe { text.trusted() }.text()
}
