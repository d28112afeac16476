//! NVTX ranges and marks. Each copy of NVTX in the process loads the library that
//! `NVTX_INJECTION64_PATH` names, and lets it fill its tables of functions.

mod memory;

use offtrace_api::{Ptr, Readable, Trusted, guard};
use offtrace_core::lifecycle;
use offtrace_core::ranges::{self, OpenRange, StartedRanges, lock_unless_lost};
use offtrace_core::settings::LayerName;
use parking_lot::Mutex;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::{c_char, c_int};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering};

const CATEGORY: &str = "nvtx";
const CALLBACKS_TABLE: u32 = 1;
const CORE_MODULE: c_int = 1;
const DOMAINS_MODULE: c_int = 5;

/// A domain is its name. Null is the default domain.
type Domain = Option<&'static Registered>;
type Wide = Given<u32>;

/// A pointer that NVTX has passed to one of our functions. Nothing else makes one, so it is null or valid.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Given<T>(Ptr<T>);

impl<T> Given<T> {
    fn follow(self) -> Trusted<T> {
        // SAFETY: see the type.
        unsafe { self.0.trusted() }
    }
}

/// A text that NVTX refers to by a handle: its address.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Registered(String);

/// A range on a thread's stack.
struct Pushed {
    domain: Domain,
    /// How many ranges of its domain lie beneath it.
    level: c_int,
    range: OpenRange,
}

static REGISTERED: Mutex<BTreeSet<&'static Registered>> = Mutex::new(BTreeSet::new());
static STARTED: StartedRanges = StartedRanges::new();

thread_local! {
    /// The thread's pushed ranges, of all domains. It has no destructor, so that it works in exit
    /// handlers; the pop that empties it frees its memory.
    static PUSHED: ManuallyDrop<RefCell<Vec<Pushed>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// `nvtxEventAttributes_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Attributes {
    presentation: [u64; 4],
    message_type: i32,
    message: Given<c_char>,
}

// SAFETY: numbers and an address.
unsafe impl Readable for Attributes {}

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    size: usize,
    module_table: unsafe extern "C" fn(c_int, *mut Ptr<Ptr<usize>>, *mut u32) -> c_int,
}

/// NVTX's way in. Zero leaves its functions doing nothing.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    export_table: unsafe extern "C" fn(u32) -> *const Callbacks,
) -> c_int {
    // SAFETY: NVTX has given the function.
    guard("InitializeInjectionNvtx2", 0, || unsafe { inject(export_table) })
}

/// # Safety
/// `export_table` must be NVTX's.
unsafe fn inject(export_table: unsafe extern "C" fn(u32) -> *const Callbacks) -> c_int {
    if !lifecycle::open().is_some_and(|process| process.settings.layers.has(&LayerName::Trace)) {
        return 0;
    }
    // SAFETY: NVTX gives a function that returns null or this table.
    let Some(callbacks) = (unsafe { export_table(CALLBACKS_TABLE).as_ref() }) else { return 0 };
    let core: &[(usize, *const ())] = &[
        (1, mark::<Given<Attributes>> as _),
        (2, mark::<Given<c_char>> as _),
        (3, mark::<Wide> as _),
        (4, start::<Given<Attributes>> as _),
        (5, start::<Given<c_char>> as _),
        (6, start::<Wide> as _),
        (7, end as _),
        (8, push::<Given<Attributes>> as _),
        (9, push::<Given<c_char>> as _),
        (10, push::<Wide> as _),
        (11, pop as _),
    ];
    let domains: &[(usize, *const ())] = &[
        (1, mark_in::<Given<Attributes>> as _),
        (2, start_in::<Given<Attributes>> as _),
        (3, end_in as _),
        (4, push_in::<Given<Attributes>> as _),
        (5, pop_in as _),
        (10, register_in::<Given<c_char>> as _),
        (11, register_in::<Wide> as _),
        (12, register::<Given<c_char>> as _),
        (13, register::<Wide> as _),
    ];
    for (module, functions) in [(CORE_MODULE, core), (DOMAINS_MODULE, domains)] {
        let (mut table, mut length) = (Ptr::NULL, 0);
        // SAFETY: both outputs outlive the call.
        unsafe { (callbacks.module_table)(module, &mut table, &mut length) };
        for &(index, function) in functions.iter().filter(|(index, _)| *index < length as usize) {
            // SAFETY: the table has `length` entries, each null or the place of a function.
            unsafe { table.trusted().at(index).unwrap_or_default().trusted() }
                .write(function.expose_provenance());
        }
    }
    1
}

