//! Keeps the layers' own system calls from changing the `errno` that the program sees.

use std::cell::Cell;

/// `errno` as the program or the driver last left it, whatever the layers do in between.
pub(crate) struct Errno {
    place: *mut libc::c_int,
    value: Cell<libc::c_int>,
}

impl Errno {
    /// Saves the value that `errno` has now.
    ///
    /// # Safety
    /// `place` must be the address of the calling thread's `errno`.
    #[inline]
    pub unsafe fn new(place: *mut libc::c_int) -> Errno {
        // SAFETY: the caller's promise.
        Errno { place, value: Cell::new(unsafe { *place }) }
    }

    #[inline]
    pub fn save(&self) {
        // SAFETY: the address is the calling thread's `errno`, since the type is not `Send`.
        self.value.set(unsafe { *self.place });
    }

    #[inline]
    pub fn restore(&self) {
        // SAFETY: as in `save`.
        unsafe { *self.place = self.value.get() };
    }
}

/// Runs `work`, and puts `errno` back as it was. It uses no thread-local of ours, so a signal handler may call it.
#[inline]
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the address is the calling thread's `errno`.
    unsafe {
        let before = *libc::__errno_location();
        let result = work();
        *libc::__errno_location() = before;
        result
    }
}
