//! Hooks the preloaded library, `viewer/stand-in/signals.c`, so that the program's calls of `sigaction` come to us.

use super::actions::{self, SetAction};
use crate::alternate_stack;
use std::ffi::{c_int, c_ulong, c_void};
use std::sync::OnceLock;

/// The library's `struct hooks`.
#[repr(C)]
struct Hooks {
    signals: c_ulong,
    plain_sigaction: SetAction,
    sigaction: SetAction,
    stack_size: usize,
    new_stack: extern "C" fn() -> *mut c_void,
    use_stack: unsafe extern "C" fn(*mut c_void),
    free_stack: unsafe extern "C" fn(*mut c_void),
}

/// Not on the heap, since the handler of a crash calls through the hooks after the program has overwritten that.
static HOOKS: OnceLock<Hooks> = OnceLock::new();

/// The library, with the hooks that it is to get.
pub struct Preloaded {
    hook: unsafe extern "C" fn(&'static Hooks) -> c_int,
    hooks: &'static Hooks,
}

impl Preloaded {
    /// `None` where the library is not in the process.
    pub fn find(plain_sigaction: SetAction) -> Option<Preloaded> {
        type Hook = unsafe extern "C" fn(&'static Hooks) -> c_int;
        // SAFETY: the name is a C string, and the address is null or that function.
        let hook = unsafe {
            let address = libc::dlsym(libc::RTLD_DEFAULT, c"offtrace_hook_signals".as_ptr());
            libc::dlerror();
            std::mem::transmute::<*mut c_void, Option<Hook>>(address)?
        };
        let hooks = HOOKS.get_or_init(|| Hooks {
            signals: actions::SIGNALS.iter().map(|signal| 1 << signal).sum(),
            plain_sigaction,
            sigaction: actions::sigaction,
            stack_size: alternate_stack::BYTES,
            new_stack: alternate_stack::new,
            use_stack: alternate_stack::adopt,
            free_stack: alternate_stack::free,
        });
        Some(Preloaded { hook, hooks })
    }

    /// Returns whether the library has taken the hooks.
    pub fn hook(self) -> bool {
        // SAFETY: the hooks have the library's layout, and live as long as the process.
        unsafe { (self.hook)(self.hooks) != 0 }
    }
}
