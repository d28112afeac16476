//! Where calls go after the stack: a table of one driver's, loader's or adapter's functions.

use crate::unseen;
use offtrace_api::{Args, FunctionId};
use std::sync::atomic::{AtomicUsize, Ordering};

/// The address of each function in one implementation of an API.
pub struct Driver {
    addresses: [AtomicUsize; FunctionId::COUNT],
}

impl Driver {
    /// A driver with no function yet.
    pub const fn new() -> Driver {
        Driver { addresses: [const { AtomicUsize::new(0) }; FunctionId::COUNT] }
    }

    /// Sets the address of `function`; zero removes it.
    ///
    /// # Safety
    /// `address` must be zero, or an implementation of `function` that stays loaded.
    pub unsafe fn set(&self, function: FunctionId, address: usize) {
        self.addresses[function.index()].store(address, Ordering::Release);
    }

    /// The address of `function`, if the driver has it.
    #[inline]
    pub fn address(&self, function: FunctionId) -> Option<usize> {
        Some(self.addresses[function.index()].load(Ordering::Acquire)).filter(|&address| address != 0)
    }

    /// Makes a call of our own, which no layer sees, nor any call beneath it.
    /// Returns `None` if the driver lacks the function.
    ///
    /// # Safety
    /// The arguments must be valid for the function.
    #[inline]
    pub unsafe fn call<A: Args>(&self, args: A) -> Option<A::Returns> {
        let address = self.address(A::FUNCTION)?;
        // SAFETY: `set` was promised that this is the function; our caller vouches for the arguments.
        Some(unseen(|| unsafe { args.call_at(address) }))
    }
}

impl Default for Driver {
    fn default() -> Driver {
        Driver::new()
    }
}
