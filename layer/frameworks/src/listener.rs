//! The process whose layers hear the hooks. A forked child has none until it makes an API call, so a data loader's
//! worker stays untouched.

use offtrace_api::guard;
use offtrace_core::framework::Notice;
use offtrace_core::settings::LayerName;
use offtrace_core::{Process, keeping_errno};
use std::sync::atomic::{AtomicPtr, Ordering};

static CURRENT: AtomicPtr<Listener> = AtomicPtr::new(std::ptr::null_mut());

/// A process, and what its layers want to hear.
pub struct Listener {
    pub process: &'static Process,
    /// Whether operators are timed.
    pub traces: bool,
    /// Whether rules use operators' tensors.
    pub validates: bool,
    /// Whether kernels are checked against the exact size of each tensor.
    pub checks_kernels: bool,
}

impl Listener {
    /// Makes `process` the one that listens, if it has a layer that would.
    pub fn start(process: &'static Process) -> Option<&'static Listener> {
        extern "C" fn forked() {
            CURRENT.store(std::ptr::null_mut(), Ordering::Release);
        }
        use LayerName::*;
        let has = |name: &LayerName| process.settings.layers.has(name);
        let (traces, validates) = (has(&Trace), [Lifetime, Order, Memory, Kernels].iter().any(has));
        if !(traces || validates || has(&Params)) {
            return None;
        }
        let listener =
            Box::leak(Box::new(Listener { process, traces, validates, checks_kernels: has(&Kernels) }));
        // SAFETY: the handler is a plain function of a library that is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(forked)) };
        CURRENT.store(listener, Ordering::Release);
        Some(listener)
    }

    /// Gives the layers `notice`, if a process listens. `name` is the hook's.
    #[inline(always)]
    pub fn notify(name: &str, notice: Notice) {
        Listener::hook(name, |listener| listener.process.notify(notice));
    }

    /// Runs `work`, the body of the hook `name`, if a process listens.
    #[inline(always)]
    pub fn hook(name: &str, work: impl FnOnce(&'static Listener)) {
        // SAFETY: the pointer is null or a leaked listener.
        if let Some(listener) = unsafe { CURRENT.load(Ordering::Acquire).as_ref() } {
            guard(name, (), || keeping_errno(|| work(listener)));
        }
    }
}
