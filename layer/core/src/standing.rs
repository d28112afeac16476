//! Where another thread of the process stands, and whether anything but a fellow thread could move it.

use crate::Site;
use crate::query::maps;
use crate::query::task::{Status, SystemCall};
use crate::signals::summons;
use crate::site::Registers;
use std::hash::BuildHasher;

/// What a thread is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doing {
    /// It is on a processor, or ready for one.
    Running,
    /// It waits, with no time limit, for another thread of the process: at a lock, a condition or a join.
    WaitingForThread,
    /// It is in any other system call, which time, a device or another process may end.
    WaitingForOutside,
}

/// One look at a thread.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    /// The thread's id.
    pub thread: u32,
    /// What it is doing.
    pub doing: Doing,
    /// Its stack; `None` for a running thread that can't be asked.
    pub site: Option<&'static Site>,
    /// Two looks have the same digest if the thread has not woken between them, or spins with unchanged registers.
    pub digest: u64,
}

impl Standing {
    /// `None` if the thread has ended, or the kernel doesn't tell. The stack is kept only if `is_wanted` accepts the
    /// file name of the code that runs, so that looking at a long computation stores nothing.
    pub fn of(thread: u32, is_wanted: impl Fn(&str) -> bool) -> Option<Standing> {
        let status = Status::of(thread)?;
        let Some(call) = SystemCall::of(thread)? else {
            let blocked = status.blocked()?;
            let sample = summons::sample(thread, blocked).filter(|(top, _)| {
                let module = crate::site::Location::of(top.ip as usize).module;
                is_wanted(&module.file_name().unwrap_or_default().to_string_lossy())
            });
            let (site, digest) =
                sample.map_or((None, 0), |(top, digest)| (Some(Site::of_thread(top)), digest));
            return Some(Standing { thread, doing: Doing::Running, site, digest });
        };
        let SystemCall { sp, ip, .. } = call;
        let waits_for_thread = call.endless_wait().is_some_and(|wait| {
            wait.is_private || maps::holding(wait.address).is_some_and(|mapped| !mapped.is_shared)
        });
        Some(Standing {
            thread,
            doing: if waits_for_thread { Doing::WaitingForThread } else { Doing::WaitingForOutside },
            // The kernel doesn't tell the frame pointer, but the C library's functions save it.
            site: Some(Site::of_thread(Registers { ip, sp, bp: 0 })),
            digest: rustc_hash::FxBuildHasher.hash_one((&call, status.field("voluntary_ctxt_switches:"))),
        })
    }
}
