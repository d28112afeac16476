//! The processor's watchpoints, through `perf_event_open`. A thread has four, each on at most eight bytes.

use super::{Forbidden, note_lift};
use crate::peek;
use crate::query::host::PAGE;
use crate::signals::Trap;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

/// The `si_code` of a perf event's SIGTRAP.
const TRAP_PERF: i32 = 6;
/// Tells our events from the program's. The slot's index is added to it.
const MARK: u64 = 0x6f66_6674_7200_0000;

/// The kernel's `perf_event_attr`, up to `sig_data`.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    formats: [u64; 2],
    flags: u64,
    wakeup_events: u32,
    access: u32,
    address: u64,
    length: u64,
    unused: [u64; 6],
    signal_data: u64,
}

const KIND_BREAKPOINT: u32 = 5;
const ACCESS_WRITES: u32 = 2;
const ACCESS_ANY: u32 = 3;
const EXCLUDE_KERNEL: u64 = 1 << 5;
const EXCLUDE_HYPERVISOR: u64 = 1 << 6;
const REMOVE_ON_EXEC: u64 = 1 << 36;
const SEND_SIGTRAP: u64 = 1 << 37;
const CLOSE_ON_EXEC: u64 = 8;

static SLOTS: [Slot; Watchpoint::MAX] = [const { Slot::new() }; Watchpoint::MAX];
/// Whether the system forbids watchpoints, or has none.
static IS_REFUSED: AtomicBool = AtomicBool::new(false);

/// Catches one thread's accesses to one word, until it is lifted or dropped.
pub struct Watchpoint(&'static Slot);

pub(super) struct Slot {
    is_taken: AtomicBool,
    /// The event's first page. The mapping keeps the event alive, so no descriptor stays open.
    mapping: AtomicPtr<c_void>,
    word: [AtomicU64; 2],
    forbids_reads: AtomicBool,
    /// What the word held when it was last looked at.
    value: AtomicU64,
}

impl Watchpoint {
    /// How many watchpoints one thread can have.
    pub const PER_THREAD: usize = 4;
    /// How many watchpoints there can be.
    pub const MAX: usize = 32;

    /// Whether the system has not refused watchpoints so far.
    pub fn may_exist() -> bool {
        !IS_REFUSED.load(Relaxed)
    }

    /// A watchpoint for `thread` on `word`, which has 1, 2, 4 or 8 bytes and is aligned to its length.
    pub fn new(thread: u32, word: Range<u64>, forbidden: Forbidden) -> Option<Watchpoint> {
        let index = SLOTS.iter().position(|slot| !slot.is_taken.swap(true, Acquire))?;
        let (slot, forbids_reads) = (&SLOTS[index], forbidden == Forbidden::Everything);
        let watchpoint = Watchpoint(slot);
        slot.word[0].store(word.start, Relaxed);
        slot.word[1].store(word.end, Relaxed);
        slot.forbids_reads.store(forbids_reads, Relaxed);
        slot.has_changed();
        let attributes = Attributes {
            kind: KIND_BREAKPOINT,
            size: size_of::<Attributes>() as u32,
            sample_period: 1,
            flags: EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR | REMOVE_ON_EXEC | SEND_SIGTRAP,
            access: if forbids_reads { ACCESS_ANY } else { ACCESS_WRITES },
            address: word.start,
            length: word.end - word.start,
            signal_data: MARK + index as u64,
            ..Attributes::default()
        };
        slot.mapping.store(open(&attributes, thread)?, Release);
        Some(watchpoint)
    }

    /// Looks at the word again, so that what a device has written is not taken for the host's write.
    pub fn refresh(&self) {
        self.0.has_changed();
    }

    /// Whether an access has lifted the watchpoint.
    pub fn is_lifted(&self) -> bool {
        self.0.mapping.load(Relaxed).is_null()
    }
}

impl Drop for Watchpoint {
    fn drop(&mut self) {
        self.0.close();
        self.0.is_taken.store(false, Release);
    }
}

fn open(attributes: &Attributes, thread: u32) -> Option<*mut c_void> {
    // SAFETY: the attributes have the kernel's layout, and the descriptor and the mapping are new.
    unsafe {
        let event =
            libc::syscall(libc::SYS_perf_event_open, attributes, thread, -1, -1, CLOSE_ON_EXEC) as i32;
        if event < 0 {
            // A debugger may hold the thread's watchpoints for now, and the thread may have ended.
            let error = std::io::Error::last_os_error().raw_os_error();
            IS_REFUSED.fetch_or(!matches!(error, Some(libc::ENOSPC | libc::ESRCH | libc::EMFILE)), Relaxed);
            return None;
        }
        let mapping = libc::mmap(null_mut(), PAGE as usize, libc::PROT_READ, libc::MAP_SHARED, event, 0);
        libc::close(event);
        (mapping != libc::MAP_FAILED).then_some(mapping)
    }
}

impl Slot {
    const fn new() -> Slot {
        Slot {
            is_taken: AtomicBool::new(false),
            mapping: AtomicPtr::new(null_mut()),
            word: [const { AtomicU64::new(0) }; 2],
            forbids_reads: AtomicBool::new(false),
            value: AtomicU64::new(0),
        }
    }

    /// The slot of the watchpoint that has raised `trap`, if that is one of ours.
    pub fn of(trap: &Trap) -> Option<&'static Slot> {
        let data = (trap.code == TRAP_PERF).then(|| trap.perf_data())?;
        SLOTS.get(data.wrapping_sub(MARK) as usize)
    }

    pub fn word(&self) -> Range<u64> {
        self.word[0].load(Relaxed)..self.word[1].load(Relaxed)
    }

    pub fn forbids_reads(&self) -> bool {
        self.forbids_reads.load(Relaxed)
    }

    /// Whether the word has changed since this was last asked. The processor doesn't tell a read from a write.
    pub fn has_changed(&self) -> bool {
        let word = self.word();
        let whole = peek::word(word.start as usize & !7).unwrap_or(0) as u64;
        let value = whole >> (word.start % 8 * 8) << (64 - 8 * (word.end - word.start).clamp(1, 8));
        self.value.swap(value, Relaxed) != value
    }

    pub fn lift(&self) {
        self.close();
        note_lift();
    }

    fn close(&self) {
        let mapping = self.mapping.swap(null_mut(), AcqRel);
        if !mapping.is_null() {
            // SAFETY: the swap has made the mapping ours alone.
            unsafe { libc::munmap(mapping, PAGE as usize) };
        }
    }
}

/// A forked child has neither the events nor their mappings.
pub fn forget_all_in_child() {
    for slot in &SLOTS {
        slot.mapping.store(null_mut(), Relaxed);
        slot.is_taken.store(false, Relaxed);
    }
}
