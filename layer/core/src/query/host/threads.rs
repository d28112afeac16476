//! Lists the program's threads, and starts offtrace's own.

use crate::query::task::SystemCall;
use std::io;

/// The ids of this process's threads, without offtrace's own.
pub fn threads() -> io::Result<Vec<u32>> {
    let mut threads = Vec::new();
    for entry in std::fs::read_dir("/proc/self/task")? {
        let entry = entry?;
        let id = entry.file_name().to_str().and_then(|name| name.parse::<u32>().ok());
        let is_ours =
            std::fs::read(entry.path().join("comm")).is_ok_and(|name| name.starts_with(b"offtrace-"));
        let is_main = id == Some(std::process::id());
        threads.extend(id.filter(|_| if is_main { !has_main_thread_ended() } else { !is_ours }));
    }
    Ok(threads)
}

/// Whether the main thread has ended in `pthread_exit`. It is still listed then, but its links are gone.
/// This opens no descriptor, whose number the program might be counting on.
pub(crate) fn has_main_thread_ended() -> bool {
    std::fs::read_link("/proc/self/cwd").is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

/// The thread that `thread` waits for, if it is in `pthread_join`: that is a wait with no time limit on
/// a shared futex which holds the awaited thread's id.
pub fn joined_by(thread: u32) -> Option<u32> {
    let wait = SystemCall::of(thread)??.endless_wait()?;
    (!wait.is_private).then_some(wait.value)
}

/// Starts the thread `offtrace-NAME`, which never takes one of the program's signals.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    spawn_joinable(name, work).map(drop)
}

/// [`spawn`], with the thread's handle.
pub(crate) fn spawn_joinable(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<std::thread::JoinHandle<()>> {
    // SAFETY: the sets are initialised before use, and this thread's mask is put back.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let thread = std::thread::Builder::new().name(format!("offtrace-{name}")).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        thread
    }
}