/// The forms in which NVTX takes a text.
trait Text: Copy {
    fn string(self) -> String;
}

impl Text for Given<c_char> {
    fn string(self) -> String {
        self.follow().text().unwrap_or_default()
    }
}

impl Text for Wide {
    fn string(self) -> String {
        let codes = self.follow().iter(usize::MAX).take_while(|&code| code != 0);
        codes.map(|code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    }
}

impl Text for Given<Attributes> {
    fn string(self) -> String {
        match self.follow().read().map(|attributes| (attributes.message_type, attributes.message)) {
            Some((1, text)) => text.string(),
            Some((2, text)) => Given(text.0.cast::<u32>()).string(),
            Some((3, handle)) => {
                // SAFETY: a registered string's handle is null or what `register` returned.
                let registered = unsafe { handle.0.cast::<Registered>().raw().as_ref() };
                registered.map(|text| text.0.clone()).unwrap_or_default()
            }
            _ => String::new(),
        }
    }
}

fn label(domain: Domain, text: impl Text) -> String {
    domain.map_or_else(|| text.string(), |domain| format!("{}:{}", domain.0, text.string()))
}

extern "C" fn register<T: Text>(text: T) -> Domain {
    guard("NVTX string", None, || {
        let (text, mut all) = (Registered(text.string()), lock_unless_lost(&REGISTERED)?);
        let registered = all.get(&text).copied().unwrap_or_else(|| Box::leak(Box::new(text)));
        all.insert(registered);
        Some(registered)
    })
}

extern "C" fn register_in<T: Text>(_: Domain, text: T) -> Domain {
    register(text)
}

extern "C" fn mark<T: Text>(text: T) {
    mark_in(None, text);
}

extern "C" fn mark_in<T: Text>(domain: Domain, text: T) {
    guard("NVTX mark", (), || ranges::mark(CATEGORY, &label(domain, text)));
}

extern "C" fn start<T: Text>(text: T) -> u64 {
    start_in(None, text)
}

extern "C" fn start_in<T: Text>(domain: Domain, text: T) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    guard("NVTX range", 0, || {
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        STARTED.insert(id, OpenRange::new(label(domain, text)));
        id
    })
}

extern "C" fn end(id: u64) {
    guard("NVTX range", (), || {
        if let Some(range) = STARTED.remove(id) {
            range.close(CATEGORY);
        }
    });
}

extern "C" fn end_in(_: Domain, id: u64) {
    end(id);
}

extern "C" fn push<T: Text>(text: T) -> c_int {
    push_in(None, text)
}

/// Returns the new range's level from zero, or a negative number, as `pop_in` does.
extern "C" fn push_in<T: Text>(domain: Domain, text: T) -> c_int {
    let push = |pushed: &ManuallyDrop<RefCell<Vec<Pushed>>>| {
        let mut pushed = pushed.try_borrow_mut().ok()?;
        let level = pushed
            .iter()
            .rfind(|outer| outer.domain == domain)
            .map_or(0, |outer| outer.level.saturating_add(1));
        ranges::push(&mut pushed, Pushed { domain, level, range: OpenRange::new(label(domain, text)) });
        Some(level)
    };
    guard("NVTX range", None, || PUSHED.with(push)).unwrap_or(-1)
}

extern "C" fn pop() -> c_int {
    pop_in(None)
}

extern "C" fn pop_in(domain: Domain) -> c_int {
    let pop = |pushed: &ManuallyDrop<RefCell<Vec<Pushed>>>| {
        let mut pushed = pushed.try_borrow_mut().ok()?;
        let index = pushed.iter().rposition(|inner| inner.domain == domain)?;
        let popped = pushed.remove(index);
        if pushed.is_empty() {
            pushed.shrink_to_fit();
        }
        Some(popped)
    };
    guard("NVTX range", -1, || {
        let Some(Pushed { range, level, .. }) = PUSHED.with(pop) else { return -1 };
        range.close(CATEGORY);
        level
    })
}
