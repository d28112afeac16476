//! A wait for a queue's commands that gives up in the end, as `clFinish` doesn't.

use super::{OpenCl, Subject};
use offtrace_api::{Callback, Handle, Ptr, Status, cl};
use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

/// How many of our markers have ended, on any thread's queue. A thread that waits for a marker sleeps on this word.
static MARKERS_ENDED: AtomicU32 = AtomicU32::new(0);

impl OpenCl {
    /// Flushes a queue and waits for its commands. Returns false if that takes longer than `patience`.
    pub fn drain(self, command_queue: Handle, patience: Duration) -> Result<bool, Status> {
        let mut event = Handle::NULL;
        // SAFETY: `event` outlives the calls, and is released once.
        unsafe {
            self.0.try_call(cl::clEnqueueMarkerWithWaitList {
                command_queue,
                num_events_in_wait_list: 0,
                event_wait_list: Ptr::NULL,
                event: Ptr::new(&raw mut event),
            })?;
            let ended =
                self.0.try_call(cl::clFlush { command_queue }).and_then(|()| self.poll(event, patience));
            self.0.try_call(cl::clReleaseEvent { event }).and(ended)
        }
    }

    /// The event's callback only cuts a sleep short: a driver may call back late, or on this very thread.
    fn poll(self, event: Handle, patience: Duration) -> Result<bool, Status> {
        // SAFETY: the callback has the form that the function asks for, and follows no pointer.
        unsafe {
            self.0.try_call(cl::clSetEventCallback {
                event,
                command_exec_callback_type: cl::CL_COMPLETE,
                pfn_notify: Callback(marker_ended as *const () as usize),
                user_data: Ptr::NULL,
            })?;
        }
        let started = Instant::now();
        while started.elapsed() < patience {
            let ended = MARKERS_ENDED.load(Ordering::Acquire);
            match self.value(Subject::Event(event), cl::CL_EVENT_COMMAND_EXECUTION_STATUS)? {
                cl::CL_COMPLETE => return Ok(true),
                error @ ..0 => return Err(Status(error)),
                _ => sleep_until_next_marker(ended, started.elapsed() / 4),
            }
        }
        Ok(false)
    }
}

extern "C" fn marker_ended(_event: Handle, _status: i32, _user_data: *mut c_void) {
    MARKERS_ENDED.fetch_add(1, Ordering::Release);
    let wake = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the word is static.
    unsafe { libc::syscall(libc::SYS_futex, MARKERS_ENDED.as_ptr(), wake, i32::MAX) };
}

/// Sleeps while `ended` markers have ended, for `limit` at most. A bare futex leaves a forked child no held lock.
fn sleep_until_next_marker(ended: u32, limit: Duration) {
    let limit = libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() };
    let wait = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the word is static, and `limit` outlives the call.
    unsafe { libc::syscall(libc::SYS_futex, MARKERS_ENDED.as_ptr(), wait, ended, &raw const limit) };
}
