//! What a plug-in can ask of us: `offtrace_host` in its header.

use offtrace_api::{Handle, Ptr, guard};
use offtrace_core::apis::{Action, Object};
use offtrace_core::site::demangle;
use offtrace_core::{Call, Event, Report, Severity, clock, lifecycle};
use offtrace_plugin::abi;
use std::cell::{Cell, OnceCell};
use std::ffi::{CString, c_char};
use std::mem::ManuallyDrop;

pub static HOST: abi::Host = abi::Host {
    abi: abi::VERSION,
    report,
    instant,
    range,
    counter,
    now_ns,
    fail,
    kernel_name,
    watch_work,
    site,
};

thread_local! {
    /// Why the hook in progress gave up. Without a destructor, so that it works in exit handlers.
    static FAILURE: ManuallyDrop<Cell<Option<String>>> = const { ManuallyDrop::new(Cell::new(None)) };
    /// The hook that the plug-in being loaded has given for device work.
    static WORK_HOOK: Cell<Option<abi::WorkHook>> = const { Cell::new(None) };
}

/// What a call's `internal` points to.
pub struct Hooked<'a> {
    pub call: &'a Call<'a>,
    /// The name of a launch's kernel, once a hook has asked for it or the launch has failed.
    pub kernel: OnceCell<Option<CString>>,
}

pub fn take_work_hook() -> Option<abi::WorkHook> {
    WORK_HOOK.take()
}

pub fn take_failure() -> Option<String> {
    FAILURE.with(|failure| failure.take())
}

/// A plug-in's string; empty for null.
///
/// # Safety
/// `pointer` must be null or a C string.
pub unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { Ptr::new(pointer).trusted() }.text().unwrap_or_default()
}

fn emit(event: Event) {
    if let Some(process) = lifecycle::process() {
        process.emit(event);
    }
}

unsafe extern "C" fn report(
    call: *const abi::Call,
    rule: *const c_char,
    severity: i32,
    message: *const c_char,
    help: *const c_char,
) {
    let severity = match severity {
        ..=0 => Severity::Note,
        1 => Severity::Warning,
        _ => Severity::Error,
    };
    // SAFETY: the ABI asks for a call in progress, whose `internal` is our `Hooked`, and for C strings.
    guard("plug-in host", (), || unsafe {
        if let (Some(raw), Some(process)) = (call.as_ref(), lifecycle::process()) {
            process.report(
                Report::new(text(rule), severity, (*raw.internal.cast::<Hooked>()).call, text(message))
                    .help(text(help)),
            );
        }
    });
}

unsafe extern "C" fn instant(category: *const c_char, name: *const c_char) {
    // SAFETY: the ABI asks for C strings.
    guard("plug-in host", (), || unsafe {
        emit(Event::Instant { category: &text(category), name: &text(name) })
    });
}

unsafe extern "C" fn range(category: *const c_char, name: *const c_char, start_ns: u64, end_ns: u64) {
    // SAFETY: the ABI asks for C strings.
    guard("plug-in host", (), || unsafe {
        emit(Event::Range {
            category: &text(category),
            name: &text(name),
            start_ns,
            end_ns: end_ns.max(start_ns),
        })
    });
}

unsafe extern "C" fn counter(name: *const c_char, value: i64) {
    // SAFETY: the ABI asks for a C string.
    guard("plug-in host", (), || unsafe { emit(Event::Counter { name: &text(name), value }) });
}

extern "C" fn now_ns() -> u64 {
    clock::monotonic_ns()
}

unsafe extern "C" fn fail(reason: *const c_char) {
    // SAFETY: the ABI asks for a C string.
    guard("plug-in host", (), || FAILURE.with(|failure| failure.set(Some(unsafe { text(reason) }))));
}

unsafe extern "C" fn site(call: *const abi::Call) -> u32 {
    guard("plug-in host", u32::MAX, || {
        // SAFETY: the ABI asks for a call in progress, whose `internal` is our `Hooked`.
        unsafe { call.as_ref().map_or(u32::MAX, |raw| (*raw.internal.cast::<Hooked>()).call.site().id()) }
    })
}

unsafe extern "C" fn kernel_name(call: *const abi::Call) -> *const c_char {
    let ask = |call: &Call| {
        let is_launch = (call.effect().action, call.effect().object) == (Action::Launches, Object::Kernel);
        let kernel = call.subject().filter(|&kernel| is_launch && kernel != 0)?;
        CString::new(&*demangle(&call.native().kernel_name(call.driver(), Handle(kernel as usize))?)).ok()
    };
    guard("plug-in host", std::ptr::null(), || {
        // SAFETY: the ABI asks for a call in progress, whose `internal` is our `Hooked`.
        let hooked = unsafe { call.as_ref().map(|raw| &*raw.internal.cast::<Hooked>()) };
        let name = hooked.and_then(|hooked| hooked.kernel.get_or_init(|| ask(hooked.call)).as_ref());
        name.map_or(std::ptr::null(), |name| name.as_ptr())
    })
}

extern "C" fn watch_work(hook: Option<abi::WorkHook>) {
    WORK_HOOK.set(hook);
}
