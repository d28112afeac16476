//! Alternate signal stacks, for the threads that have none. Without one, no handler can run where a thread's own
//! stack has overflowed or is protected.

use crate::errno::keeping_errno;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

/// The size tells our stacks from a program's, which are never this odd. Untouched pages cost nothing.
pub const BYTES: usize = (256 << 10) - 208;

/// Its destructor frees a thread's stack when the thread ends.
static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

/// Lets threads be given stacks from now on.
pub fn enable() {
    let mut key = 0;
    // SAFETY: the destructor is a plain function of a library that is never unloaded.
    if unsafe { libc::pthread_key_create(&mut key, Some(thread_ends)) } == 0 {
        KEY.get_or_init(|| key);
    }
}

/// Gives the calling thread an alternate signal stack if it has none, and says whether it has one now. Once our
/// signal handlers are installed, each thread is given a stack when it starts or makes its first API call.
pub fn give_alternate_stack() -> bool {
    let Some(&key) = KEY.get() else { return false };
    if current().ss_flags & libc::SS_DISABLE == 0 {
        return true;
    }
    // The program may have taken our stack away, by setting and then disabling one of its own.
    // SAFETY: the key was created.
    let earlier = unsafe { libc::pthread_getspecific(key) };
    let stack = if earlier.is_null() { new() } else { earlier };
    if !stack.is_null() {
        // SAFETY: the stack came from `new`, for this thread.
        unsafe { adopt(stack) };
    }
    current().ss_flags & libc::SS_DISABLE == 0
}

/// The lowest address of a new stack, or null.
pub extern "C" fn new() -> *mut c_void {
    if KEY.get().is_none() {
        return null_mut();
    }
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
    // SAFETY: the mapping is a new one.
    let stack = keeping_errno(|| unsafe {
        libc::mmap(null_mut(), BYTES, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
    });
    if stack == libc::MAP_FAILED { null_mut() } else { stack }
}

/// Makes `stack` the calling thread's, until the thread ends.
///
/// # Safety
/// `stack` must come from [`new`], and be no other thread's.
pub unsafe extern "C" fn adopt(stack: *mut c_void) {
    let Some(&key) = KEY.get() else { return };
    // SAFETY: the key was created, and the stack is mapped until its destructor runs.
    keeping_errno(|| unsafe {
        libc::pthread_setspecific(key, stack);
        set(&libc::stack_t { ss_sp: stack, ss_flags: 0, ss_size: BYTES });
    });
}

/// # Safety
/// `stack` must come from [`new`], and be in no thread's use.
pub unsafe extern "C" fn free(stack: *mut c_void) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(stack, BYTES) };
}

unsafe extern "C" fn thread_ends(stack: *mut c_void) {
    let none = libc::stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
    // SAFETY: the stack is this thread's, and is freed only once the kernel has let go of it.
    unsafe {
        if current().ss_sp != stack || set(&none) {
            free(stack);
        }
    }
}

// These two are system calls, since the preloaded library hides our stacks from the C library's function.
fn current() -> libc::stack_t {
    let mut stack = libc::stack_t { ss_sp: null_mut(), ss_flags: 0, ss_size: 0 };
    // SAFETY: the call only fills `stack`.
    unsafe { libc::syscall(libc::SYS_sigaltstack, null::<libc::stack_t>(), &raw mut stack) };
    stack
}

unsafe fn set(stack: &libc::stack_t) -> bool {
    // SAFETY: the callers give a stack that stays mapped, or none.
    unsafe { libc::syscall(libc::SYS_sigaltstack, stack, null_mut::<libc::stack_t>()) == 0 }
}
