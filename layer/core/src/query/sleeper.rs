//! Whether another thread is in a long sleep, and whether it has run since.

use super::task::{self, SystemCall};
use crate::thread_id;
use std::time::Duration;

/// A thread of the process, which must outlive its use here.
#[derive(Clone, Copy, Debug)]
pub struct Sleeper {
    thread: u32,
    clock: libc::clockid_t,
}

impl Sleeper {
    /// The calling thread.
    pub fn current() -> Option<Sleeper> {
        let mut clock = 0;
        // SAFETY: the thread is alive, and `clock` outlives the call.
        let failure = unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
        (failure == 0).then(|| Sleeper { thread: thread_id(), clock })
    }

    /// The processor time that the thread has had. It stands still while the thread doesn't run.
    pub fn time_run(self) -> Option<Duration> {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` outlives the call, and the kernel checks the clock.
        let failure = unsafe { libc::clock_gettime(self.clock, &mut time) };
        (failure == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }

    /// Whether the thread sleeps for `least` or longer, and not until some other thread wakes it. `None` if that can't
    /// be told, as while it runs. Where the kernel doesn't say what a thread waits for, any wait counts.
    pub fn sleeps_for(self, least: Duration) -> Option<bool> {
        let Some(call) = SystemCall::of(self.thread) else {
            return task::is_asleep(self.thread)?.then_some(true);
        };
        let request = match call.map(|call| (call.number, call.arguments))? {
            (libc::SYS_nanosleep, [request, ..]) | (libc::SYS_clock_nanosleep, [_, 0, request, ..]) => {
                request
            }
            _ => return Some(false),
        };
        let length =
            |[seconds, ns]: [u64; 2]| Duration::from_secs(seconds).saturating_add(Duration::from_nanos(ns));
        Some(super::host::words(request).is_ok_and(|words| length(words) >= least))
    }
}
