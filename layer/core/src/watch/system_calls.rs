//! Hooks the preloaded library, `viewer/stand-in/system_calls.c`, which shows us the buffers of system calls.

use super::{Access, Shape, handler, tripwire};
use crate::errno::keeping_errno;
use crate::site::Registers;
use std::ffi::{c_int, c_void};

type Hook = unsafe extern "C" fn(start: usize, length: usize, writes: c_int, frame: *const [u64; 2]);

/// Returns whether the library is in the process, and keeps SIGSEGV and SIGTRAP from being blocked.
pub fn hook() -> bool {
    type SetHook = unsafe extern "C" fn(Hook) -> c_int;
    // SAFETY: the name is a C string, and the address is null or that function.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, c"offtrace_hook_system_calls".as_ptr());
        libc::dlerror();
        std::mem::transmute::<*mut c_void, Option<SetHook>>(address).is_some_and(|set| set(before_call) != 0)
    }
}

/// # Safety
/// `frame` must point to the frame pointer and the return address that the library's function has saved.
unsafe extern "C" fn before_call(start: usize, length: usize, writes: c_int, frame: *const [u64; 2]) {
    let (bytes, is_write) = (start as u64..start.saturating_add(length) as u64, writes != 0);
    if !tripwire::is_in_the_way(&bytes, is_write) {
        return;
    }
    // SAFETY: the caller's promise.
    let [bp, return_address] = unsafe { *frame };
    let registers = Registers { ip: return_address - 1, sp: frame.addr() as u64 + 16, bp };
    let access = || Access {
        bytes: bytes.clone(),
        shape: Shape::Plain,
        is_write,
        is_approximate: false,
        may_be_stray: false,
        registers,
    };
    keeping_errno(|| {
        handler::ask_judge(access);
        tripwire::make_way(&bytes, is_write);
    });
}
