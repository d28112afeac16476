//! Explains a signal that is about to end the process.
//!
//! By then the heap may be overwritten, and any lock may be held. So the other threads are stopped, and the work runs
//! [`apart`], where a second fault or a deadlock ends only the attempt. Each further attempt trusts less.

mod apart;
mod cause;
mod run_time;
pub mod spare_heap;
mod stack;

pub use cause::{Cause, signal_name};
pub use stack::Code;

use crate::finding::{Origin, describe, render, stderr_has_colour};
use crate::output::{self, Output};
use crate::signals::operand::Operand;
use crate::signals::{self, Trap, running, summons};
use crate::site::Symbols;
use crate::{Identity, Process, Report, message, with_current_call};
use parking_lot::RwLock;
use std::any::Any;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// This file is in a process's folder once a finding, perhaps a suppressed one, accounts for its death.
pub const EXPLAINED_FILE: &str = "death.explained";

/// How much of the process an attempt relies on. Each level includes those below.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    /// Only the signal's registers, and the kernel's list of mappings.
    Registers,
    /// The thread's stack, and the dynamic linker's list of libraries.
    Stack,
    /// The layers' own data.
    Layers,
    /// The drivers, which may be asked.
    Drivers,
}

/// A death by a signal.
pub struct Crash {
    /// The signal that ends the process.
    pub signal: i32,
    /// The signal that began it: another one where a handler has turned a fault into an abort.
    pub first_signal: i32,
    /// Why the first signal came.
    pub cause: Cause,
    /// The thread that got the signal.
    pub thread: u32,
    /// That thread's stack, innermost first, without the frames of the layers.
    pub stack: Vec<Code>,
    /// How many places of `stack` lie inside the innermost frame of the layers; all, if there is no such frame.
    pub inner_depth: usize,
    /// The registers that the instruction has added up to its address, the base first.
    pub pointers: Vec<u64>,
    /// The program's call that the thread is in.
    pub call: Option<Origin>,
    /// What this attempt may rely on.
    pub trust: Trust,
}

impl Crash {
    fn of(last: &Trap, process: u32, thread: u32, trust: Trust) -> Crash {
        let earlier = if trust >= Trust::Stack { last.first_in_handlers() } else { running::around(last) };
        let first = earlier.as_ref().unwrap_or(last);
        let call = || with_current_call(|call| call.map(|call| Origin { thread, ..Origin::of(call) }));
        let (stack, inner_depth) =
            if trust >= Trust::Stack { stack::whole(first) } else { stack::top(first) };
        let operand = first.sender.is_none().then(|| Operand::of(first)).flatten();
        Crash {
            signal: last.signal,
            first_signal: first.signal,
            cause: match trust >= Trust::Stack && stack::frame_holds_fault(first) {
                true => Cause::StackOverflow,
                false => Cause::of(first, operand, process),
            },
            pointers: operand.into_iter().flat_map(|operand| operand.pointers).flatten().collect(),
            call: (trust >= Trust::Layers).then(call).flatten(),
            stack,
            inner_depth,
            thread,
            trust,
        }
    }

    /// Lets the stopped threads run for a moment, to release a lock or finish a call. Returns false, and does
    /// nothing, once they have had enough such moments.
    pub fn let_threads_run(&self) -> bool {
        summons::let_threads_run()
    }
}

/// Words the finding of a crash. It is given the state of [`explain_with`], which may be overwritten.
pub type Explain = fn(&Crash, &'static (dyn Any + Sync)) -> Report;

/// All that an attempt needs to store a finding. None of it lies in the heap, except what the references lead to.
#[derive(Clone, Copy)]
struct Explainer {
    explain: Explain,
    state: &'static (dyn Any + Sync),
    process: &'static Process,
    pid: u32,
    rank: Option<u32>,
    has_colour: bool,
    /// The path of the process's folder, and zeros.
    folder: [u8; libc::PATH_MAX as usize],
}

static EXPLAINER: RwLock<Option<Explainer>> = RwLock::new(None);

/// Has `explain` word the finding if `process` dies of a fault or an abort. It may be called once for each [`Trust`].
pub fn explain_with(process: &'static Process, explain: Explain, state: &'static (dyn Any + Sync)) {
    let mut folder = [0; _];
    let path = process.output.process_folder().unwrap_or(Path::new("")).as_os_str().as_bytes();
    folder.iter_mut().zip(path).for_each(|(place, byte)| *place = *byte);
    let Identity { pid, rank, .. } = process.identity;
    *EXPLAINER.write() =
        Some(Explainer { explain, state, process, pid, rank, has_colour: stderr_has_colour(), folder });
    signals::last_chance(dying);
}

fn dying(trap: &Trap) {
    // SAFETY: `gettid` takes no argument and cannot fail.
    let (process, thread) = (std::process::id(), unsafe { libc::syscall(libc::SYS_gettid) } as u32);
    let explainer = EXPLAINER.try_read();
    // A forked child that has made no call has only its parent's explainer.
    let Some(explainer) = explainer.as_deref().and_then(Option::as_ref).filter(|own| own.pid == process)
    else {
        return;
    };
    if !summons::begin_dying(process, thread) {
        return;
    }
    let attempt = |trust| apart::run(&mut || explainer.tell(&Crash::of(trap, process, thread, trust)));
    let levels = [Trust::Drivers, Trust::Layers, Trust::Stack, Trust::Registers];
    if !spare_heap::while_on(|| levels.into_iter().any(attempt)) {
        let text = b"offtrace: the program dies of a signal, and is too damaged to say where\n";
        // SAFETY: the text is readable.
        unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
    }
    summons::end_dying();
}

impl Explainer {
    /// Stores and prints the finding, with no lock.
    fn tell(&self, crash: &Crash) {
        let folder =
            Path::new(OsStr::from_bytes(self.folder.split(|&byte| byte == 0).next().unwrap_or_default()));
        let output = Output::of_process_folder(folder);
        let identity = Identity { pid: self.pid, rank: self.rank, ..Identity::default() };
        let report = (self.explain)(crash, self.state).on_thread(crash.thread);
        let finding = describe(&output, &identity, report, &mut Symbols::default(), false);
        let is_suppressed = crash.trust >= Trust::Stack && self.process.reporter.suppresses(&finding);
        let text = render(&finding, self.has_colour);
        apart::succeed();
        if output.process_folder().is_some() {
            output.check(output::create_private_file(&folder.join(EXPLAINED_FILE)));
            output.check(if is_suppressed { Ok(()) } else { finding.append_to(output.folder()) });
        }
        if !is_suppressed {
            message::write_stderr(&text);
        }
    }
}
